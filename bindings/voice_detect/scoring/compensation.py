"""Channel compensation, and the calibration of a score by the channel and duration of its clips."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import F, Float64, Ints, unit

FITS = Path(__file__).with_name("fits")  # named by the encoder's identity
DIRECTIONS = 20
RIDGE = 1.0  # of the vectors' mean variance


@dataclass(frozen=True, eq=False)
class Compensation:
    """A shared channel raises the cosine between strangers, mostly along a few `directions`.

    Voices differ along them too, so `readout` tells the channel's share from the whole vector.
    """

    directions: Float64 = field(repr=False)  # [k, dimensions], orthonormal
    readout: Float64 = field(repr=False)  # [k, dimensions]

    @classmethod
    def shipped(cls, identity: str) -> Self | None:
        """The fit that comes with the package for the encoder of this identity, if any."""
        path = FITS / f"{identity}.npy"
        return cls(*np.load(path).astype(np.float64)) if path.exists() else None

    @classmethod
    def fit(cls, clean: Float64, degraded: Float64, channels: Ints) -> Self:
        """From unit vectors of the same clips before and after the numbered `channels`."""
        added = degraded - clean * np.vecdot(clean, degraded)[:, None]
        shifts = [added[channels == each].mean(axis=0) for each in np.unique(channels)]
        directions = np.linalg.svd([clean.mean(axis=0), *shifts], full_matrices=False)[2][
            :DIRECTIONS
        ]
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
