"""Giving every segment its speakers, from its embedding and from the segments around it."""

from functools import partial
from typing import Literal

import numpy as np

from ..arrays import Float32, Ints, runs, unit
from ..errors import InputError
from ..models.frames import FRAME_SECONDS
from ..results import SpeakerCount
from .clustering import group_sums, one_hot, softmax, spectral
from .counting import Similarity, count_speakers, threshold_for
from .resegmentation import Constraints, Subsegments, divide, find_changes
from .segments import Segments
from .timeline import Labels

Clustering = Literal["agglomerative", "spectral"]

# Seconds. Spectral clustering cannot allow for the noise of short segments.
_SHORTEST_SEED = {"agglomerative": 0.5, "spectral": 1.0}
_SHORTEST_OVERLAP = 0.25
_ROUNDS = 3


def choose_clustering(
    wanted: Clustering | None, cluster_distance: float | None, count: SpeakerCount
) -> Clustering:
    """Agglomerative clustering measures better, but must be told where to stop."""
    possible = cluster_distance is not None or count.is_exact
    if wanted == "agglomerative" and not possible:
        raise InputError(
            "this encoder has no known cluster distance: give one, give the number of speakers, "
            "or use spectral clustering"
        )
    return wanted or ("agglomerative" if possible else "spectral")


def label(
    segments: Segments,
    vectors: Float32,
    subsegments: Subsegments,
    count: SpeakerCount,
    *,
    clustering: Clustering,
    cluster_distance: float | None,
) -> tuple[Segments, Labels]:
    """The segments, cut where they hold one speaker after another, and their labels.

    `vectors` holds a unit vector for each segment, or zeros where it is too short for one.
    """
    # Overlap proves a second speaker, even one who is never heard alone.
    proven = 2 if count.most != 1 and _has_overlap(segments) else 1
    similarity, constraints = (
        _similarity(segments, vectors, cluster_distance),
        Constraints(segments),
    )
    group = partial(_groups, segments, vectors, similarity, constraints, clustering)
    # A lower bound that the recording meets by itself changes nothing.
    unaided = cluster_distance is not None or clustering == "spectral"
    groups = group(SpeakerCount(1, count.most) if unaided else count)
    if unaided and max(groups.max(initial=0) + 1, proven) < count.least:
        groups = group(SpeakerCount(count.least, count.least))

    changes = find_changes(segments, subsegments, _voices(segments, vectors, groups))
    if changes.any():
        segments, vectors, groups = divide(segments, vectors, groups, subsegments, changes)
        similarity, constraints = (
            _similarity(segments, vectors, cluster_distance),
            Constraints(segments),
        )

    scores = _scores(segments, similarity, constraints, groups)
    if scores.shape[1] > 1:
        speakers = np.argsort(-scores, axis=1, kind="stable")[:, :2]
    else:
        scores = np.pad(scores, [(0, 0), (0, 2 - scores.shape[1])])
        speakers = np.tile([0, 1 if proven > 1 else -1], (len(scores), 1))
    speakers[segments.counts == 1, 1] = -1

    voices = _voices(segments, vectors, np.where(segments.counts == 1, speakers[:, 0], -1))
    confidence = _confidence(scores, speakers) * segments.certainty[:, None]
    return segments, Labels(speakers, confidence, voices)


def _similarity(segments: Segments, vectors: Float32, cluster_distance: float | None) -> Similarity:
    if cluster_distance is not None:
        return Similarity(segments, vectors, threshold_for(cluster_distance))
    # Without a known scale, compare voices with their own mean.
    embedded = vectors.any(axis=1, keepdims=True)
    mean = vectors.sum(axis=0) / max(1, int(embedded.sum()))
    return Similarity(segments, unit(vectors - mean) * embedded, 0.0)


def _groups(
    segments: Segments,
    vectors: Float32,
    similarity: Similarity,
    constraints: Constraints,
    clustering: Clustering,
    count: SpeakerCount,
) -> Ints:
    """A group for each segment that is clustered, and -1 for the others."""
    seeds = _seeds(segments, similarity, clustering, count)
    groups = np.full(len(vectors), -1)
    if len(seeds) < 2:
        groups[seeds if len(seeds) else slice(1)] = 0
    elif clustering == "spectral":
        groups[seeds] = spectral(vectors[seeds], count)
    else:
        groups = count_speakers(similarity, constraints, seeds, count)
    return groups


def _voices(segments: Segments, vectors: Float32, groups: Ints) -> Float32:
    return unit(group_sums(vectors * segments.seconds[:, None], groups))


def _seeds(
    segments: Segments, similarity: Similarity, clustering: Clustering, count: SpeakerCount
) -> Ints:
    """The segments to cluster: the long and clean ones, if there are enough of those."""
    alone, embedded = segments.counts == 1, similarity.seconds > 0
    shortest = _SHORTEST_SEED[clustering]
    if count.least > 1 and clustering == "agglomerative":
        shortest = 0  # a speaker who was missed is likelier to be a brief one than half of another
    for usable in (alone & (similarity.seconds > shortest), alone & embedded):
        if usable.sum() >= count.least:
            return np.flatnonzero(usable)
    return np.flatnonzero(embedded)


def _scores(
    segments: Segments, similarity: Similarity, constraints: Constraints, groups: Ints
) -> Float32:
    """[segments, groups]: log odds, after neighbours pass their posteriors on a few times."""
    odds = similarity.log_odds(groups, similarity.sums(groups))
    if odds.shape[1] < 2:
        return odds + constraints.log_odds(np.ones_like(odds))
    posteriors, overlapped = one_hot(groups, odds.shape[1]), np.flatnonzero(segments.counts == 2)
    for _ in range(_ROUNDS):
        scores = odds + constraints.log_odds(posteriors)
        update = softmax(scores)
        rest = scores[overlapped]
        first = one_hot(rest.argmax(axis=1), odds.shape[1])
        update[overlapped] = first + softmax(np.where(first, -np.inf, rest))
        posteriors = (posteriors + update) / 2
    scores = odds + constraints.log_odds(posteriors)

    # Each group keeps its best segment, so that the count holds in the end.
    anchors = np.where(one_hot(groups, odds.shape[1]), scores, -np.inf).argmax(axis=0)
    scores[anchors, groups[anchors]] = scores[anchors].max(axis=1) + 0.01
    return scores


def _has_overlap(segments: Segments) -> bool:
    stretches = runs(segments.counts == 2)
    lengths = segments.spans[stretches[:, 1] - 1, 1] - segments.spans[stretches[:, 0], 0]
    return bool((lengths * FRAME_SECONDS >= _SHORTEST_OVERLAP).any())


def _confidence(scores: Float32, speakers: Ints) -> Float32:
    """[segments, 2]: each chosen speaker against those not chosen, and a stranger at odds of 1."""
    chosen = np.take_along_axis(scores, np.maximum(speakers, 0), axis=1)
    taken = one_hot(speakers[:, 0], scores.shape[1]) + one_hot(speakers[:, 1], scores.shape[1])
    rivals = np.where(taken, -np.inf, scores).max(axis=1, keepdims=True, initial=0)
    confidence: Float32 = 0.5 + 0.5 * np.tanh((chosen - rivals) / 2)
    return confidence
