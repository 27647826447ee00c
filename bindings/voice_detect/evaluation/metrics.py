"""Error rates of scored trials. A trial is accepted when its score is at least the threshold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voice_detect.errors import InputError
from voice_detect.scoring.logistic import labelled_scores
from voice_detect.scoring.vectors import Floats

PRIOR = 0.01  # of a true pair, in the detection cost; both kinds of error cost 1


@dataclass(frozen=True)
class OperatingPoint:
    """The shares of true pairs rejected and of false pairs accepted at one threshold."""

    threshold: float
    miss_rate: float
    false_accept_rate: float

    @classmethod
    def at(cls, threshold: float, scores: ArrayLike, labels: ArrayLike) -> Self:
        values, same = labelled_scores(scores, labels)
        accepted = values >= threshold
        return cls(threshold, float(np.mean(~accepted[same])), float(np.mean(accepted[~same])))


@dataclass(frozen=True)
class ErrorRates:
    """Rates are shares, not percentages. A `min_dcf` of 1 is as good as rejecting everything."""

    eer: float
    eer_threshold: float
    min_dcf: float
    min_dcf_threshold: float
    true_pairs: int
    false_pairs: int


class Curve:
    """Both error rates at every threshold that makes a difference, from accepting all to none."""

    def __init__(self, scores: ArrayLike, labels: ArrayLike) -> None:
        values, same = labelled_scores(scores, labels)
        levels, self.level_of_trial = np.unique(values, return_inverse=True)
        self.true_counts = np.bincount(self.level_of_trial[same], minlength=len(levels))
        self.false_counts = np.bincount(self.level_of_trial[~same], minlength=len(levels))
        self.miss, self.false_accept = tradeoff(self.true_counts, self.false_counts)
        # Every threshold between two neighbouring scores is equal here; the middle is the safest.
        above = np.nextafter(levels, np.inf)
        middles = np.maximum(levels[:-1] / 2 + levels[1:] / 2, above[:-1])
        self.thresholds = np.concatenate([levels[:1], middles, above[-1:]])

    def error_rates(self) -> ErrorRates:
        eer, eer_threshold = at_equal_error(
            self.miss, self.false_accept, self.miss, self.thresholds
        )
        costs = detection_costs(self.miss, self.false_accept)
        best = costs.argmin()
        return ErrorRates(
            eer,
            eer_threshold,
            float(costs[best]),
            float(self.thresholds[best]),
            int(self.true_counts.sum()),
            int(self.false_counts.sum()),
        )

    def threshold_for(self, false_accept_rate: float) -> float:
        """The threshold with the fewest misses that accepts at most this share of false pairs."""
        if not 0 < false_accept_rate < 1:
            raise InputError(f"a false-accept rate lies between 0 and 1, not {false_accept_rate}")
        if (count := int(self.false_counts.sum())) * false_accept_rate < 1:
            raise InputError(
                f"{count} different-speaker trials cannot show a false-accept rate of "
                f"{false_accept_rate:g}; give more speakers or a higher rate"
            )
        return float(self.thresholds[np.argmax(self.false_accept <= false_accept_rate)])


def error_rates(scores: ArrayLike, labels: ArrayLike) -> ErrorRates:
    """EER and minDCF with their thresholds; a label is true for a pair of one speaker."""
    return Curve(scores, labels).error_rates()


def tradeoff(true_counts: NDArray[Any], false_counts: NDArray[Any]) -> tuple[Floats, Floats]:
    """Miss and false-accept rates [n + 1] from the trials at each of n ascending scores."""
    true_below, false_below = (np.append(0, np.cumsum(c)) for c in (true_counts, false_counts))
    return true_below / true_below[-1], (false_below[-1] - false_below) / false_below[-1]


def at_equal_error(miss: Floats, false_accept: Floats, *series: Floats) -> list[float]:
    """Each of `series`, interpolated linearly where the two rates cross."""
    after = int(np.argmax(miss >= false_accept))
    around = slice(after - 1, after + 1)
    gap = miss[around] - false_accept[around]
    return [float(np.interp(0, gap, values[around])) for values in series]


def detection_costs(miss: Floats, false_accept: Floats) -> Floats:
    """Normalised by the cost of rejecting everything."""
    return miss + false_accept * ((1 - PRIOR) / PRIOR)
