"""Fitting a threshold, probabilities or a PLDA to the user's own speakers."""

from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np

from ..arguments import checked
from ..arrays import Float64, Mask
from ..audio import SAMPLE_RATE, Source, chunks
from ..errors import InputError, Note, warn
from ..files import StrPath
from ..scoring.calibration import Calibration, Impostors, Logistic
from ..scoring.compensation import ChannelModel
from ..scoring.decision import DecisionPolicy, Scoring, Verdicts
from ..scoring.plda import Plda
from ..scoring.scorer import Cohort, Scorer
from .dataset import Dataset
from .metrics import Curve, ErrorRates, OperatingPoint, error_rates
from .systems import DataOptions, FreshVectors, System, Vectors, open_systems
from .trials import Trials, seeded

_DRAWN_TRIALS = 2_000_000  # in each half; a low false-accept rate needs many
_MOST_SPEAKERS, _MOST_CLIPS, _MOST_SECONDS = 100, 8, 15  # that go through simulated channels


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

    The threshold is the minDCF point, or the lowest that keeps to `false_accept_rate`, both for
    the clips as they are and through random channels. Ready vectors can go through none.
    """
    if false_accept_rate is not None and not 0 < false_accept_rate < 1:
        raise InputError(f"a false-accept rate lies between 0 and 1, not {false_accept_rate}")
    data, system = _open(source, options)
    scorer = DecisionPolicy(system.origin, cohort=cohort, plda=plda).scorer
    first, vectors = _first_half(data, seed), _vectors(data, system)

    def judged(trials: Trials, calibration: Calibration | None = None) -> Verdicts:
        scoring = Scoring(cohort=scorer.cohort, plda=scorer.plda, calibration=calibration)
        return vectors.verdicts(DecisionPolicy(system.origin, **scoring), trials)

    def trials(half: Mask, *, balanced: bool = False) -> Trials:
        drawn = data.trials(_DRAWN_TRIALS, seed, among=half & vectors.usable, balanced=balanced)
        if drawn.same.all() or not drawn.same.any():
            raise InputError(f"{source}: too few usable trials are left in a half of its speakers")
        return drawn

    def limit(values: Float64, same: Mask) -> float:
        curve = Curve(values, same)
        if false_accept_rate is None:
            return curve.error_rates().min_dcf_threshold
        return curve.threshold_for(false_accept_rate)

    fitted, even, others = trials(first), trials(first, balanced=True), trials(~first)
    scores, same = judged(fitted).scores, fitted.same
    logistic = Logistic.fit(judged(even).scores, even.same)
    impostors = Impostors(float(scores[~same].mean()), float(scores[~same].std()))
    found = Calibration(system.origin, scorer.method, limit(scores, same), logistic, impostors)
    if isinstance(system, FreshVectors):
        among = first & vectors.usable & ~vectors.blends
        model, odds, labels = _simulate(system, data, among, scorer)
        # The simulated trials may be too few to show the rate; then none of their impostors passes.
        shown = (~labels).sum() * (false_accept_rate or 1) >= 1
        simulated = limit(odds, labels) if shown else float(odds[~labels].max())
        own = limit(judged(fitted, replace(found, channels=model)).log_odds, same)
        found = replace(found, channels=replace(model, accept=max(own, simulated)))
    elif not ChannelModel.shipped(system.origin.identity):
        warn(f"{source}: fitted on ready vectors, this holds only for channels like their own")

    def report(half: Mask, trials: Trials) -> Half:
        verdicts, people = judged(trials, found), np.unique(data.speakers[half & vectors.usable])
        point = OperatingPoint.of(verdicts, trials.same, found.flat_threshold)
        return Half(len(people), point, error_rates(verdicts.scores, trials.same))

    if (own_half := report(first, fitted)).at_threshold.miss_rate == 1:
        raise InputError(f"{source}: no threshold that meets the aim accepts any target trial")
    found = replace(found, threshold=own_half.at_threshold.threshold)
    errors = {data.names[clip]: error for clip, error in vectors.errors.items()}
    return CalibrationReport(found, own_half, report(~first, others), errors, tuple(vectors.notes))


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


def _simulate(
    system: FreshVectors, data: Dataset, among: Mask, scorer: Scorer
) -> tuple[ChannelModel, Float64, Mask]:
    from .channels import CHANNELS, Excerpts, fit_channel_model
    from .simulation import random_channels

    people = np.unique(data.speakers[among])
    own = [np.flatnonzero(among & (data.speakers == each)) for each in people[:_MOST_SPEAKERS]]
    own = [rows[:: -(-len(rows) // _MOST_CLIPS)] for rows in own]
    rows, sessions = np.concatenate(own), np.concatenate([np.arange(len(each)) for each in own])
    sources = (Source(system.clip(data, row)) for row in rows)
    clips = [next(chunks(each.blocks(), _MOST_SECONDS * SAMPLE_RATE)) for each in sources]
    # Directions need many channels, whoever speaks. Weights alone need fewer.
    known = ChannelModel.shipped(system.origin.identity)
    channels = random_channels(CHANNELS // (5 if known else 2))
    facts = clips, data.speakers[rows], sessions, channels, system.monitor
    return fit_channel_model(Excerpts.simulate(system.extractor, *facts), scorer, known)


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
