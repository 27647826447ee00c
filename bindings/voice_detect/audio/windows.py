"""Cutting a stream into what a network can take: adjacent chunks, or sliding windows."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..arrays import Samples


def chunks(blocks: Iterable[Samples], size: int, *, whole: int = 0) -> Iterator[Samples]:
    """Joins and cuts blocks along their last axis into chunks of `size` samples.

    The last chunk takes the remainder, and so holds 0.5 to 1.5 times that. A stream of at most
    `whole` samples stays in one chunk. How the stream came in blocks makes no difference.
    """
    held: list[Samples] = []
    count, longest = 0, size * 3 // 2
    limit = max(whole, longest)
    for block in blocks:
        held.append(block)
        count += block.shape[-1]
        if count > limit:
            rest, limit = np.concatenate(held, axis=-1), longest
            while rest.shape[-1] > limit:
                yield rest[..., :size]
                rest = rest[..., size:]
            held, count = [rest], rest.shape[-1]
    if count:
        yield np.concatenate(held, axis=-1) if len(held) > 1 else held[0]


class SampleBuffer:
    """The recent samples of a stream, addressed from the stream's start."""

    def __init__(self) -> None:
        self.end = 0
        self._start = 0
        self._blocks = [np.empty(0, np.float32)]

    def append(self, block: Samples) -> None:
        self._blocks.append(block)
        self.end += len(block)

    def read(self, start: int, end: int) -> Samples:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0][start - self._start : end - self._start]

    def forget_before(self, start: int) -> None:
        if start > self._start:
            self._blocks, self._start = [self.read(start, self.end)], start


class Windower:
    """Windows of `size` samples every `hop`, and a last one that ends with the stream.

    That one starts on a multiple of `align`, and is repeated to its size: networks err more on
    zeros. With `pad` it stays on the grid and gets zeros instead, as in pyannote.
    """

    def __init__(self, size: int, hop: int, *, align: int = 1, pad: bool = False) -> None:
        self.buffer = SampleBuffer()
        self._size, self._hop, self._align, self._pad = size, hop, align, pad
        self._next = 0

    @property
    def needed_from(self) -> int:
        """No later window starts before this sample."""
        return max(0, self._next - self._hop)

    def push(self, block: Samples, count: int = 1) -> Iterator[list[int]]:
        """The starts of the windows that are now complete, `count` at a time."""
        self.buffer.append(block)
        while len(starts := self._ready()) >= count:
            self._next += count * self._hop
            yield list(starts[:count])

    def finish(self) -> list[int]:
        """The starts of the remaining windows."""
        starts = list(self._ready())
        on_grid = self._next + len(starts) * self._hop
        if self.buffer.end > (on_grid and on_grid - self._hop + self._size):
            moved = max(0, -((self._size - self.buffer.end) // self._align) * self._align)
            starts.append(on_grid if self._pad else moved)
        return starts

    def window(self, start: int) -> Samples:
        samples = self.buffer.read(start, start + self._size)
        if not (missing := self._size - len(samples)):
            return samples
        return np.pad(samples, (0, missing)) if self._pad else np.resize(samples, self._size)

    def slide(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Every window of a whole stream."""
        for block in blocks:
            yield from (self.window(start) for [start] in self.push(block))
            self.buffer.forget_before(self.needed_from)
        yield from map(self.window, self.finish())

    def _ready(self) -> range:
        return range(self._next, self.buffer.end - self._size + 1, self._hop)
