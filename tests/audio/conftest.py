import pytest

import voice_detect as vd
from voice_detect.audio import load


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
