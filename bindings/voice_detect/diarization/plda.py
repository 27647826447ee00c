"""A spherical, duration-aware PLDA: the log odds that two sets of segments are one person.

An embedding is its speaker's direction plus noise that shrinks with its length, so the cosine of
two is their voices' similarity times both their reliabilities. Part of the noise is drift in the
voice itself, which no length averages out. The odds between two long clusters therefore level off,
and neither hours of one person's speech nor hours of anyone else's can change who is who.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Float32, Ints, unit
from .clustering import group_sums
from .settings import DiarizationSettings

REFERENCE_SECONDS = 2.5  # the length of segment that a cluster distance is stated for


@dataclass(frozen=True)
class Voices:
    """All that the model needs of segments or clusters. To merge two, add their rows."""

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


def log_odds(a: Voices, b: Voices, settings: DiarizationSettings) -> Float32:
    """[a, b]"""
    return _odds(unit(a.sums) @ unit(b.sums).T, a.seconds[:, None], b.seconds, settings)


def member_odds(segments: Voices, labels: Ints, settings: DiarizationSettings) -> Float32:
    """[segments, clusters], where no segment vouches for itself."""
    clusters = segments.grouped(labels)
    odds = log_odds(segments, clusters, settings)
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
