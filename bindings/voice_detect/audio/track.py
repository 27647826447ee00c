"""What every decoder gives: blocks of float32 samples at the source's own rate."""

import warnings
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError, VoiceDetectWarning

Samples: TypeAlias = NDArray[np.float32]
Blocks: TypeAlias = Generator[tuple[int, Samples], None, None]  # (rate, [channels, n])

MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 64
MAX_PEAK = 16.0  # mixing can overshoot [-1, 1] a little; an integer scale overshoots by far more
BLOCK_FRAMES = 1 << 15  # larger blocks leave the cache, and come as fresh pages each time


@dataclass(frozen=True)
class Track:
    rate: int  # of the first block: joined files can change it on the way
    channels: int
    seconds: float | None  # an estimate, if the source gives one
    blocks: Blocks
    may_stall: bool = False  # a pipe, whose writer can keep a read waiting


def check_layout(name: str, rate: float, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"{name}: a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{name}: {channels} channels; 1 to {MAX_CHANNELS} are supported")


def warn_cut_short(name: str, found: float, stated: float) -> None:
    message = f"{name}: cut short: it holds {found:.2f} s of the {stated:.2f} s that it states"
    warnings.warn(message, VoiceDetectWarning, stacklevel=2)


def to_float(name: str, values: NDArray[Any]) -> Samples:
    """Samples of any numeric type as contiguous float32, with full scale at 1."""
    if values.dtype.kind == "f":
        peak = max(values.max(initial=0), -values.min(initial=0))
        if not np.isfinite(peak):
            raise AudioError(f"{name}: holds NaN or infinite samples")
        if peak > MAX_PEAK:
            raise AudioError(
                f"{name}: float samples must lie in [-1, 1], but reach {peak:.6g}; "
                "divide those on a 16-bit scale by 32768"
            )
        return np.ascontiguousarray(values, np.float32)
    samples = values.astype(np.float32, order="C")
    samples *= 2.0 ** (1 - 8 * values.itemsize)
    if values.dtype.kind == "u":
        samples -= 1
    return samples
