"""Telling telephone audio, also when it has been stored at a higher rate. It decides nothing."""

from typing import Literal

import numpy as np

from ..arrays import Samples
from .recording import SAMPLE_RATE

# narrow: no speech above 4 kHz. line: also cut to 300-3400 Hz, as by a telephone line.
Band = Literal["wide", "narrow", "line"]

_FRAME = 512
# Hz: the voice, its first formant, its pitch, the place where 8 kHz audio ends, and fricatives.
_BINS = np.array([(300, 3400), (300, 700), (63, 160), (3940, 4090), (5000, 7000)]) * _FRAME


class Bandwidth:
    """The power in a few bands, for each frame of the speech seen so far."""

    def __init__(self) -> None:
        self._powers = [np.empty((len(_BINS), 0), np.float32)]

    def add(self, samples: Samples) -> None:
        frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
        bins = np.square(np.abs(np.fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))))
        self._powers.append(np.array([bins[:, a:b].mean(1) for a, b in _BINS // SAMPLE_RATE]))

    def band(self, source_rate: float) -> Band:
        powers = np.sort(np.hstack(self._powers))
        if not (count := powers.shape[1]):
            return "wide" if source_rate > 8000 else "narrow"
        # The quiet frames show added noise, and only the loudest show clipping.
        quiet, usual, loudest = (powers[:, int(share * count)] for share in (0.1, 0.75, 0.98))
        voice, formant, pitch, edge, high = usual
        empty = source_rate <= 8000 or _below(loudest[-1], 50, loudest[0])
        mirrored = _below(edge, 68, voice)  # crude upsampling leaves a gap at 4 kHz
        only_hiss, only_clicks = not _below(quiet[-1], 4, loudest[-1]), _below(high, 80, voice)
        no_pitch = _below(pitch - 2 * quiet[-1], 33, formant)
        if no_pitch and (empty or mirrored or only_hiss or only_clicks):
            return "line"
        return "narrow" if empty or mirrored else "wide"


def _below(power: float, decibels: int, other: float) -> bool:
    return power < other * 10 ** (-decibels / 10)
