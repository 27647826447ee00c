"""Fitting a threshold, probabilities or a PLDA to the user's own speakers."""

from dataclasses import dataclass, field
from typing import Unpack

import numpy as np

from ..arguments import checked
from ..arrays import Float64, Mask
from ..errors import InputError, Note, warn
from ..files import StrPath
from ..scoring.calibration import Calibration, Impostors, Logistic
from ..scoring.decision import DecisionPolicy
from ..scoring.plda import Plda
from ..scoring.scorer import Cohort
from .dataset import Dataset
from .metrics import Curve, ErrorRates, OperatingPoint, error_rates
from .systems import DataOptions, System, Vectors, open_systems
from .trials import seeded

_DRAWN_TRIALS = 2_000_000  # in each half; a low false-accept rate needs many


@dataclass(frozen=True)
class Half:
    """What the threshold does on one half of the speakers, and the best that any could do."""

    speakers: int
    at_threshold: OperatingPoint
    rates: ErrorRates


@dataclass(frozen=True)
class CalibrationReport:
    calibration: Calibration
    fitted: Half
    held_out: Half  # the figures to quote
    errors: dict[str, str] = field(repr=False)  # by the name of each clip that failed
    notes: tuple[Note, ...] = field(default=(), repr=False)

    def save(self, path: StrPath) -> None:
        self.calibration.save(path)


@checked
def calibrate(
    source: StrPath,
    *,
    false_accept_rate: float | None = None,
    cohort: Cohort | StrPath | None = None,
    plda: Plda | StrPath | None = None,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> CalibrationReport:
    """Fits on a seeded half of the speakers, and reports on the other half.

    The threshold is the minDCF point, or the lowest that keeps to `false_accept_rate`.
    """
    if false_accept_rate is not None and not 0 < false_accept_rate < 1:
        raise InputError(f"a false-accept rate lies between 0 and 1, not {false_accept_rate}")
    data, system = _open(source, options)
    scorer = DecisionPolicy(system.origin, cohort=cohort, plda=plda).scorer
    first = _first_half(data, seed)
    vectors = _vectors(data, system)

    def scored(half: Mask, *, balanced: bool) -> tuple[Float64, Mask]:
        trials = data.trials(_DRAWN_TRIALS, seed, among=half & vectors.usable, balanced=balanced)
        if trials.same.all() or not trials.same.any():
            raise InputError(f"{source}: too few usable trials are left in a half of its speakers")
        return vectors.scores(scorer, trials), trials.same

    (scores, same), others = (scored(half, balanced=False) for half in (first, ~first))
    curve = Curve(scores, same)
    if false_accept_rate is None:
        threshold = curve.error_rates().min_dcf_threshold
    else:
        threshold = curve.threshold_for(false_accept_rate)
    if threshold > scores[same].max():
        raise InputError(f"{source}: no threshold that meets the aim accepts any target trial")
    logistic = Logistic.fit(*scored(first, balanced=True))
    impostors = Impostors(float(scores[~same].mean()), float(scores[~same].std()))

    def report(half: Mask, scores: Float64, same: Mask) -> Half:
        count = len(np.unique(data.speakers[half & vectors.usable]))
        return Half(count, OperatingPoint.at(threshold, scores, same), error_rates(scores, same))

    return CalibrationReport(
        Calibration(system.origin, scorer.method, threshold, logistic, impostors),
        report(first, scores, same),
        report(~first, *others),
        {data.names[clip]: error for clip, error in vectors.errors.items()},
        vectors.notes,
    )


@checked
def fit_plda(source: StrPath, **options: Unpack[DataOptions]) -> Plda:
    """Fits on all of the speakers. Calibrate and evaluate it on other ones."""
    data, system = _open(source, options)
    speakers = data.speakers
    vectors = _vectors(data, system)
    labels = speakers[vectors.usable].tolist()
    try:
        return Plda.fit(vectors.rows[vectors.usable], labels, origin=system.origin)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _open(source: StrPath, options: DataOptions) -> tuple[Dataset, System]:
    options.setdefault("speech", True)  # what is fitted here is used by `verify`
    data, systems = open_systems(source, options)
    if len(systems) > 1:
        raise InputError("give one model, or one file of vectors")
    return data, systems[0]


def _first_half(data: Dataset, seed: int) -> Mask:
    """The clips of every other speaker in a seeded order, those with several shared evenly."""
    paired = np.bincount(data.speakers) > 1
    if (count := np.count_nonzero(paired)) < 4:
        raise InputError(f"{data.label}: needs 4 or more speakers with several clips, not {count}")
    order = seeded(seed).permutation(len(paired))
    return np.isin(data.speakers, order[np.argsort(~paired[order], kind="stable")][::2])


def _vectors(data: Dataset, system: System) -> Vectors:
    vectors = system.vectors(data, np.ones(len(data.names), bool))
    if not vectors.usable.any():
        raise InputError(f"{data.label}: every clip failed (first: {vectors.errors[0]})")
    for error in vectors.errors.values():
        warn(f"{error}; left out")
    return vectors
