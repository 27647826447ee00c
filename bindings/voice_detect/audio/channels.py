"""Several channels: mixing them, and telling whether they carry different sounds."""

import numpy as np

from ..arrays import Mask, Samples

FRAME = 2000  # samples; over less than 1/8 s, a room's echoes alone make microphones differ
_VOICE_BINS = slice(12, 500)  # 100 to 4000 Hz
# Spectrograms of one voice at two places in a room correlate above 0.55; of two voices, below 0.25.
_UNRELATED = 0.35


class Downmix:
    """The mean of the channels, after turning over those that would cancel the loudest one."""

    def __init__(self) -> None:
        self._products = np.zeros((1, 1))  # of each pair of channels, over all blocks so far
        self._signs = np.ones(1)

    def __call__(self, block: Samples) -> Samples:
        if len(block) == 1:
            return block.reshape(-1)
        sound = block - block.mean(axis=1, keepdims=True)  # an offset says nothing of polarity
        # einsum, because a matrix product would wake BLAS's threads beside the network's.
        self._products = self._products + np.einsum("in,jn->ij", sound, sound)
        energy = self._products.diagonal()
        loudest = energy.argmax()
        opposed = self._products[loudest] < -0.5 * np.sqrt(energy * energy[loudest])
        # The loudest keeps its sign, or the mix would turn over whenever the lead changes.
        self._signs = np.where(opposed, -1, 1) * np.broadcast_to(self._signs, len(block))[loudest]
        weights = (self._signs / len(block)).astype(np.float32)
        mono: Samples = np.einsum("i,in->n", weights, block)
        return mono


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
