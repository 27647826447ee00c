"""Batches on threads, and the names of their outputs."""

import re
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.batch.names import mirrored
from voice_detect.cli.console import progress_bar


def test_an_output_folder_mirrors_the_input(expect, calls, contents):
    expect("vad", calls, "-o", "out/", "-o", "all.rttm")
    assert sorted(contents("out")) == ["mon/c1.txt", "mon/c2.txt", "tue/c1.txt", "z.txt"]
    assert list(vd.read_rttm("all.rttm")) == ["mon_c1", "mon_c2", "tue_c1", "z"]
    expect("vad", calls, "-f", "rttm", "-o", "out/")
    scored = vd.evaluate_diarization("all.rttm", "out")
    assert (scored.der, len(scored.recordings)) == (0, 4)


@pytest.mark.parametrize(
    ("files", "roots", "names"),
    [
        ("calls/mon/a.wav b.wav", "./calls/ b.wav", "mon/a b"),
        ("calls/mon/a.wav calls/tue/b.wav", "list.txt", "a b"),
        ("calls/mon/a.wav calls/tue/a.wav", "calls/mon calls/tue", "mon/a tue/a"),
        ("calls/mon/a.wav calls/tue/../A.wav", "", "mon/a A"),
        ("calls/../../a.wav b.wav", "calls", "a b"),
    ],
)
def test_names(calls, files, roots, names):
    assert mirrored(files.split(), roots.split()) == names.split()


def test_threads_change_no_result_and_no_order(expect, calls, samples):
    inputs = samples / "dialogue.m4a", calls, "--json", "--embeddings"
    one, three = (expect("diarize", *inputs, "--threads", n).stdout for n in (1, 3))
    assert one == three and one.count("\n") == 5


def test_inputs_run_side_by_side(calls, monkeypatch):
    together, original = threading.Barrier(2, timeout=60), vd.Clip.open
    monkeypatch.setattr(vd.Clip, "open", lambda *a, **k: (together.wait(), original(*a, **k))[1])
    assert len(list(vd.Batch(calls).vad(vd.Segmenter(threads=2)))) == 4


@pytest.mark.parametrize("threads", [1, 2])
def test_progress_is_in_seconds_of_all_audio(calls, threads):
    seen = []
    batch = vd.Batch([calls, "missing.wav"], progress=lambda *state: seen.append(state))
    with pytest.warns(vd.VoiceDetectWarning, match="missing.wav"):
        seconds = sum(result.duration for result in batch.vad(vd.Segmenter(threads=threads)))
    assert seen[-1] == pytest.approx((seconds, seconds)) and list(batch.errors) == [4]
    assert [done for done, _ in seen] == sorted(done for done, _ in seen)
    assert all(seconds / 2 < total < seconds * 2 for _, total in seen if total)


def test_cancel(calls):
    results = vd.Batch(calls, cancel=(cancel := threading.Event())).vad(vd.Segmenter(threads=2))
    next(results)
    cancel.set()
    with pytest.raises(vd.CancelledError):
        next(results)


def test_embedding_keeps_a_bad_input_in_its_place(calls, encoder, alice):
    inputs = [vd.Clip(alice, sample_rate=16_000), "missing.wav", Path(calls)]
    with pytest.warns(vd.VoiceDetectWarning):
        found, expected = vd.Batch(inputs, resume="j").embed(encoder), encoder.embed_many(inputs)
    assert np.array_equal(found, expected, equal_nan=True)
    assert (found.files, list(found.errors)) == (expected.files, [1])


def test_files_beside_a_recording_are_not_taken_for_its_namesake(expect, calls):
    for day in ("mon", "tue"):
        Path("texts", day).mkdir(parents=True)
        Path("texts", day, "c1.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{day}\n")
    files = "calls/mon/c1.flac", "calls/tue/c1.flac"
    expect("diarize", *files, "--transcript", "texts", "-o", "out/")
    for day in ("mon", "tue"):
        assert Path("out", day, "c1.txt").read_text().split()[-1] == day
    Path("c1.uem").write_text("c1 1 0 2\n")
    refusal = expect("diarize", *files, "--speech", "c1.uem", status=2).stderr
    assert "both would name their regions of speech c1" in refusal


def test_the_bar_shows_hours_and_the_time_left(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    with progress_bar(unit="h") as progress:
        for clock[0], hours in (1, 0.5), (61, 1.5):
            progress(hours * 3600, 3.5 * 3600)
    assert re.search(r"1\.50 h of audio done: +43%.* 02:00 left", capsys.readouterr().err)
