"""The long-term spectra, which tell people apart within one recording."""

import numpy as np
from scipy import signal

from mixes import RATE, utterances
from voice_detect.diarization import spectra


def seconds_of(reader):
    speech = np.concatenate(utterances()[reader])
    return list(speech[: len(speech) // RATE * RATE].reshape(-1, RATE))


def whitened(clips):
    found = spectra.measure(clips)
    return found.mean(axis=1) @ spectra.whitening(found, np.ones(len(clips), np.float32))


def test_the_level_changes_nothing():
    clips = seconds_of(next(iter(utterances())))
    loud, soft = (spectra.measure([gain * clip for clip in clips]) for gain in (1, 1e-3))
    assert loud.any() and np.abs(loud.astype(int) - soft).max() <= 1


def test_silence_and_scraps_have_no_spectrum():
    found = spectra.measure([np.zeros(RATE, np.float32), np.ones(100, np.float32)])
    assert not found.any()
    assert np.isfinite(spectra.whitening(found, np.ones(2, np.float32))).all()


def test_a_second_is_nearest_to_its_own_reader():
    first, second = map(seconds_of, list(utterances())[:2])
    points = whitened(first + second)
    who = np.repeat([0, 1], [len(first), len(second)])
    means = np.stack([points[::2][who[::2] == k].mean(axis=0) for k in (0, 1)])
    assert np.mean(spectra.squared_distances(points[1::2], means).argmin(axis=1) == who[1::2]) > 0.9


def test_a_tilt_moves_the_envelope_and_an_echo_the_detail():
    clips = seconds_of(next(iter(utterances())))

    def moved(response):
        changed = [signal.lfilter(response, 1, clip).astype(np.float32) for clip in clips]
        means = whitened(clips + changed).reshape(2, len(clips), -1).mean(axis=1)
        parts = means[:, spectra.ENVELOPE], means[:, spectra.DETAIL]
        return [spectra.squared_distances(part, part)[0, 1] for part in parts]

    (envelope, detail), echoed = moved([1, -0.9]), moved(np.r_[1, np.zeros(200), 0.9])
    assert envelope > 5 * detail
    assert echoed[1] > 5 * echoed[0]
