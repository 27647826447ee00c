"""Writes a float32 GGUF, one tensor at a time, and only then gives it its name."""

import os
import secrets
from pathlib import Path

import gguf
import numpy as np

from .readers import Tensor
from .settings import Metadata
from .weights import read_values

FORMAT_VERSION = 1


def write_gguf(path: Path, metadata: Metadata, tensors: dict[str, Tensor]) -> None:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    options = {"voice_detect.format_version": FORMAT_VERSION, **metadata}
    writer = gguf.GGUFWriter(partial, str(options.pop("general.architecture")))
    for key, value in sorted(options.items()):
        if isinstance(value, str):
            writer.add_string(key, value)
        elif isinstance(value, list):
            writer.add_array(key, value)
        elif isinstance(value, float):
            writer.add_float32(key, value)
        else:
            writer.add_uint32(key, int(value))
    for name, tensor in tensors.items():
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), 4 * tensor.size)
    try:
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            for name, tensor in tensors.items():
                writer.write_tensor_data(read_values(name, tensor))
        finally:
            writer.close()
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
