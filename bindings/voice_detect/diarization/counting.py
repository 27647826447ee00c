"""Speaker counting: a quick AHC makes too many clusters, and the model's odds then merge them."""

import numpy as np

from ..arrays import Float32, Ints, Mask, unit
from ..results import SpeakerCount
from . import plda
from .clustering import agglomerate
from .constraints import Constraints
from .plda import Voices
from .settings import DiarizationSettings

MOST_CLUSTERS = 1024
_MOSTLY = 0.9
_SPARE = 4  # first clusters for each speaker that is asked for


def first_clusters(segments: Voices, least: int, settings: DiarizationSettings) -> Ints:
    """Average linkage of the similarities, stopped while it is still safe."""
    reliability = plda.reliability(segments.seconds, settings)
    return agglomerate(
        unit(segments.sums) / reliability[:, None],
        segments.seconds * reliability,
        plda.threshold(settings) + settings.first_margin,
        least=1 if least == 1 else _SPARE * least,
        most=max(MOST_CLUSTERS, least),
    )


def merge_odds(
    a: Voices, b: Voices, same: Float32, different: Float32, settings: DiarizationSettings
) -> Float32:
    """[a, b]: the log odds that two clusters are one person, given the links between them."""
    briefer = np.minimum(a.seconds[:, None], b.seconds)
    prior = settings.brevity / (1 + briefer / settings.brief_seconds)
    links = settings.cluster_must_link * same - settings.cluster_cannot_link * different
    links /= same + different + settings.link_seconds
    return np.asarray(plda.log_odds(a, b, settings) + prior + links, np.float32)


def merge(
    segments: Voices,
    constraints: Constraints,
    labels: Ints,
    count: SpeakerCount,
    settings: DiarizationSettings,
) -> Ints:
    """Merges the likeliest pair of clusters, while that is likelier than not. Label -1 stays."""
    clusters = segments.grouped(labels)
    same, different = constraints.between(labels)
    odds = merge_odds(clusters, clusters, same, different, settings)
    np.fill_diagonal(odds, -np.inf)
    target, left = np.arange(len(odds)), len(odds)
    weighed = np.zeros(odds.shape, bool)  # turn-taking only lowers odds, so it waits until needed
    while left > count.least:
        kept, gone = divmod(int(odds.argmax()), len(odds))
        if odds[kept, gone] < 0 and left == count.clamp(left):
            break
        if not weighed[kept, gone]:
            weighed[kept, gone] = weighed[gone, kept] = True
            taking = _turn_taking(segments.seconds, labels == kept, labels == gone, settings)
            odds[kept, gone] = odds[gone, kept] = odds[kept, gone] - settings.turn_taking * taking
            continue
        left, labels = left - 1, np.where(labels == gone, kept, labels)
        weighed[kept] = weighed[:, kept] = False
        for table in (clusters.sums, clusters.seconds, same, same.T, different, different.T):
            table[kept] += table[gone]
        target[target == gone] = kept
        row, alive = slice(kept, kept + 1), np.flatnonzero(target == np.arange(len(odds)))
        odds[kept, alive] = odds[alive, kept] = merge_odds(
            clusters[row], clusters[alive], same[row, alive], different[row, alive], settings
        )[0]
        odds[gone] = odds[:, gone] = odds[kept, kept] = -np.inf
    return np.append(np.unique(target, return_inverse=True)[1], -1)[labels]


def prune(segments: Voices, labels: Ints, least: int, settings: DiarizationSettings) -> Ints:
    """Dissolves the blends: clusters whose segments are nearly as close to several larger ones.

    Those pile up in a long recording. The lead is a mean over the cluster's own segments, so it
    does not grow with anyone's talk. Whether a cluster is just one other is for `merge` to say.
    """
    odds, rows = plda.member_odds(segments, labels, settings), np.flatnonzero(labels >= 0)
    own, sizes = labels[rows], segments.grouped(labels).seconds
    larger = np.where(sizes > sizes[own, None], odds[rows], -1e4)
    rivals, nearest = larger.max(axis=1), np.zeros((len(sizes), len(sizes)))
    np.add.at(nearest, (own, larger.argmax(axis=1)), segments.seconds[rows])
    worth = np.square(plda.reliability(segments.seconds[rows], settings))
    leads = np.bincount(own, odds[rows, own] - rivals) / (np.bincount(own, worth) + 1e-6)
    kept = (leads >= settings.least_lead) | (nearest.max(axis=1) > _MOSTLY * sizes)
    kept[np.argsort(-leads)[:least]] = True
    return np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[labels]


def _turn_taking(seconds: Float32, a: Mask, b: Mask, settings: DiarizationSettings) -> float:
    """From 0 to 1: how often two sets of segments answer each other at some length.

    Two people do that. One person whose line or room changes does it once.
    """
    rows = np.flatnonzero(a | b)
    changes = np.diff(a[rows])
    turns = np.bincount(np.append(0, np.cumsum(changes)), seconds[rows])
    shorter = np.square(np.minimum(turns[1:], turns[:-1]))
    exchanges = float(np.sum(shorter / (shorter + settings.turn_seconds**2)))
    return exchanges / (exchanges + settings.exchanges)
