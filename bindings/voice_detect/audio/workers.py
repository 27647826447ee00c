"""Threads for the stretches of one long recording."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from ..native.threads import BUDGET

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
R = TypeVar("R")
Job: TypeAlias = tuple[Callable[[Iterable[T]], Iterator[R]], Iterable[T]]  # work, and its input

MAX_THREADS = 8  # more would only wait for the one that reads, and each holds a stretch in memory


class Workers:
    """Jobs are cut at fixed places and share no state, so `threads` never changes a sample."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = min(threads, MAX_THREADS)
        self._pool = None
        if threads > 1:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self.threads)

    def run(self, jobs: Iterable[Job[T, R]]) -> Iterator[R]:
        """All results in order. One thread gives each as soon as its input has come."""
        if not self._pool:
            for work, items in jobs:
                yield from work(items)
            return
        started: deque[Future[list[R]]] = deque()
        for work, items in jobs:
            started.append(self._pool.submit(_complete, work(list(items))))
            if len(started) > self.threads:
                yield from started.popleft().result()
        while started:
            yield from started.popleft().result()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _complete(results: Iterator[R]) -> list[R]:
    with BUDGET.take(1):
        return list(results)
