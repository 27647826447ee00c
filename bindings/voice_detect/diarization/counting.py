"""Speaker counting: AHC makes too many clusters, and the doubtful ones are dropped or merged.

An embedding is a speaker's own direction plus noise that shrinks with its length. So two short
segments of one person have a low cosine, and a fixed threshold would call them two people. Dividing
a cosine by both sides' `reliability` undoes that: the resulting similarity is near 1 for one person
and near 0 for two, at any length, and only its noise differs.
"""

import numpy as np

from ..arrays import Float32, Ints
from ..audio import Band
from ..results import SpeakerCount
from .clustering import agglomerate, group_sums, one_hot
from .resegmentation import Constraints
from .segments import Segments

NOISE_SECONDS = 1.25  # the length at which half of an embedding is noise
_REFERENCE_SECONDS = 2.5  # the length of segment that a cluster distance is stated for
_SHARPNESS = 20.0  # log odds for each unit of similarity, at full reliability
_COHESION_PRIOR = 4.0  # squared seconds of pairs that are taken to have similarity 1
# Strangers are more alike in a narrow band: the median similarity of 40 readers rises from 0.10 to
# 0.31 and 0.41. The room between it and 1 shrinks to this share, and so must the threshold's.
_BAND_SHARE = {"wide": 1.0, "narrow": 0.77, "line": 0.66}

_STRICTER = 0.1  # similarity above the threshold at which the first grouping stops
_DUPLICATE_MARGIN = 0.2  # similarity above the threshold at which two groups are surely one person
_SIZE_PENALTY = 0.04  # similarity added for each factor of e between two groups' lengths
_MOST_GROUPS = 256
_BRIEF = 1.0  # seconds; coughs and laughs this short resemble each other more than their owners
_SECONDS_PER_NAT = 200  # of speech, for each further unit of log odds that a speaker must gain
_ENOUGH_OVERLAP = 8.0  # seconds


def _signal_share(seconds: Float32) -> Float32:
    return seconds / (seconds + np.float32(NOISE_SECONDS))


def distance_in(band: Band, cluster_distance: float) -> float:
    """An encoder's cluster distance for audio of this band."""
    room = (1 - threshold_for(cluster_distance)) * _BAND_SHARE[band]
    return 1 - (1 - room) / threshold_for(0)


def threshold_for(cluster_distance: float) -> float:
    """The similarity that divides one person from two."""
    return (1 - cluster_distance) * (1 + NOISE_SECONDS / _REFERENCE_SECONDS)


class Similarity:
    """The segments' unit vectors, with zeros for those too short to embed."""

    def __init__(self, segments: Segments, vectors: Float32, threshold: float) -> None:
        self.vectors, self.threshold = vectors, threshold
        self.seconds = segments.seconds * vectors.any(axis=1)
        self.overlapped = float(self.seconds[segments.counts == 2].sum())
        # The expected cosine with the speaker's own direction, which a second voice halves.
        self.reliability = (np.sqrt(_signal_share(self.seconds)) / segments.counts).astype(
            np.float32
        )
        self.weight: Float32 = self.seconds * self.reliability

    def sums(self, labels: Ints) -> Float32:
        """[groups, dimensions]: each group's vectors, weighted by their length."""
        return group_sums(self.vectors * self.seconds[:, None], labels)

    def log_odds(self, labels: Ints, sums: Float32) -> Float32:
        """[segments, groups]: that the segment is the group's voice, and not a stranger's."""
        weight, seconds = group_sums(self.weight, labels), group_sums(self.seconds, labels)
        products = self.vectors @ sums.T
        odds = self._odds(self.reliability[:, None], products, weight, seconds)
        # No segment may vouch for itself.
        own = np.flatnonzero(labels >= 0)
        group = labels[own]
        odds[own, group] = self._odds(
            self.reliability[own],
            products[own, group] - self.seconds[own],
            weight[group] - self.weight[own],
            seconds[group] - self.seconds[own],
        )
        return odds

    def _odds(
        self, reliability: Float32, products: Float32, weight: Float32, seconds: Float32
    ) -> Float32:
        excess = products / np.maximum(weight, 1e-3) - self.threshold * reliability
        odds: Float32 = excess * reliability * (_SHARPNESS * _signal_share(seconds))
        return odds

    def similarities(self, labels: Ints, sums: Float32) -> Float32:
        """[groups, groups], relative to how alike each group's own segments are.

        A telephone line makes all segments more alike, and a noisy room less; both cancel here.
        """
        weight = group_sums(self.weight, labels)
        products = np.vecdot(sums, sums) - group_sums(np.square(self.seconds), labels)
        pairs = np.square(weight) - group_sums(np.square(self.weight), labels)
        cohesion = np.maximum((products + _COHESION_PRIOR) / (pairs + _COHESION_PRIOR), 0.1)
        directions = sums / (weight * np.sqrt(cohesion))[:, None]
        similarities: Float32 = directions @ directions.T
        return similarities


