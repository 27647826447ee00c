"""Whether one model is really better than another on the same trials."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voice_detect.evaluation.metrics import Curve, at_equal_error, detection_costs, tradeoff
from voice_detect.evaluation.trials import Indices, seeded
from voice_detect.scoring.vectors import Floats

RESAMPLES = 1000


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
    runs = np.stack([_runs(Curve(scores, labels)) for scores in (first, second)])
    width = int(runs.max()) + 1
    same = np.asarray(labels, bool)
    # Trials that share a run under both models are interchangeable, so only their number is drawn.
    classes = [
        np.unique(runs[0, members] * width + runs[1, members], return_counts=True)
        for members in (same, ~same)
    ]
    cells = [np.divmod(keys, width) for keys, _ in classes]
    counts = [count for _, count in classes]

    def difference(true: Indices, false: Indices) -> Floats:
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


def _runs(curve: Curve) -> Indices:
    """Each trial's run of neighbouring scores of one class. No best threshold lies within a run."""
    kind = np.sign(curve.true_counts) - np.sign(curve.false_counts)  # 0: both classes tie here
    starts = (kind[1:] != kind[:-1]) | (kind[1:] == 0)
    runs: Indices = np.append(0, np.cumsum(starts))[curve.level_of_trial]
    return runs


def _figures(true_counts: NDArray[np.number], false_counts: NDArray[np.number]) -> Floats:
    miss, false_accept = tradeoff(true_counts, false_counts)
    (eer,) = at_equal_error(miss, false_accept, miss)
    return np.array([eer, detection_costs(miss, false_accept).min()])
