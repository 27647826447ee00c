"""Writes checkpoints in torch's zip layout, without torch. Sound ones, and ones with faults."""

import io
import json
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parent / "convert" / "fixtures"
LAYOUTS = json.loads((FIXTURES / "layouts.json").read_text())
STORAGES = {
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float64": "Double",
    "int64": "Long",
}


def seeded(architecture):
    """A state dict with the names and shapes of the publisher's class, at a small size."""
    rng = np.random.default_rng(0)

    def values(name, shape):
        if name.endswith("num_batches_tracked"):
            return np.zeros(shape, np.int64)
        if len(shape) == 1 and name.endswith(("running_var", "weight")):
            return rng.uniform(0.5, 1.5, shape).astype(np.float32)
        return (rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]) + 9)).astype(np.float32)

    return {name: values(name, shape) for name, shape in LAYOUTS[architecture].items()}


@dataclass
class View:
    """A tensor whose description need not fit its storage."""

    storage: np.ndarray
    offset: int
    shape: tuple
    strides: tuple
    count: int | None = None


def pickled(value, storages):
    """The opcodes for `value`. Bytes stand for themselves; arrays are appended to `storages`."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, np.ndarray):
        value = value.copy()
        value = View(value, 0, value.shape, tuple(step // value.itemsize for step in value.strides))
    if isinstance(value, View):
        kind = f"ctorch\n{STORAGES[value.storage.dtype.name]}Storage\n".encode()
        reference = ("storage", kind, str(len(storages)), "cpu", value.count or value.storage.size)
        storages.append(value.storage)
        storage = pickled(reference, storages) + pickle.BINPERSID
        arguments = (storage, value.offset, value.shape, value.strides, False, {})
        return b"ctorch._utils\n_rebuild_tensor_v2\n" + pickled(arguments, storages) + pickle.REDUCE
    if isinstance(value, dict):
        items = b"".join(pickled(part, storages) for item in value.items() for part in item)
        return pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS
    if isinstance(value, tuple):
        return pickle.MARK + b"".join(pickled(item, storages) for item in value) + pickle.TUPLE
    return pickle.dumps(value, 2)[2:-1]


def torch_bytes(value, compression=zipfile.ZIP_STORED):
    storages, buffer = [], io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        members = {"data.pkl": b"\x80\x02" + pickled(value, storages) + pickle.STOP}
        members |= {f"data/{key}": storage.tobytes() for key, storage in enumerate(storages)}
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), data, compression)
    return buffer.getvalue()


def save(value, path):
    path.write_bytes(torch_bytes(value))
    return path
