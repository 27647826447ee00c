import functools

import numpy as np
import pytest

import voice_detect as vd
from native.gguf_files import small_model
from voice_detect import store
from voice_detect.audio import load
from voice_detect.native import Network


@pytest.fixture(scope="session")
def speech(samples):
    return np.tile(load(samples / "a1.flac"), 4)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """The path of a small model of an architecture."""

    @functools.cache
    def path(architecture):
        folder = tmp_path_factory.mktemp(architecture)
        return small_model(architecture, folder).write(folder / "small.gguf")

    return path


@pytest.fixture(scope="session")
def gpu():
    """The kind of GPU that this build and this machine have."""
    for kind in ("cuda", "metal", "vulkan"):
        try:
            Network(store.locate("segmentation"), device=kind, precision="fast")
        except vd.DeviceError as error:
            if "not built" not in str(error) and "absent" not in str(error):
                raise
        else:
            return kind
    pytest.skip("needs a GPU, and a build for it")


@pytest.fixture(params=["cpu:stock", "{}", "{}:stock"], ids=["cpu", "gpu", "gpu-stock"])
def device(request):
    """Each device that batches clips of different lengths."""
    on_gpu = "{}" in request.param
    return request.param.format(request.getfixturevalue("gpu")) if on_gpu else request.param
