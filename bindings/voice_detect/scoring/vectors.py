"""Checked vector arithmetic, in double precision."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Float64, unit
from ..errors import InputError

# Unit vectors whose mean is shorter than this have cancelled: what is left is rounding.
_CANCELLED = 1e-12


def as_floats(values: object, what: str = "a vector") -> Float64:
    """`values` as a float64 array of finite real numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("the vectors differ in length") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{what} must hold real numbers")
    if not np.isfinite(array).all():
        raise InputError(f"{what} holds NaN or infinite values")
    return array.astype(np.float64, copy=False)


def as_rows(vectors: object) -> Float64:
    """One vector or several as a matrix [n, dimensions], with no empty or zero row."""
    rows = np.atleast_2d(as_floats(vectors))
    if rows.ndim != 2:
        raise InputError(f"expected vectors, not an array of shape {rows.shape}")
    if rows.size == 0:
        raise InputError("a vector is empty")
    if not rows.any(axis=1).all():
        raise InputError("a vector is zero, so it has no direction")
    return rows


def as_vector(vector: ArrayLike) -> Float64:
    """Exactly one vector."""
    rows = as_rows(vector)
    if len(rows) != 1:
        raise InputError(f"expected one vector, not {len(rows)}")
    return rows.ravel()


def require_dimensions(rows: NDArray[np.floating], dimensions: int, owner: str) -> None:
    if (found := rows.shape[-1]) != dimensions:
        raise InputError(f"{owner} has {dimensions} dimensions, but the vector has {found}")


def normalize(vectors: ArrayLike) -> Float64:
    """A vector, or each row of a matrix, scaled to length 1."""
    rows = as_rows(vectors)
    with np.errstate(over="ignore"):
        squares = np.vecdot(rows, rows)
    if not 1e-200 < squares.min() <= squares.max() < 1e200:
        rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    return unit(rows).reshape(np.shape(vectors))


def average(vectors: Iterable[ArrayLike]) -> Float64:
    """The unit vector along the mean of `vectors`, each counting equally whatever its length."""
    mean = normalize(as_rows(list(vectors))).mean(axis=0)
    require_direction(float(np.linalg.norm(mean)))
    return normalize(mean)


def require_direction(length: float) -> None:
    """`length` is that of a mean of unit vectors."""
    if length < _CANCELLED:
        raise InputError("the vectors cancel, so their mean has no direction")


def unit_cosines(left: Float64, right: Float64) -> Float64:
    """The cosine of each row of `left` with the same row of `right`, both of length 1."""
    # Dividing by the lengths once more makes a vector's cosine with itself exactly 1.
    lengths = np.sqrt(np.vecdot(left, left) * np.vecdot(right, right))
    cosines: Float64 = np.clip(np.vecdot(left, right) / lengths, -1.0, 1.0)
    return cosines


def cosine(a: ArrayLike, b: ArrayLike) -> float:
    """The cosine similarity of two vectors, in [-1, 1]."""
    return float(unit_cosines(*normalize([as_vector(a), as_vector(b)])))


def fingerprint(*arrays: Float64) -> str:
    """A short name for these exact values."""
    import hashlib

    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()[:16]
