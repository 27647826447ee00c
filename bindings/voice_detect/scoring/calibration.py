"""A threshold and a probability scale fitted on the user's own data, and their JSON file."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Float64, Mask
from ..audio.guard import check_outputs
from ..errors import InputError
from ..files import StrPath, parse_json, read_text, write_text
from .compensation import ChannelModel, sigmoid
from .embeddings import ModelIdentity
from .scorer import Scorer
from .vectors import as_floats

PENALTY = 1e-4

FORMAT_VERSION = 2
_HUGE = 1e100  # beyond any score, yet far from overflow


@dataclass(frozen=True)
class Logistic:
    """The probability is `sigmoid(slope * score + offset)`."""

    slope: float
    offset: float

    @classmethod
    def fit(cls, scores: ArrayLike, labels: ArrayLike) -> Self:
        """Minimise the mean log loss plus `PENALTY / 2 * w**2`, w acting on standardised scores.

        A label is true for a target trial. The offset is not penalised, so the mean
        probability equals the share of target trials.
        """
        values, same = labelled_scores(scores, labels)
        mean, deviation = values.mean(), values.std() or 1.0
        inputs = np.column_stack([(values - mean) / deviation, np.ones(len(same))])
        weights = regression(inputs, same, inputs[:, 1] / len(same), np.array([PENALTY, 0]))
        slope = weights[0] / deviation
        return cls(float(slope), float(weights[1] - slope * mean))

    def probability(self, score: float) -> float:
        return float(sigmoid(self.slope * as_floats(score, "a score") + self.offset))


def log_loss(log_odds: Float64, labels: Mask, weights: Float64) -> tuple[float, Float64]:
    """The weighted loss, and its derivative by each of the log odds."""
    value = weights @ np.logaddexp(0, np.where(labels, -log_odds, log_odds))
    return float(value), weights * (sigmoid(log_odds) - labels)


def regression(
    inputs: Float64, labels: Mask, weights: Float64, penalty: Float64 | float
) -> Float64:
    """The coefficients that minimise the log loss, with an L2 penalty on each."""
    from scipy.optimize import minimize

    def loss(x: Float64) -> tuple[float, Float64]:
        value, slope = log_loss(inputs @ x, labels, weights)
        return value + float(x * penalty @ x) / 2, slope @ inputs + x * penalty

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B", tol=1e-14).x


def labelled_scores(scores: ArrayLike, labels: ArrayLike) -> tuple[Float64, Mask]:
    """Finite scores with a truth value each, both classes present."""
    values, same = as_floats(scores, "a score"), as_floats(labels, "a label")
    if values.ndim != 1 or values.shape != same.shape:
        raise InputError(f"{values.size} scores need a flat list of as many labels")
    if not ((same == 0) | (same == 1)).all():
        raise InputError("a label must be 1 (same speaker) or 0 (different speakers)")
    if same.all() or not same.any():
        raise InputError("both same-speaker and different-speaker trials are needed")
    return values, same == 1


@dataclass(frozen=True)
class Impostors:
    """The mean and deviation of the scores of different speakers, on any scale."""

    mean: float
    deviation: float

    def raised(self, threshold: float, voices: int) -> float:
        """What an impostor's best of `voices` scores passes as rarely as one passes `threshold`."""
        from statistics import NormalDist

        if voices <= 1 or threshold <= self.mean or self.deviation <= 0:
            return threshold
        tail = math.erfc((threshold - self.mean) / self.deviation / math.sqrt(2)) / 2 / voices
        return self.mean - self.deviation * NormalDist().inv_cdf(tail) if tail else threshold


@dataclass(frozen=True)
class Calibration:
    """It holds for the model `origin` and the scoring `method` that it was fitted with.

    With `channels`, each pair gets its own threshold and probability, and `threshold` is only the
    usual one for the clips that it was fitted on.
    """

    origin: ModelIdentity
    method: str
    threshold: float
    logistic: Logistic
    impostors: Impostors
    label: str = "the calibration"
    channels: ChannelModel | None = None  # it has none if fitted on ready vectors, or of version 1

    @property
    def flat_threshold(self) -> float | None:
        """Internal. The one threshold of a calibration that knows no channel."""
        return None if self.channels else self.threshold

    def require(self, origin: ModelIdentity, scorer: Scorer) -> None:
        self.origin.require(origin, self.label)
        if scorer.method != self.method:
            raise InputError(
                f"{self.label}: fitted on other scores ({self.method}) than these "
                f"({scorer.method}); give the same `cohort=` and `plda=` as to calibrate"
            )

    def save(self, path: StrPath) -> None:
        content = {
            "calibration_version": FORMAT_VERSION,
            "model": self.origin.name,
            "identity": self.origin.identity,
            "method": self.method,
            "threshold": self.threshold,
            "logistic": asdict(self.logistic),
            "impostors": asdict(self.impostors),
            "channels": self.channels and self.channels.to_dict(),
        }
        check_outputs([path], [])
        write_text(path, json.dumps(content, indent=2) + "\n")

    @classmethod
    def load(cls, path: StrPath) -> Self:
        text = read_text(path)
        try:
            content = parse_json(text)
        except InputError as error:
            raise InputError(f"{path}: not a calibration file: {error}") from None

        def field(kind: type, *keys: str) -> Any:
            value: Any = content
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            if kind is float and type(value) in (int, float) and abs(value) < _HUGE:
                return float(value)
            if kind is float or type(value) is not kind:
                raise InputError(f"{path}: not a calibration file: no valid {'.'.join(keys)}")
            return value

        if (version := field(int, "calibration_version")) not in (1, FORMAT_VERSION):
            raise InputError(f"{path}: format version {version}; only 1 and 2 are known")
        try:
            stored = content["channels"] if version > 1 else None
            channels = None if stored is None else ChannelModel.from_dict(stored)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise InputError(f"{path}: not a calibration file: no valid channels") from None
        return cls(
            ModelIdentity(field(str, "model"), field(str, "identity")),
            field(str, "method"),
            field(float, "threshold"),
            Logistic(field(float, "logistic", "slope"), field(float, "logistic", "offset")),
            Impostors(field(float, "impostors", "mean"), field(float, "impostors", "deviation")),
            str(path),
            channels,
        )
