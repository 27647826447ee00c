"""The vectors of a data set's clips under one model, and their scores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voice_detect.audio import Clip
from voice_detect.errors import AudioError, InputError
from voice_detect.evaluation.dataset import Dataset, match_names
from voice_detect.evaluation.trials import Mask, Trials
from voice_detect.files import StrPath
from voice_detect.listener import Listener, ModelOptions, Reading
from voice_detect.networks.embeddings import Embeddings
from voice_detect.networks.encoder import Encoder
from voice_detect.scoring.archive import read_vectors
from voice_detect.scoring.origin import Origin
from voice_detect.scoring.scorer import Scorer
from voice_detect.scoring.vectors import Floats

Progress = Callable[[int, int], object]

_BLOCK = 256  # trials scored at once; their rows stay in the CPU's cache


class DataOptions(ModelOptions, Reading, total=False):
    """Where the vectors come from. A trial list's names are relative to `root`."""

    model: Encoder | StrPath | Sequence[Encoder | StrPath] | None
    vectors: Embeddings | StrPath | Sequence[Embeddings | StrPath] | None  # in place of a model
    root: StrPath | None
    speech: bool  # embed as `verify` does, not whole
    progress: Progress | None  # called with the clips embedded, and their total


@dataclass(frozen=True, eq=False)
class Vectors:
    """A row for each clip of a data set; `usable` is false where it failed or was not needed."""

    rows: NDArray[np.floating]
    usable: Mask
    errors: dict[int, str]  # by clip

    def scores(self, scorer: Scorer, trials: Trials) -> Floats:
        """NaN for a trial with a failed clip."""
        scores = np.full(len(trials), np.nan)
        if (scored := trials.within(self.usable)).any():
            prepared = scorer.prepare(self.rows[self.usable])
            row_of = np.cumsum(self.usable) - 1
            left, right = row_of[trials.left[scored]], row_of[trials.right[scored]]
            blocks = (slice(start, start + _BLOCK) for start in range(0, len(left), _BLOCK))
            parts = [scorer.pairs(prepared[left[each]], prepared[right[each]]) for each in blocks]
            scores[scored] = np.concatenate(parts)
        return scores


class ReadyVectors:
    """Vectors that were made earlier, found by the clips' names."""

    def __init__(self, vectors: Embeddings | StrPath, label: str = "the vectors") -> None:
        self.label = label if isinstance(vectors, Embeddings) else str(vectors)
        self._vectors = vectors if isinstance(vectors, Embeddings) else read_vectors(vectors)
        self.origin = Origin.recorded_in(self._vectors)

    def vectors(self, data: Dataset, needed: Mask) -> Vectors:
        matches = match_names(data.names, self._vectors.files, self.label)
        found = np.array([match is not None for match in matches])
        if not found.any():
            raise InputError(f"{self.label}: has no vector for {data.names[0]}, nor for the others")
        rows = self._vectors.vectors[[match or 0 for match in matches]]
        usable = needed & found & np.isfinite(rows).all(axis=1) & rows.any(axis=1)
        causes = {False: "no vector", True: "a zero or non-finite vector"}
        errors = {
            clip: f"{self.label}: has {causes[bool(found[clip])]} for {data.names[clip]}"
            for clip in np.flatnonzero(needed & ~usable).tolist()
        }
        return Vectors(rows, usable, errors)


class FreshVectors:
    """Embeds each clip once: whole, or with `speech`, as `verify` does."""

    def __init__(
        self, listener: Listener, speech: bool, reading: Reading, progress: Progress | None
    ) -> None:
        self._listener, self._speech = listener, speech
        self._reading, self._progress = reading, progress
        self.label, self.origin = listener.encoder.name, listener.origin

    def vectors(self, data: Dataset, needed: Mask) -> Vectors:
        chosen = np.flatnonzero(needed).tolist()
        rows = np.zeros((len(needed), self._listener.encoder.dimensions), np.float32)
        errors = {}
        results = self._embed(Clip(data.files[clip], **self._reading) for clip in chosen)
        for done, (clip, result) in enumerate(zip(chosen, results, strict=True), 1):
            if isinstance(result, AudioError):
                errors[clip] = str(result)
            else:
                rows[clip] = result
            if self._progress:
                self._progress(done, len(chosen))
        return Vectors(rows, np.count_nonzero(rows, axis=1) > 0, errors)

    def _embed(self, clips: Iterable[Clip]) -> Iterable[ArrayLike | AudioError]:
        if self._speech:
            heard = self._listener.hear_each(clips)
            return (each if isinstance(each, AudioError) else each.vector for each in heard)
        return (vector for _, vector in self._listener.encoder.embed_sources(clips, raw=True))


System = ReadyVectors | FreshVectors


def open_systems(
    source: StrPath,
    *,
    model: Encoder | StrPath | Sequence[Encoder | StrPath] | None = None,
    vectors: Embeddings | StrPath | Sequence[Embeddings | StrPath] | None = None,
    root: StrPath | None = None,
    speech: bool = False,
    progress: Progress | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    **loading: Unpack[ModelOptions],
) -> tuple[Dataset, list[System]]:
    """The data, and a system for each model and set of vectors; by default, the default encoder."""
    if unknown := loading.keys() - ModelOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    data = Dataset.open(source, root)
    models, ready = _as_list(model), [ReadyVectors(each) for each in _as_list(vectors)]
    if data.vectors is not None:
        if models:
            raise InputError(f"{source}: holds vectors, so there is nothing for a model to embed")
        ready.insert(0, ReadyVectors(data.vectors, data.label))
    reading = Reading(sample_rate=sample_rate, channel=channel, encoding=encoding)
    fresh = [
        FreshVectors(Listener(each, **loading), speech, reading, progress)
        for each in models or ([] if ready else [None])
    ]
    return data, [*fresh, *ready]


def _as_list(values: object) -> list[Any]:
    if isinstance(values, list | tuple):
        return list(values)
    return [] if values is None else [values]
