"""Speaker counting: a quick AHC makes too many clusters, and the model's odds then merge them."""

import numpy as np

from ..arrays import Ints
from ..results import SpeakerCount
from . import nonspeech
from .clustering import agglomerate, renumbered
from .merge_terms import merge_choice
from .perceptron import Judge
from .scene import Scene

MOST_CLUSTERS = 1024
REFERENCE_SECONDS = 2.5  # the length of segment that a cluster distance is stated for
_SPARE = 4  # first clusters for each speaker that is asked for


def first_clusters(scene: Scene, seeds: Ints, least: int) -> Ints:
    """Average linkage of the PLDA's similarities, stopped while it is still safe."""
    settings, weights = scene.settings, scene.weights[seeds]
    cosine = 1 - settings.first_share * settings.cluster_distance
    reliability = scene.reliability(weights)
    return agglomerate(
        scene.vectors[seeds] / reliability[:, None],
        weights * reliability,
        cosine * (1 + settings.noise_seconds / REFERENCE_SECONDS),
        least=1 if least == 1 else _SPARE * least,
        most=max(MOST_CLUSTERS, least),
    )


def merge(scene: Scene, labels: Ints, count: SpeakerCount, judge: Judge) -> Ints:
    """Of the clusters that are probably no new person, the surer half joins others; and again."""
    segments = scene.segments
    music = nonspeech.log_odds(segments, scene.raw, scene.settings).clip(-6, 3) / 2 + 2.5
    traits = np.column_stack([segments.clarity, music])
    while (left := int(labels.max()) + 1) > count.least:
        choice = merge_choice(scene, labels, traits)
        odds = judge(choice)
        known = np.logaddexp.reduce(odds, axis=1)
        if not (due := max(int(np.sum(known > 0)), left - count.clamp(left))):
            break
        gone = np.argsort(-known, kind="stable")[: min((due + 1) // 2, left - count.least)]
        target = np.arange(left)
        target[gone] = choice.candidates[gone, odds[gone].argmax(axis=1)]
        while (target != target[target]).any():
            target = target[target]
        labels = renumbered(np.append(target, -1)[labels])
    return labels
