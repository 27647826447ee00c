"""Open audio, read once from start to end at the networks' rate."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Self

import numpy as np

from ..errors import AudioError
from ..files import cause
from .channels import Downmix
from .track import Samples, Track

SAMPLE_RATE = 16_000


class Recording:
    """`duration` (seconds, or None) is only an estimate: count the samples for the true one."""

    def __init__(self, name: str, track: Track, channel: int | None, resources: ExitStack) -> None:
        if channel is not None and not 0 <= channel < track.channels:
            raise AudioError(
                f"{name}: has no channel {channel}; it has {track.channels}, counted from 0"
            )
        self.name = name
        self.source_rate = track.rate
        self.may_stall = track.may_stall
        self.duration = track.seconds
        self.channels = track.channels if channel is None else 1
        self._blocks = track.blocks
        self._picked = slice(None) if channel is None else slice(channel, channel + 1)
        self._resources = resources

    def blocks(self) -> Iterator[Samples]:
        """Mono blocks [n], of no fixed length."""
        downmix = Downmix()
        mono = ((rate, downmix(block)[None]) for rate, block in self._decoded())
        return (block[0] for block in _resampled(mono))

    def channel_blocks(self) -> Iterator[Samples]:
        """Blocks [channels, n], in place of `blocks`."""
        return _resampled(self._decoded())

    def close(self) -> None:
        self._blocks.close()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _decoded(self) -> Iterator[tuple[int, Samples]]:
        try:
            for rate, block in self._blocks:
                if block.size:
                    yield rate, block[self._picked]
        except OSError as error:
            raise AudioError(f"{self.name}: {cause(error)}") from None


def _resampled(blocks: Iterable[tuple[int, Samples]]) -> Iterator[Samples]:
    for rate, run in itertools.groupby(blocks, lambda item: item[0]):
        same_rate = (block for _, block in run)
        for block in same_rate if rate == SAMPLE_RATE else _resample(same_rate, rate):
            if block.size:
                yield block


def _resample(blocks: Iterator[Samples], rate: int) -> Iterator[Samples]:
    import soxr

    first = next(blocks)
    streams = [soxr.ResampleStream(rate, SAMPLE_RATE, 1) for _ in first]
    for block in itertools.chain([first], blocks):
        yield np.stack([s.resample_chunk(row) for s, row in zip(streams, block, strict=True)])
    yield np.stack([s.resample_chunk(np.empty(0, np.float32), last=True) for s in streams])
