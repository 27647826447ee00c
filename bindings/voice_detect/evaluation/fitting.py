"""Fitting diarization's settings to examples. All stays near its start, unless they object."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..arrays import Float32, Float64, Mask
from ..diarization import labelling, nonspeech
from ..diarization.counting import REFERENCE_SECONDS
from ..diarization.labelling import Method
from ..diarization.perceptron import Choice, Perceptron, Stage, probabilities
from ..diarization.settings import STAGES, DiarizationSettings, shipped
from ..diarization.spectra import SUBSEGMENTS
from ..errors import InputError
from ..native import serial_blas
from ..results import SpeakerCount
from ..scoring.compensation import Compensation
from .example import Example

SEARCHED = [each for each in fields(DiarizationSettings) if each.metadata.get("step")]
_STANDARD_ERRORS = 1.3  # that a constant's step must save; one recording alone reaches 1
_WIDTH = SUBSEGMENTS - 1  # the most candidates that a question has
_FEWEST_NONSPEECH = 100  # segments to learn from
_EASY = 0.1  # the share to keep of the many questions about segments that are already got right


@dataclass(frozen=True)
class Lesson:
    """Questions with their answers, padded to the same number of candidates."""

    terms: Float32  # [questions, candidates, terms]
    possible: Mask
    right: Mask
    weights: Float64  # [questions]


@dataclass(frozen=True)
class _Witness(Method):
    """Notes every choice."""

    choices: list[Choice] = field(default_factory=list)

    def judge(self, choice: Choice) -> Float32:
        self.choices.append(choice)
        return super().judge(choice)


@serial_blas()
def fit(examples: Sequence[Example], start: DiarizationSettings) -> DiarizationSettings:
    vectors = np.vstack([example.evidence.vectors for example in examples])
    if not vectors.any():
        raise InputError("the recordings hold too little speech to tune on")
    settings = fit_nonspeech(examples, start)
    if Compensation.shipped(start.identity) is None:
        settings = replace(settings, centre=rounded(vectors[vectors.any(axis=1)].mean(axis=0)))
    if start.identity != shipped().identity:
        settings = fit_distance(examples, settings)
    settings = search(examples, settings)
    taught = lessons(examples, settings)
    trained = {k: train(getattr(start, k), taught[k], getattr(start, k), 100) for k in taught}
    return min(settings._with(trained), settings, key=lambda each: losses(examples, each).sum())


def losses(examples: Iterable[Example], settings: DiarizationSettings) -> Float64:
    return np.array([example.loss(Method(settings)) for example in examples])


def search(examples: Sequence[Example], start: DiarizationSettings) -> DiarizationSettings:
    """Moves each constant in turn, for as long as that pays."""
    best, least = start, losses(examples, start)
    for each in SEARCHED:
        limits, before = each.metadata, best
        for direction in 1, -1:
            while direction == 1 or getattr(best, each.name) <= getattr(before, each.name):
                value = getattr(best, each.name) * np.exp(direction * limits["step"])
                [value] = rounded([np.clip(value, limits["least"], limits["most"])])
                moved = best._with({each.name: value})
                saved = least - losses(examples, moved)
                if saved.sum() <= _STANDARD_ERRORS * np.linalg.norm(saved):
                    break
                best, least = moved, least - saved
    return best


def lessons(examples: Iterable[Example], settings: DiarizationSettings) -> dict[Stage, Lesson]:
    """What the stages are asked as they run, so that each learns to mend the others' errors."""
    random, found = np.random.default_rng(0), {stage: list[list[Float64]]() for stage in STAGES}
    for example in examples:
        labelling.label(example.evidence, witness := _Witness(settings), SpeakerCount())
        for choice in witness.choices:
            perceptron: Perceptron = getattr(settings, choice.stage)
            right, weights = example.answers(choice, random)
            shares = probabilities(perceptron(choice))
            wrong = np.where(right.any(axis=1), 1 - np.vecdot(shares, right), shares.sum(axis=1))
            chance = (3 * wrong).clip(1 if choice.stage == "merging" else _EASY, 1)
            kept = (random.random(len(chance)) < chance) & (weights > 0) & choice.possible.any(1)
            terms = choice.stacked(list(perceptron.inputs)).transpose(1, 2, 0)
            tables = [_padded(table[kept]) for table in (terms, choice.possible, right)]
            found[choice.stage].append([*tables, weights[kept] / chance[kept]])
    return {k: Lesson(*map(np.concatenate, zip(*v, strict=True))) for k, v in found.items() if v}


