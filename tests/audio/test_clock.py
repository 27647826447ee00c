import numpy as np
import pytest

from audio.sounds import RATE, Pipe, encoded, hiss, movie, position, read, tone
from voice_detect.audio import Clip, Source, clock

VIDEOS = [("matroska", "libopus"), ("mp4", "aac"), ("mpegts", "mp2"), ("nut", "flac")]


@pytest.mark.parametrize("source", [bytes, Pipe])
@pytest.mark.parametrize(("container", "codec"), VIDEOS)
def test_a_late_start_and_a_gap_keep_their_place(alice, container, codec, source):
    data = movie(container, codec, alice, shift=lambda time: time + (3 if time < 2 else 8))
    samples, notes, gaps = read(source(data))
    assert position(alice[RATE // 2 : RATE], samples) == pytest.approx(3.5, abs=0.03)
    assert position(alice[3 * RATE :], samples) == pytest.approx(11, abs=0.03)
    np.testing.assert_allclose(gaps, [(0, 3), (5, 10)], atol=0.2)
    assert not samples[int(5.3 * RATE) : int(9.7 * RATE)].any() and not notes
    unbroken, _, none = read(movie(container, codec, alice))
    filled = sum(end - start for start, end in gaps)
    assert len(samples) / RATE - filled == pytest.approx(len(unbroken) / RATE, abs=0.03)
    assert not none


def test_small_losses_add_up_and_wavering_does_not(alice):
    lossy = movie("matroska", "libopus", alice, shift=lambda t: None if t % 0.2 < 0.02 else t)
    assert len(read(lossy)[0]) == pytest.approx(len(alice), abs=0.12 * RATE)
    wavering = movie("matroska", "libopus", alice, shift=lambda t: t + 0.04 * (1 + np.sin(9 * t)))
    assert read(wavering)[1:] == ([], [])


def test_sound_alone_starts_at_once(alice):
    samples, notes, gaps = read(encoded(alice, "mpegts", "mp2", 32000))
    assert position(alice[RATE:], samples) == pytest.approx(1, abs=0.03) and not notes + gaps


def test_timestamps_that_go_back_lose_nothing(alice):
    data = movie("mpegts", "mp2", alice)
    samples, notes, gaps = read(data + data)
    assert len(samples) == 2 * len(read(data)[0]) and notes == ["timestamps"] and not gaps


def test_silence_is_limited(monkeypatch):
    far = movie("matroska", "flac", tone(440, 2), shift=lambda t: t + 3601 * (t > 1))
    samples, notes, gaps = read(far)
    assert len(samples) == 2 * RATE and notes == ["timestamps"] and not gaps
    monkeypatch.setattr(clock, "MAX_SILENCE", 25)
    _, notes, gaps = read(movie("matroska", "flac", tone(440, 5), shift=lambda t: t + t // 1 * 10))
    assert len(gaps) == 2 and notes == ["timestamps"]


def test_the_gaps_of_a_joined_file_are_on_the_whole_clock():
    data = movie("matroska", "flac", tone(440), shift=lambda time: time + 2)
    np.testing.assert_allclose(read(data + data)[2], [(0, 2), (3, 5)], atol=1e-3)


def test_an_encoder_is_given_no_filling():
    late = Clip(movie("matroska", "flac", tone(440), shift=lambda time: time + 2))
    assert sum(map(len, Source(late).blocks())) == RATE


def test_the_own_rate_has_the_same_clock():
    sound = hiss(1, 0.1)
    clip = Clip(movie("matroska", "flac", sound, shift=lambda time: time + 2))
    with clip.open() as recording:
        assert recording.source_rate == 48000
        own = np.concatenate(list(recording.blocks(recording.source_rate)))
    assert len(own) == 3 * 48000 and position(sound, own[::3]) == 2
    np.testing.assert_array_equal(read(own, sample_rate=48000)[0], read(clip)[0])
