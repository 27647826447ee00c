import numpy as np
import pytest

import voice_detect as vd


@pytest.fixture(params=["memory", "file"])
def registry(request, tmp_path):
    return vd.Registry() if request.param == "memory" else vd.Registry.open(tmp_path / "voices.db")


@pytest.fixture(scope="session")
def vectors():
    """Far apart from each other."""
    return np.random.default_rng(0).normal(size=(400, 192)).astype(np.float32)
