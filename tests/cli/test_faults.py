"""Awkward input and failing surroundings, through the real commands."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.signal

import voice_detect as vd
from audio.sounds import RATE, hiss, int16, save, silence, stereo, tone, wav
from voice_detect.cli import COMMANDS
from voice_detect.store import locate

PROGRAM = [sys.executable, "-m", "voice_detect.cli"]
NOT_SPEECH = {
    "zeros": silence(5),
    "faint noise": hiss(5, 0.001),
    "chord": tone(261.6, 5) + tone(329.6, 5) + tone(392, 5),
}


@pytest.fixture(scope="module")
def voices(tmp_path_factory, samples):
    path = tmp_path_factory.mktemp("voices") / "voices.db"
    with vd.Registry.open(path) as registry:
        registry.enroll("alice", samples / "a1.flac")
    return path


@pytest.fixture
def judging(samples, voices):
    """The commands that judge the voice in x.wav."""
    return [
        ("verify", samples / "a1.flac", "x.wav"),
        ("enroll", "x", "x.wav", "--voices", "new.db"),
        ("identify", "x.wav", "--voices", voices),
    ]


def assert_refused(result, words):
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("error: x.wav: ") and words in line


def turns(run, command, *options):
    result = run(command, "x.wav", "--format", "rttm", *options)
    assert result.exit_code == 0, result.stderr
    rows = [line.split() for line in result.stdout.splitlines()]
    return [(float(row[3]), float(row[3]) + float(row[4]), row[7]) for row in rows]


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_no_speech(run, judging, kind):
    path = save(Path("x.wav"), NOT_SPEECH[kind])
    assert turns(run, "diarize") == turns(run, "vad") == []
    for command in judging:
        assert_refused(run(*command), "no speech")
    with pytest.raises(vd.NoSpeechError):
        vd.verify(path, path)


@pytest.mark.parametrize("count", [0, 1, 350, 400])
def test_too_short(run, judging, alice, count):
    save(Path("x.wav"), alice[RATE : RATE + count])
    for command in ("embed", "x.wav"), ("dump", "x.wav", "-o", "x.gguf"):
        assert_refused(run(*command), "minimum length is 720")
    for command in judging:
        assert_refused(run(*command), "minimum length")
    assert turns(run, "diarize") == []
    with pytest.raises(vd.AudioError, match="minimum length is 720"):
        vd.embed(alice[:count], sample_rate=RATE)
    assert not vd.diarize(alice[:count], sample_rate=RATE).turns


def test_a_word_among_zeros(run, samples, alice):
    path = save(Path("x.wav"), np.concatenate([silence(0.8), alice[12000:18400], silence(0.8)]))
    assert np.linalg.norm(vd.embed(path)) == pytest.approx(1)
    assert len({speaker for _, _, speaker in turns(run, "diarize")}) == 1
    result = run("verify", samples / "a1.flac", path)
    assert result.exit_code == 2 and "speech" in result.stderr and "nan" not in result.output


@pytest.mark.parametrize(
    ("count", "rate"), [(117968, 22050), (159999, RATE), (160001, RATE), (21007, RATE)]
)
def test_turns_stay_inside_the_recording(run, alice, count, rate):
    talk = np.tile(alice[8000:21007], 13)  # in mid-word wherever it ends
    samples = scipy.signal.resample_poly(talk, rate, RATE)[:count]
    path = save(Path("x.wav"), samples, rate)
    in_python = [(turn.start, turn.end, "") for turn in vd.diarize(path).turns]
    for found in turns(run, "diarize"), turns(run, "vad"), in_python:
        assert found and all(0 <= start < end <= count / rate + 1e-9 for start, end, _ in found)


def test_opposed_channels_give_the_voice(run, samples, alice):
    save(Path("x.wav"), stereo(alice, -alice))
    result = run("verify", samples / "a1.flac", "x.wav", "--json")
    assert json.loads(result.stdout)["score"] > 0.9999
    assert turns(run, "diarize")


def test_a_call_needs_a_channel_for_each_input(run, judging, alice, bob):
    agent, caller = np.append(alice, 0 * bob), np.append(0 * alice, bob)
    save(Path("x.wav"), stereo(agent, caller))
    save(Path("y.wav"), stereo(caller, agent))
    for command in judging:
        assert_refused(run(*command), "--channel")
    assert run("verify", "x.wav", "y.wav", "--channel", 0).exit_code == 1
    assert run("verify", "x.wav", "y.wav", "--channel", 0, "--channel", 1).exit_code == 0
    assert vd.verify(vd.Clip("x.wav", channel=1), vd.Clip("y.wav", channel=0))


@pytest.mark.parametrize("name", ["my call", "会議 é"])
def test_any_name_works(run, alice, name):
    path = save(Path(f"{name}.wav"), alice)
    Path(name).mkdir()
    encoder, segmenter = (shutil.copy(locate(m), name) for m in ("campplus", "segmentation"))
    assert json.loads(run("embed", path, "-m", encoder, "--json").stdout)["file"] == path.name
    diarize = "diarize", path, "-m", encoder, "--segmentation", segmenter
    assert json.loads(run(*diarize, "--json").stdout)["file"] == path.name
    lines = run(*diarize, "--format", "rttm").stdout.splitlines()
    assert {len(line.split()) for line in lines} == {10}


def test_a_name_cannot_break_the_line_or_steer_the_terminal(run):
    result = run("embed", "a\n\x1b[2Jb.wav")
    assert result.stderr == "error: a\\n\\x1b[2Jb.wav: No such file or directory\n"


def test_models_by_path_need_no_network_and_no_home(samples, tmp_path):
    watch = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and os._exit(9))\n"
        "from voice_detect.cli import main; main()"
    )
    (home := tmp_path / "home").touch()  # nothing can be made below a file, even by root
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("VOICE_", "XDG_"))}
    models = "-m", locate("campplus"), "--segmentation", locate("segmentation")
    command = [sys.executable, "-c", watch, "verify", samples / "a1.flac", samples / "a2.flac"]
    result = subprocess.run([*command, *models], env=environment | {"HOME": str(home)}, timeout=120)
    assert result.returncode == 0


def process(*args, **options):
    return subprocess.run([*PROGRAM, *args], stderr=subprocess.PIPE, timeout=120, **options)


@pytest.mark.parametrize(
    ("command", "name"),
    [("embed", "x.npy"), ("embed", "x.npz"), ("dump", "x"), ("diarize", "x.rttm")],
)
def test_a_full_disk_leaves_the_old_output(samples, tmp_path, command, name):
    resource = pytest.importorskip("resource")
    (output := tmp_path / name).write_text("old")
    result = process(
        command,
        samples / "a2.flac",
        "-o",
        output,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
    )
    assert result.returncode == 2
    assert result.stderr.decode() == f"error: {output}: cannot write: File too large\n"
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"


@pytest.mark.parametrize(("command", "count"), [("embed", 1), ("verify", 2), ("diarize", 1)])
def test_a_closed_pipe(samples, command, count):
    reader, writer = os.pipe()
    os.close(reader)
    result = process(command, *[samples / "a2.flac"] * count, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize(("command", "name"), [("embed", "x.npy"), ("diarize", "x.rttm")])
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c(alice, tmp_path, command, name):
    with subprocess.Popen(
        [*PROGRAM, command, "-", "-o", tmp_path / name],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        # More than a pipe holds, so the write ends only once the command is at work.
        child.stdin.write(wav(alice)[:40] + b"\xff" * 4 + int16(alice).tobytes())
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        child.stdin.close()  # Ctrl-C ends the writer too
        assert child.wait(120) == 130
        assert child.stderr.read() == b"error: interrupted\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_a_closed_stdout_leaves_the_verdict(samples):
    clips = samples / "a1.flac", samples / "a2.flac"
    result = process("verify", *clips, preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_bug_is_never_taken_for_a_verdict(run, samples, monkeypatch):
    monkeypatch.setattr("voice_detect.models.vad.Speech.blocks", lambda _: 1 / 0)
    result = run("verify", samples / "a1.flac", samples / "b1.flac")
    assert result.exit_code == 2 and result.stderr.startswith("error: internal error")


def test_a_wrong_option_is_one_line(run):
    result = run("embed", "x.wav", "--threads", 0)
    assert result.exit_code == 2 and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run, command):
    assert f"  {command} " in run("--help").stdout
    assert run(command, "--help").stdout.startswith(f"Usage: voice-detect {command} ")


def test_every_exported_name_exists():
    assert all(getattr(vd, name) is not None for name in vd.__all__)


@pytest.mark.parametrize(
    ("args", "unused"), [(["--help"], {"numpy"}), (["embed", "-"], {"voice_detect.convert"})]
)
def test_heavy_modules_are_imported_only_for_use(alice, args, unused):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = process(*args, input=wav(alice[:RATE]), stdout=subprocess.PIPE, env=environment)
    imported = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert result.returncode == 0 and "click" in imported
    assert not imported & {*unused, "av", "soxr", "scipy", "gguf", "httpx2", "tqdm", "sqlite3"}
