"""Mixing channels to mono."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Float64, Samples

_STRIDE, _POINTS = 31, 16  # a correlation needs only some of the samples
CELL = _STRIDE * _POINTS  # frames that share their signs
_SETTLED = 64  # cells; over fewer, unrelated sounds can seem opposed


class Measured(NamedTuple):
    block: Samples
    mean: Samples
    products: Float64  # [cells, i, j], of each pair of channels


def measure(blocks: Iterable[Samples]) -> Iterator[Measured]:
    """The blocks as one, with all of the work that needs no earlier block."""
    block = np.hstack(list(blocks))
    points = block[:, ::_STRIDE].astype(np.float64)
    if missing := -points.shape[1] % _POINTS:
        points = np.pad(points, ((0, 0), (0, missing)), "edge")
    points = points.reshape(len(block), -1, _POINTS)
    points -= np.einsum("icn->ic", points)[..., None] / _POINTS  # an offset has no polarity
    # einsum, because a matrix product would wake BLAS's threads beside the network's.
    yield Measured(block, _mean(block), np.einsum("icn,jcn->cij", points, points))


class Downmix:
    """The mean of the channels, after turning over those that would cancel the loudest one.

    Each cell is judged by all up to its end. So if blocks hold whole cells, their sizes make no
    difference.
    """

    def __init__(self) -> None:
        self._products = np.zeros(())  # over all cells so far
        self._signs = np.ones(1, np.float32)
        self._cells = 0

    def __call__(self, block: Samples) -> Samples:
        return self.mix(*measure([block])) if len(block) > 1 and block.size else block.reshape(-1)

    def mix(self, measured: Measured) -> Samples:
        block, mean, products = measured
        products[0] += self._products
        products, cells = products.cumsum(axis=0), np.arange(len(products))
        energy = products.diagonal(axis1=1, axis2=2)
        loudest = energy.argmax(axis=1)
        limit = np.where(self._cells + cells < _SETTLED, -0.99, -0.5)[:, None]
        opposed = products[cells, loudest] < limit * np.sqrt(energy * energy[cells, loudest, None])
        self._products, self._cells = products[-1], self._cells + len(cells)
        if not opposed.any() and (self._signs > 0).all():
            return mean
        signs = np.where(opposed, np.float32(-1), np.float32(1))
        # The loudest keeps its sign, or the mix would turn over whenever the lead changes.
        for row, leader in zip(signs, loudest, strict=True):
            row *= self._signs[leader % len(self._signs)]
            self._signs = row
        return _mean(block * signs.T.repeat(CELL, axis=1)[:, : block.shape[1]])


def _mean(block: Samples) -> Samples:
    mono: Samples = sum(block[2:], block[0] + block[1])
    mono *= 1 / len(block)
    return mono
