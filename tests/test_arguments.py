"""What all public calls have in common: their keywords, their errors and their notes."""

import ast
import json
import re
from pathlib import Path

import pytest

import voice_detect as vd
from audio.sounds import wav

CLIP = Path(__file__).parents[1] / "samples" / "a1.flac"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vd.embed(CLIP, threads="2"), "threads takes a whole number or None, not str"),
        (lambda: vd.embed(CLIP, channel=0.5), "channel takes a whole number or None, not float"),
        (
            lambda: vd.embed(CLIP, precision="high"),
            "precision takes 'exact'.*'fast' or 'int8'.* not 'high'",
        ),
        (lambda: vd.Diarizer(3), "model takes Encoder, text, a path or None, not int"),
        (lambda: vd.diarize(CLIP, cluster_distance="0.5"), "cluster_distance takes a number"),
        (lambda: vd.diarize(CLIP, progress=True), "progress takes a function or None, not bool"),
        (lambda: vd.verify(CLIP, CLIP, threshold="0.5"), "threshold takes a number"),
        (lambda: vd.Verifier(cohort=[[1.0]]), "cohort takes Cohort, text, a path or None"),
        (lambda: vd.Clip(CLIP, sample_rate="8k"), "sample_rate takes a number"),
        (lambda: vd.render("talk.json"), "result takes Diarization or Segmentation, not str"),
        (lambda: vd.read_rttm(None), "path takes text or a path"),
    ],
)
def test_a_wrong_type_is_told_what_is_accepted(call, message):
    with pytest.raises(vd.InputError, match=message):
        call()


@pytest.mark.parametrize("call", [vd.embed, vd.vad, vd.diarize, vd.spoof, vd.analyze, vd.dump])
def test_every_call_takes_the_shared_keywords_and_no_others(call):
    for keyword in (
        "sample_rate",
        "channel",
        "encoding",
        "threads",
        "precision",
        "device",
        "token",
    ):
        with pytest.raises(vd.InputError, match=f"{keyword} takes"):
            call(CLIP, **{keyword: []})
    with pytest.raises(TypeError, match="treads"):
        call(CLIP, treads=1)


def test_the_library_names_no_flag():
    package = Path(vd.__file__).parent
    for file in package.rglob("*.py"):
        if file.relative_to(package).parts[0] in ("cli", "convert", "formats"):
            continue
        nodes = [n for n in ast.walk(ast.parse(file.read_text())) if isinstance(n, ast.Constant)]
        texts = [n.value for n in nodes if isinstance(n.value, str)]
        assert not [text for text in texts if re.search(r"(?<![\w-])--[a-z]", text)], file


def test_a_cut_file_is_a_note_of_every_result(alice, tmp_path, run):
    cut = tmp_path / "cut.wav"
    cut.write_bytes(wav(alice)[:-16000])
    registry = vd.Registry()
    for call in (
        lambda: vd.vad(cut).notes,
        lambda: vd.diarize(cut).recluster(speakers=1).notes,
        lambda: vd.verify(CLIP, cut).notes,
        lambda: vd.Encoder().embed_many([CLIP, cut]).notes[1],
        lambda: registry.enroll("Ann", cut).notes,
        lambda: registry.identify(cut).notes,
    ):
        with pytest.warns(vd.VoiceDetectWarning, match="cut short"):
            assert [note.kind for note in call()] == ["cut_short"]
    for command in (["embed"], ["vad"], ["diarize"], ["verify", CLIP]):
        [note] = json.loads(run(*command, cut, "--json").stdout)["notes"]
        assert note["kind"] == "cut_short" and "cut.wav" in note["message"]


@pytest.mark.parametrize("call", [vd.vad, vd.diarize])
def test_progress_ends_at_the_whole_duration(call):
    seen = []
    result = call(CLIP, progress=lambda done, total: seen.append((done, total)))
    assert seen[-1] == (result.duration, result.duration)
