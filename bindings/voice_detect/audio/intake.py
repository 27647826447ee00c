"""From blocks of any size and rate, which a caller pushes, to 16 kHz steps of a chosen size."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Samples
from ..errors import AudioError
from .downmix import Downmix
from .pcm import sample_array
from .recording import SAMPLE_RATE, check_layout, to_float


def resampling_delay(rate: float) -> float:
    """The most seconds that soxr holds back."""
    return 0 if rate == SAMPLE_RATE else max(0.08, 1000 / rate)


class Intake:
    def __init__(self, name: str, rate: float, *, mix: bool) -> None:
        check_layout(name, rate, 1)
        self._name, self._rate, self._downmix = name, rate, Downmix() if mix else None
        self._resampler: Any = None
        self._held: list[Samples] = []  # [n, channels]
        self.channels = self.count = 0  # the first block shows the channels

    def add(self, block: ArrayLike) -> None:
        if not (values := sample_array(self._name, block)).size:
            return
        samples = to_float(self._name, values.reshape(len(values), -1))
        if not self.channels:
            check_layout(f"{self._name}, in blocks of (n, channels)", self._rate, samples.shape[1])
            self.channels = samples.shape[1]
            if self._rate != SAMPLE_RATE:
                import soxr

                self._resampler = soxr.ResampleStream(self._rate, SAMPLE_RATE, self.channels)
        if samples.shape[1] != self.channels:
            raise AudioError(f"{self._name}: {samples.shape[1]} channels after {self.channels}")
        self._hold(samples)

    def flush(self) -> None:
        self._hold(np.empty((0, self.channels), np.float32), last=True)

    def take(self, count: int) -> Samples:
        """[channels, count], or [1, count] of their mix."""
        held = np.vstack(self._held) if len(self._held) > 1 else self._held[0]
        self._held, self.count = [held[count:]], self.count - count
        samples = np.ascontiguousarray(held[:count].T)
        return self._downmix(samples)[None] if self._downmix else samples

    def peek(self) -> Samples:
        """All that `take` could give."""
        other = copy.copy(self)
        other._downmix = copy.copy(self._downmix)
        return other.take(self.count)

    def _hold(self, samples: Samples, last: bool = False) -> None:
        # A copy, since a sound card's buffer is used again.
        kept = self._resampler.resample_chunk(samples, last) if self._resampler else samples.copy()
        self._held.append(kept)
        self.count += len(kept)
