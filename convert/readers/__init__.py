"""Opens a checkpoint of any supported container, told by its first bytes. Files are untrusted."""

import functools
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..errors import ConvertError
from . import torch
from .archives import open_zip, read_member, read_tar
from .checkpoint import (
    MAX_BYTES,
    MAX_ENTRIES,
    MAX_INDEX_BYTES,
    Checkpoint,
    Tensor,
    check_limit,
    numpy_type,
)
from .config import MAX_CONFIG_BYTES, parse_yaml

__all__ = ["Checkpoint", "Tensor", "parsing", "read_checkpoint"]

MAX_ONNX_BYTES = 32 << 20  # only segmentation's 6 MB export is read, and protobuf parses it whole
USE_THE_CHECKPOINT = (
    "an ONNX export has its norms folded and its front end left out; convert the checkpoint that "
    "it was exported from (WeSpeaker: avg_model; 3D-Speaker: the .pt or .bin file; SpeechBrain: "
    "embedding_model.ckpt; transformers: model.safetensors)"
)
_SAFETENSORS_TYPES = {"F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float64"}


@contextmanager
def parsing() -> Iterator[None]:
    """Parsers report a corrupt file with nearly every exception there is. This makes them one."""
    try:
        yield
    except ConvertError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}".removesuffix(": ")
        raise ConvertError(f"it is corrupt or cut short ({cause})") from None


def read_checkpoint(path: Path, file: IO[bytes]) -> Checkpoint:
    """The tensors of `file`, which is `path` opened and must stay open while they are read."""
    size = file.seek(0, os.SEEK_END)
    check_limit("its size in bytes", size, MAX_BYTES)
    head = _head(file)
    with parsing():
        if head[8:9] == b"{":
            return _read_safetensors(path, int.from_bytes(head[:8], "little"))
        if head.startswith((b"PK\x03\x04", b"\x80")):
            return _read_torch(_unzipped(file))
        if (gzipped := head.startswith(b"\x1f\x8b")) or head[257:262] == b"ustar":
            return _read_nemo(file, gzipped)
        if head.startswith(b"\x08"):  # protobuf field 1: ir_version
            if size > MAX_ONNX_BYTES:
                raise ConvertError(USE_THE_CHECKPOINT)
            return _read_onnx(file)
    if head.startswith(b"GGUF"):
        raise ConvertError("it is already a GGUF file; use it as it is, with --model")
    if head.startswith(b"version https://git-lfs"):
        raise ConvertError("it is a Git LFS pointer; get the real file with `git lfs pull`")
    raise ConvertError("it is not a torch, safetensors, NeMo or ONNX checkpoint")


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(512)
    file.seek(0)
    return head


def _unzipped(file: IO[bytes]) -> IO[bytes]:
    """The one checkpoint in a plain zip archive, as some publishers ship it; else `file` itself."""
    if _head(file).startswith(b"PK"):
        archive = open_zip(file)
        members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX/")]
        inner = [m for m in members if m.filename.endswith((".pt", ".pth"))]
        if len(inner) == 1 and not any(m.filename.endswith("/data.pkl") for m in members):
            return io.BytesIO(read_member(archive, inner[0]))
    return file


def _read_torch(file: IO[bytes]) -> Checkpoint:
    return torch.read_zip(file) if _head(file).startswith(b"PK") else torch.read_legacy(file)


def _read_nemo(file: IO[bytes], gzipped: bool) -> Checkpoint:
    limits = {"model_weights.ckpt": MAX_BYTES, "model_config.yaml": MAX_CONFIG_BYTES}
    members = read_tar(file, limits, gzipped=gzipped)
    config = {"model_config": parse_yaml(members["model_config.yaml"].read())}
    return Checkpoint(_read_torch(members["model_weights.ckpt"]).tensors, config)


def _read_safetensors(path: Path, header_bytes: int) -> Checkpoint:
    from safetensors import safe_open

    check_limit("the size of its header", header_bytes, MAX_INDEX_BYTES)
    file: Any = safe_open(path, "numpy")
    tensors = {}
    for name in file.keys():  # noqa: SIM118 (not a dict)
        view = file.get_slice(name)
        dtype = view.get_dtype()
        if dtype in _SAFETENSORS_TYPES:
            dtype = numpy_type(_SAFETENSORS_TYPES[dtype]).name
        read = functools.partial(file.get_tensor, name)
        tensors[name] = Tensor(tuple(view.get_shape()), dtype, read)
    return Checkpoint(tensors)


def _read_onnx(file: IO[bytes]) -> Checkpoint:
    import onnx

    initializers = onnx.load_model_from_string(file.read()).graph.initializer
    check_limit("the number of tensors", len(initializers), MAX_ENTRIES)
    tensors = {}
    for stored in initializers:
        if onnx.external_data_helper.uses_external_data(stored):
            raise ConvertError(USE_THE_CHECKPOINT)  # its tensors name other files, never opened
        dtype = onnx.helper.tensor_dtype_to_np_dtype(stored.data_type).name
        read = functools.partial(onnx.numpy_helper.to_array, stored)
        tensors[str(stored.name)] = Tensor(tuple(stored.dims), dtype, read)
    return Checkpoint(tensors, is_onnx=True)
