"""How well a piece's embedding fits a group of pieces, allowing for the length of both.

An embedding is a speaker's own direction plus noise that shrinks with its length. So two short
pieces of one person have a low cosine, and a fixed threshold would call them two people. Dividing
a cosine by both sides' `clarity` undoes that: the resulting similarity is near 1 for one person
and near 0 for two, at any length, and only its noise differs.
"""

import numpy as np

from ..audio import Band
from ..networks.frames import Floats, Ints
from .clustering import group_sums
from .pieces import Pieces

NOISE_SECONDS = 1.25  # the length at which half of an embedding is noise
_REFERENCE_SECONDS = 2.5  # the length of piece that a cluster distance is stated for
_SHARPNESS = 20.0  # log odds for each unit of similarity, at full clarity
_COHESION_PRIOR = 4.0  # squared seconds of pairs that are taken to have similarity 1
# Strangers are more alike in a narrow band: the median similarity of 40 readers rises from 0.10 to
# 0.31 and 0.41. The room between it and 1 shrinks to this share, and so must the boundary's.
_ROOM = {"wide": 1.0, "narrow": 0.77, "line": 0.66}


def _signal_share(seconds: Floats) -> Floats:
    return seconds / (seconds + np.float32(NOISE_SECONDS))


def distance_in(band: Band, cluster_distance: float) -> float:
    """An encoder's cluster distance for audio of this band."""
    room = (1 - boundary_for(cluster_distance)) * _ROOM[band]
    return 1 - (1 - room) / boundary_for(0)


def boundary_for(cluster_distance: float) -> float:
    """The similarity that divides one person from two."""
    return (1 - cluster_distance) * (1 + NOISE_SECONDS / _REFERENCE_SECONDS)


class Likeness:
    """The pieces' unit vectors, with zeros for those too short to embed."""

    def __init__(self, pieces: Pieces, vectors: Floats, boundary: float) -> None:
        self.vectors, self.boundary = vectors, boundary
        self.seconds = pieces.seconds * vectors.any(axis=1)
        self.overlapped = float(self.seconds[pieces.counts == 2].sum())
        # The expected cosine with the speaker's own direction, which a second voice halves.
        self.clarity = (np.sqrt(_signal_share(self.seconds)) / pieces.counts).astype(np.float32)
        self.mass: Floats = self.seconds * self.clarity

    def sums(self, labels: Ints) -> Floats:
        """[groups, dimensions]: each group's vectors, weighted by their length."""
        return group_sums(self.vectors * self.seconds[:, None], labels)

    def log_odds(self, labels: Ints, sums: Floats) -> Floats:
        """[pieces, groups]: that the piece is the group's voice, and not a stranger's."""
        mass, seconds = group_sums(self.mass, labels), group_sums(self.seconds, labels)
        products = self.vectors @ sums.T
        odds = self._odds(self.clarity[:, None], products, mass, seconds)
        # No piece may vouch for itself.
        own = np.flatnonzero(labels >= 0)
        group = labels[own]
        odds[own, group] = self._odds(
            self.clarity[own],
            products[own, group] - self.seconds[own],
            mass[group] - self.mass[own],
            seconds[group] - self.seconds[own],
        )
        return odds

    def _odds(self, clarity: Floats, products: Floats, mass: Floats, seconds: Floats) -> Floats:
        excess = products / np.maximum(mass, 1e-3) - self.boundary * clarity
        odds: Floats = excess * clarity * (_SHARPNESS * _signal_share(seconds))
        return odds

    def similarities(self, labels: Ints, sums: Floats) -> Floats:
        """[groups, groups], relative to how alike each group's own pieces are.

        A telephone line makes all pieces more alike, and a noisy room less; both cancel here.
        """
        mass = group_sums(self.mass, labels)
        products = np.vecdot(sums, sums) - group_sums(np.square(self.seconds), labels)
        pairs = np.square(mass) - group_sums(np.square(self.mass), labels)
        cohesion = np.maximum((products + _COHESION_PRIOR) / (pairs + _COHESION_PRIOR), 0.1)
        directions = sums / (mass * np.sqrt(cohesion))[:, None]
        similarities: Floats = directions @ directions.T
        return similarities
