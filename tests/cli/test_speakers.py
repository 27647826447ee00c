"""verify, enroll, identify and voices on real speech."""

import json
import shutil
import wave
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr

import voice_detect as vd
from voice_detect.audio import load


def save(path, *channels, rate=16000):
    length = min(map(len, channels))
    frames = np.stack([channel[:length] for channel in channels], axis=1)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, rate, 0, "NONE", ""))
        file.writeframes((frames * 32767).astype("<i2").tobytes())
    return path


@pytest.fixture(scope="module")
def clips(samples):
    return {name: samples / f"{name}.flac" for name in ("a1", "a2", "b1")}


@pytest.fixture
def enrolled(run, clips):
    result = run("enroll", "ann", "-", "--voices", "v.db", stdin=clips["a1"].read_bytes())
    assert (result.exit_code, result.stderr) == (0, "")
    return ["--voices", "v.db"]


def test_verify_exits_with_its_verdict(run, clips):
    same = run("verify", clips["a1"], clips["a2"], "--json")
    line, result = json.loads(same.stdout), vd.verify(clips["a1"], clips["a2"])
    assert (same.exit_code, line["same_speaker"], bool(result)) == (0, True, True)
    assert (line["score"], line["threshold"]) == (result.score, result.threshold)
    assert line["seconds"] == pytest.approx(result.seconds, abs=1e-3)
    # An ordinary utterance is left whole.
    whole = vd.cosine(vd.embed(clips["a1"]), vd.embed(clips["a2"]))
    assert result.score == pytest.approx(whole, abs=1e-6)
    different = run("verify", clips["a1"], "-", stdin=clips["b1"].read_bytes())
    assert (different.exit_code, different.stdout.split(":")[0]) == (1, "different speakers")
    for threshold, status in (result.score, 0), (result.score + 1e-9, 1), ("nan", 2):
        assert run("verify", clips["a1"], clips["a2"], "--threshold", threshold).exit_code == status
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (np.zeros(80000), "no speech"),
        (np.random.default_rng(0).normal(size=80000) / 300, "no speech"),
        (
            np.sin(np.outer([262, 330, 392], np.arange(80000) * np.pi / 8000)).sum(0) / 9,
            "no speech",
        ),
        (np.zeros(0), "minimum length"),
        (np.zeros(400), "minimum length"),
    ],
    ids=["zeros", "hiss", "chord", "header", "400 samples"],
)
def test_no_speech_is_refused(run, enrolled, sound, cause):
    bad = save("会議 é.wav", sound)
    for command in (
        ("verify", bad, bad),
        ("identify", bad, *enrolled),
        ("enroll", "x", bad, *enrolled),
    ):
        result = run(*command)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert bad in result.stderr
        assert cause in result.stderr
    assert vd.Roster("v.db").names == ["ann"]


def test_too_little_speech_gets_no_verdict(run, enrolled, clips):
    word = save("word.wav", np.pad(load(clips["a2"])[24000:30400], 12800))
    for command in ("verify", word, clips["a1"]), ("identify", word), ("enroll", "x", word):
        result = run(*command, *enrolled * (command[0] != "verify"))
        assert (result.exit_code, result.stdout) == (2, "")
        assert "too little" in result.stderr


def test_the_threshold_follows_length_and_channel(run, clips):
    ordinary = vd.verify(clips["a1"], clips["a2"])
    short = vd.verify(*(load(clips[name])[8000:40000] for name in ("a1", "a2")), sample_rate=16000)
    assert max(short.seconds) <= 2
    assert short.threshold < ordinary.threshold
    calls = [save(f"{n}.wav", soxr.resample(load(clips[n]), 2, 1), rate=8000) for n in ("a1", "a2")]
    call = vd.verify(*calls)
    assert (call.decision, call.bands) == ("same", ("narrow", "narrow"))
    assert call.threshold > ordinary.threshold
    # The band decides nothing.
    verifier = vd.Verifier()
    as_wide = [replace(verifier.voiceprint(each), band="wide") for each in calls]
    assert verifier.verify(*as_wide).threshold == call.threshold