def count_speakers(
    similarity: Similarity, constraints: Constraints, seeds: Ints, count: SpeakerCount
) -> Ints:
    """A group for each of the segments `seeds`, and -1 for the other segments."""
    labels = _first_groups(similarity, seeds, 1 if count.least == 1 else 4 * count.least)
    return _settle(similarity, constraints, labels, count)


def _first_groups(similarity: Similarity, seeds: Ints, least: int) -> Ints:
    labels = np.full(len(similarity.vectors), -1)
    labels[seeds] = agglomerate(
        similarity.vectors[seeds] / similarity.reliability[seeds, None],
        similarity.weight[seeds],
        similarity.threshold + _STRICTER,
        least=least,
        most=max(_MOST_GROUPS, least),
    )
    return labels


def _settle(
    similarity: Similarity, constraints: Constraints, labels: Ints, count: SpeakerCount
) -> Ints:
    # The longer the recording, the more odd segments it holds, so the more a speaker must show.
    speech = float(similarity.seconds.sum())
    # People talking over each other are a sign of company, and lower that price.
    company = 1 + min(similarity.overlapped, _ENOUGH_OVERLAP)
    price = np.log1p(speech / company) + speech / _SECONDS_PER_NAT
    while (groups := int(labels.max()) + 1) > count.least:
        sums = similarity.sums(labels)
        gains, fallback = _gains(similarity, constraints, labels, sums)
        similarities = similarity.similarities(labels, sums)
        # A small group that resembles a large one is likelier its odd moments than another person.
        sizes = np.log(group_sums(similarity.seconds, labels))
        similarities += _SIZE_PENALTY * np.maximum(sizes - sizes[:, None], 0)
        np.fill_diagonal(similarities, -np.inf)
        duplicates = similarities.argmax(axis=1)

        # A group stands when both of its claims reach 1: it is needed, and it is no duplicate.
        needed = gains / price
        distinct = 1 + (similarity.threshold - similarities.max(axis=1)) / _DUPLICATE_MARGIN
        claims = np.minimum(needed, distinct)
        doubtful = np.argsort(claims, kind="stable")[: np.count_nonzero(claims < 1)]
        if not len(doubtful):
            if groups == count.clamp(groups):
                break
            doubtful, distinct = np.argsort(gains)[:1], np.full(groups, np.inf)

        # Several go in one round, for speed, as long as none affects another.
        gone: set[int] = set()
        grown: set[int] = set()
        for group in doubtful[: (groups - count.least + 1) // 2].tolist():
            members = np.flatnonzero(labels == group)
            is_duplicate = distinct[group] < needed[group]
            merge_targets = (
                np.full(len(members), duplicates[group]) if is_duplicate else fallback[members]
            )
            taking = set(merge_targets.tolist())
            if group not in grown and not taking & (gone | grown if is_duplicate else gone):
                labels[members] = merge_targets
                gone.add(group)
                grown |= taking
        labels[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
    return labels


def _gains(
    similarity: Similarity, constraints: Constraints, labels: Ints, sums: Float32
) -> tuple[Float32, Ints]:
    """The log odds that would be lost without each group, and where each segment would then go."""
    odds = similarity.log_odds(labels, sums)
    elsewhere = odds + constraints.log_odds(one_hot(labels, len(sums)))
    members = np.flatnonzero(labels >= 0)
    groups = labels[members]
    elsewhere[members, groups] = -np.inf
    fallback = elsewhere.argmax(axis=1)
    margins = odds[members, groups] - elsewhere[members, fallback[members]]

    brief = similarity.seconds[members] < _BRIEF
    gains = np.zeros(len(sums), np.float32)
    np.maximum.at(gains, groups[brief], margins[brief])  # so only the best of them counts
    return gains + group_sums(np.where(brief, 0, margins), groups), fallback
