"""Speaker embeddings with the identity of their model, and the .npy and .npz files of them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..arguments import checked
from ..arrays import Float32
from ..audio.guard import check_outputs
from ..errors import AudioError, InputError, ModelError, Note, OutputError
from ..files import StrPath, atomic_write, read_arrays

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelIdentity:
    """A model's catalog name (else its file's name), and the hash of its weights and front end."""

    name: str
    identity: str

    def require(self, other: "ModelIdentity", owner: str) -> None:
        """Refuse vectors from `other`; `owner` is the file or object that was made with `self`."""
        if other.identity != self.identity:
            used = "another model of that name" if other.name == self.name else other.name
            raise ModelError(
                f"{owner}: made with {self.name}, not {used}; "
                "vectors of different models cannot be compared"
            )


UNKNOWN_MODEL = ModelIdentity("an unknown model", "")  # of vectors that came without a record


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One row for each input, in order. It can be indexed, and passed to NumPy, as its `vectors`.

    An input that failed keeps its place, as a row of NaN, and has its error in `errors`.
    """

    files: list[str]
    vectors: Float32  # [inputs, dimensions]
    model: str
    identity: str  # of the model's weights and front end
    raw: bool  # the network's own vectors, not unit ones
    errors: dict[int, AudioError] = field(default_factory=dict)  # by row
    notes: dict[int, tuple[Note, ...]] = field(default_factory=dict)  # by row; not saved

    @property
    def origin(self) -> ModelIdentity:
        return ModelIdentity(self.model, self.identity) if self.identity else UNKNOWN_MODEL

    def __len__(self) -> int:
        return len(self.vectors)

    def __iter__(self) -> Iterator[Float32]:
        return iter(self.vectors)

    def __getitem__(self, index: Any) -> Any:
        return self.vectors[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.vectors, dtype, copy=copy)

    @checked
    def save(self, path: StrPath) -> None:
        """Writes every row to .npy, or those that did not fail, with their names, to .npz."""
        if output_format(path) == ".npy":
            return save_array(path, self.vectors)
        check_outputs([path], [])
        good = [row for row in range(len(self)) if row not in self.errors]
        with atomic_write(path, private=True) as file:
            np.savez(
                file,
                files=np.array([self.files[row] for row in good], str),
                embeddings=self.vectors[good] if self.errors else self.vectors,
                model=self.model,
                identity=self.identity,
                raw=self.raw,
                format_version=FORMAT_VERSION,
            )

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Reads an .npz file that `save` wrote."""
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


def save_array(path: StrPath, array: Float32) -> None:
    check_outputs([path], [])
    np.save(content := io.BytesIO(), array)  # straight to a file, NumPy hides why a write failed
    with atomic_write(path, private=True) as file:
        file.write(content.getbuffer())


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
