"""The diarization and Jaccard error rates (DER and JER), defined as in pyannote.metrics."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csc_array

from ..arguments import checked
from ..arrays import Float64, Ints
from ..errors import InputError, warn
from ..files import StrPath
from ..formats.rttm import Span, read_rttm, read_uem
from ..results import Diarization, Turn

Labelled = StrPath | Mapping[str, Diarization | Iterable[Turn]]

MAX_SPEAKERS = 5000  # on each side of one recording
MAX_SIMULTANEOUS = 100


@dataclass(frozen=True)
class DiarizationErrors:
    """Seconds, counted once for each speaker. Adding two pools them."""

    speech: float = 0.0  # in the reference
    missed: float = 0.0
    false_alarm: float = 0.0
    confusion: float = 0.0
    # Not seconds: the speakers on each side, and the sum of the reference speakers' Jaccard errors.
    reference_speakers: int = field(default=0, compare=False)
    hypothesis_speakers: int = field(default=0, compare=False)
    jaccard_errors: float = field(default=0.0, compare=False)

    @property
    def der(self) -> float:
        """A fraction of the reference's speech; where it has none, 1 for any error."""
        wrong = self.missed + self.false_alarm + self.confusion
        return wrong / self.speech if self.speech else float(wrong > 0)

    @property
    def jer(self) -> float:
        """The mean error of the reference's speakers, of whom each counts the same."""
        people = self.reference_speakers
        return self.jaccard_errors / people if people else float(self.hypothesis_speakers > 0)

    def __add__(self, other: "DiarizationErrors") -> "DiarizationErrors":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return DiarizationErrors(*(round(a + b, 6) for a, b in pairs))

    def to_dict(self) -> dict[str, float]:
        return {"der": self.der, "jer": self.jer, **asdict(self)}


@dataclass(frozen=True)
class DiarizationReport:
    recordings: Mapping[str, DiarizationErrors]

    @property
    def total(self) -> DiarizationErrors:
        """Pooled, so that each recording counts by its speech."""
        return sum(self.recordings.values(), DiarizationErrors())

    @property
    def der(self) -> float:
        return self.total.der

    @property
    def jer(self) -> float:
        return self.total.jer

    @property
    def counts_right(self) -> int:
        """The number of recordings with as many speakers in the hypothesis as in the reference."""
        return sum(e.reference_speakers == e.hypothesis_speakers for e in self.recordings.values())


@checked
def evaluate_diarization(
    reference: Labelled,
    hypothesis: Labelled,
    *,
    uem: StrPath | Mapping[str, Iterable[Span]] | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
) -> DiarizationReport:
    """Scores recordings by name. Each input is a file, a folder of files, or a mapping.

    A recording that the hypothesis lacks is all missed. One that the reference lacks is scored,
    as silence, only if the UEM names it.
    """
    truth, guess = _labels(reference), _labels(hypothesis)
    spans = read_uem(uem) if isinstance(uem, str | os.PathLike) else uem
    names = truth.keys() | (guess.keys() & (spans or {}).keys())
    ours, theirs = _name(reference, "the reference"), _name(hypothesis, "the hypothesis")
    if not names:
        raise InputError(f"{ours}: holds no turns")
    if guess and not names & guess.keys():
        raise InputError(f"{theirs}: labels {_some(guess)}, but {ours} labels {_some(names)}")
    if spans is not None and (unmapped := names - spans.keys()):
        raise InputError(f"{_name(uem, 'the UEM')}: has no row for {_some(unmapped)}")
    if missing := names - guess.keys():
        message = f"{theirs}: no turns for {_some(missing)}; scored as all missed"
        warn(message)
    if extra := guess.keys() - names:
        message = f"{ours}: no turns for {_some(extra)}; not scored"
        warn(message)

    recordings = {}
    for name in sorted(names):
        try:
            recordings[name] = score_turns(
                truth.get(name, ()),
                guess.get(name, ()),
                uem=None if spans is None else spans[name],
                collar=collar,
                skip_overlap=skip_overlap,
            )
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return DiarizationReport(recordings)


