"""Finding the changes of speaker that the segmentation network missed.

An encoder pools its frames at the very end, so one pass over a piece can also give an embedding
for each slice of it. A slice alone is too noisy to cluster. But once the speakers are known, the
slices show where a piece passes from one of them to another.
"""

import numpy as np
from numpy.typing import NDArray

from ..networks.frames import Floats, Ints
from .clustering import unit
from .pieces import SHORTEST, Pieces

Slices = NDArray[np.int8]  # [pieces, SLICES, dimensions], each piece on a scale of its own

SLICES = 8
_LEAST_GAIN = 0.015  # cosine times seconds
_BLOCK = 512  # pieces

# Pooling weights: the whole piece, then a triangle around the middle of each slice.
_TIMES = (np.arange(16 * SLICES) + 0.5) / 16
_TRIANGLES = 1 - np.abs(_TIMES - 0.5 - np.arange(SLICES)[:, None])
MASKS = np.vstack([np.ones_like(_TIMES), _TRIANGLES.clip(0)]).astype(np.float32)


def pack(embeddings: Floats) -> Slices:
    """A byte for each value, so that many hours of slices fit in memory."""
    peaks = np.abs(embeddings).max(axis=(1, 2), keepdims=True, initial=1e-12)
    slices: Slices = np.rint(embeddings * (127 / peaks)).astype(np.int8)
    return slices


def find_changes(pieces: Pieces, slices: Slices, voices: Floats) -> Ints:
    """For each piece, the slice at which another of the unit `voices` takes over, or 0."""
    changes = np.zeros(len(slices), np.int64)
    if len(voices) < 2 or not slices.size:
        return changes
    # gains[:, k]: how much better two voices fit than one, if they change after slice k.
    gains = np.empty((len(slices), SLICES - 1), np.float32)
    for start in range(0, len(slices), _BLOCK):
        block = slice(start, start + _BLOCK)
        fits = (unit(slices[block].astype(np.float32)) @ voices.T).cumsum(axis=1)
        before, whole = fits[:, :-1], fits[:, -1:]
        gains[block] = before.max(axis=2) + (whole - before).max(axis=2) - whole.max(axis=2)
    gains *= pieces.seconds[:, None] / SLICES

    lengths = np.diff(pieces.spans)
    offsets = lengths * np.arange(1, SLICES) // SLICES
    gains[np.minimum(offsets, lengths - offsets) < SHORTEST] = 0
    found = (gains.max(axis=1) > _LEAST_GAIN) & (pieces.counts == 1)
    changes[found] = 1 + gains[found].argmax(axis=1)
    return changes


def divide(
    pieces: Pieces, vectors: Floats, groups: Ints, slices: Slices, changes: Ints
) -> tuple[Pieces, Floats, Ints]:
    """Cuts the pieces at `changes`. Each part gets a unit vector from its own slices.

    The longer part stays in its piece's group, so that no group is lost.
    """
    parents = np.repeat(np.arange(len(changes)), 1 + (changes > 0))
    parts, vectors, groups = pieces.take(parents), vectors[parents], groups[parents]
    first = np.flatnonzero(np.diff(parents) == 0)
    cut = parents[first]
    starts, ends = pieces.spans[cut].T
    middles = starts + (ends - starts) * changes[cut] // SLICES
    parts.spans[first, 1] = parts.spans[first + 1, 0] = middles
    groups[first + (2 * changes[cut] >= SLICES)] = -1

    early = (np.arange(SLICES) < changes[cut, None])[..., None]
    for rows, own in ((first, early), (first + 1, ~early)):
        vectors[rows] = unit(slices[cut].sum(axis=1, where=own, dtype=np.float32))
    return parts, vectors, groups
