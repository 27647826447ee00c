import io
import threading

import av
import numpy as np
import pytest
import soxr

from audio.sounds import RATE, Pipe, encoded, hiss, read, tone
from voice_detect.audio import Clip, decoding, resampling


@pytest.fixture
def short_runs(monkeypatch):
    runs = {name: (size // 16, lead) for name, (size, lead) in decoding._RUNS.items()}
    monkeypatch.setattr(decoding, "_RUNS", runs)
    monkeypatch.setattr(resampling, "_STRETCH", 1 << 16)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "options", "error"),
    [
        ("mp3", "libmp3lame", 44100, {}, 1e-5),
        ("mp3", "libmp3lame", 22050, {"b": "16000"}, 1e-5),
        ("ipod", "aac", 44100, {"aac_pns": "0"}, 1e-5),
        ("adts", "aac", 44100, {"b": "24000"}, 0.1),  # some bands are coded as random noise
        ("ogg", "libopus", 48000, {}, 1e-4),
        ("webm", "libopus", 48000, {"b": "12000", "application": "voip"}, 1e-2),
        ("flac", "flac", 44100, {}, 1e-5),
        ("ipod", "alac", 44100, {}, 1e-5),
    ],
)
def test_runs_join_up_on_any_number_of_threads(
    alice, short_runs, container, codec, rate, options, error
):
    data = encoded(np.tile(alice, 2), container, codec, rate, **options)
    samples, notes, gaps = read(data)
    assert not notes + gaps
    for other in read(data, threads=6), read(Pipe(data), threads=4), read(Pipe(data), live=True):
        np.testing.assert_array_equal(other[0], samples)
    with av.open(io.BytesIO(data)) as file:
        whole = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    whole = whole if whole.dtype.kind == "f" else whole / 2.0 ** (8 * whole.itemsize - 1)
    expected = soxr.resample(whole, rate, RATE)
    assert np.linalg.norm(samples - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize("rate", [4000, 11025, 44100, 44101, 22254.54, 192000])
@pytest.mark.parametrize("frames", [1, 65268, 65536, 66000, 200_001])
def test_stretches_resample_as_one(short_runs, rate, frames):
    sound = hiss(frames / RATE, 0.1)
    samples = read(sound, sample_rate=rate, threads=4)[0]
    assert len(samples) == pytest.approx(frames * RATE / rate, abs=0.51)
    if rate == round(rate):
        np.testing.assert_allclose(samples, soxr.resample(sound, rate, RATE), atol=1e-5)


@pytest.mark.parametrize("threads", [1, 4])
def test_threads_and_reading_ahead_are_bounded(short_runs, threads):
    source = io.BytesIO(data := encoded(tone(440, 60), "mp2", "mp2", 32000))
    before = set(threading.enumerate())
    with Clip(source).open(threads=threads) as recording:
        next(recording.blocks())
        assert len(set(threading.enumerate()) - before) in ([0] if threads == 1 else [1, 2])
        assert source.tell() < len(data) / 3
    assert set(threading.enumerate()) <= before
