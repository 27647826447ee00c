import io
import os
import threading

import av
import numpy as np
import pytest

from audio.sounds import RATE, encoded, hiss, int16, read, stereo, tone, wav
from voice_detect.audio import Clip


class Trickle:
    """A pipe that has a few bytes at a time, and counts what was taken."""

    def __init__(self, data):
        self.content = io.BytesIO(data)

    def read(self, count):
        return self.content.read(min(count, 37))


def streamed(samples, container, codec, rate, **options):
    """As a live encoder writes it: at a steady bit rate, and unable to go back."""
    parts = []
    sink = type("Sink", (), {"write": lambda _, data: parts.append(bytes(data))})()
    with av.open(sink, "w", format=container, container_options=options) as file:
        sound = file.add_stream(codec, rate=rate, layout="mono", bit_rate=64000)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        file.mux(sound.encode(frame) + sound.encode(None))
    return b"".join(parts)


STREAMS = [
    ("wav", "pcm_s24le", 44100, {}),
    ("ogg", "libopus", 48000, {"page_duration": "20000"}),
    ("webm", "libopus", 48000, {"live": "1"}),
    ("mp3", "libmp3lame", 44100, {}),
    ("adts", "aac", 44100, {}),
    ("flac", "flac", 48000, {}),
    ("mpegts", "mp2", 48000, {}),
]


@pytest.mark.parametrize(("container", "codec", "rate", "options"), STREAMS)
def test_samples_come_as_the_bytes_arrive(container, codec, rate, options):
    data = streamed(hiss(8, 0.1), container, codec, rate, **options)
    pipe, blocks, waits, notes = Trickle(data), [], [], []
    with Clip(pipe).open(notes, live=True) as recording:
        for block in recording.blocks():
            waits.append(8 * pipe.content.tell() / len(data) - sum(map(len, blocks)) / RATE)
            blocks.append(block)
    assert max(waits) < (
        0.9 if container in ("mp3", "adts", "mpegts") else 0.35
    )  # these are probed
    assert np.median(waits) < (0.4 if container == "mpegts" else 0.3) and not notes
    np.testing.assert_array_equal(np.concatenate(blocks), read(data)[0])


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_an_open_pipe_gives_what_it_has(rate):
    near, far = os.pipe()
    os.write(far, int16(tone(440, 0.5, rate)).tobytes() + b"\1")
    (watchdog := threading.Timer(20, os.close, [far])).start()
    with (
        os.fdopen(near, "rb") as pipe,
        Clip(pipe, encoding="s16le", sample_rate=rate).open(live=True) as recording,
    ):
        count, blocks = 0, recording.blocks()
        while count < 0.38 * RATE:
            count += len(next(blocks))
    assert watchdog.is_alive()
    watchdog.cancel()
    os.close(far)


def test_stereo_is_mixed_the_same_however_it_arrives(alice):
    data = wav(stereo(np.r_[hiss(1), alice], np.r_[hiss(1, seed=1), -alice]), 22050)
    np.testing.assert_array_equal(read(Trickle(data), live=True)[0], mixed := read(data)[0])
    assert mixed.std() > 0.8 * alice.std()


def test_an_mp3_keeps_its_stated_length_in_a_pipe(alice):
    data = encoded(alice, "mp3", "libmp3lame", 44100)
    np.testing.assert_array_equal(read(Trickle(data), live=True)[0], read(data)[0])


def test_live_flac_goes_on_after_damage():
    data = bytearray(streamed(hiss(4, 0.1), "flac", "flac", 16000))
    data[len(data) // 2] ^= 1
    samples, notes, _ = read(Trickle(data), live=True)
    assert 3.5 * RATE < len(samples) < 4 * RATE and notes == ["damaged"]
