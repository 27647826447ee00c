"""`diarize --live` and `--microphone`."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soxr

import voice_detect as vd
from voice_detect.audio import load


@pytest.fixture
def talk(samples):
    return samples / "dialogue.m4a"


def test_lines_names_and_the_result(expect, talk, samples):
    expect("enroll", "Ann", samples / "a2.flac", "--voices", "v.db")
    live = "diarize", talk, "--live", "--latency", 0.5, "--voices", "v.db"
    text = expect(*live).stdout.splitlines()
    rows = list(map(json.loads, expect(*live, "--json", "-o", "all.rttm").stdout.splitlines()))
    assert text[rows.index({"alias": "SPEAKER_01", "speaker": "Ann"})] == "# SPEAKER_01 is Ann"
    assert [line.split()[-1] for line in text] == [row["speaker"] for row in rows]
    assert rows[0].keys() == {"start", "end", "speaker", "confidence"}
    offline = expect("diarize", talk, "--voices", "v.db", "-f", "rttm").stdout
    assert Path("all.rttm").read_text() == offline


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("", "Missing argument"),
        ("a --latency 1", "is for --live"),
        ("a --live --latency 9", "0.5"),
        ("a b --live", "one input"),
        ("a --microphone", "one input"),
        ("a --live --transcribe", "--transcribe"),
        ("a --live -f srt", "need -o"),
        ("a --live --exclusive", "needs -o"),
        ("--microphone --channel 1", "--channel"),
        ("absent.wav --live -o out.json", "absent.wav"),
    ],
)
def test_refusals(expect, words, why):
    assert why in expect("diarize", *words.split(), status=2).stderr
    assert not any(Path().iterdir())


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("kind", ["raw", "wav", "ogg"])
def test_an_open_pipe_gives_lines_and_ctrl_c_writes_the_result(talk, tmp_path, kind):
    pcm = (load(talk) * 32767).astype("<i2")
    command = [sys.executable, "-m", "voice_detect.cli", "diarize", "-", "--live", "--json"]
    command += ["-o", tmp_path / "all.json"]
    if kind == "raw":
        data = pcm.tobytes()
        command += ["--encoding", "s16le", "--sample-rate", "16000"]
    else:
        parts = []
        with av.open(SimpleNamespace(write=lambda part: parts.append(part)), "w", kind) as file:
            track = file.add_stream(
                "pcm_s16le" if kind == "wav" else "libopus", 16000, layout="mono"
            )
            frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
            frame.sample_rate = 16000
            file.mux(track.encode(frame))
            data = b"".join(parts)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        (failsafe := threading.Timer(120, process.kill)).start()
        process.stdin.write(data)
        process.stdin.flush()
        assert any(json.loads(line)["end"] > 9 for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        failsafe.cancel()
    assert len(vd.load_result(tmp_path / "all.json").speakers) == 2


class PortAudioError(Exception):
    pass


def sounddevice(samples):
    """As its manual has it: another thread calls back, with a buffer that is used again."""

    class InputStream:
        samplerate, active = 48000.0, False

        def __init__(self, *, channels, dtype, latency, callback):
            if samples is None:
                raise PortAudioError("Error querying device -1")
            self.buffer, self.callback = np.empty((480, channels), dtype), callback

        def __enter__(self):
            self.active, self.thread = True, threading.Thread(target=self.play)
            self.thread.start()
            return self

        def __exit__(self, *exception):
            self.thread.join()

        def play(self):
            sound = soxr.resample(samples, 16000, self.samplerate)
            for at in range(0, len(sound) - 480, 480):
                self.buffer[:] = sound[at : at + 480, None]
                self.callback(self.buffer, 480, None, SimpleNamespace(input_overflow=not at))
            self.active = False

    return SimpleNamespace(InputStream=InputStream, PortAudioError=PortAudioError)


def test_a_microphone_that_stops_loses_nothing(expect, talk, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice(load(talk)))
    done = expect("diarize", "--microphone", "-o", "all.json", status=2)
    assert "some sound was lost" in done.stderr
    assert "has stopped" in done.stderr
    assert {line.split()[-1] for line in done.stdout.splitlines()} == {"SPEAKER_00", "SPEAKER_01"}
    result = vd.load_result("all.json")
    assert (len(result.speakers), round(result.duration)) == (2, 13)


@pytest.mark.parametrize(("library", "why"), [(None, "[microphone]"), (sounddevice(None), "-1")])
def test_no_microphone(expect, monkeypatch, library, why):
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    assert why in expect("diarize", "--microphone", status=2).stderr
