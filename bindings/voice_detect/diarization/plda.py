"""A spherical, duration-aware PLDA: the log odds that two sets of segments are one person.

An embedding is its speaker's direction plus noise that shrinks with its length, so the cosine of
two is their voices' similarity times both their reliabilities. Part of the noise is drift in the
voice itself, which no length averages out. The odds therefore level off, and hours of speech
cannot change who is who.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Float32, Ints, unit
from .clustering import group_sums
from .settings import DiarizationSettings

REFERENCE_SECONDS = 2.5  # the length of segment that a cluster distance is stated for


@dataclass(frozen=True)
class Voices:
    """The embeddings and lengths of segments, or their sums for each cluster."""

    sums: Float32  # [n, dimensions]: unit vectors, each times its seconds
    seconds: Float32  # [n]

    @classmethod
    def of(cls, vectors: Float32, seconds: Float32) -> "Voices":
        """Of segments. A vector of zeros, for one too short to embed, is no evidence."""
        return cls(vectors * seconds[:, None], seconds * vectors.any(axis=1))

    def grouped(self, labels: Ints) -> "Voices":
        return Voices(group_sums(self.sums, labels), group_sums(self.seconds, labels))

    def __getitem__(self, rows: Ints | slice) -> "Voices":
        return Voices(self.sums[rows], self.seconds[rows])


def reliability(seconds: Float32, settings: DiarizationSettings) -> Float32:
    """The expected cosine between an embedding and its speaker's direction."""
    return np.sqrt(seconds / (seconds + np.float32(settings.noise_seconds)))


def threshold(settings: DiarizationSettings) -> float:
    """The similarity that divides one person from two."""
    return (1 - settings.cluster_distance) * (1 + settings.noise_seconds / REFERENCE_SECONDS)


class Clusters:
    """Sets of segments, each measured against how much its own segments vary.

    A shared line makes all segments more alike, and a noisy room less. Both cancel in the ratio of
    the similarity between two clusters to that within them, their cohesion.
    """

    def __init__(self, segments: Voices, labels: Ints, settings: DiarizationSettings) -> None:
        self._settings, self._sums = settings, group_sums(segments.sums, labels)
        signal = segments.seconds * reliability(segments.seconds, settings)
        columns = np.column_stack([segments.seconds, signal])
        self._moments = group_sums(np.hstack([columns, np.square(columns)]), labels)
        self.seconds = self._moments[:, 0]

    def merge(self, kept: int, gone: int) -> None:
        for table in self._sums, self._moments:
            table[kept] += table[gone]
            table[gone] = 0

    def log_odds(self, rows: Ints, columns: Ints) -> Float32:
        """[rows, columns]"""
        settings, (_, signal, own, own_signal) = self._settings, self._moments.T + np.float32(1e-6)
        products, pairs = np.vecdot(self._sums, self._sums) - own, np.square(signal) - own_signal
        # A brief cluster has few pairs of segments, and borrows the recording's cohesion.
        prior = settings.cohesion_pairs
        usual = (np.sum(products / signal) + prior) / (np.sum(pairs / signal) + prior)
        cohesion = (products + prior * usual) / (pairs + prior)
        scale = signal * np.maximum(cohesion, 0.1) ** (settings.adaptation / 2)
        similarity = self._sums[rows] @ self._sums[columns].T / scale[rows, None] / scale[columns]
        odds: Float32 = settings.cluster_sharpness * (similarity - threshold(settings))
        return odds


def member_odds(segments: Voices, labels: Ints, settings: DiarizationSettings) -> Float32:
    """[segments, clusters], where no segment vouches for itself."""
    clusters = segments.grouped(labels)
    cosines = unit(segments.sums) @ unit(clusters.sums).T
    odds = _odds(cosines, segments.seconds[:, None], clusters.seconds, settings)
    rows = np.flatnonzero(labels >= 0)
    own, whole = segments[rows], clusters[labels[rows]]
    cosines = np.vecdot(unit(own.sums), unit(whole.sums - own.sums))
    rest = np.maximum(whole.seconds - own.seconds, 0)
    odds[rows, labels[rows]] = _odds(cosines, own.seconds, rest, settings)
    return odds


def _odds(cosines: Float32, a: Float32, b: Float32, settings: DiarizationSettings) -> Float32:
    """The ratio of two normal densities of the cosine, which share their variance."""
    signal = reliability(a, settings) * reliability(b, settings)
    variance = 1 - (1 - settings.drift) * signal**2
    excess = cosines - threshold(settings) * signal
    return np.asarray(settings.sharpness * signal * excess / variance, np.float32)
