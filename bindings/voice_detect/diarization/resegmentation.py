"""Resegmentation: each segment's scores among its neighbours, and the changes within one.

An encoder pools its frames at the very end, so one pass over a segment can also give an embedding
for each sub-segment. That alone is too noisy to cluster. But once the speakers are known, the
sub-segments show where a segment passes from one of them to another.
"""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Ints, unit
from .clustering import one_hot, softmax
from .constraints import Constraints
from .segments import SHORTEST, Segments

# [segments, SUBSEGMENTS, dimensions], each segment on a scale of its own
Subsegments = NDArray[np.int8]

_ROUNDS = 3
SUBSEGMENTS = 8
_BLOCK = 512  # segments

# Pooling weights: the whole segment, then a triangle around the middle of each sub-segment.
_TIMES = (np.arange(16 * SUBSEGMENTS) + 0.5) / 16
_TRIANGLES = 1 - np.abs(_TIMES - 0.5 - np.arange(SUBSEGMENTS)[:, None])
MASKS = np.vstack([np.ones_like(_TIMES), _TRIANGLES.clip(0)]).astype(np.float32)


def score(segments: Segments, odds: Float32, constraints: Constraints, labels: Ints) -> Float32:
    """[segments, clusters]: the voices' `odds`, after neighbours pass their posteriors on."""
    if odds.shape[1] < 2:
        return odds + constraints.log_odds(np.ones_like(odds))
    posteriors, overlapped = one_hot(labels, odds.shape[1]), np.flatnonzero(segments.counts == 2)
    for _ in range(_ROUNDS):
        scores = odds + constraints.log_odds(posteriors)
        update = softmax(scores)
        rest = scores[overlapped]
        first = one_hot(rest.argmax(axis=1), odds.shape[1])
        update[overlapped] = first + softmax(np.where(first, -np.inf, rest))
        posteriors = (posteriors + update) / 2
    scores = odds + constraints.log_odds(posteriors)

    # Each cluster keeps its best segment, so that the count holds in the end.
    anchors = np.where(one_hot(labels, odds.shape[1]), scores, -np.inf).argmax(axis=0)
    scores[anchors, labels[anchors]] = scores[anchors].max(axis=1) + 0.01
    return scores


def pack(embeddings: Float32) -> Subsegments:
    """A byte for each value, so that many hours of subsegments fit in memory."""
    peaks = np.abs(embeddings).max(axis=(1, 2), keepdims=True, initial=1e-12)
    subsegments: Subsegments = np.rint(embeddings * (127 / peaks)).astype(np.int8)
    return subsegments


def follow(segments: Segments, subsegments: Subsegments, voices: Float32, gain: float) -> Ints:
    """[segments, SUBSEGMENTS]: the best path through the unit `voices`, by Viterbi's algorithm.

    A change must gain so much, in cosine times seconds.
    """
    paths = np.zeros((len(subsegments), SUBSEGMENTS), np.int64)
    if len(voices) < 2 or not subsegments.size:
        return paths
    lengths = np.diff(segments.spans)
    offsets = lengths * np.arange(1, SUBSEGMENTS) // SUBSEGMENTS
    possible = (np.minimum(offsets, lengths - offsets) >= SHORTEST) & (segments.counts == 1)[
        :, None
    ]
    costs = np.where(possible, gain * SUBSEGMENTS / segments.seconds[:, None], np.inf)
    for start in range(0, len(paths), _BLOCK):
        block = slice(start, start + _BLOCK)
        totals = (unit(subsegments[block].astype(np.float32)) @ voices.T).swapaxes(0, 1)
        switched = np.empty((SUBSEGMENTS - 1, totals.shape[1], 1), np.float32)
        for step, before in enumerate(totals[:-1]):
            switched[step, :, 0] = before.max(axis=1) - costs[block, step]
            totals[step + 1] += np.maximum(before, switched[step])
        best, rows = totals.argmax(axis=2).T, np.arange(totals.shape[1])
        for step in reversed(range(SUBSEGMENTS - 1)):
            stays = totals[step, rows, best[:, step + 1]] >= switched[step, :, 0]
            best[stays, step] = best[stays, step + 1]
        paths[block] = best
    return paths


def divide(
    segments: Segments,
    vectors: Float32,
    labels: Ints,
    subsegments: Subsegments,
    paths: Ints,
    bleed: float,
) -> tuple[Segments, Float32, Ints]:
    """Cuts the segments where their paths change. Each part gets a unit vector of its own.

    The encoder hears across a cut, so the share `bleed` of the rest is taken out of that vector.
    The longest part stays in its segment's cluster, so that no cluster is lost.
    """
    firsts = np.flatnonzero(np.diff(paths, prepend=-1))
    (parents, first), sizes = np.divmod(firsts, SUBSEGMENTS), np.diff(firsts, append=paths.size)
    parts, vectors = segments.take(parents), vectors[parents]
    eighths = np.column_stack([first, first + sizes])
    parts.spans[:] = parts.spans[:, :1] + np.diff(parts.spans) * eighths // SUBSEGMENTS
    cut = np.flatnonzero(sizes < SUBSEGMENTS)
    own = (eighths[cut, :1] <= np.arange(SUBSEGMENTS)) & (np.arange(SUBSEGMENTS) < eighths[cut, 1:])
    inside, outside = (
        unit(subsegments[parents[cut]].sum(1, np.float32, where=side[..., None]))
        for side in (own, ~own)
    )
    vectors[cut] = unit(inside - np.float32(bleed) * outside)
    longest = np.lexsort((-sizes, parents))[first == 0]
    kept = np.full(len(parents), -1)
    kept[longest] = labels
    return parts, vectors, kept
