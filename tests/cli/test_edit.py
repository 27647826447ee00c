import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import voice_detect as vd
from voice_detect.formats.render import FORMATS

RELEASED = Path(__file__).parents[1] / "released"
COMMAND = [sys.executable, "-m", "voice_detect.cli"]


@pytest.fixture(autouse=True)
def talk(run):
    shutil.copy(RELEASED / "transcript.json", "talk.json")


def names(text):
    return [line.split()[1] for line in text.splitlines() if line]


def test_corrections_apply_in_order(expect):
    assert names(expect("edit", "talk.json").stdout) == [f"SPEAKER_0{n}:" for n in (0, 1, 0)]
    options = "--assign 0:08.5-1:00=Bob --remove SPEAKER_01 --rename SPEAKER_00=Ann"
    assert names(expect("edit", "talk.json", *options.split()).stdout) == ["Ann:", "Bob:"]
    options = "--rename SPEAKER_00=Ann --assign 5-9=SPEAKER_00"
    assert set(names(expect("edit", "talk.json", *options.split()).stdout)) == {"Ann:"}


def test_json_is_corrected_in_place_and_keeps_its_vectors(expect):
    shutil.copy(RELEASED / "embeddings.json", "a.json")
    expect("edit", "a.json", "--rename", "SPEAKER_00=Ann", "-o", "a.json")
    assert vd.load_result("a.json").speakers["Ann"].vector is not None
    assert os.name == "nt" or Path("a.json").stat().st_mode & 0o777 == 0o600
    refusal = expect("edit", "a.json", "--exclusive", "-o", "a.json", status=2)
    assert "also an input" in refusal.stderr


def test_rttm_is_given_words(expect):
    Path("w.srt").write_text("1\n00:00:05,200 --> 00:00:08,000\nHe dropped back.\n")
    done = expect("edit", RELEASED / "dialogue.rttm", "--transcript", "w.srt")
    assert done.stdout == "[0:05] SPEAKER_01: He dropped back.\n"


def test_a_transcripts_names_are_taken_and_may_be_corrected(expect):
    cues = "00:01.000 --> 00:04.000\n<v Ann>Hello.\n\n00:05.200 --> 00:08.000\n<v Bob>Hi.\n"
    Path("w.vtt").write_text(f"WEBVTT\n\n{cues}")
    options = "--transcript w.vtt --use-names --rename Bob=Rob"
    assert names(expect("edit", "talk.json", *options.split()).stdout) == ["Ann:", "Rob:"]


def test_many_recordings_share_a_summary(expect):
    options = "--rename SPEAKER_01=Bob -f summary -o s.csv"
    expect("edit", RELEASED / "several.json", *options.split())
    assert [line.split(",")[:2] for line in Path("s.csv").read_text().splitlines()] == [
        ["file", "speaker"],
        ["dialogue.m4a", "SPEAKER_00"],
        ["dialogue.m4a", "Bob"],
        ["a1.flac", "SPEAKER_00"],
    ]
    one = expect("edit", RELEASED / "several.json", "--recording", "x/a1.wav", "--json")
    assert json.loads(one.stdout)["file"] == "x/a1.wav"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rename Ann", "expected OLD=NEW"),
        ("--rename Cy=Ann", "no speaker is labelled Cy"),
        ("--remove Cy", "no speaker is labelled Cy"),
        ("--assign 3=Ann", "12.5-15=Bob"),
        ("--assign 20-30=Ann", "within the recording's 13.568 s"),
        ("talk.json --assign 1-2=Ann", "for one recording"),
        ("-o x.pdf", ".pdf names no format"),
        ("talk.json -o x.xlsx", ".xlsx names no format"),
        ("-f docx -o -", "docx is not text"),
    ],
)
def test_refusals_write_nothing(expect, options, message):
    assert message in expect("edit", "talk.json", *options.split(), "-o", "a.txt", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["talk.json"]


def test_a_second_run_replaces_its_own_results_in_every_format(expect, samples):
    command = "diarize", samples / "a1.flac", "-f", ",".join(FORMATS), "-o", "out/"
    expect(*command)
    expect(*command, "--min-gap", 9, "--embeddings")
    assert len(list(Path("out").glob("a1.*"))) == len(FORMATS)
    expect("edit", "out/a1.json", "--rename", "SPEAKER_00=Ann", "-o", "out/a1.json")
    assert "a1.json: was written by something else" in expect(*command, status=2).stderr
    assert list(vd.load_result("out/a1.json").speakers) == ["Ann"]


def test_whispers_files_beside_the_recording_are_kept(expect, samples):
    Path("calls").mkdir()
    shutil.copy(samples / "a1.flac", "calls/call.flac")
    for name in "call.json", "call.srt":
        Path("calls", name).write_text("Whisper's")
    command = "diarize", "calls/", "--format", "json,srt", "-o", "calls/"
    error = expect(*command, status=2).stderr
    assert "call.json (and 1 more)" in error and "--overwrite" in error
    assert Path("calls/call.srt").read_text() == "Whisper's"
    expect(*command, "--overwrite")
    assert "-->" in Path("calls/call.srt").read_text()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes")
@pytest.mark.parametrize(
    ("options", "status"), [("", 141), ("-o /dev/stdout", 141), ("-o - -o a.txt", 0)]
)
def test_a_closed_pipe_is_no_error_and_costs_no_file(options, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "edit", "-", *options.split()],
        input=Path("talk.json").read_bytes(),
        env=os.environ | {"PYTHONUNBUFFERED": ""},
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (done.returncode, done.stderr, Path("a.txt").exists()) == (status, b"", not status)
