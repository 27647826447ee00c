"""The vectors of many inputs, and the .npy and .npz files that hold them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError, InputError, OutputError
from ..files import StrPath, atomic_write

Vector = NDArray[np.float32]

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One row for each input, in order. It can be indexed, and passed to NumPy, as its `vectors`.

    An input that failed keeps its place, as a row of NaN, and has its error in `errors`.
    """

    files: list[str]
    vectors: NDArray[np.float32]  # [inputs, dimensions]
    model: str
    identity: str  # of the model's weights and front end
    raw: bool  # the network's own vectors, not unit ones
    errors: dict[int, AudioError] = field(default_factory=dict)  # by row

    def __len__(self) -> int:
        return len(self.vectors)

    def __iter__(self) -> Iterator[Vector]:
        return iter(self.vectors)

    def __getitem__(self, index: Any) -> Any:
        return self.vectors[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.vectors, dtype, copy=copy)

    def save(self, path: StrPath) -> None:
        """Writes every row to .npy, or those that did not fail, with their names, to .npz."""
        if output_format(path) == ".npy":
            return save_array(path, self.vectors)
        good = [row for row in range(len(self)) if row not in self.errors]
        with atomic_write(path, private=True) as file:
            np.savez(
                file,
                files=np.array([self.files[row] for row in good], str),
                embeddings=self.vectors[good],
                model=self.model,
                identity=self.identity,
                raw=self.raw,
                format_version=FORMAT_VERSION,
            )

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Reads an .npz file that `save` wrote."""
        from ..npz import read_arrays

        return cls.from_arrays(path, read_arrays(path))

    @classmethod
    def from_arrays(cls, path: StrPath, stored: dict[str, NDArray[Any]]) -> Self:
        try:
            version = int(stored["format_version"])
            files, vectors = [str(name) for name in stored["files"]], stored["embeddings"]
            about = str(stored["model"]), str(stored["identity"]), bool(stored["raw"])
        except (KeyError, ValueError, TypeError, OverflowError):
            raise InputError(f"{path}: not an .npz file written by `embed`") from None
        if version != FORMAT_VERSION:
            raise InputError(f"{path}: has format version {version}, not {FORMAT_VERSION}")
        if vectors.ndim != 2 or vectors.dtype.kind != "f" or len(vectors) != len(files):
            raise InputError(f"{path}: `embeddings` must hold one row of floats for each file")
        return cls(files, vectors, *about)


def output_format(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz"):
        raise OutputError(f"{path}: vectors are saved as .npy or .npz")
    return suffix


def save_array(path: StrPath, array: NDArray[np.float32]) -> None:
    np.save(content := io.BytesIO(), array)  # straight to a file, NumPy hides why a write failed
    with atomic_write(path, private=True) as file:
        file.write(content.getbuffer())
