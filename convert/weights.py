"""What an architecture is written in: it claims each tensor by name and shape, and none is left."""

import re
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import ConvertError
from .readers import Tensor, parsing

Values = NDArray[np.float32]

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_MAX_NAME_BYTES = 63  # ggml's


def read_values(name: str, tensor: Tensor) -> Values:
    with parsing(), np.errstate(all="ignore"):
        values = np.ascontiguousarray(tensor.read(), np.float32)
    if not np.isfinite(values).all():
        raise ConvertError(f"tensor {name!r} holds NaN or infinite values")
    if name.endswith(".running_var") and values.min() < 0:
        raise ConvertError(f"tensor {name!r} holds a negative variance")
    return values


class Weights:
    """A checkpoint's tensors on their way to a GGUF. Shapes are in PyTorch order."""

    def __init__(self, tensors: dict[str, Tensor], prefix: str = "") -> None:
        self.prefix = prefix  # what stood before the network's own names in the checkpoint
        self.unclaimed = dict(tensors)
        self.kept: dict[str, Tensor] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.unclaimed

    def has(self, prefix: str) -> bool:
        """Whether any unclaimed tensor's name starts so."""
        return any(name.startswith(prefix) for name in self.unclaimed)

    def count(self, prefix: str, *, first: int = 0) -> int:
        """How many layers are numbered `{prefix}0`, `{prefix}1`...: at least one, gaps included."""
        pattern = re.compile(re.escape(prefix) + r"([0-9]{1,3})(?![0-9])")
        numbers = [int(match[1]) for match in map(pattern.match, self.unclaimed) if match]
        return max([first, *numbers]) - first + 1

    def shape(self, name: str, rank: int) -> tuple[int, ...]:
        """The shape of a tensor that is not yet claimed, to learn a width from."""
        shape = self._find(name).shape
        if len(shape) != rank or 0 in shape:
            raise ConvertError(f"tensor {name!r} has shape {list(shape)}, not one of {rank} axes")
        return shape

    def keep(self, name: str, *shape: int, to: str | None = None) -> None:
        """Passes a tensor on as it is, or under the name `to`."""
        self._add(to or name, self._claim(name, shape))

    def take(self, name: str, *shape: int) -> Values:
        """The values of a tensor that the GGUF holds in another form, or not at all."""
        return read_values(name, self._claim(name, shape))

    def put(self, name: str, values: NDArray[Any]) -> None:
        self._add(name, Tensor(values.shape, values.dtype.name, lambda: values))

    def drop(self, *patterns: str) -> None:
        """Skips the tensors that match these shell patterns, if there are any."""
        for name in [n for n in self.unclaimed if any(fnmatchcase(n, p) for p in patterns)]:
            del self.unclaimed[name]

    def layer(self, name: str, *shape: int, bias: bool = True) -> None:
        """A convolution, a linear layer or, with one axis, a layer norm."""
        self.keep(f"{name}.weight", *shape)
        if bias:
            self.keep(f"{name}.bias", shape[0])

    def batch_norm(self, name: str, channels: int, *, affine: bool = True) -> None:
        if affine:
            self.layer(name, channels)
        self.keep(f"{name}.running_mean", channels)
        self.keep(f"{name}.running_var", channels)

    def refuse_unclaimed(self) -> None:
        if self.unclaimed:
            first, *others = self.unclaimed
            more = f" (and {len(others)} more)" if others else ""
            raise ConvertError(f"unknown tensor {first[:200]!r}{more}")

    def _find(self, name: str) -> Tensor:
        if name not in self.unclaimed:
            raise ConvertError(f"tensor {name!r} is missing")
        return self.unclaimed[name]

    def _claim(self, name: str, shape: tuple[int, ...]) -> Tensor:
        tensor = self._find(name)
        if tensor.shape != shape or 0 in shape:
            raise ConvertError(f"tensor {name!r} has shape {list(tensor.shape)}, not {list(shape)}")
        if tensor.dtype not in _FLOATS:
            raise ConvertError(f"tensor {name!r} is {tensor.dtype}, not floating point")
        return self.unclaimed.pop(name)

    def _add(self, name: str, tensor: Tensor) -> None:
        if len(name.encode()) > _MAX_NAME_BYTES:
            raise ConvertError(f"the name of tensor {name!r} is too long for a GGUF")
        self.kept[name] = tensor
