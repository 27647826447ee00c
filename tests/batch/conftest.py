import shutil
from pathlib import Path

import pytest

from voice_detect.audio import Clip


@pytest.fixture
def calls(expect, samples):
    """A folder of four clips, two of which share their stem."""
    names = {"mon/c1.flac": "a1", "mon/c2.flac": "b1", "tue/c1.flac": "a2", "z.flac": "b1"}
    for name, sample in names.items():
        (path := Path("calls", name)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(samples / f"{sample}.flac", path)
    return "calls"


@pytest.fixture
def opened(monkeypatch):
    """The recordings that this process has opened."""
    names, original = [], Clip.open

    def open(clip, *args, **keywords):
        names.append(Path(clip.name).as_posix())
        return original(clip, *args, **keywords)

    monkeypatch.setattr(Clip, "open", open)
    return names


@pytest.fixture(scope="session")
def contents():
    """Every file below a folder, the hidden ones too, but for the ledger of marks."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != ".voice-detect"
    }
