"""Mixing channels to mono."""

import numpy as np

from ..arrays import Ints, Mask, Samples

_STRIDE, _POINTS = 31, 16  # a correlation needs only some of the samples
CELL = _STRIDE * _POINTS  # frames that share their signs
_SETTLED = 64  # cells; over fewer, unrelated sounds can seem opposed


class Downmix:
    """The mean of the channels, after turning over those that would cancel the loudest one.

    As long as blocks hold whole cells, their sizes make no difference.
    """

    def __init__(self) -> None:
        self._products = np.zeros(())  # of each pair of channels, over all cells so far
        self._signs = np.ones(1, np.float32)
        self._cells = 0

    def __call__(self, block: Samples) -> Samples:
        if len(block) == 1 or not block.size:
            return block.reshape(-1)
        opposed, loudest = self._opposed(block)
        if opposed.any() or (self._signs < 0).any():
            signs = np.where(opposed, np.float32(-1), np.float32(1))
            # The loudest keeps its sign, or the mix would turn over whenever the lead changes.
            for row, leader in zip(signs, loudest, strict=True):
                row *= self._signs[leader % len(self._signs)]
                self._signs = row
            block = block * signs.T.repeat(CELL, axis=1)[:, : block.shape[1]]
        mono: Samples = sum(block[2:], block[0] + block[1])
        mono *= 1 / len(block)
        return mono

    def _opposed(self, block: Samples) -> tuple[Mask, Ints]:
        """For each cell, by all up to its end: the channels that oppose the loudest, and that."""
        cells = np.arange(-(-block.shape[1] // CELL))
        points = block[:, ::_STRIDE].astype(np.float64)
        if missing := -points.shape[1] % _POINTS:
            points = np.pad(points, ((0, 0), (0, missing)), "edge")
        points = points.reshape(len(block), -1, _POINTS)
        points -= np.einsum("icn->ic", points)[..., None] / _POINTS  # an offset has no polarity
        # einsum, because a matrix product would wake BLAS's threads beside the network's.
        products = np.einsum("icn,jcn->cij", points, points)
        products[0] += self._products
        products = products.cumsum(axis=0)
        energy = products.diagonal(axis1=1, axis2=2)
        loudest = energy.argmax(axis=1)
        limit = np.where(self._cells + cells < _SETTLED, -0.99, -0.5)[:, None]
        self._products, self._cells = products[-1], self._cells + len(cells)
        scale = np.sqrt(energy * energy[cells, loudest, None])
        return products[cells, loudest] < limit * scale, loudest
