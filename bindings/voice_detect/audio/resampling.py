"""Changing the rate of a stream, in overlapping stretches that threads can share."""

import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial

import numpy as np

from ..arrays import Samples
from .workers import Job, Workers

_STRETCH = 1 << 20  # frames
_MARGIN = 0.05  # seconds; more than the filter reaches at the lowest rate


class BlockQueue:
    """Blocks [channels, n], taken by the frame. It is true while any are left."""

    def __init__(self, blocks: Iterable[Samples]) -> None:
        self._blocks = iter(blocks)
        self.held: list[Samples] = []  # these come first, from the last to the first

    def __bool__(self) -> bool:
        self.held = self.held or list(itertools.islice(self._blocks, 1))
        return bool(self.held)

    def take(self, count: int) -> Iterator[Samples]:
        while count and self:
            block = self.held.pop()
            if block.shape[1] > count:
                self.held.append(block[:, count:])
            yield (block := block[:, :count])
            count -= block.shape[1]

    def cut(self, count: int) -> Iterator[Iterator[Samples]]:
        while self:
            yield self.take(count)


def resampled(
    blocks: Iterable[tuple[float, Samples]], target: float, workers: Workers
) -> Iterator[Samples]:
    for rate, run in itertools.groupby(blocks, lambda item: item[0]):
        same = (block for _, block in run)
        yield from same if rate == target else workers.run(_stretches(same, rate, target))


def _stretches(
    blocks: Iterator[Samples], rate: float, target: float
) -> Iterator[Job[Samples, Samples]]:
    """Each starts where a sample of both rates falls, and has a margin on either side."""
    ratio = (Fraction(float(target)) / Fraction(float(rate))).limit_denominator(_STRETCH)
    step = ratio.denominator
    margin = math.ceil(_MARGIN * rate / step) * step
    size = max(_STRETCH // step * step, 2 * margin)
    queue, start, end = BlockQueue(blocks), 0, int((margin + size) * ratio)

    def stretch() -> Iterator[Samples]:
        yield from queue.take(size)
        shared = []
        for block in queue.take(2 * margin):
            shared.append(block)
            yield block
        queue.held += reversed(shared)

    while queue:
        yield partial(_resample, ratio, len(queue.held[0]), start, end), stretch()
        start = int(margin * ratio)


def _resample(
    ratio: Fraction, channels: int, start: int, end: int, blocks: Iterable[Samples]
) -> Iterator[Samples]:
    """The output from frame `start` to `end`."""
    import soxr

    streams = [soxr.ResampleStream(ratio.denominator, ratio.numerator, 1) for _ in range(channels)]
    for block in itertools.chain(blocks, [nothing := np.empty((channels, 0), np.float32)]):
        rows = zip(streams, block, strict=True)
        output = np.stack([each.resample_chunk(row, block is nothing) for each, row in rows])
        if (kept := output[:, start:end]).size:
            yield kept
        start, end = max(0, start - output.shape[1]), max(0, end - output.shape[1])
