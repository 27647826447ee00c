"""Telling whether several channels carry different sounds."""

import numpy as np

from ..arrays import Mask, Samples

FRAME = 2000  # samples; over less than 1/8 s, a room's echoes alone make microphones differ
_VOICE_BINS = slice(12, 500)  # 100 to 4000 Hz
# Spectrograms of one voice at two places in a room correlate above 0.55; of two voices, below 0.25.
_UNRELATED = 0.35


def differences(channels: Samples) -> Mask:
    """[i, j, frames]: where channel i holds a sound that channel j lacks.

    That is wherever it is 10 dB louder, and everywhere if their spectrograms are unrelated.
    """
    frames = channels[:, : channels.shape[1] // FRAME * FRAME].reshape(len(channels), -1, FRAME)
    window = np.hanning(FRAME).astype(np.float32)
    spectra = np.array([np.abs(np.fft.rfft(row * window)[:, _VOICE_BINS]) for row in frames])
    power = np.square(spectra).sum(axis=2)
    spectra -= spectra.mean(axis=1, keepdims=True)
    products = np.einsum("itf,jtf->ij", spectra, spectra)
    norms = np.sqrt(products.diagonal())
    unrelated = products < _UNRELATED * np.outer(norms, norms)
    different: Mask = (power[:, None] > 10 * power[None]) | unrelated[..., None]
    return different