def test_an_inconclusive_pair_is_not_accepted(run, clips):
    registry = vd.Registry.open("v.db")
    ann, bob = (vd.normalize(registry.verifier.voiceprint(clips[n]).vector) for n in ("a1", "b1"))
    registry.enroll_vectors({"half": ann + 2 * bob})
    result = run("verify", "half", clips["a2"], "--voices", "v.db")
    assert (result.exit_code, result.stdout.split(":")[0]) == (1, "inconclusive")
    unsure = registry.verify("half", clips["a2"])
    assert (bool(unsure), unsure.same_speaker, 0.05 < unsure.probability < 0.99) == (0, 0, 1)
    assert registry.identify(clips["a2"]).decision == "inconclusive"


def test_a_call_needs_a_channel_for_each_input(run, enrolled, clips):
    a1, a2, b1 = (load(path) for path in clips.values())
    one, two = save("my call.wav", a1, b1), save("other call.wav", b1, a2)
    for command in (
        ("verify", one, two),
        ("identify", one, *enrolled),
        ("enroll", "x", one, *enrolled),
    ):
        result = run(*command)
        assert (result.exit_code, "--channel" in result.stderr) == (2, True)
    assert run("verify", one, two, "--channel", 0).exit_code == 1
    assert run("verify", one, two, "--channel", 0, "--channel", 1).exit_code == 0
    assert vd.verify(vd.Clip(one, channel=0), two, channel=1)
    assert run("identify", two, "--channel", 1, *enrolled).stdout.split("\t")[1] == "ann"


def test_scores_with_no_known_threshold_get_no_verdict(run, enrolled, clips, vectors):
    np.save("cohort.npy", vectors)
    pair = [clips["a1"], clips["a2"], "--cohort", "cohort.npy"]
    result = run("verify", *pair, "--json")
    line = json.loads(result.stdout)
    assert (result.exit_code, line["threshold"], line["same_speaker"]) == (2, None, None)
    assert line["score"] > 1
    assert "--threshold" in result.stderr
    assert "calibrate" in result.stderr
    assert run("verify", *pair, "--threshold", 1).exit_code == 0
    assert run("identify", *pair, *enrolled).exit_code == 2
    with pytest.raises(vd.InputError, match="no verdict"):
        bool(vd.verify(*pair[:2], cohort="cohort.npy"))


def test_an_encoder_gets_no_invented_threshold():
    encoder = vd.Encoder()
    encoder.entry = None  # as for a checkpoint of the user's own
    result = vd.Verifier(encoder).verify_vectors(np.ones(192), np.ones(192))
    assert (result.score, result.threshold, result.same_speaker) == (1, None, None)


def test_a_voice_from_enrolment_to_removal(run, enrolled, clips):
    odd = shutil.copy(clips["a2"], "会議 é.flac")
    found = run("identify", odd, "missing.wav", clips["b1"], *enrolled, "--json")
    lines = [json.loads(line) for line in found.stdout.splitlines()]
    assert [(line["file"], line["name"]) for line in lines] == [
        (odd, "ann"),
        (str(clips["b1"]), None),
    ]
    assert (found.exit_code, "missing.wav" in found.stderr) == (2, True)
    assert run("identify", clips["b1"], *enrolled).exit_code == 0
    assert [run("verify", "ann", clips[n], *enrolled).exit_code for n in ("a2", "b1")] == [0, 1]

    before = Path("v.db").read_bytes()
    assert "--add or --replace" in run("enroll", "ann", odd, *enrolled).stderr
    assert run("enroll", "ann", odd, "missing.wav", *enrolled, "--replace").exit_code == 2
    assert Path("v.db").read_bytes() == before
    added = run("enroll", "ann", odd, *enrolled, "--add")
    assert (added.exit_code, added.stderr) == (0, "")
    assert json.loads(run("voices", "list", *enrolled, "--json").stdout)["clips"] == 2
    assert "; closest: ann " in run("identify", clips["b1"], *enrolled).stdout
    assert [run("voices", "rename", "ann", "Ann", *enrolled).exit_code for _ in "12"] == [0, 2]
    assert [run("voices", "remove", "Ann", *enrolled).exit_code for _ in "12"] == [0, 2]
    assert run("voices", "list", *enrolled).stdout == ""


