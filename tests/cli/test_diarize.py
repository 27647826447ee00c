"""`diarize` and `vad`, with the real networks."""

import csv
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import load

S0, S1 = "SPEAKER_00", "SPEAKER_01"
COMMAND = [sys.executable, "-m", "voice_detect.cli"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and signals")


@pytest.fixture
def talk(expect, samples):
    """Reader b, then reader a, then b again."""
    return shutil.copy(samples / "dialogue.m4a", "talk.m4a")


@pytest.fixture
def short(expect, samples):
    return shutil.copy(samples / "a1.flac", "a1.flac")


def pcm(samples):
    return (np.asarray(samples) * 32767).astype("<i2").tobytes()


def write_wav(path, samples, channels=1):
    with wave.open(path, "wb") as file:
        file.setparams((channels, 2, 16_000, 0, "NONE", ""))
        file.writeframes(pcm(samples))
    return path


def speakers(text):
    return [line.split()[-1] for line in text.splitlines()]


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_default_is_text_on_standard_output(expect, talk):
    result = expect("diarize", talk)
    assert (speakers(result.stdout), result.stderr) == ([S0, S1, S0], "")
    merged = expect("diarize", talk, "--speakers", 1).stdout
    assert set(speakers(merged.replace("?", ""))) == {S0}


def test_every_format_from_one_run(expect, talk):
    odd = shutil.move(talk, "会議 é.m4a")
    expect(
        "diarize",
        odd,
        "-f",
        "text,rttm,csv",
        "-f",
        "SRT,vtt,html",
        "--json",
        "--embeddings",
        "-o",
        "out",
    )
    assert listing("out") == [
        f"会議 é.{s}" for s in ("csv", "html", "json", "rttm", "srt", "txt", "vtt")
    ]
    record = json.loads(Path("out/会議 é.json").read_bytes())
    assert record["file"] == odd
    assert [len(speaker["embedding"]) for speaker in record["speakers"]] == [192, 192]
    turns = [vd.Turn(turn["start"], turn["end"], turn["speaker"]) for turn in record["turns"]]
    assert vd.read_rttm("out") == {"会議_é": turns}


def test_bad_recording_is_reported_and_the_rest_go_on(expect, short, talk):
    Path("bad.wav").write_text("not audio")
    result = expect(
        "vad", short, "bad.wav", talk, "-o", "all.csv", "-o", "each/", "-o", "-", status=2
    )
    assert result.stderr.startswith("error: bad.wav: ") and result.stderr.count("\n") == 1
    assert listing("each") == ["a1.txt", "talk.txt"]
    assert [line for line in result.stdout.split("\n") if "#" in line] == [
        "# a1.flac",
        "# talk.m4a",
    ]
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    assert {row["file"] for row in rows} == {short, talk}
    assert all(row["speaker"] == "speech" and 0.5 < float(row["confidence"]) <= 1 for row in rows)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("-o a.wav b.wav", "named like a recording"),
        ("v.db -o ./v.db", "also an input"),
        ("a.wav --json -o a.rttm", "no output takes the format json"),
        ("a.wav --transcript a.srt -o a.srt", "also an input"),
        ("a.wav --transcript . -f srt -o .", "also an input"),
        ("a.wav --voices v.db -o v.db", "also an input"),
        ("a.wav a.mp3 -o out", "both would name their outputs a"),
        ("a.wav A.mp3 -o out", "both would name their outputs a"),
        ("a.wav a.mp3 -f rttm", "both would name their RTTM rows a"),
        ("a.wav a.mp3 --transcript .", "taken for both"),
        ("a.wav b.wav -o all.srt", "srt holds only one recording"),
        ("a.wav b.wav --transcript a.srt", "takes a folder"),
        ("a.wav -f rttm,json", "holds only one format"),
        ("a.wav -f csv -o x.rttm -o x.json", "no output takes the format csv"),
        ("a.wav -o nowhere/a.rttm", "there is no folder"),
        ("a.wav -f pdf", "--format takes"),
        ("a.wav --embeddings", "needs the json format"),
        ("a.wav --min-gap nan", "zero or more seconds"),
        ("a.wav --speakers 2 --max-speakers 1", "contradict"),
        ("a.wav --per-channel --channel 0", "not both"),
        ("a.wav --threshold 0.5", "is for --voices and --link"),
    ],
)
def test_refused_before_any_work(expect, args, message):
    for name in ("a.wav", "a.srt", "v.db"):
        Path(name).touch()
    assert message in expect("diarize", *args.split(), "-m", "never-loaded.gguf", status=2).stderr
    assert listing() == ["a.srt", "a.wav", "v.db"]


