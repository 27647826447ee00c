"""A labelled recording, and the right answers to what diarization asks about it."""

from collections.abc import Iterable
from functools import partial
from typing import Self, Unpack

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..arrays import Float64, Ints, Mask
from ..audio import Reading
from ..diarization import labelling
from ..diarization.clustering import group_sums
from ..diarization.diarizer import Diarizer
from ..diarization.embedding import Evidence
from ..diarization.labelling import Method
from ..diarization.perceptron import Choice
from ..diarization.spectra import SUBSEGMENTS
from ..diarization.timeline import Timeline, evidence_of
from ..formats.rttm import Span
from ..models.frames import edge_seconds
from ..results import Diarization, SpeakerCount, Turn, join_spans
from .der import DiarizationErrors, score_turns

_MISCOUNT = 0.02  # a speaker too many or too few weighs as much as confusing this share of speech
_USUAL_SECONDS = 60  # of speech, in a recording of weight 1

Reference = tuple[list[Turn], list[Span] | None]  # the turns, and the spans to score


class Example:
    """What the networks found in a recording, beside its labels."""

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
        """[spans, people + 1]: the seconds for which each person speaks. The last is nobody."""
        return np.column_stack([*(_shared(spans, talk) for talk in self._talk), 0 * spans[:, 0]])

    def is_scored(self, spans: Float64) -> Mask:
        return _shared(spans, self._scored) > np.diff(spans)[:, 0] / 2

    def right_seconds(self, spans: Float64, labels: Ints) -> Float64:
        """For how long each span's label is right."""
        heard = self.heard(spans)
        return np.asarray(heard[np.arange(len(spans)), _people(heard, labels)[labels]])

    def loss(self, method: Method) -> float:
        """Speech without its right label, and miscounting."""
        spans, found = labelling.label(self.evidence, method, SpeakerCount())
        given = np.nonzero((found.speakers >= 0) & self.is_scored(spans)[:, None])
        labels = found.speakers[given]
        wrong = 1 - (self.right_seconds(spans[given[0]], labels).sum() + 1) / (self._seconds + 1)
        miscount = abs(len(set(labels.tolist())) - len(self._talk))
        weight = np.sqrt(self._seconds / _USUAL_SECONDS)  # so that neither clips nor hours rule
        return float(weight * (wrong + _MISCOUNT * miscount))

    def answers(self, choice: Choice, random: np.random.Generator) -> tuple[Mask, Float64]:
        """The candidates that are right, and how much each question matters."""
        spans = edge_seconds(choice.segments.spans, self.evidence.n_samples)
        seconds = np.diff(spans)[:, 0] * self.is_scored(spans)
        if choice.stage == "changes":
            edges = np.linspace(spans[:, 0], spans[:, 1], SUBSEGMENTS + 1, axis=1)
            heard = self.heard(np.column_stack([edges[:, :-1].ravel(), edges[:, 1:].ravel()]))
            totals = heard.reshape(-1, SUBSEGMENTS, heard.shape[1]).cumsum(axis=1)
            before, whole = totals[:, :-1], totals[:, -1:]
            gains = (before.max(2) + (whole - before).max(2) - whole.max(2)) * choice.possible
            best = gains.max(axis=1, keepdims=True)
            return (gains > best - 0.01) & (best > 0.05), best[:, 0].clip(0.1) * (seconds > 0)
        heard = self.heard(spans)
        if choice.stage == "merging":
            heard, seconds = group_sums(heard, choice.labels), group_sums(seconds, choice.labels)
            person, nobody = heard.argmax(axis=1), heard.max(axis=1) < 0.15 * seconds
            right = (person[choice.candidates] == person[:, None]) | nobody[:, None]
            return right & choice.possible, (1 + seconds.clip(max=30) / 5) * (seconds > 0)
        theirs = _people(heard, choice.labels)[choice.candidates]
        speaking = heard > np.maximum(seconds / 4, heard.max(axis=1) * 0.6)[:, None]
        # Both voices of an overlap must be found, so one of them is drawn.
        drawn = np.argmax(speaking * random.random(heard.shape), axis=1)[:, None]
        right = np.take_along_axis(speaking, theirs, axis=1)
        right &= (choice.segments.counts[:, None] == 1) | (theirs == drawn)
        return right, seconds * choice.segments.counts / np.sqrt(max(1, self._seconds / 200))

    def result(self, method: Method) -> Diarization:
        label = partial(labelling.label, self.evidence, method)
        return Timeline(Diarization((), (), {}, 0), label)(SpeakerCount())

    def score(self, result: Diarization) -> DiarizationErrors:
        return score_turns(self.turns, result, uem=self.uem)


def _people(heard: Float64, labels: Ints) -> Ints:
    """Each label's person, or -1, under the best pairing."""
    together = group_sums(heard[:, :-1], labels)
    paired, people = linear_sum_assignment(together, maximize=True)
    person = np.full(len(together), -1)
    person[paired] = people
    return person


def _joined(spans: Iterable[Span]) -> Float64:
    return join_spans(np.array(sorted(spans), float).reshape(-1, 2))[0]


def _shared(spans: Float64, regions: Float64) -> Float64:
    """The seconds of each span that lie within the regions, which are in order and apart."""
    passed = np.append(0, np.cumsum(np.diff(regions))).repeat(2)[1:-1]
    return np.asarray(np.diff(np.interp(spans, regions.ravel(), passed))[:, 0])
