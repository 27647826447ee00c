"""Fitting diarization's settings to labelled recordings, on one run of the networks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import expit

from ..arguments import checked
from ..arrays import Float32, Float64, Ints, Mask
from ..audio import Monitor, Progress, Reading
from ..audio.listing import audio_files
from ..diarization import labelling
from ..diarization.clustering import one_hot
from ..diarization.diarizer import Diarizer
from ..diarization.embedding import Evidence
from ..diarization.labelling import Method
from ..diarization.settings import DiarizationSettings, default_for, shipped
from ..diarization.timeline import Timeline, evidence_of
from ..errors import InputError, warn
from ..files import StrPath
from ..formats.rttm import Span, read_rttm, read_uem
from ..formats.speech import name_in_labels
from ..models.encoder import Encoder
from ..models.frames import edge_seconds
from ..models.loader import Options, split
from ..models.segmentation import Segmenter
from ..results import Diarization, SpeakerCount, Turn, join_spans
from .der import DiarizationErrors, DiarizationReport, score_turns

FOLDS = 3
SEARCHED = [each for each in fields(DiarizationSettings) if each.metadata]
_MISCOUNT = 0.02  # a speaker too many or too few weighs as much as confusing this share of speech
_CAUTION = 0.005  # the loss, over all recordings, for moving one constant by one step
_TRIES = 6  # pairs of opposite moves in each round of the search
_FEWEST_NONSPEECH = 100  # segments to learn from
_USUAL_SECONDS = 60  # of speech, in a recording of weight 1

Reference = tuple[list[Turn], list[Span] | None]  # the turns, and the spans to score


class Example:
    """A labelled recording, and what the networks found in it."""

    def __init__(self, evidence: Evidence, turns: list[Turn], uem: list[Span] | None) -> None:
        self.evidence, self.turns, self.uem = evidence, turns, uem
        people = dict.fromkeys(turn.speaker for turn in turns)
        self._talk = [_joined((t.start, t.end) for t in turns if t.speaker == p) for p in people]
        self._scored = _joined([(0, evidence.n_samples)] if uem is None else uem)
        self._talk = [talk for talk in self._talk if _shared(talk, self._scored).any()]
        self._seconds = sum(_shared(talk, self._scored).sum() for talk in self._talk)

    @classmethod
    def of(
        cls, diarizer: Diarizer, file: str, labels: Reference, **reading: Unpack[Reading]
    ) -> Self:
        [evidence] = evidence_of(diarizer.diarize(file, per_channel=False, **reading))
        return cls(evidence, *labels)

    def heard(self, spans: Float64) -> Float64:
        """[spans, people]: the seconds for which each person speaks."""
        return np.reshape(
            [_shared(spans, talk) for talk in self._talk], (len(self._talk), len(spans))
        ).T

    def is_scored(self, spans: Float64) -> Mask:
        return _shared(spans, self._scored) > np.diff(spans)[:, 0] / 2

    def right_seconds(self, spans: Float64, labels: Ints) -> Float64:
        """For how long each span's label is right, under the best pairing with people."""
        heard = np.pad(self.heard(spans), [(0, 0), (0, 1)])  # the last is nobody
        together = one_hot(labels, labels.max(initial=0) + 1).T @ heard[:, :-1]
        paired, people = linear_sum_assignment(together, maximize=True)
        person = np.full(len(together), -1)
        person[paired] = people
        return np.asarray(heard[np.arange(len(spans)), person[labels]])

    def judge(self, method: Method) -> tuple[float, Float32, Float64, Float64]:
        """The loss; and for each label, its grounds for confidence, its seconds, the right ones."""
        evidence = labelling.speech_only(self.evidence, method.settings)
        found = labelling.assign(evidence, SpeakerCount(), method)
        spans = edge_seconds(found.segments.spans, evidence.n_samples)
        given = np.nonzero((found.speakers >= 0) & self.is_scored(spans)[:, None])
        spans, labels = spans[given[0]], found.speakers[given]
        seconds, right = np.diff(spans)[:, 0], self.right_seconds(spans, labels)
        # Speech that gets no label at all counts too, but no constant of the search changes that.
        wrong = 1 - (right.sum() + 1) / (self._seconds + 1)
        miscount = abs(len(set(labels.tolist())) - len(self._talk))
        weight = np.sqrt(self._seconds / _USUAL_SECONDS)  # so that neither clips nor hours rule
        return weight * (wrong + _MISCOUNT * miscount), found.grounds()[given], seconds, right

    def result(self, method: Method) -> Diarization:
        label = partial(labelling.label, self.evidence, method)
        return Timeline(Diarization((), (), {}, 0), label)(SpeakerCount())

    def score(self, result: Diarization) -> DiarizationErrors:
        return score_turns(self.turns, result, uem=self.uem)


