"""What every reader returns, and the limits that all of them hold a file to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ConvertError

MAX_BYTES = 4 << 30  # of a file, of an archive once expanded, and of all tensors as float32
MAX_INDEX_BYTES = 8 << 20  # of a pickle, a safetensors header or an archive's directory
MAX_ENTRIES = 20_000  # tensors, or members of an archive
MAX_NAME = 1000  # characters
MAX_RANK = 8
MAX_DIMENSION = 1 << 24


def check_limit(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise ConvertError(f"{what} is {amount:,}, over the limit of {limit:,}")


def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401 (teaches NumPy the name; slow to import)
    return np.dtype(name)


@dataclass(frozen=True)
class Tensor:
    """A tensor whose values stay in the file until they are read."""

    shape: tuple[int, ...]
    dtype: str
    read: Callable[[], NDArray[Any]]

    def __post_init__(self) -> None:
        check_limit("a tensor's rank", len(self.shape), MAX_RANK)
        check_limit("a tensor's dimension", max(self.shape, default=0), MAX_DIMENSION)
        if min(self.shape, default=0) < 0:
            raise ConvertError("a tensor has a negative dimension")

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Tensor]
    config: dict[str, Any] = field(default_factory=dict)  # hyperparameters saved with the tensors
    is_onnx: bool = False

    def __post_init__(self) -> None:
        check_limit("the number of tensors", len(self.tensors), MAX_ENTRIES)
        check_limit("a name's length", max(map(len, self.tensors), default=0), MAX_NAME)
        values = sum(tensor.size for tensor in self.tensors.values())
        check_limit("the tensors' size in bytes", 4 * values, MAX_BYTES)
