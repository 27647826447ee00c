"""Channel compensation, and the odds that a score means, given channel and duration."""

import base64
import functools
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import F, Float64, Ints, unit

FITS = Path(__file__).with_name("fits")  # named by the encoder's identity
DIRECTIONS = 20
RIDGE = 1.0  # of the vectors' mean variance
ORDINARY_SECONDS = 5.0  # of speech, for a vector whose duration is not known
# A side's first columns: 1, two of brevity, and its channel's strength, cleanness and oddness.
TRAITS, CLEANNESS = 6, 4
TERMS = 6  # the blocks of columns after those, along each of which two sides may agree
_MATRICES = "cleanness", "directions", "readout", "common", "oddness"


@dataclass(frozen=True, eq=False)
class Compensation:
    """A shared channel raises the cosine between strangers, mostly along a few `directions`.

    Voices differ along them too, so `readout` tells the channel's share from the whole vector.
    """

    directions: Float64 = field(repr=False)  # [k, dimensions], orthonormal
    readout: Float64 = field(repr=False)  # [k, dimensions]

    @classmethod
    def shipped(cls, identity: str) -> "Compensation | None":
        """The fit that comes with the package for the encoder of this identity, if any."""
        model = ChannelModel.shipped(identity)
        return model.compensation if model else None

    @classmethod
    def fit(
        cls, clean: Float64, degraded: Float64, channels: Ints, known: Float64 | None = None
    ) -> Self:
        """From unit vectors of the same clips before and after the numbered `channels`.

        It looks beyond the `known` directions.
        """
        added = degraded - clean * np.vecdot(clean, degraded)[:, None]
        shifts = [added[channels == each].mean(axis=0) for each in np.unique(channels)]
        moves = np.array([clean.mean(axis=0), *shifts])
        moves -= 0 if known is None else moves @ known.T @ known
        directions = np.linalg.svd(moves, full_matrices=False)[2][:DIRECTIONS]
        moments = degraded.T @ degraded
        moments += RIDGE * np.trace(moments) / len(moments) * np.eye(len(moments))
        return cls(directions, np.linalg.solve(moments, degraded.T @ added @ directions.T).T)

    def coordinates(self, vectors: NDArray[F]) -> NDArray[F]:
        """[n, k]: how far their channels have moved these unit vectors along each direction."""
        along: NDArray[F] = vectors @ self.readout.T.astype(vectors.dtype)
        return along

    def remove(self, vectors: NDArray[F]) -> NDArray[F]:
        """[n, dimensions]: unit vectors of what is left. A row of zeros stays one."""
        return unit(vectors - self.coordinates(vectors) @ self.directions.astype(vectors.dtype))


@dataclass(frozen=True, eq=False)
class ChannelModel:
    """The log-likelihood ratio of a pair is `slope * score + offset`, by the `line` of its `sides`.

    What the two sides share, in channel and in the commonest traits of clean voices, is taken off
    the score. Each side's duration and channel then scale and shift it.
    """

    compensation: Compensation
    common: Float64 = field(repr=False)  # [m, dimensions]: the principal axes of clean vectors
    cleanness: Float64 = field(repr=False)  # [dimensions + 1]: a logistic regression, bias last
    oddness: Float64 = field(repr=False)  # [k, dimensions]: reads what only odd channels add
    weights: Float64 = field(repr=False)  # of the TERMS; of the TRAITS on slope, and on offset
    accept: float  # the ratio's log from which a pair is accepted

    @staticmethod
    @functools.cache
    def shipped(identity: str) -> "ChannelModel | None":
        path = FITS / f"{identity}.json"
        return ChannelModel.from_dict(json.loads(path.read_bytes())) if path.exists() else None

    @functools.cached_property
    def term_of_column(self) -> Ints:
        widths = [len(self.compensation.directions)] * 3 + [len(self.oddness), len(self.common), 1]
        return np.repeat(np.arange(TERMS), widths)

    @property
    def side_width(self) -> int:
        return TRAITS + len(self.term_of_column)

    def sides(self, vectors: Float64, seconds: ArrayLike) -> Float64:
        """A row for each unit vector [n, dimensions], with all that depends on it alone."""
        moved = self.compensation.coordinates(vectors)
        along, beyond = vectors @ self.compensation.directions.T, vectors @ self.oddness.T
        left = 1 - np.vecdot(moved, 2 * along - moved)  # the squared length once compensated
        strength = -np.log(np.maximum(left, 0.01))
        clean = sigmoid(vectors @ self.cleanness[:-1] + self.cleanness[-1])
        odd = (1 - clean) * (10 * np.vecdot(beyond, beyond)) ** 2
        length = np.where(np.isfinite(seconds), np.maximum(seconds, 1), ORDINARY_SECONDS)
        traits = np.broadcast_arrays(1, length**-0.5, length**-2, strength, clean, odd)
        common = vectors @ self.common.T * clean[:, None]
        return np.column_stack([*traits, moved + along, moved, along, beyond, common, 0.3 * clean])

    def weighted(self, sides: NDArray[Any]) -> NDArray[Any]:
        """Their dot product with other sides' terms is the score that is not the voices' own."""
        weights = self.weights[self.term_of_column].astype(sides.dtype)
        return np.asarray(sides[..., TRAITS:] * weights)

    def line(self, a: NDArray[Any], b: NDArray[Any]) -> tuple[Float64, Float64]:
        """The slopes and offsets for rows of `sides`. Quickest if `b` is the smaller."""
        on_traits = self.weights[TERMS:].reshape(2, TRAITS).T.astype(a.dtype)
        sums = a[..., :TRAITS] @ on_traits + b[..., :TRAITS] @ on_traits
        slopes = np.exp(np.clip(sums[..., 0], -50, 50))
        terms, weighted = a[..., TRAITS:], self.weighted(b)
        is_search = b.shape[:-1] == (1,)  # which a matrix product does several times as fast
        shared = terms @ weighted[0] if is_search else np.vecdot(terms, weighted)
        return slopes, sums[..., 1] - slopes * shared

    def to_dict(self) -> dict[str, Any]:
        """For JSON. The matrices are little-endian float16, in base64."""
        parts = vars(self.compensation) | vars(self)
        coded = {k: base64.b64encode(parts[k].astype("<f2").tobytes()).decode() for k in _MATRICES}
        return {"accept": self.accept, "weights": self.weights.tolist(), **coded}

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        """Raises a `ValueError`, `TypeError`, `KeyError` or `OverflowError` for anything else."""
        flat = [np.frombuffer(base64.b64decode(content[k]), "<f2").astype(float) for k in _MATRICES]
        weights = np.array(content["weights"], float).reshape(TERMS + 2 * TRAITS)
        cleanness, accept = flat[0], float(content["accept"])
        if not (abs(np.hstack([accept, weights, *flat])) < 1e4).all():
            raise ValueError("a number is out of range")
        directions, readout, common, oddness = (m.reshape(-1, len(cleanness) - 1) for m in flat[1:])
        compensation = Compensation(directions, readout.reshape(directions.shape))
        return cls(compensation, common, cleanness, oddness, weights, accept)


def sigmoid(x: ArrayLike) -> Float64:
    with np.errstate(invalid="ignore"):  # unknown odds are NaN, and stay so
        return np.exp(-np.logaddexp(0, np.negative(x)))
