"""One job over many inputs: what is done already, what is left, and how far it has come."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, Self

from ..audio import Clip, Monitor
from ..errors import InputError, warn
from ..files import is_stream
from .jobs import Failure, Job, R
from .stamps import fingerprint, stamp

if TYPE_CHECKING:
    from .journal import Journal


class Run(Generic[R]):
    """For a `with` block that also writes the results: the journal lasts until it has ended well.

    `client` is a Dask client, or its scheduler's address. `monitor` is told the seconds of audio
    that are done. Each bad input goes to `on_error`, and the rest go on.
    """

    def __init__(
        self,
        job: Job[R],
        clips: Sequence[Clip],
        *,
        client: Any = None,
        journal: "Journal | None" = None,
        monitor: Monitor = Monitor(),  # noqa: B008 (it is frozen)
        on_error: Callable[[Failure], object] = lambda error: warn(str(error)),
    ) -> None:
        self._job, self._clips, self._client, self._journal = job, clips, client, journal
        self._monitor, self._on_error = monitor, on_error
        self._stack = ExitStack()
        self.errors: dict[int, Failure] = {}  # by the input's index
        if client is not None and (piped := next(filter(_is_piped, clips), None)):
            raise InputError(
                f"{piped.name}: a cluster's workers cannot read a pipe or an open file"
            )

    @cached_property
    def keys(self) -> list[str | None]:
        """For each input, a hash of all that its result depends on; None unless it is a file."""
        from importlib.metadata import version

        job = fingerprint(version("voice-detect"), self._job)
        stamps = (stamp(clip.audio) for clip in self._clips)
        return [
            its and fingerprint(job, its, c.name, c.channel, c.track, c.sample_rate, c.encoding)
            for c, its in zip(self._clips, stamps, strict=True)
        ]

    def results(self, wanted: Iterable[int] | None = None) -> Iterator[tuple[int, R]]:
        """The index and result of each good input among those `wanted`, in order."""
        wanted = range(len(self._clips)) if wanted is None else list(wanted)
        journal = self._journal
        keys = self.keys if journal else [None] * len(self._clips)
        left = [at for at in wanted if not (journal and keys[at] in journal)]
        fresh = self._stack.enter_context(closing(self._work([self._clips[at] for at in left])))
        for at in wanted:
            self._monitor.check(self._clips[at].name)
            if journal and keys[at] in journal:
                result = journal.read(keys[at])
                for note in result.notes:
                    note.warn()
            elif isinstance(result := next(fresh), Failure):
                self.fail(at, result)
                continue
            elif journal and (key := keys[at]):
                journal.add(key, result)
            yield at, result

    def fail(self, at: int, error: Failure) -> None:
        self.errors[at] = error
        self._on_error(error)

    def _work(self, clips: Sequence[Clip]) -> Generator[Any, None, None]:
        sizes = [max(1, (stamp(clip.audio) or [0])[0]) for clip in clips]
        meter = _Meter(sizes, self._monitor)
        if self._client is not None:
            from .pools import on_cluster

            found = on_cluster(self._job, clips, sizes, self._client, meter.report)
        elif self._job.lanes > 1 and len(clips) > 1 and not any(map(_is_piped, clips)):
            from .pools import on_threads

            found = on_threads(self._job, clips, sizes, meter.of, meter.report)
        else:  # on this thread, which Ctrl-C reaches even while it waits for a pipe
            found = self._job.start(None)(clips, Monitor(meter.follow, self._monitor.cancel))
        with closing(found):
            for result in found:
                meter.finish(getattr(result, "duration", None))
                yield result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self._stack.close()
        if kind is None and self._journal:
            self._journal.finish(self.keys)


def _is_piped(clip: Clip) -> bool:
    if isinstance(clip.audio, str | os.PathLike):
        return clip.audio == "-" or (os.path.exists(clip.audio) and is_stream(clip.audio))  # noqa: PTH110
    return hasattr(clip.audio, "read")


class _Meter:
    """Counts seconds of audio. Their total is estimated from the bytes, so no file is probed."""

    def __init__(self, sizes: Sequence[int], monitor: Monitor) -> None:
        self._sizes, self._monitor = sizes, monitor
        self._count, self._seconds, self._read, self._total = 0, 0.0, 0, sum(sizes)
        self._open: dict[int, tuple[float, float]] = {}  # inputs under way: seconds, bytes

    def of(self, at: int) -> Callable[[float, float | None], None]:
        """The `progress=` of one input, for any thread."""
        return partial(self._note, at)

    def _note(self, at: int, done: float, total: float | None) -> None:
        self._open[at] = done, self._sizes[at] * done / total if total else 0

    def follow(self, done: float, total: float | None) -> None:
        """The `progress=` of inputs that run one after another."""
        self._note(self._count, done, total)
        self.report()

    def finish(self, seconds: float | None) -> None:
        """The next input is done, or has failed."""
        self._open.pop(self._count, None)
        if seconds is None:
            self._total -= self._sizes[self._count]
        else:
            self._seconds += seconds
            self._read += self._sizes[self._count]
        self._count += 1
        self.report()

    def report(self) -> None:
        self._monitor.check("the batch")
        parts = [(self._seconds, self._read), *self._open.values()]
        seconds, read = map(sum, zip(*parts, strict=True))
        self._monitor.report(seconds, seconds * (self._total / read) if read else None)
