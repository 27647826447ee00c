"""Samples that are already in memory: NumPy arrays, CPU tensors, lists."""

from typing import Any

import numpy as np

from ..errors import AudioError, InputError
from .track import BLOCK_FRAMES, Track, check_layout, to_float


def read_array(name: str, audio: Any, rate: int | None) -> Track:
    if hasattr(audio, "detach"):  # a torch tensor, which NumPy refuses while it tracks gradients
        audio = audio.detach()
    try:
        values = np.asarray(audio)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AudioError(f"{name}: not an array of samples: {error}") from None
    if values.ndim not in (1, 2) or values.dtype.kind not in "fiu":
        raise AudioError(
            f"{name}: audio is a path, bytes, a binary file or an array of samples, not "
            f"{type(audio).__name__} of {values.dtype} with shape {values.shape}"
        )
    if rate is None:
        raise InputError(f"{name}: an array needs its sample_rate")
    if values.ndim == 1 or values.size == 0:
        values = values.reshape(1, -1)
    elif values.shape[0] > values.shape[1]:
        values = values.T
    channels, frames = values.shape
    check_layout(name, rate, channels)
    if values.dtype.kind != "f" and not _fills_its_type(values):
        raise AudioError(
            f"{name}: the full scale of these {values.dtype} samples is unclear; "
            "give int16, or floats in [-1, 1]"
        )
    blocks = (
        (rate, to_float(name, values[:, start : start + BLOCK_FRAMES]))
        for start in range(0, frames, BLOCK_FRAMES)
    )
    return Track(rate, channels, frames / rate, blocks)


def _fills_its_type(values: Any) -> bool:
    """False for 16- or 24-bit values kept in a wider integer, which would pass for silence."""
    if values.itemsize <= 2:
        return True
    if values.itemsize > 4 or values.dtype.kind == "u":
        return False
    peak = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return peak > 1 << 23 or not np.bitwise_or.reduce(values, axis=None) & 0xFF
