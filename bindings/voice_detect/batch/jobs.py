"""What a batch does to each input, and the job of `embed`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeAlias, TypeVar

from ..arrays import Float32, Samples
from ..audio import SAMPLE_RATE, Clip, Monitor, Source
from ..errors import AudioError, InputError, Note
from ..models.encoder import Encoder


class Result(Protocol):
    @property
    def duration(self) -> float: ...
    @property
    def notes(self) -> tuple[Note, ...]: ...


R = TypeVar("R", bound=Result)
Failure: TypeAlias = AudioError | InputError  # of one input; any other error ends the batch
Results: TypeAlias = Generator[R | Failure, None, None]
Work: TypeAlias = Callable[[Iterable[Clip], Monitor], Results[R]]


class Job(ABC, Generic[R]):
    """A dataclass whose fields are all that its results depend on. It is pickled for a cluster."""

    @property
    def lanes(self) -> int:
        """How many inputs may run side by side here; 1 if the work itself fills the cores."""
        return 1

    def reads(self, clip: Clip) -> list[Path | None]:
        """The files, besides the input, that its result depends on."""
        return []

    @abstractmethod
    def start(self, threads: int | None) -> Work[R]:
        """The work, on this many threads or on the models' own."""


def one_by_one(function: Callable[[Clip, Monitor], R]) -> Work[R]:
    def work(clips: Iterable[Clip], monitor: Monitor) -> Results[R]:
        for clip in clips:
            try:
                yield function(clip, monitor)
            except (AudioError, InputError) as error:
                yield error.with_traceback(None)

    return work


@dataclass(frozen=True)
class Embedded:
    vector: Float32
    duration: float
    notes: tuple[Note, ...]


class _Timed(Source):
    duration = 0.0

    def blocks(self) -> Iterator[Samples]:
        for block in super().blocks():
            self.duration += len(block) / SAMPLE_RATE
            yield block


@dataclass
class Embedding(Job[Embedded]):
    encoder: Encoder
    raw: bool

    def start(self, threads: int | None) -> Work[Embedded]:
        encoder = Encoder(self.encoder, threads=threads)

        def work(clips: Iterable[Clip], monitor: Monitor) -> Results[Embedded]:
            found = encoder.embed_sources(map(_Timed, clips), raw=self.raw, cancel=monitor.cancel)
            for source, vector in found:
                if isinstance(vector, AudioError):
                    yield vector
                else:
                    yield Embedded(vector, source.duration, tuple(source.notes))

        return work
