"""Stopping a batch, and going on."""

import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.batch.journal import Journal

JOBS = [
    "diarize -f rttm,json -o {}/",
    "diarize -o {0}/all.rttm -o {0}/all.json",
    "diarize --link --embeddings -f json,text -o {}/",
    "vad -o {0}/all.csv -o {0}/",
    "embed -o {}/all.npz",
]
# Dies, as by kill -9, just before the given write would have taken effect.
DYING = """
import itertools, os, sys
from voice_detect.batch.journal import Journal
from voice_detect.cli import main

count, last = itertools.count(1), int(sys.argv.pop(1))

def dying(function):
    return lambda *args: os._exit(9) if next(count) == last else function(*args)

os.fsync, Journal.add = dying(os.fsync), dying(Journal.add)
main()
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs extended attributes and modes")


def command(job, folder, *more):
    Path(folder).mkdir(exist_ok=True)
    return [*job.format(folder).split(), "calls", *more]


@pytest.mark.parametrize("write", [3, 5])
@pytest.mark.parametrize("job", JOBS)
def test_a_killed_run_goes_on_to_the_same_files(expect, calls, opened, contents, job, write):
    expect(*command(job, "whole"))
    dying = [sys.executable, "-c", DYING, str(write), *command(job, "out")]
    assert subprocess.run(dying).returncode == 9
    if os.name == "posix":
        assert {path.stat().st_mode & 0o077 for path in Path("out").glob(".*resume")} <= {0}
    opened.clear()
    expect(*command(job, "out", "--resume"))
    assert contents("out") == contents("whole")
    assert not any(name.startswith(".") for name in contents("out"))
    assert "calls/mon/c1.flac" not in opened


@linux
@pytest.mark.parametrize("job", JOBS)
def test_a_complete_run_is_left_alone(expect, calls, opened, job):
    def times():
        return {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.*")}

    expect(*command(job, "out"))
    before = times()
    opened.clear()
    expect(*command(job, "out", "--resume"))
    assert (opened, times()) == ([], before)


@pytest.mark.parametrize("job", JOBS)
def test_only_changed_new_and_failed_inputs_are_redone(
    expect, calls, opened, contents, samples, job
):
    Path("calls/bad.flac").write_text("not audio")
    for _ in range(2):
        assert "bad.flac" in expect(*command(job, "out", "--resume"), status=2).stderr
    for name in ("bad", "new", "z"):
        shutil.copy(samples / "a2.flac", f"calls/{name}.flac")
    opened.clear()
    expect(*command(job, "out", "--resume"))
    assert sorted(opened) == ["calls/bad.flac", "calls/new.flac", "calls/z.flac"]
    expect(*command(job, "whole"))
    assert contents("out") == contents("whole")


@pytest.mark.parametrize("job", [*JOBS, "split --link -o {}"])
def test_no_journal_outlasts_a_finished_run(expect, calls, contents, job):
    expect(*command(job, "out", "--resume"))
    Path("calls/bad.flac").write_text("not audio")
    expect(*command(job, "other"), status=2)
    assert not any("resume" in name for name in contents("out") | contents("other"))


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert vd.__version__ == project["project"]["version"]


@pytest.mark.parametrize(
    ("job", "change"),
    [
        (0, "--speakers 2"),
        (0, "--exclusive"),
        (0, "--min-gap 3"),
        (0, "--cluster-distance 0.2"),
        (1, "--precision exact"),
        (1, "--channel 0"),
        (3, "--speech-threshold 0.9"),
        (4, "--raw"),
    ],
)
def test_a_changed_option_is_noticed(expect, calls, job, change):
    def inodes():
        return {path: path.stat().st_ino for path in Path("out").rglob("[!.]*.*")}

    expect(*command(JOBS[job], "out", "--resume"))
    before = inodes()
    for at, path in enumerate(before):
        os.link(path, f"held{at}")  # or a new file could get the same number
    expect(*command(JOBS[job], "out", "--resume", *change.split()))
    assert not before.items() & inodes().items()


def test_changed_voices_transcripts_and_outputs_are_noticed(expect, calls, opened):
    def spoken(*files):
        expect("diarize", *files, "--voices", "v.db", "--transcript", "in", "-o", "o/", "--resume")
        return Path("o/z.txt").read_text()

    Path("in").mkdir()
    cue = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"
    Path("in/z.srt").write_text(cue.format("Hello"))
    expect("enroll", "Ann", "calls/mon/c1.flac", "--voices", "v.db")
    assert "SPEAKER_00: Hello" in spoken("calls/z.flac")
    opened.clear()
    assert spoken("calls/z.flac") and not opened
    expect("enroll", "Ben", "calls/mon/c2.flac", "--voices", "v.db")
    assert "Ben: Hello" in spoken("calls/z.flac")
    Path("in/z.srt").write_text(cue.format("Goodbye"))
    assert "Ben: Goodbye" in spoken("calls/z.flac")
    Path("o/z.txt").unlink()
    assert "Ben: Goodbye" in spoken("calls/z.flac")


def test_resume_needs_somewhere_to_look(expect, calls):
    assert "needs a file or a folder" in expect("vad", calls, "--resume", status=2).stderr


def test_python_resumes_with_equal_results(calls, opened, samples):
    batch = vd.Batch([samples / "dialogue.m4a", calls], resume="journal")
    first = list(batch.diarize())
    voices = vd.Registry()
    voices.enroll("Ann", samples / "a1.flac")
    assert first[0] == vd.diarize(samples / "dialogue.m4a")
    opened.clear()
    again = list(batch.diarize())
    assert (again, opened) == (first, [])
    assert vd.name_speakers(again[0], voices) == vd.name_speakers(first[0], voices)
    assert vd.render(again[0], "json", embeddings=True) == vd.render(
        first[0], "json", embeddings=True
    )


def test_other_weights_under_one_name_are_noticed(calls, opened, encoder):
    batch = vd.Batch(calls, resume="journal")
    batch.embed(encoder)
    other = vd.Encoder(encoder)
    other.origin = replace(encoder.origin, identity="retrained")
    batch.embed(other)
    assert len(opened) == 8


def test_a_journal_cut_anywhere_gives_only_whole_results(tmp_path, make_result):
    word = vd.Word("é\n", 0.1, 0.2, "A", {"tokens": [1, {"Turn": None}]})
    words = vd.Transcript((vd.Cue("é", 0.1, 0.2, "A", (word,)),))
    result = make_result((0, 1, "A"), vectors={"A": np.ones(3)}, transcript=words)
    journal = Journal(path := tmp_path / "journal")
    journal.add("first", result)
    size = path.stat().st_size
    journal.add("second", result)
    whole = path.read_bytes()
    for cut in range(size, len(whole)):
        path.write_bytes(whole[:cut])
        Journal(path).add("third", result)
        journal = Journal(path)
        assert "second" not in journal.offsets
        assert journal.read("first") == journal.read("third") == result
    assert journal.read("third").transcript.cues[0].words[0].extra == word.extra


@pytest.mark.parametrize("content", ["my notes", "voice-detect journal 2\n"])
def test_another_file_is_not_taken_for_a_journal(calls, content):
    Path("notes").write_text(content)
    with pytest.raises(vd.OutputError, match="is not a journal"):
        vd.Batch(calls, resume="notes").embed()
    assert Path("notes").read_text() == content
