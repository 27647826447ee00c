import pytest

import voice_detect as vd


@pytest.fixture(params=["memory", "file"])
def registry(request, tmp_path):
    return vd.Registry() if request.param == "memory" else vd.Registry.open(tmp_path / "voices.db")
