"""Finds the C library, checks its ABI version, and turns its statuses into exceptions."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

from ..errors import AudioError, CancelledError, DeviceError, ModelError, VoiceDetectError
from ._ffi import ffi

__all__ = ["exception_for", "ffi", "lib"]

_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


def _open() -> Any:
    # Another build, such as one with -DGGML_NATIVE=ON, can stand in for the bundled one.
    bundled = Path(__file__).with_name(f"libvoice_detect{_SUFFIX}")
    path = os.environ.get("VOICE_DETECT_LIBRARY") or str(bundled)
    try:
        found = ctypes.CDLL(path).vd_abi_version()
    except (OSError, AttributeError) as error:
        raise VoiceDetectError(f"{path}: cannot load the C library: {error}") from None
    library = ffi.dlopen(path)
    if found != library.VD_ABI_VERSION:
        raise VoiceDetectError(f"{path}: ABI version {found}, not {library.VD_ABI_VERSION}")
    return library


lib = _open()


def exception_for(error: Any, model: Path) -> VoiceDetectError:
    """The exception that a `vd_error` stands for."""
    message = ffi.string(error.message).decode()
    if error.status == lib.VD_BAD_MODEL:
        return ModelError(f"{model}: {message}")
    kinds = {lib.VD_BAD_INPUT: AudioError, lib.VD_CANCELLED: CancelledError}
    return kinds.get(error.status, DeviceError)(message)
