"""Speaker counting: a quick AHC makes too many clusters, and the model's odds then merge them."""

import numpy as np

from ..arrays import Float32, Ints, unit
from ..results import SpeakerCount
from . import nonspeech
from .clustering import agglomerate, group_sums, renumbered
from .perceptron import Choice, Judge, level_off, rivals
from .scene import Clusters, Scene

MOST_CLUSTERS = 1024
REFERENCE_SECONDS = 2.5  # the length of segment that a cluster distance is stated for
_SPARE = 4  # first clusters for each speaker that is asked for
_CANDIDATES = 4
_SENTENCE_SECONDS = 4
_LONGEST_FITTED = 900  # seconds of speech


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
    traits = np.column_stack([segments.clarity, segments.certainty, music])
    while (left := int(labels.max()) + 1) > count.least:
        choice = _choice(scene, labels, traits)
        odds = judge(choice)
        # Users can join two labels, but not part one. So where the evidence is thinnest, for a
        # sentence or two, a merge needs more. A word is not worth that, and minutes need none.
        said = group_sums(scene.weights, labels) / _SENTENCE_SECONDS
        caution = scene.settings.merge_caution * np.square(2 * said / (1 + said**2))
        known = np.logaddexp.reduce(odds, axis=1) - caution
        if not (due := max(int(np.sum(known > 0)), left - count.clamp(left))):
            break
        gone = np.argsort(-known, kind="stable")[: min((due + 1) // 2, left - count.least)]
        target = np.arange(left)
        target[gone] = choice.candidates[gone, odds[gone].argmax(axis=1)]
        while (target != target[target]).any():
            target = target[target]
        labels = renumbered(np.append(target, -1)[labels])
    return labels


def _choice(scene: Scene, labels: Ints, traits: Float32) -> Choice:
    """For each cluster: which of the closest larger ones is the same person?

    `traits` is [segments, 3]: their clarity, their certainty, and how much they are like music.
    """
    clusters = Clusters(scene, labels)
    products = scene.scaled(clusters.centres @ clusters.centres.T)
    np.fill_diagonal(products, 0)
    cosines = products / np.sqrt(np.outer(clusters.squares, clusters.squares))
    rank = np.argsort(np.argsort(clusters.seconds, kind="stable"))
    own, larger = np.arange(len(rank))[:, None], rank[:, None] < rank
    theirs = np.argsort(np.where(larger, -cosines, np.inf), axis=1)[:, :_CANDIDATES]
    at, raw = (own, theirs), unit(clusters.mean(scene.raw))
    cleanness = np.vecdot(raw, unit(clusters.centres))
    clarity, certainty, music = clusters.mean(traits).T[..., None]

    # Column 0 holds the links within the cluster.
    weights = np.sqrt(scene.seconds)[:, None]
    speaks = labels[scene.neighbours, None] == np.hstack(at)[labels, None]
    links = {k: group_sums(link * weights, labels) for k, link in scene.linked(speaks).items()}
    size = group_sums(weights, labels)
    turns, alternations = _turn_taking(scene, labels, theirs)
    # A long recording counts as a sample of itself, of a length that the fit has seen. What a
    # person says in a few sentences is never thinned out.
    speech = min(float(scene.seconds.sum()), _LONGEST_FITTED)
    share = speech / scene.seconds.sum()
    kept = (share + (1 - share) * np.minimum(2 * _SENTENCE_SECONDS / clusters.seconds, 1))[:, None]
    seconds = clusters.seconds * kept[:, 0]
    turns, alternations, size = turns * kept, alternations * kept, size * kept
    links = {name: link * kept for name, link in links.items()}

    terms = {
        "cosine": 3 * cosines[at] - 1.5,
        "similarity": 3 * products[at] / clusters.reliability[own] / clusters.reliability[theirs]
        - 1.5,
        "raw_cosine": 3 * scene.scaled(np.vecdot(raw[own], raw[theirs])) - 1.5,
        "rival": 3 * rivals(cosines[at], cosines) - 1,
        # Strangers are more alike on a poor channel, which compensation takes more from.
        "cleanness": 6 * cleanness[own] - 5,
        "their_cleanness": 6 * cleanness[theirs] - 5,
        "other_voices": 5 * _others(cosines, clusters.seconds, theirs) - 1.5,
        "cohesion": 3 * clusters.cohesion[own] - 2.5,
        "their_cohesion": 3 * clusters.cohesion[theirs] - 2.5,
        "brevity": 2 * level_off(seconds, 1)[own],
        "seconds": level_off(seconds, 8)[own],
        "their_seconds": level_off(seconds, 20)[theirs],
        "all_speech": level_off(speech, 120),
        "segment_length": 2 * clusters.length[own] - 2,
        "their_segment_length": 2 * clusters.length[theirs] - 2,
        "clarity": 5 * clarity - 4,
        "certainty": 5 * certainty - 4.5,
        "nonspeech": music,
        # Some of these come by chance, the more the longer a cluster is.
        "turns": level_off(turns, 4),
        "alternations": level_off(alternations, 1.5 + turns / 8),
        "alternating_share": 2 * alternations / (turns + 1) - 1,
        **{
            k: level_off(links[k][:, 1:], 2 + size / 10)
            for k in ("must_link", "cannot_link", "answers")
        },
        **{k: links[k][:, 1:] / size for k in ("far_cannot_link", "nearby")},
        **{f"own_{k}": links[k][:, :1] / size for k in ("answers", "nearby")},
    }
    return Choice("merging", scene.segments, labels, theirs, larger[at], terms)


def _others(cosines: Float32, seconds: Float32, theirs: Ints) -> Float32:
    """Each cluster's mean cosine with the sizeable ones but the candidate, or else 0.3."""
    heft = np.square(seconds / (seconds + 5))
    total = (cosines @ heft)[:, None] - np.take_along_axis(cosines, theirs, axis=1) * heft[theirs]
    count = (heft.sum() - heft[:, None] - heft[theirs]).clip(0)
    return np.asarray((total + 0.15) / (count + 0.5))


def _turn_taking(scene: Scene, labels: Ints, theirs: Ints) -> tuple[Float32, Float32]:
    """How many turns each cluster takes, and before how many each candidate has spoken anew.

    Two people alternate all the time, while one person's line or room changes once.
    """
    n, rows = len(labels), np.flatnonzero(labels >= 0)
    keys = np.sort(labels[rows] * n + rows)
    labels, rows = np.divmod(keys, n)
    previous = np.where(np.diff(labels, prepend=-1), -1, np.roll(rows, 1))[:, None]
    firsts, rows = theirs[labels] * n, rows[:, None]
    latest = keys[np.searchsorted(keys, firsts + rows) - 1] - firsts
    trust = scene.reliability(scene.weights) ** 2  # a short segment may be in the wrong cluster
    anew = ((previous < latest) & (latest < rows)) * trust[latest.clip(0, n - 1)]
    turns = (rows - previous > 1) * trust[rows] ** 2
    return group_sums(turns, labels), group_sums(anew * trust[rows], labels)
