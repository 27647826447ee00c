"""Files of vectors, and fingerprints of arrays."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from voice_detect.errors import InputError
from voice_detect.files import StrPath
from voice_detect.networks.embeddings import Embeddings
from voice_detect.npz import read_arrays


def read_vectors(path: StrPath) -> Embeddings:
    """What `embed -o` wrote, or an .npz of one vector for each name, whose model is unknown."""
    arrays = read_arrays(path)
    if "embeddings" in arrays and "format_version" in arrays:
        return Embeddings.from_arrays(path, arrays)
    if len(arrays) == 1 and (matrix := next(iter(arrays.values()))).ndim == 2:
        names, rows = [str(row) for row in range(len(matrix))], list(matrix)
    else:
        names, rows = list(arrays), [array.squeeze() for array in arrays.values()]
    if not rows or any(r.dtype.kind != "f" or r.shape != (rows[0].size,) for r in rows):
        raise InputError(f"{path}: expected the output of `embed`, or one vector for each name")
    return Embeddings(names, np.array(rows), model="", identity="", raw=True)


def fingerprint(*arrays: NDArray[np.float64]) -> str:
    """A short name for these exact values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()[:16]
