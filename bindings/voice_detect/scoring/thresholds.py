"""Thresholds that fit the case: how much speech, which band, how many voices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from voice_detect.scoring.voiceprint import BANDS, Voiceprint

SECONDS = (1.0, 1.5, 2.0, 3.0)  # of speech; from the last on, a clip is an ordinary utterance
CROWD = 30  # voices
# A published threshold is for one pair, and says nothing of the best of many strangers' scores.
FEW_VOICES = 10
# Strangers who were recorded in one room score as high as the closest of so many others would.
ROOM_VOICES = 1000

# For each pair of bands, in the order of BANDS: the threshold for two clips of each length in
# SECONDS, and last for an ordinary utterance against a CROWD of voices.
Table = Mapping[tuple[str, str], tuple[float, ...]]


def case_threshold(table: Table, a: Voiceprint, b: Voiceprint, voices: int = 1) -> float:
    """The cosine threshold for `a` against `b`, which is the closest of `voices` voices."""
    rows, weights = [], []
    for first, first_clips in a.clips_by_band.items():
        for second, second_clips in b.clips_by_band.items():
            low, high = sorted((first, second), key=BANDS.index)
            rows.append(table[low, high])
            weights.append(first_clips * second_clips)
    *by_length, crowd = np.average(rows, axis=0, weights=weights)
    pair = np.interp([a.seconds, b.seconds], SECONDS, by_length).mean()
    # On Fisher's scale, strangers' best score is taken to grow with the logarithm of the voices.
    rise = (math.atanh(crowd) - math.atanh(by_length[-1])) * math.log(voices, CROWD)
    return round(math.tanh(math.atanh(pair) + rise), 3)


@dataclass(frozen=True)
class Impostors:
    """The mean and deviation of the scores of different speakers, on any scale."""

    mean: float
    deviation: float

    def raised(self, threshold: float, voices: int) -> float:
        """What a stranger's best of `voices` scores passes as rarely as one passes `threshold`."""
        from statistics import NormalDist

        if voices <= 1 or threshold <= self.mean or self.deviation <= 0:
            return threshold
        tail = math.erfc((threshold - self.mean) / self.deviation / math.sqrt(2)) / 2 / voices
        return self.mean - self.deviation * NormalDist().inv_cdf(tail) if tail else threshold
