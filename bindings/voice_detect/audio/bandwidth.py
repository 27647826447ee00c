"""Telling telephone audio, also when it has been stored at a higher rate."""

from typing import Literal

import numpy as np

from ..arrays import Samples
from .recording import SAMPLE_RATE

# narrow: nothing above 4 kHz. line: also cut to 300-3400 Hz, as by a telephone line.
Band = Literal["wide", "narrow", "line"]

_FRAME = 512
_VOICE_BAND = (300, 3400)  # Hz
# Each band is empty if its power is this many dB below the voice band's.
_HIGH_BAND = (4400, 7000), 50
_LINE_EDGES = [((63, 160), 25), ((3700, 3850), 38)]


class Bandwidth:
    """The power spectrum of the speech seen so far."""

    def __init__(self) -> None:
        self._power = np.zeros(_FRAME // 2 + 1)

    def add(self, samples: Samples) -> None:
        frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
        bins = np.fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))
        self._power += np.square(np.abs(bins)).sum(axis=0)

    def band(self, source_rate: float) -> Band:
        if source_rate > 8000 and not self._is_empty(*_HIGH_BAND):
            return "wide"
        return "line" if all(self._is_empty(*edge) for edge in _LINE_EDGES) else "narrow"

    def _is_empty(self, hertz: tuple[int, int], decibels: int) -> bool:
        return self._between(*hertz) < 10 ** (-decibels / 10) * self._between(*_VOICE_BAND)

    def _between(self, low: int, high: int) -> float:
        return float(self._power[low * _FRAME // SAMPLE_RATE : high * _FRAME // SAMPLE_RATE].sum())
