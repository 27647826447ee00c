"""Where a job runs: on this process's threads, or on a Dask cluster. Both keep the input order."""

import functools
import itertools
import math
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ..audio import Clip, Monitor, Progress
from ..errors import AudioError, VoiceDetectError, from_extra, warn
from .jobs import Failure, Job, R, Work

T = TypeVar("T")

AHEAD = 8  # tasks in flight for each thread, so that one long input holds up no others
TASK_BYTES = 4 << 20  # small files share a cluster's task, which costs some milliseconds
TASK_CLIPS = 64
_POLL_SECONDS = 0.2
_starting = threading.Lock()


def on_threads(
    job: Job[R],
    clips: Sequence[Clip],
    sizes: Sequence[int],
    progress: Callable[[int], Progress],
    wait: Callable[[], None],
) -> Generator[R | Failure, None, None]:
    """Each input gets the share of the threads that it has of the bytes in flight."""
    from concurrent.futures import ThreadPoolExecutor

    start, stop, depth = functools.cache(job.start), threading.Event(), AHEAD * job.lanes

    def run(at: int) -> R | Failure:
        threads = math.ceil(job.lanes * sizes[at] / sum(sizes[at : at + depth]))
        [result] = start(threads)([clips[at]], Monitor(progress(at), stop))
        return result

    pool = ThreadPoolExecutor(job.lanes)
    try:
        for future in _ahead((pool.submit(run, at) for at in range(len(clips))), lambda: depth):
            yield _result(future, wait)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def on_cluster(
    job: Job[R], clips: Sequence[Clip], sizes: Sequence[int], client: Any, wait: Callable[[], None]
) -> Generator[R | Failure, None, None]:
    """`client` may be an address. Workers write nothing, so Dask may run a lost task again."""
    with from_extra("dask", "a cluster"):
        import distributed

    with ExitStack() as stack:
        if not isinstance(client, distributed.Client):
            try:
                connect: Any = distributed.Client
                client = stack.enter_context(connect(client, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise VoiceDetectError(f"{client}: no Dask scheduler answers: {error}") from None
        if not (threads := sum(client.nthreads().values())):
            warn("the cluster has no workers yet; waiting for one")
        sent = pickle.dumps(job)  # as bytes, or the scheduler would load the models too
        tasks = (
            (group, client.submit(_task, sent, list(map(_portable, group)), pure=False))
            for group in _groups(clips, sizes, AHEAD * max(threads, 1))
        )
        try:
            for group, future in _ahead(tasks, lambda: AHEAD * sum(client.nthreads().values())):
                try:
                    results = _result(future, wait)
                except distributed.KilledWorker:
                    results = [
                        AudioError(f"{c.name}: each worker that took it died") for c in group
                    ]
                for result in results:
                    for note in getattr(result, "notes", ()):
                        note.warn()  # the worker's own warning is only in its log
                    yield result
        except (OSError, RuntimeError, ImportError, distributed.CancelledError) as error:
            raise VoiceDetectError(f"the Dask cluster failed: {error!r}") from error


def _groups(clips: Sequence[Clip], sizes: Sequence[int], parts: int) -> Iterator[list[Clip]]:
    """Each is at most one of so many `parts` of what is left, so that the workers end together."""
    first, held, left = 0, 0, sum(sizes)
    for stop, size in enumerate(sizes, 1):
        held, left = held + size, left - size
        if held >= min(TASK_BYTES, left / parts) or stop == first + TASK_CLIPS:
            yield list(clips[first:stop])
            first, held = stop, 0


def _portable(clip: Clip) -> Clip:
    """A worker has another current folder."""
    if isinstance(clip.audio, str | os.PathLike):
        return replace(clip, audio=Path(clip.audio).absolute(), label=clip.name)
    return clip


def _task(job: bytes, clips: list[Clip]) -> list[Any]:
    with _starting:
        work = _started(job)
    return list(work(clips, Monitor()))


@functools.lru_cache(2)
def _started(job: bytes) -> Work[Any]:
    work: Work[Any] = pickle.loads(job).start(1)  # Dask gives a task one thread
    return work


def _ahead(items: Iterable[T], depth: Callable[[], int]) -> Iterator[T]:
    """The items, of which `depth` are taken before they are due."""
    items, taken = iter(items), deque[T]()
    while True:
        taken.extend(itertools.islice(items, max(0, (depth() or AHEAD) - len(taken))))
        if not taken:
            return
        yield taken.popleft()


def _result(future: Any, wait: Callable[[], None]) -> Any:
    done = threading.Event()  # Dask's own timeout can strike while it fetches the result
    future.add_done_callback(lambda _: done.set())
    while not done.wait(_POLL_SECONDS) and not future.done():
        wait()
    return future.result()
