"""The kinds of array that the package passes around, and the arithmetic that all layers need."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Float32: TypeAlias = NDArray[np.float32]
Float64: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Samples: TypeAlias = Float32  # audio, with full scale at 1

F = TypeVar("F", bound=np.floating[Any])


def unit(vectors: NDArray[F], sums: type[np.floating[Any]] | None = None) -> NDArray[F]:
    """Rows scaled to length 1; a row of zeros stays one. `sums` is a wider type to measure in."""
    lengths = np.sqrt(np.vecdot(vectors, vectors, dtype=sums)).astype(vectors.dtype)[..., None]
    scaled: NDArray[F] = vectors / np.where(lengths > 0, lengths, 1)
    return scaled


def runs(mask: Mask) -> Ints:
    """[n, 2]: the start and end of each run of True."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
