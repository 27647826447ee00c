import json

import pytest

import voice_detect as vd

REFERENCE = [("call", 0, 10, "ann"), ("call", 8, 12, "bob"), ("other", 0, 18, "cy")]
HYPOTHESIS = [("call", 0, 12, "1"), ("call", 12, 9, "2"), ("other", 0, 18, "1")]
TURNS = {"call": [vd.Turn(0.5, 2.0, "ann"), vd.Turn(3.25, 1003.25, "007")]}


def rttm(rows):
    return "".join(f"SPEAKER {r} 1 {a} {n} <NA> <NA> {who} <NA> <NA>\n" for r, a, n, who in rows)


CLEAN = rttm([("call", 0.5, 1.5, "ann"), ("call", 3.25, "1000.0", "007")])


@pytest.fixture
def files(tmp_path):
    (tmp_path / "ref.rttm").write_text(rttm(REFERENCE))
    (tmp_path / "hyp.rttm").write_text(rttm(HYPOTHESIS))
    return tmp_path / "ref.rttm", tmp_path / "hyp.rttm"


def test_agrees_with_pyannote_metrics(data):
    cases = (
        (data / "pyannote_der.jsonl").read_text().splitlines()
    )  # from scripts/gates/check_der.py
    assert len(cases) == 30
    for case in map(json.loads, cases):
        sides = ([vd.Turn(*row) for row in case[side]] for side in ("reference", "hypothesis"))
        errors = vd.score_turns(*sides, **case["options"])
        ours = {part: getattr(errors, part) for part in case["expected"]}
        assert ours == pytest.approx(case["expected"], abs=1e-5)


def test_parts_are_pooled_by_speech(files):
    report = vd.evaluate_diarization(*files)
    assert report.recordings["call"] == vd.DiarizationErrors(22, 2, 1, 2)
    assert report.der == pytest.approx(5 / 40)


def test_each_speaker_counts_the_same_in_the_jer():
    reference = [vd.Turn(0, 90, "host"), vd.Turn(90, 100, "guest")]
    report = vd.evaluate_diarization(
        {"a": reference, "b": reference}, {"a": [vd.Turn(0, 100, "x")], "b": reference}
    )
    merged = report.recordings["a"]
    assert (merged.der, merged.jer) == pytest.approx((0.1, (0.1 + 1) / 2))
    assert (merged.hypothesis_speakers, merged.reference_speakers) == (1, 2)
    assert (report.jer, report.counts_right) == pytest.approx((1.1 / 4, 1))


def test_command(expect, files, tmp_path):
    total = expect("evaluate", "diarization", *files).stdout.splitlines()[-1]
    assert total.split()[:7] == ["total", "12.50%", "5.00%", "2.50%", "5.00%", "40.0", "s"]
    (tmp_path / "a.uem").write_text("call 1 0 11\nother 1 0 2\n")
    options = "--uem", "a.uem", "--collar", 1, "--skip-overlap", "--json"
    call = json.loads(expect("evaluate", "diarization", *files, *options).stdout)["recordings"][
        "call"
    ]
    assert (call["speech"], call["confusion"], call["missed"]) == (7.5, 0.5, 0)


def test_no_recording_is_dropped_in_silence(files):
    with pytest.warns(vd.VoiceDetectWarning, match="'other'; scored as all missed"):
        report = vd.evaluate_diarization(files[0], {"call": []})
    assert report.der == 1
    extra = vd.read_rttm(files[0]) | {"quiet": [vd.Turn(0, 4, "x")]}
    with pytest.warns(vd.VoiceDetectWarning, match="'quiet'; not scored"):
        vd.evaluate_diarization(files[0], extra)
    everything = {name: [(0, 30)] for name in extra}
    assert vd.evaluate_diarization(files[0], extra, uem=everything).total.false_alarm == 4
    with pytest.raises(vd.InputError, match="no row for 'other'"):
        vd.evaluate_diarization(*files, uem={"call": [(0, 30)]})
    with pytest.raises(vd.InputError, match=r"labels 'call\.wav', but .* labels 'call'"):
        vd.evaluate_diarization(files[0], {"call.wav": []})


def test_folder_must_not_hold_a_recording_twice(files, tmp_path):
    with pytest.raises(vd.InputError, match="call is in another file"):
        vd.read_rttm(tmp_path)
    files[1].write_text(CLEAN.replace("call", "third"))
    assert vd.read_rttm(tmp_path).keys() == {"call", "other", "third"}


def test_limits():
    with pytest.raises(vd.InputError, match="at most 5000"):
        vd.score_turns([], [vd.Turn(n, n + 1, str(n)) for n in range(5001)])
    with pytest.raises(vd.InputError, match="more than 100 turns overlap"):
        vd.score_turns([], [vd.Turn(n, 200, "a") for n in range(101)])
    with pytest.raises(vd.InputError, match="collar"):
        vd.score_turns([], [], collar=float("nan"))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(" ", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(" ", ",").encode("utf-8-sig"),
        CLEAN.replace(" ", ";").replace(".", ",").encode(),
        CLEAN.replace("SPEAKER", "speaker").replace(" <NA> <NA>\n", "\n\n").encode(),
        f"Speaker labels, 12 May 2024\ntype file chan start dur o s name c l\n{CLEAN}".encode(),
        f";; note\nSPKR-INFO call 1 <NA> <NA> <NA> unknown ann <NA> <NA>\n{CLEAN}".encode(),
    ],
)
def test_rttm_as_people_save_it(tmp_path, saved):
    (tmp_path / "a.rttm").write_bytes(saved)
    assert vd.read_rttm(tmp_path / "a.rttm") == TURNS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1000.0", "1,000", "line 2: '1,000' is not a time"),
        ("1000.0", "-1", "line 2: '-1' is not a time"),
        ("0.5 1.5", "0:00.5 0:01.5", "line 1: '0:00.5' is not a time"),
        ("0.5", "nan", "line 1: 'nan' is not a time"),
        ("ann", "ann lee", "line 1: .*no space in a name"),
        ("ann <NA> <NA>", "ann lee", "line 1: .*no space in a name"),
        ("call", "my call", "line 1: .*no space in a name"),
        ("ann", "<NA>", "line 1: .*no speaker"),
        ("SPEAKER call 1 0.5", "SPEKER call 1 0.5", "line 1: expected"),
        (" <NA> <NA> ann <NA> <NA>", "", "line 1: expected"),
        (CLEAN, "not an RTTM file\n", "line 1: expected"),
    ],
)
def test_rttm_refusals_name_the_line(tmp_path, old, new, message):
    (tmp_path / "a.rttm").write_text(CLEAN.replace(old, new))
    with pytest.raises(vd.InputError, match=rf"a\.rttm, {message}"):
        vd.read_rttm(tmp_path / "a.rttm")


def test_uem(tmp_path):
    path = tmp_path / "a.uem"
    path.write_text("Parts of 2 calls, 2024\nfile;channel;start;end\n\ncall;1;0,5;30\ncall;A;40;50")
    assert vd.read_uem(path) == {"call": [(0.5, 30), (40, 50)]}
    path.write_text("call 1 30 20\n")
    with pytest.raises(vd.InputError, match="line 1: ends at 20"):
        vd.read_uem(path)
    path.write_text("call 1 0:00 0:30\ncall 1 40 50\n")
    with pytest.raises(vd.InputError, match="line 1: '0:00' is not a time"):
        vd.read_uem(path)
