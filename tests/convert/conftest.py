from types import SimpleNamespace

import gguf
import numpy as np
import pytest

from torch_files import save
from voice_detect import store
from voice_detect.convert import convert


@pytest.fixture
def converted(tmp_path):
    """Converts a file or a state dict, and reads the GGUF back with the `gguf` package."""

    def run(source, **settings):
        path = save(source, tmp_path / "model.pt") if isinstance(source, dict) else source
        result = convert(path, tmp_path / "model.gguf", settings=settings)
        reader = gguf.GGUFReader(result.path)
        return SimpleNamespace(
            result=result,
            metadata={key: field.contents() for key, field in reader.fields.items()},
            tensors={tensor.name: np.array(tensor.data) for tensor in reader.tensors},
        )

    return run


@pytest.fixture(scope="session")
def real():
    """Finds a publisher's file that scripts/build/fetch_test_models.py fetched."""

    def find(name):
        path = store.folder() / "checkpoints" / name
        if not path.is_file():
            pytest.skip(f"needs {name}, from scripts/build/fetch_test_models.py")
        return path

    return find
