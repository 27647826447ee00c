"""What every decoder gives, and reading that once from start to end at the networks' rate."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Samples
from ..errors import AudioError
from ..files import cause
from .downmix import CELL, Downmix, measure
from .resampling import BlockQueue, resampled
from .workers import Workers

Blocks: TypeAlias = Generator[tuple[float, Samples], None, None]  # (rate, [channels, n])

MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 64
MAX_PEAK = 16.0  # mixing can overshoot [-1, 1] a little; an integer scale overshoots by far more
BLOCK_FRAMES = 1 << 15  # larger blocks leave the cache, and come as fresh pages each time

SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class Track:
    rate: float  # of the first block: joined files can change it on the way
    channels: int
    seconds: float | None  # an estimate, if the source gives one
    blocks: Blocks
    may_stall: bool = False  # a pipe, whose writer can keep a read waiting
    # Seconds (start, end) that the timestamps skip, and silence fills. Grows as blocks are read.
    gaps: list[tuple[float, float]] = field(default_factory=list)


def check_layout(name: str, rate: float, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"{name}: a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{name}: {channels} channels; 1 to {MAX_CHANNELS} are supported")


def check_track(name: str, track: int, count: int) -> None:
    if not 0 <= track < count:
        raise AudioError(f"{name}: has no sound track {track}; it has {count}, counted from 0")


def to_float(name: str, values: NDArray[Any], *, clip: bool = False) -> Samples:
    """Samples of any numeric type as contiguous float32, with full scale at 1."""
    if values.dtype.kind == "f":
        peak = max(values.max(initial=0), -values.min(initial=0))
        if not np.isfinite(peak):
            raise AudioError(f"{name}: holds NaN or infinite samples")
        if peak > MAX_PEAK and clip:
            values = values.clip(-MAX_PEAK, MAX_PEAK)
        elif peak > MAX_PEAK:
            raise AudioError(
                f"{name}: float samples must lie in [-1, 1], but reach {peak:.6g}; "
                "divide those on a 16-bit scale by 32768"
            )
        return np.ascontiguousarray(values, np.float32)
    samples = values.astype(np.float32, order="C")
    samples *= 2.0 ** (1 - 8 * values.itemsize)
    if values.dtype.kind == "u":
        samples -= 1
    return samples


class Recording:
    """`duration` (seconds, or None) is only an estimate: count the samples for the true one."""

    def __init__(
        self, name: str, track: Track, workers: Workers, channel: int | None = None, *, live: bool
    ) -> None:
        if channel is not None and not 0 <= channel < track.channels:
            raise AudioError(
                f"{name}: has no channel {channel}; it has {track.channels}, counted from 0"
            )
        self.name = name
        self.source_rate = track.rate
        self.may_stall = track.may_stall
        self.duration = track.seconds
        self.channels = track.channels if channel is None else 1
        self.gaps = track.gaps
        self.tap: Callable[[Samples], object] | None = None
        self.resources = ExitStack()
        self._track, self._workers = track, workers
        self._previewed: deque[tuple[float, Samples]] = deque()
        self._picked = slice(None) if channel is None else slice(channel, channel + 1)
        # One thread stays in its cache, and several are handed few jobs.
        self._mixed_at_once = CELL * (1 if live else 128 if workers.threads == 1 else 512)

    def preview(self, seconds: float) -> Iterator[tuple[float, Samples]]:
        """The first blocks as decoded, (rate, [channels, n]). `blocks` will still give them."""
        for rate, block in self._decoded():
            self._previewed.append((rate, block))
            yield rate, block
            if (seconds := seconds - block.shape[1] / rate) <= 0:
                return

    def blocks(self, rate: float = SAMPLE_RATE) -> Iterator[Samples]:
        """Mono blocks [n], of no fixed length. Every rate, `source_rate` too, has one clock."""
        mono = self._from_start() if self.channels == 1 else self._mixed()
        return self._tapped(block[0] for block in resampled(mono, rate, self._workers))

    def channel_blocks(self, rate: float = SAMPLE_RATE) -> Iterator[Samples]:
        """Blocks [channels, n], in place of `blocks`."""
        return self._tapped(resampled(self._from_start(), rate, self._workers))

    def close(self) -> None:
        self._workers.close()
        self._track.blocks.close()
        self.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _tapped(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            if self.tap:
                self.tap(block)
            yield block

    def _mixed(self) -> Iterator[tuple[float, Samples]]:
        downmix = Downmix()
        for rate, run in itertools.groupby(self._from_start(), lambda item: item[0]):
            pieces = BlockQueue(block for _, block in run).cut(self._mixed_at_once)
            for measured in self._workers.run((measure, piece) for piece in pieces):
                yield rate, downmix.mix(measured)[None]

    def _from_start(self) -> Iterator[tuple[float, Samples]]:
        while self._previewed:
            yield self._previewed.popleft()
        yield from self._decoded()

    def _decoded(self) -> Iterator[tuple[float, Samples]]:
        try:
            for rate, block in self._track.blocks:
                if len(block) != self._track.channels:  # as in broadcasts and joined files
                    block = np.tile(block.mean(axis=0), (self._track.channels, 1))
                if block.size:
                    yield rate, block[self._picked]
        except OSError as error:
            raise AudioError(f"{self.name}: {cause(error)}") from None
