"""The one place where vectors are scored: cosine or PLDA, with or without AS-norm."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voice_detect.errors import InputError
from voice_detect.scoring.cohort import MIN_DEVIATION, Cohort
from voice_detect.scoring.origin import UNKNOWN, Origin
from voice_detect.scoring.plda import Plda
from voice_detect.scoring.vectors import (
    Floats,
    as_rows,
    as_vector,
    normalize,
    require_dimensions,
    unit_cosines,
)

# A prepared row is a point followed by three numbers, so that rows can be stacked and indexed.
_POINT, _BIAS, _MEAN, _DEVIATION = slice(-3), -3, -2, -1
_BLOCK = 512  # vectors prepared at once, which bounds the memory for their cohort scores


class Scorer:
    """Scores vectors. Work that depends on one side alone is done once, in `prepare`."""

    def __init__(self, *, cohort: Cohort | None = None, plda: Plda | None = None) -> None:
        self.cohort = cohort
        self.plda = plda
        if cohort:
            self._cohort_rows = self._project(cohort.vectors)

    @property
    def method(self) -> str:
        """Names the scale of the scores: a threshold holds for one method only."""
        base = f"plda {self.plda.fingerprint}" if self.plda else "cosine"
        return f"{base}, cohort {self.cohort.fingerprint}" if self.cohort else base

    @property
    def is_cosine(self) -> bool:
        return not (self.cohort or self.plda)

    def require(self, origin: Origin) -> None:
        """Refuse a model that the cohort or the PLDA was not made with."""
        if self.cohort and UNKNOWN not in (self.cohort.origin, origin):
            self.cohort.origin.require(origin, self.cohort.label)
        if self.plda:
            self.plda.require(origin)

    def score(self, a: ArrayLike, b: ArrayLike) -> float:
        """The score of two vectors; it is the same either way round."""
        return float(self.pairs(self.prepare(as_vector(a)), self.prepare(as_vector(b)))[0])

    def prepare(self, vectors: ArrayLike) -> Floats:
        """One row per vector, for `pairs` and `table`."""
        if not (isinstance(vectors, np.ndarray) and vectors.ndim == 2 and vectors.size):
            vectors = as_rows(vectors)
        first = self._prepare_block(vectors[:_BLOCK])
        rows = np.empty((len(vectors), first.shape[1]))
        rows[:_BLOCK] = first
        for start in range(_BLOCK, len(rows), _BLOCK):
            rows[start : start + _BLOCK] = self._prepare_block(vectors[start : start + _BLOCK])
        return rows

    def pairs(self, left: Floats, right: Floats) -> Floats:
        """Scores [n] of prepared rows, each with its counterpart; a single row meets them all."""
        _require_alike(left, right)
        if self.plda:
            biases = left[:, _BIAS] + right[:, _BIAS]
            scores = np.vecdot(left[:, _POINT], right[:, _POINT]) + biases
        else:
            scores = unit_cosines(left[:, _POINT], right[:, _POINT])
        return self._against_cohort(scores, left, right)

    def table(self, left: NDArray[Any], right: NDArray[Any]) -> Floats:
        """Scores [n, m] of all prepared rows with each other, in the rows' own precision."""
        _require_alike(left, right)
        return self._against_cohort(self._base_table(left, right), left[:, None], right[None])

    def _prepare_block(self, vectors: NDArray[Any]) -> Floats:
        if self.cohort:
            require_dimensions(vectors, self.cohort.vectors.shape[1], self.cohort.label)
        rows = self._project(vectors)
        if self.cohort:
            scores, top = self._base_table(rows, self._cohort_rows), self.cohort.top
            closest = np.partition(scores, -top, axis=1)[:, -top:]
            rows[:, _MEAN] = closest.mean(axis=1)
            rows[:, _DEVIATION] = np.maximum(closest.std(axis=1), MIN_DEVIATION)
        return rows

    def _project(self, vectors: NDArray[Any]) -> Floats:
        points, biases = self.plda.split(vectors) if self.plda else (normalize(vectors), 0.0)
        rows = np.empty((len(points), points.shape[1] + 3))
        rows[:, _POINT], rows[:, _BIAS], rows[:, _MEAN], rows[:, _DEVIATION] = points, biases, 0, 1
        return rows

    def _base_table(self, left: Floats, right: Floats) -> Floats:
        products = left[:, _POINT] @ right[:, _POINT].T
        if self.plda:
            return products + left[:, _BIAS, None] + right[:, _BIAS]
        return np.clip(products, -1, 1, out=products)

    def _against_cohort(self, scores: Floats, left: Floats, right: Floats) -> Floats:
        if not self.cohort:
            return scores
        a, b = ((scores - side[..., _MEAN]) / side[..., _DEVIATION] for side in (left, right))
        return (a + b) / 2


def _require_alike(left: Floats, right: Floats) -> None:
    if left.shape[1] != right.shape[1]:
        a, b = (side[:, _POINT].shape[1] for side in (left, right))
        raise InputError(f"the vectors differ in length: {a} and {b}")
