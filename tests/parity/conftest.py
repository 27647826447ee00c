import pytest

from voice_detect import store
from voice_detect.store.catalog import CATALOG


@pytest.fixture(scope="session")
def real():
    """A real model's path by name. A test without it fails: parity is never skipped."""

    def find(name):
        path = store.stored_path(CATALOG[name])
        assert path.is_file(), f"{path} is absent: run scripts/build/fetch_test_models.py"
        return path

    return find
