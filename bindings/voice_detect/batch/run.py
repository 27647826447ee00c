"""One job over many inputs: what is done already, what is left, and how far it has come."""

import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Generic, Self

from .. import __version__
from ..audio import Clip, Monitor
from ..errors import InputError, warn
from ..files import is_stream
from .jobs import Failure, Job, R, Results
from .stamps import fingerprint, stamp


def warn_of(error: Failure) -> None:
    warn(str(error))


@dataclass
class Run(Generic[R]):
    """For a `with` block that also writes the results: the journal lasts until that is done."""

    job: Job[R]
    clips: Sequence[Clip]
    client: Any = None  # of Dask, or its scheduler's address
    monitor: Monitor = Monitor()  # noqa: RUF009 (it is frozen); is told the seconds of audio done
    on_error: Callable[[Failure], object] = warn_of  # is given each bad input; the rest go on
    journal: Path | None = None
    resume: bool = False  # whether what an earlier run has done counts
    keep_journal: bool = False

    def __post_init__(self) -> None:
        self.errors: dict[int, Failure] = {}  # by the input's index
        self._stack, self._journal = ExitStack(), None
        if self.journal:
            from .journal import Journal

            self._journal = Journal(self.journal)
        if self.client is not None and (piped := next(filter(_is_piped, self.clips), None)):
            raise InputError(f"{piped.name}: a cluster's workers cannot read a pipe or open file")

    @cached_property
    def keys(self) -> list[str | None]:
        """For each input, a hash of all that its result depends on; None unless those are files."""
        job = fingerprint(__version__, self.job)

        def key(clip: Clip) -> str | None:
            reading = clip.channel, clip.track, clip.sample_rate, clip.encoding
            files = clip.audio, *filter(None, self.job.reads(clip))
            stamps = list(map(stamp, files))
            return fingerprint(job, clip.name, reading, stamps) if all(stamps) else None

        return list(map(key, self.clips))

    @cached_property
    def _key_of_all(self) -> str | None:
        return reduce(fingerprint, self.keys, "all") if all(self.keys) else None

    def recipe(self, *settings: object, at: int | None = None) -> str | None:
        """Stands for an output of one input's result, or of all. None if that cannot be known."""
        key = self.keys[at] if at is not None else None if self.errors else self._key_of_all
        return key and fingerprint(key, settings)

    def results(self, wanted: Sequence[int] | None = None) -> Iterator[tuple[int, R]]:
        """The index and result of each good input among those `wanted`, in order."""
        wanted = range(len(self.clips)) if wanted is None else wanted
        journal, keys = self._journal, self.keys if self._journal else []
        done = {at for at in wanted if journal and self.resume and keys[at] in journal.offsets}
        left = [self.clips[at] for at in wanted if at not in done]
        fresh = self._stack.enter_context(closing(self._work(left)))
        for at in wanted:
            self.monitor.check(self.clips[at].name)
            result = journal.read(keys[at]) if journal and at in done else next(fresh)
            if isinstance(result, Failure):
                self.fail(at, result)
                continue
            if at in done or self.client is not None:  # its warnings were given elsewhere
                words = getattr(result, "transcript", None)
                for note in result.notes + (words.notes if words else ()):
                    note.warn()
            if journal and at not in done and (key := keys[at]):
                journal.add(key, result)
            yield at, result

    def fail(self, at: int, error: Failure) -> None:
        self.errors[at] = error
        self.on_error(error)

    def _work(self, clips: Sequence[Clip]) -> Results[R]:
        sizes = array("q", (max(1, (stamp(clip.audio) or [0])[0]) for clip in clips))
        meter = _Meter(sizes, self.monitor)
        if self.client is not None:
            from .pools import on_cluster

            found = on_cluster(self.job, clips, sizes, self.client, meter.report)
        elif self.job.lanes > 1 and len(clips) > 1 and not any(map(_is_piped, clips)):
            from .pools import on_threads

            found = on_threads(self.job, clips, sizes, meter.note, meter.report)
        else:  # on this thread, which Ctrl-C reaches even while it waits for a pipe
            found = self.job.start(None)(clips, Monitor(meter.follow, self.monitor.cancel))
        with closing(found):
            for result in found:
                meter.finish(None if isinstance(result, Failure) else result.duration)
                yield result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, stopped: object, *exception: object) -> None:
        self._stack.close()
        if stopped or self.keep_journal or not (self.journal and self.journal.is_file()):
            return
        if self.resume and self.errors:
            warn(f"{self.journal} keeps the results until the bad inputs are mended or left out")
        else:
            self.journal.unlink()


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

    def note(self, at: int, done: float, total: float | None) -> None:
        """The progress of one input, from any thread."""
        self._open[at] = done, self._sizes[at] * done / total if total else 0

    def follow(self, done: float, total: float | None) -> None:
        """The `progress=` of inputs that run one after another."""
        self.note(self._count, done, total)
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
