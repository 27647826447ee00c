import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd

RELEASED = Path(__file__).parents[1] / "released"
TURNS = vd.Turn(0, 4, "A", 0.9), vd.Turn(3, 6, "B", 0.4)
WORDS = vd.Word("Hi", 0, 1, "A", {"probability": 0.7}), vd.Word("there.", 1, 2, "A")
RESULT = vd.Diarization(
    TURNS,
    (vd.Turn(0, 3, "A", 0.95), TURNS[1]),
    {"A": vd.Speaker("A", 4, np.float32([0.6, 0.8]), 0), "B": vd.Speaker("B", 3, None, 1)},
    20.0,
    file="calls/my call.wav",
    model="campplus",
    identity="abc",
    band="narrow",
    notes=(vd.Note("cut_short", "it ends early"),),
    gaps=(vd.Region(7, 15),),
    transcript=vd.Transcript((vd.Cue("Hi there.", 0, 2, "A", WORDS), vd.Cue("Hm", 18, 19))),
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.json"


@pytest.fixture
def edited(path):
    """The result, after a change to its JSON in an editor."""

    def load(change):
        fields = json.loads(vd.render(RESULT, "json"))
        change(fields)
        path.write_text(json.dumps(fields, indent=2), encoding="utf-8-sig")
        return vd.load_result(path)

    return load


def test_a_result_comes_back_whole(path):
    vd.save(RESULT, path, embeddings=True)
    result = vd.load_result(path)
    assert result == RESULT
    assert result.transcript.words[0].extra == {"probability": 0.7}
    np.testing.assert_array_equal(result.speakers["A"].vector, RESULT.speakers["A"].vector)


@pytest.mark.parametrize("name", ["dialogue", "embeddings", "transcript", "several", "per-channel"])
def test_released_json_loses_nothing(name):
    path = RELEASED / f"{name}.json"
    lines = path.read_text("utf-8").splitlines()
    for line, result in zip(lines, vd.load_results(path), strict=True):
        again = json.loads(vd.render(result, "json", embeddings=name == "embeddings"))
        assert again.items() >= json.loads(line).items()
        assert not result.overlap_removed


def test_an_exclusive_result_is_known_also_without_its_flag(path):
    fields = json.loads(vd.render(RESULT, "json", exclusive=True))
    for _ in range(2):
        path.write_text(json.dumps(fields))
        assert vd.load_result(path).overlap_removed
        fields = {k: fields[k] for k in ("file", "duration", "speakers", "turns")}


def test_talk_times_stay_as_measured_across_joined_pauses(make_result, path):
    vd.save(make_result((0, 1, "A"), (2, 3, "A")), path, min_gap=2)
    result = vd.load_result(path)
    assert (result.turns, result.speakers["A"].talk_time) == ((vd.Turn(0, 3, "A"),), 2)


def test_what_follows_from_edited_turns_is_mended(edited):
    result = edited(lambda fields: fields["turns"][1].update(speaker="C"))
    assert [(t.end, t.speaker) for t in result.exclusive] == [(4, "A"), (6, "C")]
    assert {name: s.talk_time for name, s in result.speakers.items()} == {"A": 4, "C": 3}
    result = edited(lambda fields: fields["turns"][1].update(speaker="A"))
    assert {name: s.talk_time for name, s in result.speakers.items()} == {"A": 6}
    assert not result.overlap_removed


def test_words_follow_their_edited_segment(edited):
    result = edited(lambda fields: fields["segments"][0].update(text="Hi, Ann.", speaker="B"))
    assert [(w.text, w.speaker) for w in result.transcript.words] == [("Hi,", "B"), ("Ann.", "B")]
    result = edited(lambda fields: fields["segments"][0]["words"][1].update(speaker="B"))
    assert [c.speaker for c in result.transcript.cues] == ["A", "B", None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.update(format_version=2), "only format_version 1"),
        (lambda f: f.pop("turns"), '"turns" is missing'),
        (lambda f: f.update(duration=5), "within the duration"),
        (lambda f: f["turns"][0].update(end=float("nan")), '"end" must be a number'),
        (lambda f: f["turns"][1].update(end=1), "ends before"),
        (lambda f: f["turns"][0].update(speaker=None), '"speaker" must be text'),
        (lambda f: f["speakers"][0].update(embedding=[1e99]), "not a unit vector"),
    ],
)
def test_damage_is_named(edited, change, message):
    with pytest.raises(vd.InputError, match=rf"a\.json: .*{message}"):
        edited(change)


def test_anyones_rttm(tmp_path):
    row = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n"
    rows = ("m.Mix", 3, 2.00004, "b"), ("m.Mix", 0, 4, "a"), ("m.Mix", 1, 1, "a"), ("n", 0, 1, "a")
    (path := tmp_path / "all.rttm").write_text("".join(row.format(*each) for each in rows))
    with pytest.raises(vd.InputError, match=r"several recordings \(m.Mix, n\)"):
        vd.load_result(path)
    with pytest.raises(vd.InputError, match=r"not of x\.wav"):
        vd.load_result(path, "x.wav")
    result = vd.load_result(path, "audio/m.Mix.flac")
    assert result.turns == (vd.Turn(0, 4, "a"), vd.Turn(3, 5, "b"))
    assert result.exclusive == (vd.Turn(0, 4, "a"), vd.Turn(4, 5, "b"))
    assert vd.render(result, "rttm").startswith("SPEAKER m.Mix 1 ")
    assert vd.assign_speakers(result, [("Hi", 4.2, 4.8)]).speakers == ("b",)
    assert result.assign(8, 9, "a").duration == 9
    vd.save(result, tmp_path / "a.json")
    assert vd.load_result(tmp_path / "a.json") == result


def test_one_of_several_results_is_chosen_by_its_path(path):
    results = [replace(RESULT, file=file) for file in ("mon/c.wav", "tue/c.wav")]
    path.write_text("".join(vd.render(result, "json") for result in results))
    assert vd.load_result(path, "tue/c.wav").file == "tue/c.wav"
    with pytest.raises(vd.InputError, match="several recordings called c"):
        vd.load_result(path, "c.wav")
