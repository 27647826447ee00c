"""Speaker counting: a quick AHC makes too many clusters, and the model's odds then merge them."""

import numpy as np

from ..arrays import Float32, Ints, unit
from ..results import SpeakerCount
from . import plda
from .clustering import agglomerate
from .constraints import Constraints
from .plda import Voices
from .settings import DiarizationSettings

MOST_CLUSTERS = 1024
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


def merge(
    segments: Voices,
    constraints: Constraints,
    labels: Ints,
    count: SpeakerCount,
    settings: DiarizationSettings,
) -> Ints:
    """Merges the likeliest pair of clusters, while that is likelier than not. Label -1 stays."""
    clusters = plda.Clusters(segments, labels, settings)
    same, speech = constraints.between(labels), segments.seconds.sum()
    # In a short clip everyone is brief, and odd moments are few. This levels off within minutes.
    brief = settings.brief_seconds * (speech + 1) / (speech + 1 + settings.clip_seconds)

    def merge_odds(rows: Ints, columns: Ints) -> Float32:
        briefer = np.minimum.outer(clusters.seconds[rows], clusters.seconds[columns])
        prior = settings.brevity / (1 + briefer / brief)
        # Against the links within a cluster: a person's odd moments lie amid their other speech.
        across = same[np.ix_(rows, columns)]
        within = np.minimum.outer(same[rows, rows], same[columns, columns])
        links = settings.cluster_must_link * across / (across + within + settings.link_seconds)
        return np.asarray(clusters.log_odds(rows, columns) + prior + links, np.float32)

    target, left = np.arange(len(same)), len(same)
    odds = merge_odds(target, target)
    np.fill_diagonal(odds, -np.inf)
    weighed = np.zeros(odds.shape, bool)  # turn-taking only lowers odds, so it waits until needed
    while left > count.least:
        kept, gone = divmod(int(odds.argmax()), len(odds))
        if odds[kept, gone] < 0 and left == count.clamp(left):
            break
        if not weighed[kept, gone]:
            weighed[kept, gone] = weighed[gone, kept] = True
            taking = constraints.turn_taking(labels == kept, labels == gone)
            odds[kept, gone] = odds[gone, kept] = odds[kept, gone] - taking
            continue
        left, labels = left - 1, np.where(labels == gone, kept, labels)
        weighed[kept] = weighed[:, kept] = False
        clusters.merge(kept, gone)
        for table in same, same.T:
            table[kept] += table[gone]
        target[target == gone] = kept
        alive = np.flatnonzero(target == np.arange(len(odds)))
        odds[kept, alive] = odds[alive, kept] = merge_odds(np.array([kept]), alive)[0]
        odds[gone] = odds[:, gone] = odds[kept, kept] = -np.inf
    return np.append(np.unique(target, return_inverse=True)[1], -1)[labels]
