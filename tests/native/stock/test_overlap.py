"""A GPU takes large batches, and must not wait for the next one to be decoded."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import Monitor
from voice_detect.audio.stream import stream
from voice_detect.models.segmentation import HOP
from voice_detect.native.library import LoadedModel

RATE = 16000
PATIENCE = 60  # seconds, which only a failing test waits


@pytest.fixture
def encoder(monkeypatch):
    """Fed as a GPU is. A batch is full at 3 s."""
    monkeypatch.setattr("voice_detect.models.batching._SECONDS_PER_THREAD", 1)
    made = vd.Encoder(threads=1)
    made.network.on_gpu = True
    return made


def source(samples, on_read=lambda: None):
    def blocks():
        on_read()
        yield samples

    return SimpleNamespace(name="clip", blocks=blocks)


def test_the_next_clips_are_read_while_a_batch_computes(encoder, speech, monkeypatch):
    clips = [speech[: 3 * RATE], speech[:100], speech[RATE : 5 * RATE], speech[:RATE]]
    wanted = [encoder.embed(clips[i], sample_rate=RATE) for i in (0, 2, 3)]
    read, compute = threading.Event(), LoadedModel.compute

    def compute_once_read(*args, **options):
        assert read.wait(PATIENCE)
        return compute(*args, **options)

    monkeypatch.setattr(LoadedModel, "compute", compute_once_read)
    sources = [source(clips[0]), source(clips[1]), source(clips[2], read.set), source(clips[3])]
    found = [result for _, result in encoder.embed_sources(sources)]
    assert "too short" in str(found.pop(1))
    np.testing.assert_array_equal(found, wanted)


def test_an_interrupt_while_reading_ahead_reaches_the_caller(encoder, speech):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(encoder.embed_sources([source(speech[: 3 * RATE]), source(speech, interrupt)]))
    assert encoder.embed(speech[:RATE], sample_rate=RATE).shape == (192,)


def test_a_recording_is_decoded_a_whole_batch_ahead():
    windows, decoded = 160, threading.Event()

    def blocks():
        for index in range(2 * windows):
            if index == windows:
                decoded.set()
            yield np.zeros(HOP, np.float32)

    def push(_):
        assert decoded.wait(PATIENCE)

    recording = SimpleNamespace(name="clip", duration=None, blocks=blocks, may_stall=False)
    network = SimpleNamespace(threads=2, batch=lambda _: windows)
    ahead = vd.Segmenter.read_ahead.fget(SimpleNamespace(network=network))
    seconds = stream(recording, [SimpleNamespace(push=push)], Monitor(), ahead)
    assert seconds == 2 * windows * HOP / RATE
