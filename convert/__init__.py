"""Checkpoint -> float32 GGUF, without torch and without running anything from the checkpoint.

readers/ opens the containers, architectures/ holds one module per network, and writer.py writes.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any

from .architectures import recognise
from .errors import ConvertError
from .readers import Checkpoint, read_checkpoint
from .readers.config import read_beside
from .settings import Metadata, Settings
from .writer import write_gguf

__all__ = ["Conversion", "ConvertError", "TensorInfo", "convert", "inspect"]


@dataclass(frozen=True)
class Conversion:
    """What was written, and how the settings that the tensors do not show were chosen."""

    path: Path
    architecture: str
    parameters: int
    assumed: Metadata
    configured: Metadata


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]


def convert(
    checkpoint: Path,
    output: Path,
    *,
    settings: Mapping[str, Any] | None = None,
    published: Mapping[str, str] | None = None,
    sha256: str | None = None,
    check: Callable[[Path], None] | None = None,
) -> Conversion:
    """Converts `checkpoint`. A failure to write `output` is an OSError; any other, a ConvertError.

    `published` is the metadata of a catalogued model (name, licence...), whose settings are all
    known: files beside it are then not read. `sha256` saves hashing the checkpoint again.
    `check` sees the finished file before it replaces `output`, and may raise.
    """
    with _opened(checkpoint) as (file, contents):
        architecture, weights = recognise(contents)
        beside = {} if published else read_beside(checkpoint)
        choices = Settings(settings or {}, beside | contents.config)
        metadata = architecture.convert(weights, choices)
        weights.refuse_unclaimed()
        choices.refuse_unknown()

        file.seek(0)
        source = sha256 or hashlib.file_digest(file, "sha256").hexdigest()
        metadata["voice_detect.source_sha256"] = source
        # Vectors are comparable when both the weights and the settings are the same.
        digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode()).hexdigest()
        name = str(metadata["general.architecture"])
        metadata["voice_detect.identity"] = f"{name}-{digest[:16]}"
        metadata = {"general.name": name, **metadata, **(published or {})}
        parameters = sum(tensor.size for tensor in weights.kept.values())
        contents.tensors.clear()  # lets each storage go once it is written
        write_gguf(output, metadata, weights.kept, check)
    return Conversion(output, name, parameters, choices.assumed, choices.configured)


def inspect(checkpoint: Path) -> list[TensorInfo]:
    """The tensors of a checkpoint of any architecture, known or not."""
    with _opened(checkpoint) as (_, contents):
        return [TensorInfo(name, t.dtype, t.shape) for name, t in contents.tensors.items()]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BufferedReader, Checkpoint]]:
    try:
        if path.exists() and not path.is_file():
            raise ConvertError("it is not a file; name the checkpoint itself")
        file = path.open("rb")
    except OSError as error:
        raise ConvertError(error.strerror) from None
    with file:
        yield file, read_checkpoint(path, file)
