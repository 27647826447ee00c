"""The two layouts that torch.save writes: a zip archive, and the older run of pickles."""

import functools
import io
import math
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ConvertError
from .archives import open_zip, read_member
from .checkpoint import (
    MAX_BYTES,
    MAX_INDEX_BYTES,
    MAX_RANK,
    Checkpoint,
    Tensor,
    check_limit,
    numpy_type,
)
from .unpickler import Unpickler

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Double": "float64",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
}
_STATE_KEYS = ("state_dict", "model_state_dict", "model", "embedding_model")
_CONFIG_KEYS = ("model_config", "hyper_parameters")


@dataclass(frozen=True)
class _Storage:
    dtype: np.dtype[Any]
    count: int
    read: Callable[[], bytes]

    @property
    def n_bytes(self) -> int:
        return self.count * self.dtype.itemsize


def _is_index(value: Any) -> bool:
    return type(value) is int and 0 <= value <= MAX_BYTES


def _is_key(value: Any) -> bool:
    return isinstance(value, str) and len(value) < 100


def _view(storage: Any, offset: Any, shape: Any, strides: Any, *_: Any) -> Tensor:
    """Stands in for torch's _rebuild_tensor_v2. Offset and strides count elements."""
    check_limit("a tensor's rank", len(shape), MAX_RANK)
    if not isinstance(storage, _Storage) or len(shape) != len(strides):
        raise ConvertError("a tensor's description is corrupt")
    shape, strides = tuple(shape), tuple(strides)
    if not all(map(_is_index, (offset, *shape, *strides))):
        raise ConvertError("a tensor's shape, strides or offset is out of range")
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if math.prod(shape) and last >= storage.count:
        raise ConvertError(f"a tensor reaches element {last:,} of a storage of {storage.count:,}")

    def read() -> NDArray[Any]:
        values = np.frombuffer(storage.read(), storage.dtype, storage.count)[offset:]
        steps = [stride * storage.dtype.itemsize for stride in strides]
        return np.lib.stride_tricks.as_strided(values, shape, steps, writeable=False)

    return Tensor(shape, storage.dtype.name, read)


_NAMES: dict[str, Any] = {
    "torch._utils._rebuild_tensor": _view,
    "torch._utils._rebuild_tensor_v2": _view,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    **{f"torch.{name}Storage": dtype for name, dtype in _STORAGE_TYPES.items()},
}


def _unpickle(file: IO[bytes], read: Callable[[str], bytes]) -> tuple[Any, dict[str, _Storage]]:
    """The next pickle in `file`, and the storages that it refers to, by key."""
    storages: dict[str, _Storage] = {}

    def storage(reference: Any) -> _Storage:
        _, dtype, key, _, count = reference[:5]
        if not (dtype in _STORAGE_TYPES.values() and _is_key(key) and _is_index(count)):
            raise ConvertError("a storage's description is corrupt")
        described = _Storage(numpy_type(dtype), count, functools.cache(lambda: read(key)))
        return storages.setdefault(key, described)

    return Unpickler(file, _NAMES, storage).load(), storages


def _checkpoint(saved: Any) -> Checkpoint:
    """Finds the state dict, and the hyperparameters, in whatever a training script saved."""
    config: dict[str, Any] = {}
    for _ in range(4):  # wrappers nest, but a pickle can also contain itself
        if not isinstance(saved, dict):
            break
        config |= {key: saved[key] for key in _CONFIG_KEYS if isinstance(saved.get(key), dict)}
        inner = [saved[key] for key in _STATE_KEYS if isinstance(saved.get(key), dict)]
        if inner:
            saved = inner[0]
        elif tensors := {str(k): v for k, v in saved.items() if isinstance(v, Tensor)}:
            return Checkpoint(tensors, config)
    raise ConvertError(f"it holds no state dict, bare or under {', '.join(_STATE_KEYS)}")


def read_zip(file: IO[bytes]) -> Checkpoint:
    archive = open_zip(file)
    members = {member.filename.partition("/")[2]: member for member in archive.infolist()}

    def member(name: str) -> zipfile.ZipInfo:
        if name not in members:
            raise ConvertError(f"its archive has no {name!r}, which torch.save writes")
        return members[name]

    if "constants.pkl" in members:
        raise ConvertError("it is a TorchScript program; save the model's state_dict() instead")
    if "byteorder" in members and read_member(archive, members["byteorder"], 16) != b"little":
        raise ConvertError("it was saved on a big-endian machine")
    index = io.BytesIO(read_member(archive, member("data.pkl"), MAX_INDEX_BYTES))
    saved, storages = _unpickle(index, lambda key: read_member(archive, member(f"data/{key}")))
    for key, storage in storages.items():
        if member(f"data/{key}").file_size < storage.n_bytes:
            raise ConvertError(f"storage {key!r} is shorter than its description says")
    return _checkpoint(saved)


def read_legacy(file: IO[bytes]) -> Checkpoint:
    """Five pickles (magic, version, platform, contents, keys), then the sized storages."""
    index = io.BytesIO(file.read(MAX_INDEX_BYTES))
    starts: dict[str, int] = {}

    def read(key: str) -> bytes:
        file.seek(starts[key])
        return file.read(storages[key].n_bytes)

    if _unpickle(index, read)[0] != _LEGACY_MAGIC:
        raise ConvertError("it is a pickle, but not one that torch.save wrote")
    _, _, (saved, storages), (keys, _) = (_unpickle(index, read) for _ in range(4))
    if not all(map(_is_key, keys)) or set(keys) != set(storages):
        raise ConvertError("its list of storages is corrupt")
    position = index.tell()
    for key in keys:
        starts[key] = position + 8
        position += 8 + storages[key].n_bytes
    if position > file.seek(0, io.SEEK_END):
        raise ConvertError("it is cut short")
    return _checkpoint(saved)
