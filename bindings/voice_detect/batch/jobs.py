"""What a batch does to each input."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from ..arrays import Float32, Samples
from ..audio import SAMPLE_RATE, Clip, Monitor, Source
from ..errors import AudioError, InputError, Note
from ..models.encoder import Encoder
from ..models.loader import Model
from ..scoring.embeddings import Embeddings
from .stamps import stamp

if TYPE_CHECKING:  # `embed` starts without these
    from ..diarization.diarizer import Diarizer
    from ..models.segmentation import Segmenter
    from ..results import Diarization


class Result(Protocol):
    @property
    def duration(self) -> float: ...
    @property
    def notes(self) -> tuple[Note, ...]: ...


R = TypeVar("R", bound=Result)
Failure: TypeAlias = AudioError | InputError  # of one input; any other error ends the batch
Work: TypeAlias = Callable[[Iterable[Clip], Monitor], Generator[R | Failure, None, None]]


class Job(ABC, Generic[R]):
    """A dataclass whose fields are all that its results depend on. It is pickled for a cluster."""

    @property
    def lanes(self) -> int:
        """How many inputs may run side by side here; 1 if the work itself fills the cores."""
        return 1

    @abstractmethod
    def start(self, threads: int | None) -> Work[R]:
        """The work, on this many threads or on the models' own."""


def one_by_one(function: Callable[[Clip, Monitor], R]) -> Work[R]:
    def work(clips: Iterable[Clip], monitor: Monitor) -> Generator[R | Failure, None, None]:
        for clip in clips:
            try:
                yield function(clip, monitor)
            except (AudioError, InputError) as error:
                yield error.with_traceback(None)

    return work


def _lanes(model: Model) -> int:
    return 1 if model.network.on_gpu else model.network.threads  # a GPU's memory is for one run


@dataclass
class Diarizing(Job["Diarization"]):
    diarizer: "Diarizer"
    options: Mapping[str, Any] = field(default_factory=dict)  # of `Diarizer.diarize`
    vectors: bool = True  # whether the speakers keep theirs
    whisper: str | None = None  # transcribes too
    language: str | None = None
    naming: bool = True  # whether its segments keep theirs too, which only `name_speakers` needs
    whisper_stamp: object = field(init=False)

    def __post_init__(self) -> None:
        self.whisper_stamp = self.whisper and stamp(f"{self.whisper}/model.bin")

    @property
    def lanes(self) -> int:
        return 1 if self.whisper else _lanes(self.diarizer.encoder)

    def start(self, threads: int | None) -> Work["Diarization"]:
        diarizer = copy.copy(self.diarizer)
        diarizer.encoder = Encoder(diarizer.encoder, threads=threads)
        diarizer.segmenter = type(diarizer.segmenter)(diarizer.segmenter, threads=threads)
        run: Callable[..., Diarization] = diarizer.diarize
        if self.whisper:
            from ..transcription import Transcriber

            threads = diarizer.encoder.network.threads
            run = Transcriber(
                self.whisper, language=self.language, diarizer=diarizer, threads=threads
            ).transcribe

        def diarize(clip: Clip, monitor: Monitor) -> "Diarization":
            result = run(clip, **vars(monitor), **self.options)
            speakers = result.speakers
            if not self.vectors:
                speakers = {label: replace(each, vector=None) for label, each in speakers.items()}
            segments = result._segments if self.vectors and self.naming else ()
            return replace(result, speakers=speakers, _segments=segments, _relabel=None)

        return one_by_one(diarize)


@dataclass
class Detecting(Job["Diarization"]):
    segmenter: "Segmenter"
    speech_threshold: float

    @property
    def lanes(self) -> int:
        return _lanes(self.segmenter)

    def start(self, threads: int | None) -> Work["Diarization"]:
        segmenter = type(self.segmenter)(self.segmenter, threads=threads)
        segment = partial(segmenter.segment, speech_threshold=self.speech_threshold)
        return one_by_one(lambda clip, monitor: segment(clip, **vars(monitor)).as_diarization())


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

        def work(
            clips: Iterable[Clip], monitor: Monitor
        ) -> Generator[Embedded | Failure, None, None]:
            found = encoder.embed_sources(map(_Timed, clips), raw=self.raw, cancel=monitor.cancel)
            for source, vector in found:
                if isinstance(vector, AudioError):
                    yield vector
                else:
                    yield Embedded(vector, source.duration, tuple(source.notes))

        return work

    def collect(
        self, clips: Sequence[Clip], found: Iterable[tuple[int, Embedded]], errors: dict[int, Any]
    ) -> Embeddings:
        """A run's results and errors as one object."""
        encoder, notes = self.encoder, {}
        vectors = np.full((len(clips), encoder.dimensions), np.nan, np.float32)
        for row, result in found:
            vectors[row] = result.vector
            if result.notes:
                notes[row] = result.notes
        about = encoder.name, encoder.network.identity, self.raw
        return Embeddings([clip.name for clip in clips], vectors, *about, errors, notes)
