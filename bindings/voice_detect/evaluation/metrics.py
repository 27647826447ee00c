"""Error rates of scored trials, and whether one model is really better than another on them.

A trial is accepted when its score is at least the threshold.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Float64, Ints, Mask
from ..errors import InputError
from ..scoring.calibration import labelled_scores
from ..scoring.decision import Verdicts
from .trials import seeded

PRIOR = 0.01  # of a target trial, in the detection cost; both kinds of error cost 1

RESAMPLES = 1000


@dataclass(frozen=True)
class OperatingPoint:
    """The shares of target trials rejected and of non-target trials accepted at one threshold."""

    threshold: float
    miss_rate: float
    false_accept_rate: float

    @classmethod
    def of(cls, verdicts: Verdicts, same: Mask, threshold: float | None = None) -> Self:
        """With no one `threshold`, each trial has its own, and their median stands for them."""
        limits = verdicts.thresholds
        accepted = verdicts.scores >= (limits if threshold is None else threshold)
        if threshold is None:
            threshold = float(np.median(limits[limits < np.inf])) if limits.min() < np.inf else 1.0
        return cls(threshold, float(np.mean(~accepted[same])), float(np.mean(accepted[~same])))


@dataclass(frozen=True)
class DecisionRates:
    """Shares of the non-target trials, of the target trials (two), and of all."""

    false_accept_rate: float
    miss_rate: float  # not accepted
    false_reject_rate: float  # called different speakers
    inconclusive_rate: float

    @classmethod
    def of(cls, verdicts: Verdicts, same: Mask) -> Self:
        accepted, different = verdicts.accepted, verdicts.different
        outcomes = accepted[~same], ~accepted[same], different[same], ~(accepted | different)
        return cls(*(float(each.mean()) for each in outcomes))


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
        rates = self.miss, self.false_accept
        equal = at_equal_error(*rates, self.miss), at_equal_error(*rates, self.thresholds)
        costs = detection_costs(*rates)
        cheapest = float(costs.min()), float(self.thresholds[costs.argmin()])
        counts = int(self.true_counts.sum()), int(self.false_counts.sum())
        return ErrorRates(*equal, *cheapest, *counts)

    def threshold_for(self, false_accept_rate: float) -> float:
        """The threshold with the fewest misses that accepts at most this share of non-targets."""
        if (count := int(self.false_counts.sum())) * false_accept_rate < 1:
            raise InputError(
                f"{count} different-speaker trials cannot show a false-accept rate of "
                f"{false_accept_rate:g}; give more speakers or a higher rate"
            )
        return float(self.thresholds[np.argmax(self.false_accept <= false_accept_rate)])


def error_rates(scores: ArrayLike, labels: ArrayLike) -> ErrorRates:
    """EER and minDCF with their thresholds; a label is true for a target trial."""
    return Curve(scores, labels).error_rates()


def tradeoff(true_counts: NDArray[Any], false_counts: NDArray[Any]) -> tuple[Float64, Float64]:
    """Miss and false-accept rates [n + 1] from the trials at each of n ascending scores."""
    true_below, false_below = (np.append(0, np.cumsum(c)) for c in (true_counts, false_counts))
    return true_below / true_below[-1], (false_below[-1] - false_below) / false_below[-1]


def at_equal_error(miss: Float64, false_accept: Float64, values: Float64) -> float:
    """The values, interpolated linearly where the two rates cross."""
    after = int(np.argmax(miss >= false_accept))
    around = slice(after - 1, after + 1)
    return float(np.interp(0, miss[around] - false_accept[around], values[around]))


def detection_costs(miss: Float64, false_accept: Float64) -> Float64:
    """Normalised by the cost of rejecting everything."""
    return miss + false_accept * ((1 - PRIOR) / PRIOR)


@dataclass(frozen=True)
class Difference:
    """The second model's figure minus the first's, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    eer: Difference
    min_dcf: Difference


def compare(first: ArrayLike, second: ArrayLike, labels: ArrayLike, *, seed: int = 0) -> Comparison:
    """A paired bootstrap: both models meet the same resampled trials, drawn within each class."""
    runs = np.stack([_score_runs(Curve(scores, labels)) for scores in (first, second)])
    width = int(runs.max()) + 1
    same = np.asarray(labels, bool)
    # Trials that share a run under both models are interchangeable, so only their number is drawn.
    classes = [
        np.unique(runs[0, members] * width + runs[1, members], return_counts=True)
        for members in (same, ~same)
    ]
    cells = [np.divmod(keys, width) for keys, _ in classes]
    counts = [count for _, count in classes]

    def difference(true: Ints, false: Ints) -> Float64:
        a, b = (
            _figures(np.bincount(true_runs, true, width), np.bincount(false_runs, false, width))
            for true_runs, false_runs in zip(*cells, strict=True)
        )
        return b - a

    random = seeded(seed)
    shares = [(count.sum(), count / count.sum()) for count in counts]
    drawn = [
        difference(*(random.multinomial(*share) for share in shares)) for _ in range(RESAMPLES)
    ]
    low, high = np.percentile(drawn, [2.5, 97.5], axis=0).tolist()
    return Comparison(*map(Difference, difference(*counts).tolist(), low, high))


def _score_runs(curve: Curve) -> Ints:
    """Each trial's run of neighbouring scores of one class. No best threshold lies within a run."""
    kind = np.sign(curve.true_counts) - np.sign(curve.false_counts)  # 0: both classes tie here
    starts = (kind[1:] != kind[:-1]) | (kind[1:] == 0)
    runs: Ints = np.append(0, np.cumsum(starts))[curve.level_of_trial]
    return runs


def _figures(true_counts: NDArray[np.number], false_counts: NDArray[np.number]) -> Float64:
    miss, false_accept = tradeoff(true_counts, false_counts)
    eer = at_equal_error(miss, false_accept, miss)
    return np.array([eer, detection_costs(miss, false_accept).min()])
