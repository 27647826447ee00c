"""The vectors of a data set's clips under one model, and their scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float64, Mask
from ..audio import Clip, Monitor, Progress, Source
from ..errors import AudioError, InputError, Note
from ..files import StrPath
from ..models.encoder import Encoder
from ..models.loader import Options, Runtime, keep, split
from ..models.segmentation import Segmenter
from ..scoring.decision import DecisionPolicy, Verdicts, Voiceprint
from ..scoring.embeddings import Embeddings, read_vectors
from ..speakers.extractor import EmbeddingExtractor
from .dataset import Dataset, match_names
from .trials import Trials

# How clips became vectors: embedded whole, as `verify` embeds them, or somewhere else.
Pipeline = Literal["whole", "verify", "vectors"]


class DataOptions(Options, total=False):
    """Where the vectors come from. A trial list's names are relative to `root`."""

    model: Encoder | StrPath | Sequence[Encoder | StrPath] | None
    vectors: Embeddings | StrPath | Sequence[Embeddings | StrPath] | None  # in place of a model
    segmentation: Segmenter | StrPath | None
    root: StrPath | None
    speech: bool  # embed as `verify` does, not whole
    progress: Progress | None


@dataclass(frozen=True, eq=False)
class Vectors:
    """A row for each clip of a data set; `usable` is false where it failed or was not needed."""

    rows: NDArray[np.floating]
    usable: Mask
    errors: dict[int, str]  # by clip
    seconds: Float64  # of speech; infinite where no VAD measured it
    blends: Mask  # which hold several speakers
    degraded: Mask
    notes: list[Note]

    @classmethod
    def blank(cls, rows: NDArray[np.floating]) -> Self:
        usable, blends, degraded = np.zeros((3, len(rows)), bool)
        return cls(rows, usable, {}, np.full(len(rows), np.inf), blends, degraded, [])

    def verdicts(self, policy: DecisionPolicy, trials: Trials) -> Verdicts:
        """On trials of usable clips. A blend or too little speech is inconclusive."""
        prepared = policy.prepare(
            *(x[self.usable] for x in (self.rows, self.seconds, self.degraded))
        )
        row_of = np.cumsum(self.usable) - 1
        rows = Trials(row_of[trials.left], row_of[trials.right], trials.same)
        scores, limits, odds, different = rows.apply(policy.judge, prepared)
        judged = trials.within(~self.blends & (self.seconds >= policy.min_seconds))
        return Verdicts(scores, np.where(judged, limits, np.inf), odds, judged & (different > 0))


class ReadyVectors:
    """Vectors that were made earlier, found by the clips' names."""

    pipeline: Pipeline = "vectors"

    def __init__(self, vectors: Embeddings | StrPath, label: str = "the vectors") -> None:
        self.label = label if isinstance(vectors, Embeddings) else str(vectors)
        self._vectors = vectors if isinstance(vectors, Embeddings) else read_vectors(vectors)
        self.origin = self._vectors.origin
        self.entry = None

    def vectors(self, data: Dataset, needed: Mask) -> Vectors:
        matches = match_names(data.names, self._vectors.files, self.label)
        found = np.array([match is not None for match in matches])
        if not found.any():
            raise InputError(f"{self.label}: has no vector for {data.names[0]}, nor for the others")
        made = Vectors.blank(rows := self._vectors.vectors[[match or 0 for match in matches]])
        made.usable[:] = needed & found & np.isfinite(rows).all(axis=1) & rows.any(axis=1)
        for clip in np.flatnonzero(needed & ~made.usable).tolist():
            fault = "a zero or non-finite vector" if found[clip] else "no vector"
            made.errors[clip] = f"{self.label}: has {fault} for {data.names[clip]}"
        return made


class FreshVectors:
    """Embeds each clip once: whole, or with `speech`, as `verify` does."""

    def __init__(self, model: Encoder | StrPath | None, options: DataOptions) -> None:
        runtime, self._reading = split(options, Runtime)[0], split(options)[0]
        self.extractor = keep(EmbeddingExtractor(model, options.get("segmentation"), runtime))
        self.pipeline: Pipeline = "verify" if options.get("speech") else "whole"
        self.monitor = Monitor(options.get("progress"))
        self.entry = self.extractor.encoder.entry if options.get("speech") else None  # for defaults
        self.label, self.origin = self.extractor.encoder.name, self.extractor.origin

    def vectors(self, data: Dataset, needed: Mask) -> Vectors:
        chosen = np.flatnonzero(needed).tolist()
        made = Vectors.blank(np.zeros((len(needed), self.extractor.encoder.dimensions), np.float32))
        results = self._embed(self.clip(data, clip) for clip in chosen)
        for done, (clip, result) in enumerate(zip(chosen, results, strict=True), 1):
            if isinstance(result, AudioError):
                made.errors[clip] = str(result)
            else:
                made.rows[clip], made.seconds[clip] = result.vector, result.seconds
                made.blends[clip], made.degraded[clip] = result.several_speakers, result.degraded
                made.usable[clip] = True
                made.notes.extend(result.notes)
            self.monitor.report(done, len(chosen))
        return made

    def clip(self, data: Dataset, number: int) -> Clip:
        return Clip(data.files[number], **self._reading)

    def _embed(self, clips: Iterable[Clip]) -> Iterable[Voiceprint | AudioError]:
        if self.pipeline == "verify":
            return self.extractor.embed_each(clips)
        found = self.extractor.encoder.embed_sources(map(Source, clips), raw=True)
        return (
            v if isinstance(v, AudioError) else Voiceprint(v, notes=tuple(s.notes))
            for s, v in found
        )


System = ReadyVectors | FreshVectors


def open_systems(source: StrPath, options: DataOptions) -> tuple[Dataset, list[System]]:
    """The data, and a system for each model and set of vectors; by default, the default encoder."""
    data, models = Dataset.open(source, options.get("root")), _as_list(options.get("model"))
    ready = [ReadyVectors(each) for each in _as_list(options.get("vectors"))]
    if data.vectors is not None:
        if models:
            raise InputError(f"{source}: holds vectors, so there is nothing for a model to embed")
        ready.insert(0, ReadyVectors(data.vectors, data.label))
    fresh = [FreshVectors(each, options) for each in models or ([] if ready else [None])]
    return data, [*fresh, *ready]


def _as_list(values: object) -> list[Any]:
    if isinstance(values, list | tuple):
        return list(values)
    return [] if values is None else [values]
