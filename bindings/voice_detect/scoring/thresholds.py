"""Thresholds that fit the case: how much speech, which band, how many voices."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from voice_detect.scoring.voiceprint import Voiceprint
from voice_detect.store.catalog import Entry

# A published threshold is for one pair, and says nothing of the best of many strangers' scores.
FEW_VOICES = 10


@dataclass(frozen=True)
class Impostors:
    """The mean and deviation of the scores of different speakers."""

    mean: float
    deviation: float

    def raised(self, threshold: float, voices: float) -> float:
        """What strangers' best of `voices` scores passes as rarely as one passes `threshold`."""
        if voices <= 1 or threshold <= self.mean or not self.deviation:
            return threshold
        tail = math.erfc((threshold - self.mean) / self.deviation / math.sqrt(2)) / 2 / voices
        return self.mean - self.deviation * NormalDist().inv_cdf(tail) if tail else threshold


def default_threshold(entry: Entry, a: Voiceprint, b: Voiceprint, voices: int) -> float | None:
    """The catalog's cosine threshold for `a` against `b`, the closest of `voices` voices."""
    return entry.threshold if voices <= FEW_VOICES else None


def min_seconds(entry: Entry | None) -> float:
    return 0.0
