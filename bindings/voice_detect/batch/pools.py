"""Where a job runs: on this process's threads, or on a Dask cluster. Both keep the input order."""

import functools
import itertools
import math
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..audio import Clip, Monitor
from ..errors import AudioError, VoiceDetectError, from_extra, warn
from .jobs import Job, R, Results, Work

AHEAD = 8  # tasks in flight for each thread, so that one long input holds up no others
TASK_BYTES = 8 << 20  # small files share a cluster's task, which costs some milliseconds
TASK_CLIPS = 128
_POLL_SECONDS = 0.2
_starting = threading.Lock()


def on_threads(
    job: Job[R],
    clips: Sequence[Clip],
    sizes: Sequence[int],
    progress: Callable[[int, float, float | None], None],
    wait: Callable[[], None],
) -> Results[R]:
    """Each input gets the share of the threads that it has of the bytes in flight."""
    start, stop, depth = functools.cache(job.start), threading.Event(), AHEAD * job.lanes

    def run(at: int) -> list[Any]:
        threads = math.ceil(job.lanes * sizes[at] / sum(sizes[at : at + depth]))
        return list(start(threads)([clips[at]], Monitor(functools.partial(progress, at), stop)))

    pool = ThreadPoolExecutor(job.lanes)
    try:
        futures = (pool.submit(run, at) for at in range(len(clips)))
        for future in _in_order(futures, lambda: depth, wait):
            yield from future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def on_cluster(
    job: Job[R], clips: Sequence[Clip], sizes: Sequence[int], client: Any, wait: Callable[[], None]
) -> Results[R]:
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
        sent, name = pickle.dumps(job), f"voice-detect-{os.urandom(8).hex()}"

        def submit(first: int, stop: int) -> Any:
            # As bytes, or the scheduler would load the models too. Under keys of one group, the
            # tasks wait there for a free worker, and are not dealt out in advance.
            group = pickle.dumps(list(map(_portable, clips[first:stop])))
            return client.submit(_task, sent, group, key=(name, first, stop), priority=-first)

        futures = itertools.starmap(submit, _groups(sizes, 2 * (threads or AHEAD)))
        try:
            for future in _in_order(futures, lambda: AHEAD * sum(client.nthreads().values()), wait):
                try:
                    yield from future.result()
                except distributed.KilledWorker:
                    for clip in clips[slice(*future.key[1:])]:
                        yield AudioError(f"{clip.name}: each worker that took it died")
        except (OSError, RuntimeError, ImportError, distributed.CancelledError) as error:
            raise VoiceDetectError(f"the Dask cluster failed: {error!r}") from error


def _groups(sizes: Sequence[int], parts: int) -> Iterator[tuple[int, int]]:
    """Each is at most one of so many `parts` of what is left, so that the workers end together."""
    first, held, left = 0, 0, sum(sizes)
    for stop, size in enumerate(sizes, 1):
        held, left = held + size, left - size
        if held >= min(TASK_BYTES, left / parts) or stop == first + TASK_CLIPS:
            yield first, stop
            first, held = stop, 0


def _portable(clip: Clip) -> Clip:
    """A worker has another current folder."""
    if isinstance(clip.audio, str | os.PathLike):
        return replace(clip, audio=Path(clip.audio).absolute(), label=clip.name)
    return clip


def _task(job: bytes, clips: bytes) -> list[Any]:
    with _starting:
        work = _started(job)
    return list(work(pickle.loads(clips), Monitor()))


@functools.lru_cache(2)
def _started(job: bytes) -> Work[Any]:
    work: Work[Any] = pickle.loads(job).start(1)  # Dask gives a task one thread
    return work


def _in_order(
    futures: Iterator[Any], depth: Callable[[], int], wait: Callable[[], None]
) -> Iterator[Any]:
    """Each future once it is done. `depth` are in flight, and `wait` is called meanwhile."""
    flying = deque(itertools.islice(futures, depth() or AHEAD))
    while flying:
        future, done = flying.popleft(), threading.Event()
        # Dask's own timeout could strike while it fetches the result.
        future.add_done_callback(lambda _, done=done: done.set())
        while not done.wait(_POLL_SECONDS) and not future.done():
            wait()
        yield future
        flying.extend(itertools.islice(futures, max(0, (depth() or AHEAD) - len(flying))))
