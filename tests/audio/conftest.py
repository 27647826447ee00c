import pytest
from click.testing import CliRunner

import voice_detect as vd
from voice_detect.audio import load
from voice_detect.cli import main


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


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *args, stdin=None: CliRunner().invoke(main, list(map(str, args)), input=stdin)