@dataclass(frozen=True)
class Tuning:
    """Settings fitted on all recordings, and what such a fit is worth."""

    settings: DiarizationSettings
    default: DiarizationReport  # without them
    cross_validated: DiarizationReport  # each recording with settings fitted on the others


@checked
def tune(
    folder: StrPath,
    *,
    model: Encoder | StrPath | None = None,
    segmentation: Segmenter | StrPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Tuning:
    """Fits diarization to the recordings in a folder, from the RTTM and UEM files beside them.

    `progress` counts the recordings, and then the fits.
    """
    reading, runtime = split(options)
    labelled = labelled_files(folder)
    if len(labelled) < 2:
        raise InputError(f"{folder}: tuning needs two labelled recordings or more")
    folds, examples = min(FOLDS, len(labelled)), {}
    report = partial(Monitor(progress).report, total=len(labelled) + folds + 1)
    with Diarizer(model, segmentation=segmentation, **runtime) as diarizer:
        start = default_for(diarizer.encoder.name, diarizer.encoder.network.identity)
        for file, labels in labelled.items():
            examples[file] = Example.of(diarizer, file, labels, **reading)
            report(len(examples))

    default, validated = {}, {}
    untuned = Method(start, knows_distance=start is shipped())
    for fold in range(folds):
        held = list(examples)[fold::folds]
        fitted = fit([example for file, example in examples.items() if file not in held], start)
        for file in held:
            example = examples[file]
            default[file] = example.score(example.result(untuned))
            validated[file] = example.score(example.result(Method(fitted)))
        report(len(examples) + fold + 1)
    settings = fit(list(examples.values()), start)
    report(len(examples) + folds + 1)
    return Tuning(settings, DiarizationReport(default), DiarizationReport(validated))


def labelled_files(folder: StrPath) -> dict[str, Reference]:
    """Each recording's turns and scored spans, by its name in the labels of its own folder."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is not a folder")

    @cache
    def labels(parent: Path, suffix: str, read: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        return read(parent) if suffix in {f.suffix.lower() for f in parent.iterdir()} else {}

    found = {}
    for file in audio_files(Path(folder)):
        name, parent = name_in_labels(file), Path(file).parent
        turns, uem = labels(parent, ".rttm", read_rttm), labels(parent, ".uem", read_uem)
        if name in turns or (turns and name in uem):
            found[file] = turns.get(name, []), uem.get(name)
        else:
            warn(f"{file}: no RTTM file beside it has rows for {name}; left out")
    return found


def fit(
    examples: Sequence[Example], start: DiarizationSettings, rounds: int = 6
) -> DiarizationSettings:
    """Each part stays near `start` unless the examples speak against that."""
    vectors = np.vstack([example.evidence.vectors for example in examples])
    if not vectors.any():
        raise InputError("the recordings hold too little speech to tune on")
    settings = _fit_nonspeech(examples, start)
    if start.identity != shipped().identity:  # so nothing is known of its scale
        if Method(start).compensation is None:
            settings = replace(settings, centre=_rounded(vectors.mean(axis=0)))
        scan = (replace(settings, cluster_distance=step / 20) for step in range(1, 20))
        settings = min(scan, key=partial(loss, examples))
    return _fit_confidence(examples, _search(examples, settings, rounds))


def loss(examples: Iterable[Example], settings: DiarizationSettings) -> float:
    """Speaker confusion and miscounting, summed over the recordings."""
    method = Method(settings)
    return sum(example.judge(method)[0] for example in examples)


def _search(
    examples: Sequence[Example], start: DiarizationSettings, rounds: int
) -> DiarizationSettings:
    """An evolution strategy: the mean of the better tries, which no single lucky one decides."""

    def moved(steps: Float64) -> DiarizationSettings:
        values: dict[str, Any] = {}
        for each, count in zip(SEARCHED, steps, strict=True):
            value = getattr(start, each.name) * np.exp(count * each.metadata["step"])
            values[each.name] = float(
                f"{np.clip(value, each.metadata['least'], each.metadata['most']):.3g}"
            )
        return replace(start, **values)

    def cost(steps: Float64) -> float:
        return loss(examples, moved(steps)) + _CAUTION * float(steps @ steps)

    random, path = np.random.default_rng(0), [np.zeros(len(SEARCHED))]
    for _ in range(rounds):
        moves = random.standard_normal((_TRIES, len(SEARCHED)))
        tries = sorted(path[-1] + np.vstack([moves, -moves]), key=cost)
        path.append(np.average(tries[:_TRIES], axis=0, weights=np.arange(_TRIES, 0, -1)))
    return moved(min(path[0], np.mean(path[len(path) // 2 :], axis=0), key=cost))


def _fit_nonspeech(
    examples: Sequence[Example], settings: DiarizationSettings
) -> DiarizationSettings:
    """From the segments that lie clear of all labelled speech, against those within it."""
    rows = []
    for example in examples:
        evidence, spans = example.evidence, example.evidence.spans
        clear = example.heard(spans + np.array([-0.3, 0.3])).sum(axis=1) == 0
        within = example.heard(spans).sum(axis=1) > evidence.segments.seconds / 2
        usable = (clear | within) & example.is_scored(spans) & evidence.vectors.any(axis=1)
        grounds, seconds = labelling.nonspeech_grounds(evidence), np.diff(spans)[:, 0]
        rows.append((grounds[usable], clear[usable], seconds[usable]))
    grounds, clear, seconds = map(np.concatenate, zip(*rows, strict=True))
    if clear.sum() < _FEWEST_NONSPEECH:
        return settings
    prior = settings.nonspeech or (0,) * (grounds.shape[1] + 1)
    return replace(settings, nonspeech=_regress(grounds, clear * seconds, seconds, prior, 0.05))


def _fit_confidence(
    examples: Sequence[Example], settings: DiarizationSettings
) -> DiarizationSettings:
    method = Method(settings)
    _, *columns = zip(*(example.judge(method) for example in examples), strict=True)
    grounds, seconds, right = map(np.concatenate, columns)
    hits = seconds * (right > seconds / 2)  # a pause within a turn does not make its label wrong
    return replace(settings, confidence=_regress(grounds, hits, seconds, settings.confidence, 10))


def _regress(
    grounds: Float32, hits: Float64, trials: Float64, prior: Sequence[float], pull: float
) -> tuple[float, ...]:
    """Logistic regression with a bias, and a normal prior of precision `pull`."""
    inputs = np.column_stack([grounds, np.ones(len(grounds))])

    def cost(weights: Float64) -> tuple[float, Float64]:
        odds, moved = inputs @ weights, weights - prior
        misfit = trials @ np.logaddexp(0, odds) - hits @ odds + pull / 2 * moved @ moved
        return misfit, (trials * expit(odds) - hits) @ inputs + pull * moved

    return _rounded(minimize(cost, np.array(prior, float), jac=True, method="L-BFGS-B").x)


def _rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(f"{value:.3g}") for value in values)


def _joined(spans: Iterable[Span]) -> Float64:
    return join_spans(np.array(sorted(spans), float).reshape(-1, 2))[0]


def _shared(spans: Float64, regions: Float64) -> Float64:
    """The seconds of each span that lie within the regions, which are in order and apart."""
    passed = np.append(0, np.cumsum(np.diff(regions))).repeat(2)[1:-1]
    return np.asarray(np.diff(np.interp(spans, regions.ravel(), passed))[:, 0])
