"""Reading NumPy's files without trusting them."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .files import StrPath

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
