"""Feeding one network from many sources, so that no core waits for a decoder."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from ..arrays import Float32, Samples
from ..audio import SAMPLE_RATE, Source
from ..audio.stream import map_ahead, read_ahead
from ..errors import AudioError
from ..native import Network

S = TypeVar("S", bound=Source)
Cut = Callable[[Iterable[Samples]], Iterator[Samples]]

_SECONDS_PER_THREAD = 120  # in a batch: enough for clips of mixed lengths to even out
_PRELOAD = 30 * SAMPLE_RATE  # of each waiting source
_MAX_WAITING = 96  # sources, each of which may hold a file open


@dataclass
class Outcome(Generic[S]):
    """The network's results for each chunk of one source, or why there are none."""

    source: S
    lengths: list[int] = field(default_factory=list)
    results: list[dict[str, Float32]] = field(default_factory=list)
    error: AudioError | None = None

    def mean(self, name: str) -> Float32:
        """A one-row result, averaged over the chunks by their length."""
        if self.error:
            raise self.error
        rows = np.array([result[name][0] for result in self.results], np.float64)
        mean: Float32 = np.average(rows, 0, self.lengths).astype(np.float32)
        return mean


@dataclass
class _Batch(Generic[S]):
    chunks: list[tuple[Outcome[S], Samples]] = field(default_factory=list)
    completes: list[Outcome[S]] = field(default_factory=list)  # no later batch has their chunks
    is_last: bool = False

    def run(self, network: Network, cancel: threading.Event | None) -> None:
        """Adds each chunk's result to its outcome, and lets go of the samples."""
        clips = [chunk for _, chunk in self.chunks]
        results = network.run(clips, cancel=cancel) if clips else []
        for (outcome, chunk), result in zip(self.chunks, results, strict=True):
            outcome.lengths.append(len(chunk))
            outcome.results.append(result)
        self.chunks.clear()


def run_sources(
    network: Network, sources: Iterable[S], cut: Cut, cancel: threading.Event | None = None
) -> Iterator[Outcome[S]]:
    """One outcome for each source, in order. `cut` makes a source's blocks into chunks."""
    batches = _batches(network, sources, cut)
    first = next(batches)
    # While a GPU computes, the CPUs are free to decode the next batch.
    depth = int(network.on_gpu and not first.is_last)
    for batch in read_ahead(itertools.chain([first], batches), depth):
        batch.run(network, cancel)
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
            for chunk in _long_enough(network, source.name, cut(blocks)):
                batch.chunks.append((outcome, chunk))
                held += len(chunk)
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


def _long_enough(network: Network, name: str, chunks: Iterator[Samples]) -> Iterator[Samples]:
    first = next(chunks, np.empty(0, np.float32))
    check_length(network, name, len(first))
    return itertools.chain([first], chunks)


def _preloaded(sources: Iterable[S], threads: int) -> Iterator[tuple[S, Iterator[Samples]]]:
    """Each source with its blocks, whose start other threads have decoded in the meantime."""
    sources = iter(sources)
    first = list(itertools.islice(sources, 2))
    depth = min(16 * threads, _MAX_WAITING) if threads > 1 and len(first) > 1 else 0
    return map_ahead(_preload, itertools.chain(first, sources), depth, threads)


def _preload(source: S) -> tuple[S, Iterator[Samples]]:
    def blocks() -> Iterator[Samples]:
        if failure:
            raise failure
        while head:
            yield head.popleft()
        yield from rest

    rest, head, count, failure = source.blocks(), deque[Samples](), 0, None
    try:
        while count < _PRELOAD and (block := next(rest, None)) is not None:
            head.append(block)
            count += len(block)
    except AudioError as error:
        failure = error
    return source, blocks()
