from pathlib import Path

import pytest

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
