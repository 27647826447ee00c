"""Feeding one network from many sources, so that no core waits for a decoder."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..audio import SAMPLE_RATE, Samples, Source
from ..errors import AudioError
from ..native import Network

S = TypeVar("S", bound=Source)
Cut = Callable[[Iterable[Samples]], Iterator[Samples]]

_SECONDS_PER_THREAD = 120  # in a batch: enough for clips of mixed lengths to even out
_PRELOAD = 30 * SAMPLE_RATE  # of each waiting source
_MAX_WAITING = 96  # sources, each of which may hold a file open


@dataclass
class Outcome(Generic[S]):
    """The network's results for each piece of one source, or why there are none."""

    source: S
    lengths: list[int] = field(default_factory=list)
    results: list[dict[str, NDArray[np.float32]]] = field(default_factory=list)
    error: AudioError | None = None

    def mean(self, name: str) -> NDArray[np.float32]:
        """A one-row result, averaged over the pieces by their length."""
        if self.error:
            raise self.error
        rows = np.array([result[name][0] for result in self.results], np.float64)
        mean: NDArray[np.float32] = np.average(rows, 0, self.lengths).astype(np.float32)
        return mean


@dataclass
class _Batch(Generic[S]):
    pieces: list[tuple[Outcome[S], Samples]] = field(default_factory=list)
    completes: list[Outcome[S]] = field(default_factory=list)  # no later batch has their pieces
    is_last: bool = False

    def run(
        self, network: Network, cancel: threading.Event | None, meanwhile: Callable[[], None] | None
    ) -> None:
        """Adds each piece's result to its outcome, and lets go of the samples."""
        clips = [piece for _, piece in self.pieces]
        results = network.run(clips, cancel=cancel, meanwhile=meanwhile) if clips else []
        for (outcome, piece), result in zip(self.pieces, results, strict=True):
            outcome.lengths.append(len(piece))
            outcome.results.append(result)
        self.pieces.clear()


def run_sources(
    network: Network, sources: Iterable[S], cut: Cut, cancel: threading.Event | None = None
) -> Iterator[Outcome[S]]:
    """One outcome for each source, in order. `cut` makes a source's blocks into pieces."""
    batches = _batches(network, sources, cut)
    gathered: list[_Batch[S]] = []

    def gather() -> None:
        gathered.extend(itertools.islice(batches, 1))

    while batch := gathered.pop() if gathered else next(batches, None):
        # While a GPU computes, the CPUs are free to decode the next batch.
        batch.run(network, cancel, gather if network.on_gpu and not batch.is_last else None)
        yield from batch.completes


def _batches(network: Network, sources: Iterable[S], cut: Cut) -> Iterator[_Batch[S]]:
    typical = 3 * SAMPLE_RATE
    full = max(
        _SECONDS_PER_THREAD * SAMPLE_RATE * network.threads, network.batch(typical) * typical
    )
    batch, held = _Batch[S](), 0
    for source, blocks in _preloaded(sources, network.threads):
        outcome = Outcome(source)
        try:
            for piece in _long_enough(network, source.name, cut(blocks)):
                batch.pieces.append((outcome, piece))
                held += len(piece)
                if held >= full:
                    yield batch
                    batch, held = _Batch(), 0
        except AudioError as error:
            outcome.error = error.with_traceback(None)
        batch.completes.append(outcome)
    batch.is_last = True
    yield batch


def check_length(network: Network, name: str, count: int) -> None:
    if count < network.min_samples:
        raise AudioError(
            f"{name}: too short: {count} samples at 16 kHz, and the minimum length is "
            f"{network.min_samples} ({network.min_samples / SAMPLE_RATE:g} s)"
        )


def _long_enough(network: Network, name: str, pieces: Iterator[Samples]) -> Iterator[Samples]:
    first = next(pieces, np.empty(0, np.float32))
    check_length(network, name, len(first))
    return itertools.chain([first], pieces)


def _preloaded(sources: Iterable[S], threads: int) -> Iterator[tuple[S, Iterator[Samples]]]:
    """Each source with its blocks, whose start other threads have decoded in the meantime."""
    sources = iter(sources)
    first = list(itertools.islice(sources, 2))
    sources = itertools.chain(first, sources)
    if threads == 1 or len(first) < 2:
        yield from ((source, source.blocks()) for source in sources)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    ahead: deque[tuple[S, Future[Iterator[Samples]]]] = deque()

    def blocks(future: Future[Iterator[Samples]]) -> Iterator[Samples]:
        yield from future.result()

    try:
        while True:
            room = min(16 * threads, _MAX_WAITING) - len(ahead)
            ahead.extend((s, pool.submit(_preload, s)) for s in itertools.islice(sources, room))
            if not ahead:
                return
            source, future = ahead.popleft()
            yield source, blocks(future)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _preload(source: Source) -> Iterator[Samples]:
    blocks, head, count = source.blocks(), deque[Samples](), 0
    while count < _PRELOAD and (block := next(blocks, None)) is not None:
        head.append(block)
        count += len(block)
    return itertools.chain(head, blocks)
