"""Real runs need openai/whisper-tiny in the store, converted as .ci/run does."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import mixes
import voice_detect as vd
from accuracy.measure_words import count_words
from voice_detect import transcription


@pytest.fixture(scope="module")
def tiny():
    folder = Path(os.environ.get("VOICE_DETECT_MODELS", "")) / "checkpoints" / "whisper-tiny"
    if not folder.is_dir():
        pytest.skip("needs a converted whisper-tiny")
    return folder


@pytest.fixture(scope="module")
def transcriber(tiny):
    return vd.Transcriber(tiny, threads=1)


def test_one_command_from_a_pipe_without_torch(tiny, samples):
    code = "import sys; sys.modules['torch'] = None; from voice_detect.cli import main; main()"
    command = "diarize", "-", "--transcribe", "--whisper", tiny, "--language", "en", "--json"
    audio = (samples / "dialogue.m4a").read_bytes()
    done = subprocess.run([sys.executable, "-c", code, *command], input=audio, capture_output=True)
    assert done.returncode == 0, done.stderr
    words = [word for cue in json.loads(done.stdout)["segments"] for word in cue["words"]]
    said = {word["word"].strip(".,").lower(): word["speaker"] for word in words}
    assert said["magic"] == said["foreign"] != said["chair"]
    assert all(0 < word["probability"] <= 1 for word in words)


@pytest.mark.parametrize("part_seconds", [600, 30])
def test_words_keep_their_place_around_silence(transcriber, alice, bob, monkeypatch, part_seconds):
    monkeypatch.setattr(transcription, "PART_SECONDS", part_seconds)
    quiet = np.zeros(40 * 16000, np.float32)
    audio = np.concatenate([quiet, alice, quiet, bob, quiet])
    result = transcriber.transcribe(audio, sample_rate=16000)
    first, second = result.transcript.dialogue
    assert (first.speaker, second.speaker) == tuple(result.speakers)
    ends = np.cumsum([len(quiet), len(alice), len(quiet), len(bob)]) / 16000
    assert [first.start, first.end, second.start, second.end] == pytest.approx(ends, abs=1)


def test_faster_whispers_own_model_and_result(tiny, alice):
    from faster_whisper import WhisperModel

    model = WhisperModel(str(tiny), "cpu", compute_type="int8", cpu_threads=1)
    result = vd.Transcriber(model).transcribe(alice, sample_rate=16000)
    for spoken in result.transcript, vd.assign_speakers(result, model.transcribe(alice)):
        assert spoken.speakers == ("SPEAKER_00",) and len(spoken.words) > 5


def test_silence_has_no_words(transcriber):
    assert transcriber.transcribe(np.zeros(80000), sample_rate=16000).transcript.cues == ()


def test_words_go_to_who_said_them(transcriber):
    made = [mixes.SCENES[scene](0) for scene in ("call", "overlap")]
    counts = sum(count_words(transcriber, m.samples, m.turns) for m in made)
    assert counts[0] > 80 and counts[1] / counts[0] >= 0.97


def test_cancelling_stops_whisper(transcriber, alice):
    cancel = threading.Event()

    def progress(done, total):
        if done == total:  # the turns are found
            cancel.set()

    with pytest.raises(vd.CancelledError):
        transcriber.transcribe(alice, sample_rate=16000, progress=progress, cancel=cancel)


def test_a_wrong_model_or_language_is_named(tiny, expect, samples, tmp_path):
    (tmp_path / "broken").mkdir()
    for name in "model.bin", "tokenizer.json":
        (tmp_path / "broken" / name).write_text("no")
    for options, message in [
        (["--whisper", "huge"], "--whisper takes a folder, or one of: tiny"),
        (["--whisper", "."], "has no model.bin"),
        (["--whisper", "broken"], "cannot be loaded"),
        (["--whisper", tiny, "--language", "xx"], "has no --language xx"),
    ]:
        assert message in expect("diarize", samples / "a1.flac", *options, status=2).stderr


def test_without_the_extra_the_error_says_how_to_install_it(expect, samples, monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    failed = expect("diarize", samples / "a1.flac", "--transcribe", status=2)
    assert 'pip install ".[transcribe]"' in failed.stderr


@pytest.mark.parametrize(
    "options", [["--transcribe", "--transcript", "a.srt"], ["--language", "de"], ["--use-names"]]
)
def test_options_that_do_not_go_together(expect, samples, options):
    assert options[0] in expect("diarize", samples / "a1.flac", *options, status=2).stderr
