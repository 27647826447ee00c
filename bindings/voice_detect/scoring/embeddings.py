"""Speaker embeddings with the identity of their model, and the .npy and .npz files of them."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Self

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
        found = (each for each in enumerate(self.vectors) if each[0] not in self.errors)
        model = ModelIdentity(self.model, self.identity)
        save_vectors(path, self.files, found, self.vectors.shape, model, self.raw)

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


def save_vectors(
    path: StrPath,
    files: Sequence[str],
    found: Iterable[tuple[int, Float32]],
    shape: tuple[int, ...],
    model: ModelIdentity,
    raw: bool,
) -> None:
    """`found` has the good rows, in order; many of them wait on disk. `shape` is that of .npy."""
    suffix, good = output_format(path), np.zeros(len(files), bool)
    check_outputs([path], [])
    with _spool(len(files)) as spool:
        for row, vector in found:
            good[row] = spool.write(np.asarray(vector, np.float32).tobytes())
        spool.seek(0)
        gap = np.full(shape[-1], np.nan, np.float32).tobytes()
        rows = (spool.read(len(gap)) if is_good else gap * (suffix == ".npy") for is_good in good)
        with atomic_write(path, private=True) as file:
            if suffix == ".npy":
                return _write_array(file, np.float32, shape, rows)
            import zipfile

            text, count = f"U{max(map(len, files), default=1)}", int(good.sum())
            names = (np.array(name, text).tobytes() for name in itertools.compress(files, good))
            about = {"model": model.name, "identity": model.identity, "raw": raw}
            with zipfile.ZipFile(file, "w") as archive:
                with archive.open("files.npy", "w", force_zip64=True) as member:
                    _write_array(member, text, (count,), names)
                with archive.open("embeddings.npy", "w", force_zip64=True) as member:
                    _write_array(member, np.float32, (count, shape[-1]), rows)
                for name, value in (about | {"format_version": FORMAT_VERSION}).items():
                    with archive.open(f"{name}.npy", "w") as member:
                        np.save(member, np.array(value))


def _spool(rows: int) -> IO[bytes]:
    if rows < 100:  # and so a one-shot `embed` starts without tempfile
        return io.BytesIO()
    import tempfile

    return tempfile.TemporaryFile()


def _write_array(file: Any, dtype: Any, shape: tuple[int, ...], data: Iterable[bytes]) -> None:
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(data)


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
