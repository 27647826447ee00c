"""The C library: finding it, its statuses as exceptions, and its models tied to Python's memory."""

import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ..arrays import Float32
from ..errors import AudioError, CancelledError, DeviceError, ModelError, VoiceDetectError
from ._ffi import ffi
from .threads import BUDGET

__all__ = ["exception_for", "ffi", "lib"]

Precision = Literal["exact", "fast", "int8"]  # in the order of `vd_precision`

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


class UnsupportedError(DeviceError):
    """The device is not there, or cannot run this network at this precision."""


def exception_for(error: Any, model: Path) -> VoiceDetectError:
    """The exception that a `vd_error` stands for."""
    message = ffi.string(error.message).decode()
    if error.status == lib.VD_BAD_MODEL:
        return ModelError(f"{model}: {message}")
    kinds = {
        lib.VD_BAD_INPUT: AudioError,
        lib.VD_BAD_DEVICE: UnsupportedError,
        lib.VD_CANCELLED: CancelledError,
    }
    return kinds.get(error.status, DeviceError)(message)


class Input(NamedTuple):
    samples: Float32  # contiguous, as are the masks
    masks: Float32 | None = None


class Tensor(NamedTuple):
    values: Float32  # [frames, width], the channel being the slow part of the width
    is_stage: bool


class LoadedModel:
    """A `vd_model`. It is freed when the last reference goes, so never under a running thread."""

    def __init__(self, path: Path, *, precision: Precision, device: str) -> None:
        self.path = path
        self._runs: list[Any] = []
        self._idle_runs: list[Any] = []
        device_text = ffi.new("char[]", device.encode(errors="replace"))
        options = ffi.new("vd_model_options *", [get_args(Precision).index(precision), device_text])
        error = ffi.new("vd_error *")
        try:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
                ffi.from_buffer(mapped) as gguf,
                BUDGET.take(1),
            ):
                model = lib.vd_model_load(gguf, len(gguf), options, error)
        except OSError as problem:
            raise ModelError(f"{path}: {problem.strerror}") from None
        except ValueError:
            raise ModelError(f"{path}: the file is empty") from None
        if not model:
            raise exception_for(error, path)
        self.pointer = model
        # Not at exit, when a daemon thread may still be running it.
        weakref.finalize(self, _free, model, self._runs).atexit = False

    def compute(
        self, clips: Sequence[Input], *, threads: int, of: int, stages: bool, cancel: Any
    ) -> list[dict[str, Tensor]]:
        """One `vd_run_compute`, on `threads` `of` those allowed. `cancel` is a C `bool *`."""
        c_clips = ffi.new("vd_clip[]", len(clips))
        for c_clip, (samples, masks) in zip(c_clips, clips, strict=True):
            c_clip.samples, c_clip.n_samples = ffi.from_buffer("float[]", samples), len(samples)
            if masks is not None:
                c_clip.masks = ffi.from_buffer("float[]", masks)
                c_clip.n_masks, c_clip.mask_frames = masks.shape
        error = ffi.new("vd_error *")
        run = self._take_run()
        try:
            with BUDGET.take(threads, of=of) as granted:
                options = ffi.new("vd_run_options *", [granted, stages, cancel])
                if lib.vd_run_compute(run, c_clips, len(clips), options, error) != lib.VD_OK:
                    raise exception_for(error, self.path)
            return [_tensors(run, index) for index in range(len(clips))]
        finally:
            self._idle_runs.append(run)

    def _take_run(self) -> Any:
        try:
            return self._idle_runs.pop()
        except IndexError:
            if not (run := lib.vd_run_new(self.pointer)):
                raise MemoryError from None
            self._runs.append(run)
            return run


def _free(model: Any, runs: list[Any]) -> None:
    for run in runs:
        lib.vd_run_free(run)
    lib.vd_model_free(model)


def _tensors(run: Any, clip: int) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    while tensor := lib.vd_run_tensor(run, clip, len(found)):
        shape = tensor.frames, tensor.bands, tensor.channels
        data = ffi.buffer(tensor.data, 4 * tensor.frames * tensor.bands * tensor.channels)
        values = np.ndarray(shape, np.float32, data).transpose(0, 2, 1).copy()
        found[ffi.string(tensor.name).decode()] = Tensor(
            values.reshape(shape[0], -1), tensor.is_stage
        )
    return found
