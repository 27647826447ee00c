"""Telling telephone audio, also when it has been stored at a higher rate."""

import numpy as np

from .recording import SAMPLE_RATE
from .track import Samples

_FRAME = 256
_VOICE_BAND = (300, 3400)  # Hz
_HIGH_BAND = (4400, 7000)
_NARROW = 1e-5  # the high band's power, as a share of the voice band's


class Bandwidth:
    """The power spectrum of the speech seen so far."""

    def __init__(self) -> None:
        self._power = np.zeros(_FRAME // 2 + 1)

    def add(self, samples: Samples) -> None:
        frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
        bins = np.fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))
        self._power += np.square(np.abs(bins)).sum(axis=0)

    def is_telephone(self, source_rate: int) -> bool:
        """Whether next to nothing lies above 4 kHz."""
        return source_rate <= 8000 or self._band(*_HIGH_BAND) < _NARROW * self._band(*_VOICE_BAND)

    def _band(self, low: int, high: int) -> float:
        return float(self._power[low * _FRAME // SAMPLE_RATE : high * _FRAME // SAMPLE_RATE].sum())
