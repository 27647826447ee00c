"""The changes of speaker that the segmentation network missed.

An encoder pools its frames at the very end, so one pass over a segment can also give an embedding
for each sub-segment. Those are too noisy to cluster. But beside the recording's commonest voices,
they and the spectra show where a segment passes from one to another.
"""

import numpy as np

from ..arrays import Float32, Float64, Ints, unit
from .perceptron import Choice, Judge, probabilities
from .scene import Clusters, ClusterSpectra, Scene
from .segments import SHORTEST
from .spectra import BANDS, SUBSEGMENTS

_EDGES = np.arange(1, SUBSEGMENTS)
_BEFORE = np.tri(SUBSEGMENTS - 1, SUBSEGMENTS, dtype=np.float32)  # [edges, sub-segments]
_BLOCK = 512  # segments
_MOST_VOICES, _VOICE_SECONDS = 48, 3


def cut(scene: Scene, labels: Ints, judge: Judge) -> Scene:
    """With each segment that holds a change in two parts."""
    clusters, segments = Clusters(scene, labels), scene.segments
    subsegments = scene.evidence.subsegments
    n_voices = np.clip(np.sum(clusters.seconds > _VOICE_SECONDS), 2, _MOST_VOICES)
    commonest = np.argsort(-clusters.seconds)[:n_voices]
    ranks = np.full(len(clusters.seconds) + 1, -1)
    ranks[commonest] = np.arange(len(commonest))
    voices = unit(clusters.centres[commonest]), ClusterSpectra(scene, ranks[labels])
    rows = np.flatnonzero((segments.counts == 1) & subsegments.any(axis=(1, 2)))
    blocks = np.array_split(rows, 1 + len(rows) // _BLOCK)
    odds = np.vstack([judge(_choice(scene, *voices, block)) for block in blocks])
    changed = probabilities(odds).sum(axis=1) > scene.settings.change_probability
    rows, odds = rows[changed], odds[changed]
    # The mean of the likeliest edge and those beside it is finer than a sub-segment.
    near = probabilities(odds) * (abs(_EDGES - 1 - odds.argmax(axis=1)[:, None]) < 2)
    places = near @ _EDGES / near.sum(axis=1)

    parts = scene.evidence.take(np.sort(np.r_[: len(labels), rows]))
    first = rows + np.arange(len(rows))
    start, end = segments.spans[rows].T
    edges = start + np.rint((end - start) * places / SUBSEGMENTS)
    parts.segments.spans[first, 1] = parts.segments.spans[first + 1, 0] = edges
    share = (places[:, None, None] - np.arange(SUBSEGMENTS)).clip(0, 1)
    before, after = (unit(side @ subsegments[rows])[:, 0] for side in (share, 1 - share))
    # The encoder hears across the cut.
    parts.vectors[first] = unit(before - scene.settings.bleed * after)
    parts.vectors[first + 1] = unit(after - scene.settings.bleed * before)
    middles, places = (np.arange(SUBSEGMENTS) + 0.5) / SUBSEGMENTS, places[:, None]
    for row, low, high in (first, 0, places), (first + 1, places, SUBSEGMENTS):
        parts.spectra[row] = parts.spectra[row[:, None], (low + (high - low) * middles).astype(int)]
    return Scene(parts, scene.settings, scene.white)


def _choice(scene: Scene, voices: Float32, heard: ClusterSpectra, rows: Ints) -> Choice:
    """For each of these segments: at which edge between its sub-segments does the voice change?"""
    segments, parts = scene.segments.take(rows), scene.evidence.subsegments[rows].astype(np.float32)
    parts = scene.compensated(unit(parts).reshape(-1, parts.shape[2])).reshape(parts.shape)
    products = parts @ parts.swapaxes(1, 2)
    norms = [np.sqrt(np.vecdot(s @ products, s).clip(1e-6)) for s in (_BEFORE, 1 - _BEFORE)]
    alike = np.vecdot(_BEFORE @ products, 1 - _BEFORE) / norms[0] / norms[1]

    # [segments, edges, n]: of what lies before and after each edge, with the voices and neighbours.
    around = (rows[:, None] + [-1, 1]).clip(0, len(scene.vectors) - 1)
    matches = np.concatenate([parts @ voices.T, parts @ scene.vectors[around].mT], axis=2)
    sums = _BEFORE @ matches, (1 - _BEFORE) @ matches
    before, after = (
        scene.scaled(each / norm[..., None]) for each, norm in zip(sums, norms, strict=True)
    )
    seconds, leans = segments.seconds[:, None], before - after
    early, each = seconds * _EDGES / SUBSEGMENTS, seconds[..., None] / SUBSEGMENTS
    by_voice = matches[..., :-2] * each

    spectra = scene.evidence.spectra[rows] @ scene.white
    by_spectrum = -np.nan_to_num(heard.beyond_chance(spectra, rows), nan=1e3) * each
    joint = _gain(by_spectrum + 4 * by_voice)
    step = (_BEFORE / _EDGES[:, None] - (1 - _BEFORE) / _EDGES[::-1, None]).astype("f4") @ spectra
    jump = np.vecdot(step, step) * _EDGES * _EDGES[::-1] / SUBSEGMENTS / BANDS
    towards = unit(step) @ unit(scene.spectra[around] - scene.spectra[rows, None]).mT
    terms = {
        "spectral_gain": np.arcsinh(4 * _gain(by_spectrum)),
        "joint_gain": np.arcsinh(4 * joint),
        "joint_lag": np.arcsinh(8 * (joint - joint.max(axis=1, keepdims=True))),
        "spectral_jump": 2 * np.log(jump + 0.05),
        "spectrum_like_previous": 4 * towards[..., 0],
        "spectrum_like_next": 4 * towards[..., 1],
        "contrast": 5 * scene.scaled(alike) - 3,
        "gain": 5 * np.sqrt(_gain(by_voice).clip(0)),
        "voice_before": 4 * before[..., :-2].max(axis=2) - 1.5,
        "voice_after": 4 * after[..., :-2].max(axis=2) - 1.5,
        "turning": 5 * (leans[..., :-2].max(axis=2) - leans[..., :-2].min(axis=2)) - 2,
        "like_previous": 6 * leans[..., -2],
        "like_next": 6 * leans[..., -1],
        "seconds_before": 2 * early - 1,
        "seconds_after": 2 * (seconds - early) - 1,
        "shorter": 3 * np.minimum(early, seconds - early) - 1,
        "certainty": 5 * segments.certainty[:, None] - 4.5,
    }
    shorter = np.diff(segments.spans) * np.minimum(_EDGES, _EDGES[::-1]) // SUBSEGMENTS
    edges, possible = np.broadcast_to(_EDGES, shorter.shape), shorter >= SHORTEST
    return Choice("changes", segments, rows, edges, possible, terms)


def _gain(fits: Float32 | Float64) -> Float32:
    """At each edge: by how much two voices fit [segments, sub-segments, voices] better than one."""
    split = (_BEFORE @ fits).max(axis=2) + ((1 - _BEFORE) @ fits).max(axis=2)
    return np.asarray(split - fits.sum(axis=1).max(axis=1, keepdims=True))
