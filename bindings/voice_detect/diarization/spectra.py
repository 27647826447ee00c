"""The long-term average spectrum: what an encoder's mean normalisation takes out of a voice.

Between recordings it says more about the microphone than about the person. Within one, pitch, seat
and line all tell who speaks, and do so in a fraction of a second.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Samples
from ..audio import SAMPLE_RATE

Spectra = NDArray[np.int8]  # [segments, SUBSEGMENTS, BANDS]: log power, less its mean

SUBSEGMENTS, BANDS = 8, 128
# Quefrencies of a whitened spectrum. Tract and line shape its envelope; pitch and seat, its detail.
ENVELOPE, DETAIL, FINEST = slice(10), slice(24, None), slice(64, None)
SCATTER = 12 / BANDS  # the unit of variance: about that of one speaker's segments, when whitened
_FRAME = 2048  # samples: long enough to part a low voice's harmonics
_PLACES = (np.arange(2 * SUBSEGMENTS) + 0.5) / (2 * SUBSEGMENTS)  # of the frames in a segment
_STEPS = 8  # stored, for each nat
_COVARIANCE_SEGMENTS = 1000
_DCT = np.cos(np.outer(np.arange(BANDS), (np.arange(BANDS) + 0.5) * np.pi / BANDS), dtype="f4")


def measure(clips: Sequence[Samples]) -> Spectra:
    """Zeros for a clip that is shorter than a frame."""
    window, filters = _analysis()
    powers = np.zeros((len(clips), len(_PLACES), BANDS), np.float32)
    for power, clip in zip(powers, clips, strict=True):
        if len(clip) >= _FRAME:
            starts = (_PLACES * len(clip) - _FRAME // 2).clip(0, len(clip) - _FRAME).astype(int)
            frames = np.lib.stride_tricks.sliding_window_view(clip, _FRAME)[starts] * window
            power[:] = np.square(np.abs(np.fft.rfft(frames, norm="forward"))) @ filters
    powers += 1e-10 * powers.max(axis=(1, 2), keepdims=True, initial=1e-20)
    levels = np.log(powers[:, ::2]) + np.log(powers[:, 1::2])
    levels -= levels.mean(axis=2, keepdims=True)
    spectra: Spectra = np.rint(levels * (_STEPS / 2)).clip(-127, 127).astype(np.int8)
    return spectra


def whitening(spectra: Spectra, seconds: Float32) -> Float32:
    """[BANDS, quefrencies]: scales away what varies within this recording's segments, the words."""
    step = 1 + len(spectra) // _COVARIANCE_SEGMENTS
    parts, seconds = spectra[::step].astype(np.float32), seconds[::step]
    parts -= parts.mean(axis=1, keepdims=True)
    rows = (parts * np.sqrt(seconds / SUBSEGMENTS)[:, None, None]).reshape(-1, BANDS)
    # A few seconds cannot give so many covariances, so they start from independent bands.
    total = float(seconds.sum())
    scatter = rows.T @ rows + np.eye(BANDS, dtype=np.float32) * _STEPS**2 * (3 + total / 16)
    # Cholesky's factor is triangular, so the cepstrum stays in order, from smooth to fine.
    factor = np.linalg.cholesky(_DCT @ scatter @ _DCT.T / (total + 3))
    return np.asarray(np.linalg.solve(factor, _DCT).T, np.float32)


def squared_distances(a: Float32, b: Float32) -> Float32:
    """[..., a, b] between whitened spectra, in units of `SCATTER`."""
    lengths = np.vecdot(a, a)[..., None] + np.vecdot(b, b)[..., None, :]
    return np.asarray((lengths - 2 * a @ b.mT).clip(0) / (SCATTER * a.shape[-1]))


@cache
def _analysis() -> tuple[Float32, Float32]:
    """The window, and [bins, BANDS]: triangles on the mel scale from 60 to 7600 Hz."""
    mels = np.log1p(np.fft.rfftfreq(_FRAME, 1 / SAMPLE_RATE) / 700)
    centres, step = np.linspace(np.log1p(60 / 700), np.log1p(7600 / 700), BANDS + 2, retstep=True)
    filters = 1 - np.abs(mels[:, None] - centres[1:-1]) / step
    return np.hanning(_FRAME).astype(np.float32), filters.clip(0).astype(np.float32)