def train(start: Perceptron, lesson: Lesson, prior: Perceptron | None, pull: float) -> Perceptron:
    """Maximises the probability of a right answer, with a normal prior of precision `pull`."""
    if not len(lesson.weights):
        return start
    question, candidate = np.nonzero(lesson.possible)
    terms, units = lesson.terms[question, candidate], len(start.outputs)
    right = np.vstack([lesson.right.T, ~lesson.right.any(axis=1)])  # the last is "none"
    weights = (lesson.weights / lesson.weights.mean()).astype(np.float32)
    centre = 0 if prior is None else np.append(prior.matrix, prior.outputs)

    def cost(flat: Float64) -> tuple[float, Float64]:
        inputs, outputs = np.split(flat.astype(np.float32), [-units])
        sums = inputs.reshape(-1, units + 1).T @ terms.T
        hidden, odds = np.tanh(sums[1:]), np.full(right.shape, -np.inf, np.float32)
        odds[-1], odds[candidate, question] = 0, sums[0] + outputs @ hidden
        shares = np.exp(odds - odds.max(axis=0))
        shares /= shares.sum(axis=0)
        good = np.sum(shares * right, axis=0) + 1e-12
        slopes = (shares * (1 - right / good) * weights)[candidate, question]
        sums[0], sums[1:] = slopes, (1 - hidden**2) * slopes * outputs[:, None]
        moved, gradient = flat - centre, np.append((sums @ terms).T, hidden @ slopes)
        misfit = pull / 2 * moved @ moved - np.log(good, dtype=np.float64) @ weights
        return misfit, gradient + pull * moved

    flat = np.append(start.matrix, start.outputs).astype(float)
    flat = minimize(cost, flat, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x
    rows = map(rounded, flat[:-units].reshape(-1, units + 1))
    return Perceptron(dict(zip(start.inputs, rows, strict=True)), rounded(flat[-units:]))


def fit_distance(examples: Sequence[Example], settings: DiarizationSettings) -> DiarizationSettings:
    """Halfway between one person's segments and two people's, within recordings."""
    cosines, same = [], []
    for example in examples:
        scene = Method(settings).scene(example.evidence)
        heard = example.heard(example.evidence.spans)
        pure = (heard.max(axis=1) > 0.9 * heard.sum(axis=1)) & (scene.weights > 1)
        rows = np.flatnonzero(pure)[:: 1 + pure.sum() // 300]
        lift = scene.reliability(np.array([REFERENCE_SECONDS])) / scene.reliability(scene.seconds)
        vectors, people = (scene.vectors * lift[:, None])[rows], heard[rows].argmax(axis=1)
        a, b = np.triu_indices(len(rows), 1)
        cosines.append((vectors @ vectors.T)[a, b])
        same.append(people[a] == people[b])
    distance, one = 1 - np.concatenate(cosines), np.concatenate(same)
    if one.all() or not one.any():
        raise InputError("a new encoder needs a recording in which two people say some sentences")
    middle = (np.median(distance[one]) + np.median(distance[~one])) / 2
    return replace(settings, cluster_distance=rounded([np.clip(middle, 0.001, 0.999)])[0])


def fit_nonspeech(
    examples: Sequence[Example], settings: DiarizationSettings
) -> DiarizationSettings:
    """A logistic regression: the segments clear of all labelled speech, against those within it."""
    rows = []
    for example in examples:
        evidence, spans = example.evidence, example.evidence.spans
        clear = example.heard(spans + np.array([-0.3, 0.3])).sum(axis=1) == 0
        within = example.heard(spans).sum(axis=1) > evidence.segments.seconds / 2
        usable = (clear | within) & example.is_scored(spans) & evidence.vectors.any(axis=1)
        grounds, seconds = (
            nonspeech.grounds(evidence.segments, evidence.vectors),
            np.diff(spans)[:, 0],
        )
        rows.append((grounds[usable], clear[usable], seconds[usable]))
    grounds, clear, seconds = map(np.concatenate, zip(*rows, strict=True))
    if clear.sum() < _FEWEST_NONSPEECH:
        return settings
    prior, pull = np.array(settings.nonspeech or [0] * grounds.shape[1], float), 0.05

    def cost(weights: Float64) -> tuple[float, Float64]:
        odds, moved = grounds @ weights.astype(np.float32), weights - prior
        misfit = seconds @ (np.logaddexp(0, odds) - clear * odds) + pull / 2 * moved @ moved
        slopes = (seconds * (expit(odds) - clear)).astype(np.float32)
        return misfit, slopes @ grounds + pull * moved

    found = minimize(cost, prior, jac=True, method="L-BFGS-B")
    return replace(settings, nonspeech=rounded(found.x))


def _padded(table: Float64) -> Float64:
    return np.pad(table, [(0, 0), (0, _WIDTH - table.shape[1])] + [(0, 0)] * (table.ndim - 2))


def rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(f"{value:.3g}") for value in values)