@pytest.mark.parametrize("command", ["diarize", "vad"])
def test_no_speech_gives_no_turns(expect, command):
    files = [write_wav(f"{n}.wav", np.zeros(n)) for n in (0, 1, 400, 80_000)]
    assert [record["turns"] for record in records(expect(command, *files, "--json"))] == [[]] * 4
    assert expect(command, files[0]).output == ""
    expect(command, files[0], "-f", "rttm,csv,srt,vtt,html", "-o", "out")
    assert Path("out/0.rttm").read_text() == ""


def test_standard_input(expect, samples):
    raw = pcm(load(samples / "a1.flac"))
    result = expect(
        "diarize", "-", "--encoding", "s16le", "--sample-rate", 16_000, "-f", "rttm", stdin=raw
    )
    assert result.stdout.startswith("SPEAKER stdin 1 ")


def test_per_channel_and_exclusive(expect, samples):
    both = np.stack([load(samples / name)[:48_000] for name in ("a1.flac", "b1.flac")], axis=1)
    call = write_wav("call.wav", both, channels=2)
    for flags, overlaps in (([], True), (["--exclusive"], False)):
        [record] = records(expect("diarize", call, "--per-channel", "--json", *flags))
        assert {speaker["channel"] for speaker in record["speakers"]} == {0, 1}
        turns = record["turns"]
        assert any(b["start"] < a["end"] for a, b in itertools.pairwise(turns)) == overlaps


@pytest.mark.parametrize("kind", ["segments", "words"])
def test_real_whisper_output(expect, talk, short, data, kind):
    Path("texts").mkdir()
    shutil.copy(data / f"whisper_tiny_{kind}.json", "texts/talk.json")
    Path("texts/talk.srt").write_text("JSON goes first")
    result = expect("diarize", short, talk, "--transcript", "texts", "-o", "out", status=2)
    assert "texts has no a1.json" in result.stderr
    assert [line[7:] for line in Path("out/talk.txt").read_text().splitlines() if line] == [
        f"{S0}: I don't believe Anne knew any magic or she'd have worked before.",
        f"{S1}: He dropped back heavily into his chair by the fire.",
        f"{S0}: As for etchings, thereof two kinds, British and foreign.",
    ]


def test_enrol_from_turns_then_name_and_link(expect, talk, short, samples):
    other = shutil.copy(samples / "b1.flac", "b1.flac")
    expect("diarize", talk, "-o", "talk.json")
    expect("enroll", "Ben", talk, "--turns", "talk.json", "--speaker", S0, "--voices", "v.db")
    assert speakers(expect("diarize", talk, "--voices", "v.db").stdout) == ["Ben", S1, "Ben"]

    def linked(*flags):
        result = expect("diarize", short, talk, other, "--link", "--json", *flags)
        return [[s["speaker"] for s in record["speakers"]] for record in records(result)]

    assert linked() == [[S0], [S1, S0], [S1]]
    assert linked("--voices", "v.db") == [[S0], ["Ben", S0], ["Ben"]]
    assert "typo.db" in expect("diarize", talk, "--voices", "typo.db", status=2).stderr
    assert not Path("typo.db").exists()


def stopped(process):
    """The exit status, and the one line that was reported."""
    [line] = process.stderr.read().decode().splitlines()
    return process.wait(60), line


@linux
def test_full_disk_keeps_the_earlier_output(short):
    import resource

    Path("a.html").write_text("earlier")
    with subprocess.Popen(
        [*COMMAND, "diarize", short, "-o", "a.html"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    ) as process:
        assert stopped(process) == (2, "error: a.html: cannot write: File too large")
    assert (listing(), Path("a.html").read_text()) == (["a.html", short], "earlier")


@linux
def test_closed_pipe(short):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "vad", short], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)


@linux
def test_progress_bar_and_ctrl_c(short):
    import pty
    import select
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    second, shown = pcm(load(short)[:16_000]), b""
    raw = ["--encoding", "s16le", "--sample-rate", "16000"]
    with subprocess.Popen(
        [*COMMAND, "diarize", "-", *raw, "-o", "out.rttm"],
        stdin=subprocess.PIPE,
        stderr=terminal,
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        for _ in range(3600):
            process.stdin.write(second)
            if select.select([screen], [], [], 0.01)[0]:
                break
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    while select.select([screen], [], [], 0)[0]:
        shown += os.read(screen, 1 << 16)
    for descriptor in screen, terminal:
        os.close(descriptor)
    assert b"s/s]" in shown and shown.endswith(b"error: interrupted\r\n")
    assert listing() == [short]
