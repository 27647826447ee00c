"""Writes a float32 GGUF, one tensor at a time, and only then gives it its name."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np

from .readers import Tensor
from .settings import Metadata
from .weights import read_values

FORMAT_VERSION = 1


def write_gguf(
    path: Path, metadata: Metadata, tensors: dict[str, Tensor], check: Callable[[Path], None] | None
) -> None:
    """Empties `tensors` as it goes, so that a large model is never in memory whole."""
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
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
    for name in tensors:
        writer.add_tensor_info(name, tensors[name].shape, np.dtype("f4"), 4 * tensors[name].size)
    try:
        with closing(writer):
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
        # The package writes data with ndarray.tofile, which hides why a write failed.
        with partial.open("ab") as file:
            for name in list(tensors):
                writer.write_padding(file, file.tell())
                file.write(read_values(name, tensors.pop(name)).data)
            writer.write_padding(file, file.tell())
            file.flush()
            os.fsync(file.fileno())
        if check:
            check(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
