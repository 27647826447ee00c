"""Channel compensation: the few directions in which microphones, lines and codecs move a vector."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import F, Float64, Ints, unit

FITS = Path(__file__).with_name("fits")  # named by the encoder's identity
DIRECTIONS = 8


@dataclass(frozen=True, eq=False)
class Compensation:
    """A shared channel raises the cosine between strangers, mostly along `directions`."""

    directions: Float64 = field(repr=False)  # [k, dimensions], orthonormal

    @classmethod
    def shipped(cls, identity: str) -> Self | None:
        """The fit that comes with the package for the encoder of this identity, if any."""
        path = FITS / f"{identity}.npy"
        return cls(np.linalg.qr(np.load(path).astype(np.float64).T)[0].T) if path.exists() else None

    @classmethod
    def fit(cls, clean: NDArray[Any], degraded: NDArray[Any], channels: Ints) -> Self:
        """From unit vectors of the same clips before and after the numbered `channels`."""
        shifts = [clean.mean(axis=0)]
        for channel in np.unique(channels):
            before, after = clean[channels == channel], degraded[channels == channel]
            shifts.append((after - before * np.vecdot(before, after).mean()).mean(axis=0))
        return cls(np.linalg.svd(shifts, full_matrices=False)[2][:DIRECTIONS])

    def coordinates(self, vectors: NDArray[F]) -> NDArray[F]:
        """[n, k]: where the vectors lie along the directions."""
        along: NDArray[F] = vectors @ self.directions.T.astype(vectors.dtype)
        return along

    def remove(self, vectors: NDArray[F]) -> NDArray[F]:
        """[n, dimensions]: unit vectors of what is left. A row of zeros stays one."""
        return unit(vectors - self.coordinates(vectors) @ self.directions.astype(vectors.dtype))