def test_a_mistyped_voices_file_is_an_error_and_is_not_made(run, clips):
    for command in ("identify", clips["a1"]), ("voices", "list"), ("voices", "remove", "x"):
        assert "no such voices file" in run(*command, "--voices", "typo.db").stderr
    assert not list(Path().iterdir())


def test_a_folder_enrols_everyone_whose_clips_are_sound(run, clips):
    for name, clip in ("ann/1", "a1"), ("ann/x/2", "a2"), ("bad/1", "a1"), ("bob b/1", "b1"):
        (path := Path(f"people/{name}.flac")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clips[clip], path)
    Path("people/bad/0.wav").write_text("not audio")
    result = run("enroll", "people", "--voices", "v.db")
    assert (result.exit_code, "bad was not enrolled" in result.stderr) == (2, True)
    with pytest.warns(vd.VoiceDetectWarning, match="bad was not enrolled"):
        in_python = vd.Registry().enroll_folder("people")
    for voices in in_python, vd.Roster("v.db").voices:
        assert [(voice.name, voice.clips) for voice in voices] == [("ann", 2), ("bob b", 1)]


def test_a_spoilt_voice_is_refused_unless_forced(run, enrolled, clips, samples):
    dialogue, before = samples / "dialogue.m4a", Path("v.db").read_bytes()
    run("diarize", dialogue, "--exclusive", "-o", "turns.json")
    cases = {
        "b1.flac: disagrees": ["ann", clips["b1"], clips["b1"], "--add"],
        "other clips of bob": ["bob", clips["b1"], clips["a2"]],
        "already enrolled as ann": ["anne", clips["a2"]],
        "more than one speaker": ["both", dialogue],
        "exclusive": ["one", dialogue, "--turns", "turns.json", "--speaker", "SPEAKER_00"],
    }
    for cause, arguments in cases.items():
        result = run("enroll", *arguments, *enrolled)
        assert (result.exit_code, cause in result.stderr, "--force" in result.stderr) == (2, 1, 1)
    assert Path("v.db").read_bytes() == before
    for arguments in cases.values():
        assert run("enroll", *arguments, *enrolled, "--force").exit_code == 0


def test_a_second_speaker_whom_no_window_hears_with_the_first_is_noticed(clips):
    samples = np.concatenate([load(clips["a1"]), np.zeros(200_000), load(clips["b1"])])
    with pytest.warns(vd.VoiceDetectWarning), pytest.raises(vd.VoicesError, match="more than one"):
        vd.Registry().enroll("ann", samples, sample_rate=16000)


def test_a_voice_is_taken_from_a_diarization(run, clips, samples):
    Path("turns.rttm").write_text(
        "SPEAKER dialogue 1 0.0 4.6 <NA> <NA> A <NA> <NA>\n"
        "SPEAKER dialogue 1 4.7 3.7 <NA> <NA> B <NA> <NA>\n"
    )
    command = "enroll", "bob", samples / "dialogue.m4a", "--voices", "v.db", "--turns", "turns.rttm"
    assert run(*command).exit_code == 2
    result = run(*command, "--speaker", "A")
    assert (result.exit_code, result.stderr) == (0, "")
    registry = vd.Registry.open("v.db")
    assert [registry.identify(clips[name]).name for name in ("b1", "a1")] == ["bob", None]


@pytest.fixture
def aasist(shared, tmp_path):
    vd.convert_checkpoint(shared / "models/aasist/AASIST-L.pth", path := tmp_path / "aasist.gguf")
    return path


