"""The one place where vectors are scored: cosine or PLDA, with or without AS-norm."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import checked
from ..arrays import Float64
from ..errors import InputError
from ..files import StrPath
from .embeddings import UNKNOWN_MODEL, Embeddings, ModelIdentity, read_vectors
from .plda import Plda
from .vectors import as_rows, as_vector, fingerprint, normalize, require_dimensions, unit_cosines

TOP = 100
MIN_DEVIATION = 1e-6

# A prepared row is a point followed by three numbers, so that rows can be stacked and indexed.
_POINT, _BIAS, _MEAN, _DEVIATION = slice(-3), -3, -2, -1
_BLOCK = 512  # vectors set against the cohort at once, which bounds the memory


class Cohort:
    """Vectors of the model `origin`. Each side of a trial is set against its `top` closest ones."""

    @checked
    def __init__(
        self,
        vectors: ArrayLike,
        *,
        top: int = TOP,
        origin: ModelIdentity = UNKNOWN_MODEL,
        label: str = "the cohort",
    ) -> None:
        try:
            self.vectors = as_rows(vectors).copy()
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        self.top = min(top, len(self.vectors))
        self.origin = vectors.origin if isinstance(vectors, Embeddings) else origin
        self.label = label
        if self.top < 2:
            raise InputError(f"{label}: AS-norm needs at least 2 cohort vectors on each side")

    @classmethod
    def load(cls, path: StrPath, *, top: int = TOP) -> Self:
        """Read the .npz or .npy file that `embed -o` wrote."""
        if Path(path).is_dir():
            raise InputError(f"{path}: a cohort is a file of vectors: embed {path} -o cohort.npz")
        return cls(read_vectors(path), top=top, label=str(path))

    @property
    def fingerprint(self) -> str:
        return f"{fingerprint(self.vectors)}/{self.top}"


class Scorer:
    """Scores vectors. Work that depends on one side alone is done once, in `prepare`."""

    @checked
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

    def require(self, origin: ModelIdentity) -> None:
        """Refuse a model that the cohort or the PLDA was not made with."""
        if self.cohort and UNKNOWN_MODEL not in (self.cohort.origin, origin):
            self.cohort.origin.require(origin, self.cohort.label)
        if self.plda:
            self.plda.require(origin)

    def score(self, a: ArrayLike, b: ArrayLike) -> float:
        """The score of two vectors; it is the same either way round."""
        return float(self.pairs(*self.prepare([as_vector(a), as_vector(b)])))

    def prepare(self, vectors: ArrayLike) -> Float64:
        """One row per vector, for `pairs` and `table`."""
        rows = self._project(as_rows(vectors))
        if cohort := self.cohort:
            require_dimensions(np.asarray(vectors), cohort.vectors.shape[1], cohort.label)
            for block in np.array_split(rows, len(rows) // _BLOCK + 1):
                scores = self._base_table(block, self._cohort_rows)
                closest = np.partition(scores, -cohort.top, axis=1)[:, -cohort.top :]
                block[:, _MEAN] = closest.mean(axis=1)
                block[:, _DEVIATION] = np.maximum(closest.std(axis=1), MIN_DEVIATION)
        return rows

    def pairs(self, left: Float64, right: Float64) -> Float64:
        """Scores [n] of prepared rows, each with its counterpart; a single row meets them all."""
        if self.plda:
            biases = left[..., _BIAS] + right[..., _BIAS]
            scores = np.vecdot(left[..., _POINT], right[..., _POINT]) + biases
        else:
            scores = unit_cosines(left[..., _POINT], right[..., _POINT])
        return self._against_cohort(scores, left, right)

    def table(self, left: NDArray[Any], right: NDArray[Any]) -> Float64:
        """Scores [n, m] of all prepared rows with each other, in the rows' own precision."""
        return self._against_cohort(self._base_table(left, right), left[:, None], right[None])

    def _project(self, vectors: NDArray[Any]) -> Float64:
        points, biases = self.plda.split(vectors) if self.plda else (normalize(vectors), 0.0)
        rows = np.empty((len(points), points.shape[1] + 3))
        rows[:, _POINT], rows[:, _BIAS], rows[:, _MEAN], rows[:, _DEVIATION] = points, biases, 0, 1
        return rows

    def _base_table(self, left: Float64, right: Float64) -> Float64:
        products = left[:, _POINT] @ right[:, _POINT].T
        if self.plda:
            return products + left[:, _BIAS, None] + right[:, _BIAS]
        return np.clip(products, -1, 1, out=products)

    def _against_cohort(self, scores: Float64, left: Float64, right: Float64) -> Float64:
        if not self.cohort:
            return scores
        a, b = ((scores - side[..., _MEAN]) / side[..., _DEVIATION] for side in (left, right))
        return (a + b) / 2
