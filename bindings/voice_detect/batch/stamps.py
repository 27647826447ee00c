"""Knowing work again, by a hash of all that went into it."""

import contextlib
import dataclasses
import json
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..models.loader import Holder, Model


def stamp(path: object) -> tuple[int, int, int] | None:
    """A file's size and times. No program can set back the last of them. None for all but files."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(path, str | os.PathLike) and path != "-":
            status = Path(path).stat()
            if stat.S_ISREG(status.st_mode):
                return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def fingerprint(*values: object) -> str:
    import hashlib

    return hashlib.sha256(json.dumps(plain(values)).encode()).hexdigest()[:32]


def plain(value: Any) -> Any:
    """As JSON's values, exactly: whatever has parts becomes [its kind, *parts]."""
    kind, parts = type(value).__name__, list[Any]()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return ["array", value.dtype.str, value.tobytes().hex()]
    if isinstance(value, Model):
        parts = [value.name, value.origin, value.network.precision, value.network.device]
    elif isinstance(value, Holder):
        parts = [part for name, part in vars(value).items() if name not in vars(Holder({}))]
    elif dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        kind, parts = "dict", list(value.items())
    else:
        parts = list(value)
    return [kind, *map(plain, parts)]