def test_the_spoof_check_adds_scores_and_rejects_below_its_threshold(run, clips, aasist):
    scores = [vd.spoof(clips[name], model=aasist).score for name in ("a1", "a2")]
    command = "verify", clips["a1"], "-", "--spoof-check", "--spoof-model", aasist, "--json"
    for options, status in [
        ([], 0),
        (["--spoof-threshold", min(scores)], 0),
        (["--spoof-threshold", min(scores) + 1e-3], 1),
    ]:
        result = run(*command, *options, stdin=clips["a2"].read_bytes())
        line = json.loads(result.stdout)
        assert (result.exit_code, line["same_speaker"]) == (status, not status)
        assert line["spoof_scores"] == scores
    assert "may be synthetic" in line["reason"]
    assert vd.verify(clips["a1"], clips["a2"]).spoof_scores is None

    (registry := vd.Registry()).enroll("ann", clips["a1"])
    result = registry.verify("ann", clips["a2"], spoof_model=aasist, spoof_threshold=99)
    assert (bool(result), result.spoof_scores) == (False, (None, scores[1]))


def test_a_forgotten_name_enrols_no_one(run, clips):
    for person in "ann", "bob":
        Path("people", person).mkdir(parents=True)
        shutil.copy(clips["a1"], Path("people", person))
    for paths in (clips["a1"], clips["a2"]), ("people/ann", "people/bob"):
        result = run("enroll", *paths, "--voices", "v.db")
        assert result.exit_code == 2 and "give NAME before the clips" in result.stderr
    assert not Path("v.db").exists()
    Path("people/ann").rename("ann")
    assert run("enroll", "ann", "ann/", "--voices", "v.db").stdout.startswith("ann\t1 clip")


def test_a_blend_gets_no_verdict_and_no_name(run, samples, enrolled):
    dialogue = samples / "dialogue.m4a"
    pair = run("verify", dialogue, dialogue, "--json")
    search = run("identify", dialogue, *enrolled, "--threshold", "0", "--json")
    assert (pair.exit_code, json.loads(search.stdout)["name"]) == (1, None)
    for line in json.loads(pair.stdout), json.loads(search.stdout):
        assert (line["decision"], line["probability"]) == ("inconclusive", None)
        assert f"{dialogue}: holds more than one speaker" in line["reason"]


def test_a_threshold_beyond_any_cosine_gets_one_warning(run, clips):
    result = run("verify", clips["a1"], clips["a2"], "--threshold", "48")
    assert result.stderr.count("nothing passes a threshold of 48") == 1


def test_a_spoof_check_never_passes_for_want_of_audio():
    known = vd.Voiceprint(np.ones(192))
    with pytest.raises(vd.InputError, match="needs audio"):
        vd.Verifier().verify(known, known, spoof_threshold=0)


def test_another_models_vectors_get_no_verdict():
    with pytest.raises(vd.InputError, match="campplus has 192 dimensions"):
        vd.Verifier().verify_vectors(np.ones(256), np.ones(256))


def test_identify_each_takes_one_path_whole(clips, enrolled):
    found = vd.Registry.open("v.db").identify_each(str(clips["a2"]))
    assert [each.name for each in found] == ["ann"]


@pytest.mark.parametrize("command", [["vad"], ["calibrate"], ["evaluate", "verification"]])
def test_no_output_replaces_the_voices(run, clips, enrolled, command):
    result = run(*command, clips["a1"], "-o", "v.db")
    assert result.exit_code == 2 and "may not replace a database" in result.stderr
    assert vd.Roster("v.db").names == ["ann"]


def test_errors_name_the_file_that_a_voice_was_taken_from(run, clips, samples, aasist):
    Path("t.rttm").write_text("SPEAKER dialogue 1 1 0.6 <NA> <NA> A <NA> <NA>")
    args = "--turns", "t.rttm", "--speaker", "A", "--voices", "v.db"
    result = run("enroll", "ann", samples / "dialogue.m4a", *args)
    assert result.stderr.startswith(f"error: A in {samples / 'dialogue.m4a'}: ")
    with clips["b1"].open("rb") as stream:
        rejected = vd.verify(clips["a1"], stream, spoof_model=aasist, spoof_threshold=100)
    assert f"{clips['b1']} may be synthetic" in rejected.reason