@checked
def score_turns(
    reference: Diarization | Iterable[Turn],
    hypothesis: Diarization | Iterable[Turn],
    *,
    uem: Iterable[Span] | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
) -> DiarizationErrors:
    """Scores one recording under the best one-to-one pairing of its speakers.

    `collar` is the whole width, in seconds, left unscored around each reference boundary: half
    lies on either side. `skip_overlap` leaves out where the reference has several speakers.
    """
    if not 0 <= collar < math.inf:
        raise InputError(f"the collar must be zero or more seconds, not {collar}")
    (true_spans, true_speakers), (spans, speakers) = _arrays(reference), _arrays(hypothesis)
    scored = _checked([] if uem is None else list(uem))
    collars = true_spans.reshape(-1, 1) + np.array([-collar / 2, collar / 2])

    # Nothing changes within a slice, the time from one edge to the next.
    edges = np.unique(np.concatenate([true_spans, spans, scored, collars]))
    true_count, count = _depth(true_spans, edges), _depth(spans, edges)
    if max(true_count.max(initial=0), count.max(initial=0)) > MAX_SIMULTANEOUS:
        raise InputError(f"more than {MAX_SIMULTANEOUS} turns overlap at one time")
    seconds = np.diff(edges) * (_depth(collars, edges) == 0)
    if uem is not None:
        seconds *= _depth(scored, edges) > 0
    if skip_overlap:
        seconds *= true_count < 2

    truth, guess = _activity(true_spans, true_speakers, edges), _activity(spans, speakers, edges)
    together = (truth.multiply(seconds[:, None]).T @ guess).toarray()
    rows, columns = linear_sum_assignment(together, maximize=True)
    both = truth[:, rows].minimum(guess[:, columns])
    correct = float(seconds @ both.sum(axis=1))
    said, given, shared = (seconds @ side.sign() for side in (truth, guess, both))
    jaccard = np.sum(shared / np.maximum(said[rows] + given[columns] - shared, 1e-9))
    paired = np.minimum(true_count, count)
    parts = (
        seconds @ true_count,
        seconds @ (true_count - paired),
        seconds @ (count - paired),
        max(0.0, seconds @ paired - correct),
    )
    people, found = (int(np.count_nonzero(each)) for each in (said, given))
    speech, missed, false_alarm, confusion = (round(float(part), 6) for part in parts)
    return DiarizationErrors(
        speech, missed, false_alarm, confusion, people, found, round(people - float(jaccard), 6)
    )


def _arrays(labelled: Diarization | Iterable[Turn]) -> tuple[Float64, Ints]:
    """The spans [n, 2] of the turns that have a length, and their speakers' numbers [n]."""
    turns = labelled.turns if isinstance(labelled, Diarization) else labelled
    turns = [turn for turn in turns if turn.end != turn.start]
    numbers: dict[str, int] = {}
    speakers = np.array([numbers.setdefault(turn.speaker, len(numbers)) for turn in turns], np.intp)
    if len(numbers) > MAX_SPEAKERS:
        raise InputError(f"{len(numbers)} speakers; at most {MAX_SPEAKERS} can be scored")
    return _checked([(turn.start, turn.end) for turn in turns]), speakers


def _checked(spans: Sequence[Span]) -> Float64:
    array = np.array(spans, np.float64).reshape(-1, 2)
    if not (np.isfinite(array).all() and (array[:, 0] <= array[:, 1]).all()):
        raise InputError("times must be finite, and no end may come before its start")
    return array


def _depth(spans: Float64, edges: Float64) -> Ints:
    """How many spans cover each slice."""
    starts, ends = (np.searchsorted(np.sort(side), edges[:-1], "right") for side in spans.T)
    return np.subtract(starts, ends)


def _activity(spans: Float64, speakers: Ints, edges: Float64) -> "csc_array[np.float64]":
    """The number of turns in each slice, for each speaker: [slices, speakers]."""
    first, stop = np.searchsorted(edges, spans.T)
    lengths = stop - first
    slices = np.arange(lengths.sum()) + np.repeat(stop - lengths.cumsum(), lengths)
    entries = (np.ones(len(slices)), (slices, np.repeat(speakers, lengths)))
    return csc_array(entries, shape=(max(0, len(edges) - 1), speakers.max(initial=0) + 1))


def _labels(labelled: Labelled) -> Mapping[str, Diarization | Iterable[Turn]]:
    if isinstance(labelled, str | os.PathLike):
        return read_rttm(labelled)
    return labelled


def _name(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


def _some(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    return f"{first!r} and {len(others)} more" if others else repr(first)
