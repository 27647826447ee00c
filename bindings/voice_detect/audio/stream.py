"""Feeding a recording to its consumers: decoded ahead, with progress, until cancelled."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from ..arrays import Samples
from ..errors import CancelledError
from .recording import SAMPLE_RATE, Recording
from .windows import chunks

T = TypeVar("T")
R = TypeVar("R")

# Called with the work done and its estimated total, if there is one. For one recording these are
# seconds of audio, and for many inputs their number.
Progress: TypeAlias = Callable[[float, float | None], object]

_BLOCK = 20 * SAMPLE_RATE


@dataclass(frozen=True)
class Monitor:
    """The caller's `progress=` and `cancel=`."""

    progress: Progress | None = None
    cancel: threading.Event | None = None

    def report(self, done: float, total: float | None) -> None:
        if self.progress:
            self.progress(done, total and max(total, done))

    def check(self, name: str) -> None:
        if self.cancel and self.cancel.is_set():
            raise CancelledError(f"{name}: cancelled")


class Sink(Protocol):
    def push(self, block: Samples) -> None: ...


def stream(recording: Recording, sinks: Sequence[Sink], monitor: Monitor, ahead: int) -> float:
    """Feeds one sink the mono mix, or several a channel each. Returns the seconds read.

    Another thread decodes up to `ahead` samples while the sinks work.
    """

    def decoded() -> Iterator[Samples]:
        for block in recording.blocks() if len(sinks) == 1 else recording.channel_blocks():
            monitor.check(recording.name)
            yield np.atleast_2d(block)

    # A thread that waits on an idle pipe could not be interrupted.
    depth, done = 0 if recording.may_stall else math.ceil(ahead / _BLOCK), 0
    with closing(read_ahead(chunks(decoded(), _BLOCK), depth)) as blocks:
        for block in blocks:
            monitor.report(done / SAMPLE_RATE, recording.duration)
            for sink, samples in zip(sinks, block, strict=True):
                sink.push(samples)
            done += block.shape[1]
    return done / SAMPLE_RATE


def read_ahead(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """The items, of which another thread keeps `depth` ready."""
    with closing(map_ahead(lambda _: next(items, None), itertools.count(), depth)) as found:
        while (item := next(found)) is not None:
            yield item


def map_ahead(
    function: Callable[[T], R], items: Iterable[T], depth: int, threads: int = 1
) -> Generator[R, None, None]:
    """`map`, with up to `depth` calls made early on other threads. Results keep their order."""
    if not depth:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    calls = (pool.submit(function, item) for item in items)
    try:
        waiting = deque(itertools.islice(calls, depth))
        while waiting:
            result = waiting.popleft().result()
            waiting.extend(itertools.islice(calls, 1))
            yield result
    finally:
        # One thread reads what the caller will close next; several read inputs of their own.
        pool.shutdown(wait=threads == 1, cancel_futures=True)
