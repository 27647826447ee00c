"""Giving every piece its speakers, from its embedding and from the pieces around it."""

from functools import partial
from typing import Literal

import numpy as np

from ..errors import InputError
from ..networks.frames import FRAME_SECONDS, Floats, Ints, runs
from .census import census
from .changes import Slices, divide, find_changes
from .clustering import group_sums, one_hot, softmax, spectral, unit
from .context import Context
from .counts import SpeakerCount
from .likeness import Likeness, boundary_for
from .pieces import Pieces
from .timeline import Labels

Clustering = Literal["agglomerative", "spectral"]

# Seconds. Spectral clustering cannot allow for the noise of short pieces.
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
    pieces: Pieces,
    vectors: Floats,
    slices: Slices,
    count: SpeakerCount,
    *,
    clustering: Clustering,
    cluster_distance: float | None,
) -> tuple[Pieces, Labels]:
    """The pieces, cut where they hold one speaker after another, and their labels.

    `vectors` holds a unit vector for each piece, or zeros where it is too short for one.
    """
    # Overlap proves a second speaker, even one who is never heard alone.
    proven = 2 if count.most != 1 and _has_overlap(pieces) else 1
    likeness, context = _likeness(pieces, vectors, cluster_distance), Context(pieces)
    group = partial(_groups, pieces, vectors, likeness, context, clustering)
    # A lower bound that the recording meets by itself changes nothing.
    unaided = cluster_distance is not None or clustering == "spectral"
    groups = group(SpeakerCount(1, count.most) if unaided else count)
    if unaided and max(groups.max(initial=0) + 1, proven) < count.least:
        groups = group(SpeakerCount(count.least, count.least))

    changes = find_changes(pieces, slices, _voices(pieces, vectors, groups))
    if changes.any():
        pieces, vectors, groups = divide(pieces, vectors, groups, slices, changes)
        likeness, context = _likeness(pieces, vectors, cluster_distance), Context(pieces)

    scores = _scores(pieces, likeness, context, groups)
    if scores.shape[1] > 1:
        speakers = np.argsort(-scores, axis=1, kind="stable")[:, :2]
    else:
        scores = np.pad(scores, [(0, 0), (0, 2 - scores.shape[1])])
        speakers = np.tile([0, 1 if proven > 1 else -1], (len(scores), 1))
    speakers[pieces.counts == 1, 1] = -1

    voices = _voices(pieces, vectors, np.where(pieces.counts == 1, speakers[:, 0], -1))
    confidence = _confidence(scores, speakers) * pieces.certainty[:, None]
    return pieces, Labels(speakers, confidence, voices)


def _likeness(pieces: Pieces, vectors: Floats, cluster_distance: float | None) -> Likeness:
    if cluster_distance is not None:
        return Likeness(pieces, vectors, boundary_for(cluster_distance))
    # Without a known scale, compare voices with their own mean.
    embedded = vectors.any(axis=1, keepdims=True)
    mean = vectors.sum(axis=0) / max(1, int(embedded.sum()))
    return Likeness(pieces, unit(vectors - mean) * embedded, 0.0)


def _groups(
    pieces: Pieces,
    vectors: Floats,
    likeness: Likeness,
    context: Context,
    clustering: Clustering,
    count: SpeakerCount,
) -> Ints:
    """A group for each piece that is clustered, and -1 for the others."""
    seeds = _seeds(pieces, likeness, clustering, count)
    groups = np.full(len(vectors), -1)
    if len(seeds) < 2:
        groups[seeds if len(seeds) else slice(1)] = 0
    elif clustering == "spectral":
        groups[seeds] = spectral(vectors[seeds], count)
    else:
        groups = census(likeness, context, seeds, count)
    return groups


def _voices(pieces: Pieces, vectors: Floats, groups: Ints) -> Floats:
    return unit(group_sums(vectors * pieces.seconds[:, None], groups))


def _seeds(pieces: Pieces, likeness: Likeness, clustering: Clustering, count: SpeakerCount) -> Ints:
    """The pieces to cluster: the long and clean ones, if there are enough of those."""
    alone, embedded = pieces.counts == 1, likeness.seconds > 0
    shortest = _SHORTEST_SEED[clustering]
    if count.least > 1 and clustering == "agglomerative":
        shortest = 0  # a speaker who was missed is likelier to be a brief one than half of another
    for usable in (alone & (likeness.seconds > shortest), alone & embedded):
        if usable.sum() >= count.least:
            return np.flatnonzero(usable)
    return np.flatnonzero(embedded)


def _scores(pieces: Pieces, likeness: Likeness, context: Context, groups: Ints) -> Floats:
    """[pieces, groups]: log odds, after neighbours have passed their beliefs on a few times."""
    odds = likeness.log_odds(groups, likeness.sums(groups))
    if odds.shape[1] < 2:
        return odds + context.votes(np.ones_like(odds))
    beliefs, overlapped = one_hot(groups, odds.shape[1]), np.flatnonzero(pieces.counts == 2)
    for _ in range(_ROUNDS):
        scores = odds + context.votes(beliefs)
        update = softmax(scores)
        rest = scores[overlapped]
        first = one_hot(rest.argmax(axis=1), odds.shape[1])
        update[overlapped] = first + softmax(np.where(first, -np.inf, rest))
        beliefs = (beliefs + update) / 2
    scores = odds + context.votes(beliefs)

    # Each group keeps its best piece, so that the count holds in the end.
    anchors = np.where(one_hot(groups, odds.shape[1]), scores, -np.inf).argmax(axis=0)
    scores[anchors, groups[anchors]] = scores[anchors].max(axis=1) + 0.01
    return scores


def _has_overlap(pieces: Pieces) -> bool:
    stretches = runs(pieces.counts == 2)
    lengths = pieces.spans[stretches[:, 1] - 1, 1] - pieces.spans[stretches[:, 0], 0]
    return bool((lengths * FRAME_SECONDS >= _SHORTEST_OVERLAP).any())


def _confidence(scores: Floats, speakers: Ints) -> Floats:
    """[pieces, 2]: each chosen speaker against those not chosen, and a stranger at odds of 1."""
    chosen = np.take_along_axis(scores, np.maximum(speakers, 0), axis=1)
    taken = one_hot(speakers[:, 0], scores.shape[1]) + one_hot(speakers[:, 1], scores.shape[1])
    rivals = np.where(taken, -np.inf, scores).max(axis=1, keepdims=True, initial=0)
    confidence: Floats = 0.5 + 0.5 * np.tanh((chosen - rivals) / 2)
    return confidence
