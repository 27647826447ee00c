"""Telling telephone audio, also when it is stored at a higher rate or under hiss."""

import functools
import json
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from ..arrays import Float32, Samples

# narrow: no speech above 4 kHz. line: also cut to 300-3400 Hz, as by a telephone line.
Band = Literal["wide", "narrow", "line"]
BANDS: tuple[Band, ...] = get_args(Band)
FIT = Path(__file__).with_name("bands.json")  # written by `accuracy.fit_bands`

_FRAME = 512
# The first bin of each range, at 31.25 Hz a bin. They are closest around a line's edges.
_EDGES = [1, 3, 4, 5, 6, 8, 10, 14, 24, 64, 96, 108, 116, 122, 127, 130, 138, 152, 170, 200, 240]
_VOICE = slice(6, 11)  # the ranges from 300 to 3400 Hz
_QUANTILES = 0.05, 0.5, 0.9, 0.99  # quiet frames show added noise, and only loud ones clipping


class Bandwidth:
    """The power in some ranges of frequency, for each frame of the speech seen so far."""

    def __init__(self) -> None:
        self._powers = [np.empty((0, len(_EDGES)), np.float32)]

    def add(self, samples: Samples) -> None:
        frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
        bins = np.square(np.abs(np.fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))))
        self._powers.append(np.add.reduceat(bins, _EDGES, axis=1))

    def levels(self) -> Float32:
        """[quantiles, 1 + ranges]: the voice's and each range's dB, against the loud voice."""
        ranges = np.vstack(self._powers) + np.float32(1e-20)
        powers = np.column_stack([ranges[:, _VOICE].sum(axis=1), ranges])
        if not len(powers):
            return np.zeros((len(_QUANTILES), powers.shape[1]), np.float32)
        chosen = np.sort(powers, axis=0)[(np.array(_QUANTILES) * len(powers)).astype(int)]
        return np.asarray(10 * np.log10(np.maximum(chosen / chosen[2, 0], 1e-10)))

    def band(self, source_rate: float) -> Band:
        """By a network of one hidden layer."""
        fit = _fit()
        hidden = np.tanh(np.append(self.levels(), 1) @ fit["hidden"])
        odds = np.append(hidden, 1) @ fit["output"]
        if source_rate <= 8000:
            odds[0] = -np.inf
        return BANDS[odds.argmax() if any(map(len, self._powers)) else int(source_rate <= 8000)]

    def is_noisy(self) -> bool:
        """Whether noise fills the gaps that clean speech has."""
        return bool(self.levels()[0, 0] > _fit()["clean_floor"])


@functools.cache
def _fit() -> dict[str, Float32]:
    return {key: np.array(value) for key, value in json.loads(FIT.read_bytes()).items()}
