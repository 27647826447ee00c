"""Keeping a sound track on the clock that a player shows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import Samples
from ..errors import Note
from .reader import Reader
from .recording import BLOCK_FRAMES, Blocks

MAX_GAP, MAX_SILENCE = 3600, 6 * 3600  # seconds: one gap, and all of a track's
_MIN_GAP = 0.1  # seconds; timestamps are rounded, and those of a live recorder waver
_MAX_OVERLAP = 0.5


class Piece(NamedTuple):
    time: float | None  # seconds by the timestamps, unless it simply follows the piece before
    rate: int
    samples: Samples


class Clock:
    """Puts silence where the timestamps skip ahead. No sample is dropped where they go back."""

    def __init__(self, reader: Reader, origin: float | None, timed: bool) -> None:
        self.seconds = 0.0
        self.gaps: list[tuple[float, float]] = []
        self._reader, self._timed = reader, timed
        self._origin = origin  # the timestamp at 0 s; None takes the first one
        self._silence, self._noted = 0.0, False

    def blocks(self, pieces: Iterable[Piece]) -> Blocks:
        for time, rate, samples in pieces:
            if self._timed and time is not None and (frames := round(self._gap(time) * rate)):
                self.gaps.append((self.seconds, self.seconds + frames / rate))
                self.seconds += frames / rate
                for left in range(frames if self._reader.fills_gaps else 0, 0, -BLOCK_FRAMES):
                    yield rate, np.zeros((len(samples), min(left, BLOCK_FRAMES)), np.float32)
            self.seconds += samples.shape[1] / rate
            yield rate, samples

    def _gap(self, time: float) -> float:
        if self._origin is None:
            self._origin = time - self.seconds
        gap = round(time - self._origin - self.seconds, 6)
        if -_MAX_OVERLAP <= gap < _MIN_GAP:
            return 0
        if 0 < gap <= min(MAX_GAP, MAX_SILENCE - self._silence):
            self._silence += gap
            return gap
        self._origin += gap
        if not self._noted:
            self._noted = True
            way = "go back" if gap < 0 else "jump too far ahead,"
            jump = f"its timestamps {way} by {abs(gap):.2f} s at {self.seconds:.2f} s"
            self._reader.note(Note("timestamps", f"{jump}; times run on there without a break"))
        return 0
