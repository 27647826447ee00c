"""The changes of speaker that the segmentation network missed.

An encoder pools its frames at the very end, so one pass over a segment can also give an embedding
for each sub-segment. Those are too noisy to cluster. But beside the recording's commonest voices,
they show where a segment passes from one to another.
"""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Ints, unit
from .perceptron import Choice, Judge, probabilities
from .scene import Clusters, Scene
from .segments import SHORTEST, Segments

# [segments, SUBSEGMENTS, dimensions], each segment on a scale of its own
Subsegments = NDArray[np.int8]

SUBSEGMENTS = 8
_EDGES = np.arange(1, SUBSEGMENTS)
_BEFORE = np.tri(SUBSEGMENTS - 1, SUBSEGMENTS, dtype=np.float32)  # [edges, sub-segments]
_BLOCK = 512  # segments
_MOST_VOICES, _VOICE_SECONDS = 48, 3

# Pooling weights: the whole segment, then a triangle around the middle of each sub-segment.
_TIMES = (np.arange(16 * SUBSEGMENTS) + 0.5) / 16
_TRIANGLES = 1 - np.abs(_TIMES - 0.5 - np.arange(SUBSEGMENTS)[:, None])
MASKS = np.vstack([np.ones_like(_TIMES), _TRIANGLES.clip(0)]).astype(np.float32)


def pack(embeddings: Float32) -> Subsegments:
    """A byte for each value, so that many hours of subsegments fit in memory."""
    peaks = np.abs(embeddings).max(axis=(1, 2), keepdims=True, initial=1e-12)
    subsegments: Subsegments = np.rint(embeddings * (127 / peaks)).astype(np.int8)
    return subsegments


def cut(
    scene: Scene, subsegments: Subsegments, labels: Ints, judge: Judge
) -> tuple[Segments, Float32]:
    """The segments, those with a change in two parts, and a unit vector for each."""
    clusters, segments = Clusters(scene, labels), scene.segments
    n_voices = np.clip(np.sum(clusters.seconds > _VOICE_SECONDS), 2, _MOST_VOICES)
    voices = unit(clusters.centres[np.argsort(-clusters.seconds)[:n_voices]])
    rows = np.flatnonzero((segments.counts == 1) & subsegments.any(axis=(1, 2)))
    blocks = np.array_split(rows, 1 + len(rows) // _BLOCK)
    odds = np.vstack([judge(_choice(scene, subsegments, voices, block)) for block in blocks])
    changed = probabilities(odds).sum(axis=1) > scene.settings.change_probability
    rows, odds = rows[changed], odds[changed]
    # The mean of the likeliest edge and those beside it is finer than a sub-segment.
    near = probabilities(odds) * (abs(_EDGES - 1 - odds.argmax(axis=1)[:, None]) < 2)
    places = near @ _EDGES / near.sum(axis=1)

    parents = np.sort(np.r_[: len(labels), rows])
    parts, vectors, first = segments.take(parents), scene.raw[parents], rows + np.arange(len(rows))
    start, end = segments.spans[rows].T
    edges = start + np.rint((end - start) * places / SUBSEGMENTS)
    parts.spans[first, 1] = parts.spans[first + 1, 0] = edges
    share = (places[:, None, None] - np.arange(SUBSEGMENTS)).clip(0, 1)
    before, after = (unit(side @ subsegments[rows])[:, 0] for side in (share, 1 - share))
    # The encoder hears across the cut.
    vectors[first] = unit(before - scene.settings.bleed * after)
    vectors[first + 1] = unit(after - scene.settings.bleed * before)
    return parts, vectors


def _choice(scene: Scene, subsegments: Subsegments, voices: Float32, rows: Ints) -> Choice:
    """For each of these segments: at which edge between its sub-segments does the voice change?"""
    segments, parts = scene.segments.take(rows), subsegments[rows].astype(np.float32)
    parts = scene.compensated(unit(parts).reshape(-1, parts.shape[2])).reshape(parts.shape)
    products = parts @ parts.swapaxes(1, 2)
    norms = [np.sqrt(np.vecdot(s @ products, s).clip(1e-6)) for s in (_BEFORE, 1 - _BEFORE)]
    alike = np.vecdot(_BEFORE @ products, 1 - _BEFORE) / norms[0] / norms[1]

    # [segments, edges, n]: of what lies before and after each edge, with the voices and neighbours.
    beside = scene.vectors[(rows[:, None] + [-1, 1]).clip(0, len(scene.vectors) - 1)]
    matches = np.concatenate([parts @ voices.T, parts @ beside.swapaxes(1, 2)], axis=2)
    sums = _BEFORE @ matches, (1 - _BEFORE) @ matches
    before, after = (
        scene.scaled(each / norm[..., None]) for each, norm in zip(sums, norms, strict=True)
    )
    split = sum(each[..., :-2].max(axis=2) for each in sums)
    seconds, leans = segments.seconds[:, None], before - after
    whole = matches[..., :-2].sum(axis=1).max(axis=1, keepdims=True)
    gain = 5 * np.sqrt((split - whole).clip(0) * seconds / SUBSEGMENTS)
    early, touching = seconds * _EDGES / SUBSEGMENTS, scene.links["touching"][rows]

    terms = {
        "contrast": 5 * scene.scaled(alike) - 3,
        "gain": gain,
        "best_gain": gain.max(axis=1, keepdims=True),
        "voice_before": 4 * before[..., :-2].max(axis=2) - 1.5,
        "voice_after": 4 * after[..., :-2].max(axis=2) - 1.5,
        "turning": 5 * (leans[..., :-2].max(axis=2) - leans[..., :-2].min(axis=2)) - 2,
        "like_previous": 6 * leans[..., -2],
        "like_next": 6 * leans[..., -1],
        "touches_previous": touching[:, : touching.shape[1] // 2].sum(axis=1, keepdims=True),
        "touches_next": touching[:, touching.shape[1] // 2 :].sum(axis=1, keepdims=True),
        "seconds_before": 2 * early - 1,
        "seconds_after": 2 * (seconds - early) - 1,
        "shorter": 3 * np.minimum(early, seconds - early) - 1,
        "clarity": 5 * segments.clarity[:, None] - 4,
        "certainty": 5 * segments.certainty[:, None] - 4.5,
    }
    shorter = np.diff(segments.spans) * np.minimum(_EDGES, _EDGES[::-1]) // SUBSEGMENTS
    edges, possible = np.broadcast_to(_EDGES, shorter.shape), shorter >= SHORTEST
    return Choice("changes", segments, rows, edges, possible, terms)
