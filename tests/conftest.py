from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import voice_detect as vd
from voice_detect.audio import load
from voice_detect.results import Diarization, Speaker, Turn, talk_times

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of outside audio, labels and weights."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the evaluation data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def samples():
    """The README's clips: a1.flac and a2.flac (one reader), b1.flac (another), dialogue.m4a."""
    return ROOT / "samples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    from voice_detect.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda *args, stdin=None: CliRunner().invoke(main, list(map(str, args)), input=stdin)


@pytest.fixture(scope="session")
def alice(samples):
    return load(samples / "a1.flac")


@pytest.fixture(scope="session")
def bob(samples):
    return load(samples / "b1.flac")


@pytest.fixture(scope="session")
def encoder():
    with vd.Encoder(threads=2) as model:
        yield model


@pytest.fixture(scope="session")
def segmenter():
    with vd.Segmenter(threads=1) as model:
        yield model


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "formats" / "data"


@pytest.fixture(scope="session")
def make_result():
    """A diarization from (start, end, speaker) rows; in overlap, the earlier turn leads."""

    def make(*rows, vectors=None, duration=None, file="call.wav", **fields):
        turns = tuple(sorted((Turn(*row) for row in rows), key=lambda turn: turn.start))
        exclusive, clock = [], 0.0
        for turn in turns:
            if turn.end > clock:
                exclusive.append(Turn(max(clock, turn.start), turn.end, turn.speaker))
                clock = turn.end
        speakers = {
            label: Speaker(label, seconds, _unit((vectors or {}).get(label)))
            for label, seconds in talk_times(turns).items()
        }
        duration = clock if duration is None else duration
        return Diarization(turns, tuple(exclusive), speakers, duration, file=file, **fields)

    return make


def _unit(vector):
    return None if vector is None else np.float32(vector / np.linalg.norm(vector))


@pytest.fixture
def expect(run):
    """Runs a command, and checks its exit status."""

    def checked(*args, status=0, stdin=None):
        result = run(*args, stdin=stdin)
        assert result.exit_code == status, result.output
        assert "internal error" not in result.stderr
        return result

    return checked


@pytest.fixture(scope="session")
def vectors():
    """Far apart from each other."""
    return np.random.default_rng(0).normal(size=(400, 192)).astype(np.float32)
