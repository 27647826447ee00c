"""Logistic calibration: from a score to the probability that the speaker is the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voice_detect.errors import InputError
from voice_detect.scoring.vectors import Floats, as_floats

PENALTY = 1e-4


@dataclass(frozen=True)
class Logistic:
    """The probability is `sigmoid(slope * score + offset)`."""

    slope: float
    offset: float

    @classmethod
    def fit(cls, scores: ArrayLike, labels: ArrayLike) -> Self:
        """Minimise the mean log loss plus `PENALTY / 2 * w**2`, w acting on standardised scores.

        A label is true for a pair of one speaker. The offset is not penalised, so the mean
        probability equals the share of true pairs.
        """
        values, same = labelled_scores(scores, labels)
        mean, deviation = values.mean(), values.std() or 1.0
        inputs = np.stack([(values - mean) / deviation, np.ones_like(values)], axis=1)
        penalty = np.diag([PENALTY, 0.0])

        def loss(weights: Floats) -> float:
            margins = np.where(same, -1, 1) * (inputs @ weights)
            return float(np.logaddexp(0, margins).mean() + weights @ penalty @ weights / 2)

        # Newton's method; halving the step makes it converge from any start.
        weights = np.zeros(2)
        for _ in range(100):
            p = _sigmoid(inputs @ weights)
            gradient = inputs.T @ (p - same) / len(p) + penalty @ weights
            step = np.linalg.solve((inputs.T * (p * (1 - p))) @ inputs / len(p) + penalty, gradient)
            if gradient @ step < 1e-15:
                break
            current = loss(weights)
            while loss(weights - step) > current:
                step /= 2
            weights = weights - step
        slope = weights[0] / deviation
        return cls(float(slope), float(weights[1] - slope * mean))

    def probabilities(self, scores: ArrayLike) -> Floats:
        return _sigmoid(self.slope * as_floats(scores, "a score") + self.offset)

    def probability(self, score: float) -> float:
        return float(self.probabilities(score))


def labelled_scores(scores: ArrayLike, labels: ArrayLike) -> tuple[Floats, NDArray[np.bool_]]:
    """Finite scores with a truth value each, both classes present."""
    values, same = as_floats(scores, "a score"), as_floats(labels, "a label")
    if values.ndim != 1 or values.shape != same.shape:
        raise InputError(f"{values.size} scores need a flat list of as many labels")
    if not ((same == 0) | (same == 1)).all():
        raise InputError("a label must be 1 (same speaker) or 0 (different speakers)")
    if same.all() or not same.any():
        raise InputError("both same-speaker and different-speaker trials are needed")
    return values, same == 1


def _sigmoid(x: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -x))
