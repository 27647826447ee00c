"""Reading NumPy's files without trusting them."""

import hashlib
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voice_detect.errors import InputError
from voice_detect.files import StrPath
from voice_detect.networks.embeddings import Embeddings

MAX_BYTES = 16 << 30  # expanded; about 20 million vectors of the default encoder

_DAMAGED = (
    ValueError,
    EOFError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_arrays(path: StrPath) -> dict[str, NDArray[Any]]:
    """The arrays of an .npz file by name, or that of an .npy file under the name ""."""
    try:
        with Path(path).open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"": loaded}
            if sum(member.file_size for member in loaded.zip.infolist()) > MAX_BYTES:
                raise MemoryError
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'not a NumPy file'}") from None
    except MemoryError:
        raise InputError(f"{path}: its arrays are too large to load") from None
    except _DAMAGED:
        raise InputError(f"{path}: not a NumPy file of plain arrays, or cut short") from None


def read_vectors(path: StrPath) -> Embeddings:
    """What `embed -o` wrote, or an .npz of one vector for each name, whose model is unknown."""
    arrays = read_arrays(path)
    if "embeddings" in arrays and "format_version" in arrays:
        return Embeddings.load(path)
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
