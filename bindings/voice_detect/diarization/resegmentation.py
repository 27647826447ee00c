"""Resegmentation: the constraints between neighbouring segments, and the changes within one.

An encoder pools its frames at the very end, so one pass over a segment can also give an embedding
for each sub-segment. That alone is too noisy to cluster. But once the speakers are known, the
sub-segments show where a segment passes from one of them to another.
"""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Ints, unit
from ..models.frames import FRAME_SECONDS
from .segments import SHORTEST, Segments

# The most log odds that the windows can give, however many agree: they tend to err together.
MUST_LINK, CANNOT_LINK = 4.0, 2.0
REACH = 1.0  # seconds between two segments over which "same" fades
HALF = 1.0  # seconds of neighbouring speech that earn half of those odds
_BLOCK = 64

Subsegments = NDArray[
    np.int8
]  # [segments, SUBSEGMENTS, dimensions], each segment on a scale of its own

SUBSEGMENTS = 8
_LEAST_GAIN = 0.015  # cosine times seconds
_CHANGE_BLOCK = 512  # segments

# Pooling weights: the whole segment, then a triangle around the middle of each sub-segment.
_TIMES = (np.arange(16 * SUBSEGMENTS) + 0.5) / 16
_TRIANGLES = 1 - np.abs(_TIMES - 0.5 - np.arange(SUBSEGMENTS)[:, None])
MASKS = np.vstack([np.ones_like(_TIMES), _TRIANGLES.clip(0)]).astype(np.float32)


class Constraints:
    """Two banded matrices over the segments: heard as one speaker, and heard as two."""

    def __init__(self, segments: Segments) -> None:
        self._blocks: list[tuple[slice, slice, Float32, Float32]] = []
        segment, window = segments.views.T
        seconds = segments.seconds / segments.counts
        for start in range(0, len(seconds), _BLOCK):
            rows = slice(start, min(start + _BLOCK, len(seconds)))
            windows = window[slice(*np.searchsorted(segment, [rows.start, rows.stop]))]
            near = np.flatnonzero((window >= windows.min()) & (window <= windows.max()))
            columns = slice(segment[near[0]], segment[near[-1]] + 1)

            # [columns, windows] and [columns, windows * 3]; their products pair segments up.
            seen = np.zeros((columns.stop - columns.start, np.ptp(windows) + 1), np.float32)
            heard = np.zeros((*seen.shape, 3), np.float32)
            at = segment[near] - columns.start, window[near] - windows.min()
            seen[at] = np.sqrt(segments.weights[near])
            heard[at] = seen[at][:, None] * segments.activity[near]
            heard = heard.reshape(len(heard), -1)
            own = np.arange(rows.start, rows.stop) - columns.start
            together = seen[own] @ seen.T + np.float32(1e-9)
            shared = np.minimum(heard[own] @ heard.T / together / segments.counts[columns], 1)
            trust = together * seconds[columns]
            trust[np.arange(len(own)), own] = 0

            a, b = segments.spans[rows, None], segments.spans[None, columns]
            apart = np.maximum(a[..., 0] - b[..., 1], b[..., 0] - a[..., 1]).clip(0) * FRAME_SECONDS
            same = trust * shared * np.exp(-apart / REACH, dtype=np.float32)
            same *= segments.counts[rows, None] / (same.sum(axis=1, keepdims=True) + HALF)
            self._blocks.append((rows, columns, same, trust * (1 - shared) ** 2))

    def log_odds(self, posteriors: Float32) -> Float32:
        """[segments, speakers]: the log odds that follow from who speaks in the segments around."""
        odds = np.empty_like(posteriors)
        for rows, columns, same, different in self._blocks:
            support, against = same @ posteriors[columns], different @ posteriors[columns]
            odds[rows] = MUST_LINK * support - CANNOT_LINK * against / (against + HALF)
        return odds


def pack(embeddings: Float32) -> Subsegments:
    """A byte for each value, so that many hours of subsegments fit in memory."""
    peaks = np.abs(embeddings).max(axis=(1, 2), keepdims=True, initial=1e-12)
    subsegments: Subsegments = np.rint(embeddings * (127 / peaks)).astype(np.int8)
    return subsegments


def find_changes(segments: Segments, subsegments: Subsegments, voices: Float32) -> Ints:
    """For each segment, the sub-segment at which another of the unit `voices` takes over, or 0."""
    changes = np.zeros(len(subsegments), np.int64)
    if len(voices) < 2 or not subsegments.size:
        return changes
    # gains[:, k]: how much better two voices fit than one, if they change after sub-segment k.
    gains = np.empty((len(subsegments), SUBSEGMENTS - 1), np.float32)
    for start in range(0, len(subsegments), _CHANGE_BLOCK):
        block = slice(start, start + _CHANGE_BLOCK)
        fits = (unit(subsegments[block].astype(np.float32)) @ voices.T).cumsum(axis=1)
        before, whole = fits[:, :-1], fits[:, -1:]
        gains[block] = before.max(axis=2) + (whole - before).max(axis=2) - whole.max(axis=2)
    gains *= segments.seconds[:, None] / SUBSEGMENTS

    lengths = np.diff(segments.spans)
    offsets = lengths * np.arange(1, SUBSEGMENTS) // SUBSEGMENTS
    gains[np.minimum(offsets, lengths - offsets) < SHORTEST] = 0
    found = (gains.max(axis=1) > _LEAST_GAIN) & (segments.counts == 1)
    changes[found] = 1 + gains[found].argmax(axis=1)
    return changes


def divide(
    segments: Segments, vectors: Float32, groups: Ints, subsegments: Subsegments, changes: Ints
) -> tuple[Segments, Float32, Ints]:
    """Cuts the segments at `changes`. Each part gets a unit vector from its own subsegments.

    The longer part stays in its segment's group, so that no group is lost.
    """
    parents = np.repeat(np.arange(len(changes)), 1 + (changes > 0))
    parts, vectors, groups = segments.take(parents), vectors[parents], groups[parents]
    first = np.flatnonzero(np.diff(parents) == 0)
    cut = parents[first]
    starts, ends = segments.spans[cut].T
    middles = starts + (ends - starts) * changes[cut] // SUBSEGMENTS
    parts.spans[first, 1] = parts.spans[first + 1, 0] = middles
    groups[first + (2 * changes[cut] >= SUBSEGMENTS)] = -1

    early = (np.arange(SUBSEGMENTS) < changes[cut, None])[..., None]
    for rows, own in ((first, early), (first + 1, ~early)):
        vectors[rows] = unit(subsegments[cut].sum(axis=1, where=own, dtype=np.float32))
    return parts, vectors, groups
