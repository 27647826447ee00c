"""What diarization returns: turns and speakers, the ways to rework them, and joining spans."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from .arguments import checked
from .arrays import Float32, Float64, Ints, Mask, unit
from .audio import Band
from .errors import InputError, Note, from_extra
from .words import Transcript, Word

MAX_SECONDS = 1e8  # the latest time that a file may give
DOUBTFUL_BELOW = 0.5  # a turn's confidence


class Region(NamedTuple):
    """A stretch of a recording, in seconds."""

    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Turn:
    """One speaker talking from `start` to `end`, in seconds, to the millisecond."""

    start: float
    end: float
    speaker: str
    confidence: float = 1.0  # the probability that the label is right

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def doubtful(self) -> bool:
        """Whether the label is more likely wrong than right."""
        return self.confidence < DOUBTFUL_BELOW


@dataclass(frozen=True, slots=True)
class Speaker:
    """One person of a recording."""

    label: str
    talk_time: float  # seconds, overlapped speech included
    # Unit length, and biometric data. None if too little was said to embed.
    vector: Float32 | None = field(default=None, repr=False, compare=False)
    channel: int | None = None  # set by per-channel diarization


@dataclass(frozen=True)
class Diarization:
    """Who spoke when. Turns are in order of their start, speakers in order of appearance."""

    turns: tuple[Turn, ...]  # turns of different speakers may overlap
    exclusive: tuple[Turn, ...]  # one speaker at a time
    speakers: Mapping[str, Speaker]
    duration: float
    file: str = ""
    model: str = ""  # the encoder's name
    identity: str = ""  # the encoder's identity: only vectors that share it are comparable
    band: Band = "wide"  # a narrower one raises the scores between vectors
    notes: tuple[Note, ...] = ()
    gaps: tuple[Region, ...] = ()  # where the file's clock runs on but it holds no samples
    transcript: Transcript | None = field(default=None, repr=False)  # the words, with speakers
    overlap_removed: bool = False  # it was saved with only its exclusive turns
    duration_known: bool = True  # not from RTTM, where `duration` is the end of the last turn
    _relabel: Callable[[SpeakerCount, float | None], Diarization] | None = field(
        default=None, repr=False, compare=False
    )
    # For naming single turns: each channel's one-voice segments, as flattened spans and vectors.
    _segments: tuple[tuple[Any, Any], ...] = field(default=(), repr=False, compare=False)
    _max_speakers: int | None = field(default=None, repr=False, compare=False)

    @checked
    def recluster(
        self,
        *,
        speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        cluster_distance: float | None = None,
    ) -> Diarization:
        """Labels the recording afresh for another count or distance, without running a network.

        Corrections and words are not carried over.
        """
        if self._relabel is None:
            raise InputError("only a result fresh from a Diarizer has the embeddings to recluster")
        count = SpeakerCount.from_hints(speakers, min_speakers, max_speakers)
        return self._relabel(count, cluster_distance)

    @checked
    def with_transcript(self, transcript: Transcript) -> Diarization:
        """The result with the words that `assign_speakers` gave, which edits then keep in step."""
        self._require(transcript.speakers)
        return replace(self, transcript=transcript)

    @checked
    def rename(self, names: Mapping[str, str]) -> Diarization:
        """Replaces labels. Speakers who are given one name become one speaker."""
        self._require(names)
        _check_names(names.values())

        def renamed(turns: Iterable[Turn]) -> tuple[Turn, ...]:
            return join_turns(replace(t, speaker=names.get(t.speaker, t.speaker)) for t in turns)

        groups = defaultdict(list)
        for label, speaker in self.speakers.items():
            groups[names.get(label, label)].append(speaker)
        turns = renamed(self.turns)
        # Time that merged speakers shared counts once; pauses that were joined still do not count.
        times = talk_times(turns)
        speakers = {
            name: _merged(name, group, min(times.get(name, 0.0), sum(s.talk_time for s in group)))
            for name, group in groups.items()
        }
        return replace(
            self,
            turns=turns,
            exclusive=renamed(self.exclusive),
            speakers=speakers,
            transcript=self.transcript
            and self.transcript.reassign(lambda w: w.speaker and names.get(w.speaker, w.speaker)),
        )

    @checked
    def assign(self, start: float, end: float, speaker: str) -> Diarization:
        """Gives all speech and words from `start` to `end` seconds to `speaker`, who may be new.

        Pauses stay pauses, but a span in which no speech was found becomes a turn.
        A word goes by its middle.
        """
        _check_names([speaker])
        limit = self.duration if self.duration_known else MAX_SECONDS
        span = Turn(round(float(start), 3), round(float(min(end, limit)), 3), speaker)
        if not 0 <= span.start < span.end:
            raise InputError(
                f"cannot assign {start:g} to {end:g} s: "
                f"a span runs forwards, within the recording's {self.duration:g} s"
            )
        kept, given = [], []
        for turn in self.turns:
            if turn.end <= span.start or turn.start >= span.end:
                kept.append(turn)
            else:
                given.append(Turn(max(turn.start, span.start), min(turn.end, span.end), speaker))
                sides = replace(turn, end=span.start), replace(turn, start=span.end)
                kept += [side for side in sides if side.duration > 0]

        def choose(word: Word) -> str | None:
            return speaker if start <= (word.start + word.end) / 2 < end else word.speaker

        words = self.transcript and self.transcript.reassign(choose)
        return self._with_turns(kept + (given or [span]), words)

    @checked
    def remove(self, speaker: str) -> Diarization:
        """Leaves out a speaker's turns and words. To keep them as another's, use `rename`."""
        self._require([speaker])
        if words := self.transcript:
            words = replace(words, cues=tuple(c for c in words.cues if c.speaker != speaker))
        return self._with_turns([turn for turn in self.turns if turn.speaker != speaker], words)

    @checked
    def join_gaps(self, min_gap: float) -> Diarization:
        """Joins each speaker's turns across pauses shorter than `min_gap` seconds.

        Talk times stay as measured. The exclusive view is joined only where nobody else spoke.
        """
        exclusive = join_turns(self.exclusive, min_gap=min_gap, exclusive=True)
        return replace(self, turns=join_turns(self.turns, min_gap=min_gap), exclusive=exclusive)

    @checked
    def to_annotation(self, *, exclusive: bool = False) -> Any:
        """The turns as a `pyannote.core.Annotation`, whose `uri` is the recording's stem."""
        with from_extra("pyannote", "to_annotation"):
            from pyannote.core import Annotation, Segment

        turns = self.exclusive if exclusive else self.turns
        tracks = ((Segment(t.start, t.end), at, t.speaker) for at, t in enumerate(turns))
        return Annotation.from_records(tracks, uri=PurePath(self.file).stem or None)

    def _require(self, labels: Iterable[str]) -> None:
        for label in labels:
            if label not in self.speakers:
                known = ", ".join(self.speakers) or "none"
                raise InputError(f"no speaker is labelled {label}; there are: {known}")

    def _with_turns(self, turns: Iterable[Turn], transcript: Transcript | None) -> Diarization:
        """Other turns and words, with all that follows from them."""
        turns, before = join_turns(turns), talk_times(self.turns)
        times = talk_times(turns)
        for label in transcript.speakers if transcript else ():
            times.setdefault(label, 0.0)  # someone may be left with only words in a pause
        speakers = {}
        for label, seconds in times.items():
            speaker = self.speakers.get(label, Speaker(label, 0.0))
            # A share of the turns is talk: less than all, if pauses were joined.
            share = (
                speaker.talk_time / before[label] if speaker.talk_time and before.get(label) else 1
            )
            speakers[label] = replace(speaker, talk_time=round(seconds * share, 3))
        return replace(
            self,
            turns=turns,
            exclusive=one_at_a_time(turns, self.exclusive),
            speakers=speakers,
            duration=max([self.duration, *(turn.end for turn in turns)]),
            transcript=transcript,
        )


def _check_names(names: Iterable[object]) -> None:
    for name in names:
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"a speaker needs a name, not {name!r}")


def one_at_a_time(turns: Sequence[Turn], earlier: Sequence[Turn] = ()) -> tuple[Turn, ...]:
    """The exclusive view of joined turns.

    Where they overlap, whoever has the floor in an `earlier` view keeps it, or else the first to
    have started.
    """
    talking: dict[str, Turn] = {}
    leading: dict[str, Turn] = {}
    edges = [
        (time, opens, active, turn)
        for active, view in ((talking, turns), (leading, earlier))
        for turn in view
        if turn.duration > 0
        for opens, time in enumerate((turn.end, turn.start))
    ]
    edges.sort(key=lambda edge: edge[:2])
    pieces = []
    for (time, opens, active, turn), (until, *_) in itertools.pairwise(edges):
        if opens:
            active[turn.speaker] = turn
        else:
            active.pop(turn.speaker, None)
        if talking and until > time:
            floor = next((t for t in leading.values() if t.speaker in talking), None)
            own = talking[floor.speaker] if floor else next(iter(talking.values()))
            confidence = floor.confidence if floor and own.confidence < 1 else own.confidence
            pieces.append(Turn(time, until, own.speaker, confidence))
    return join_turns(pieces)


def join_spans(
    spans: Float64, min_gap: float = 0.0, apart: Mask | None = None
) -> tuple[Float64, Ints]:
    """Joins spans [n, 2], in order of their start, that touch or lie under `min_gap` seconds apart.

    `apart` [n - 1] keeps a span from the one before. Also gives the first row of each joined span.
    """
    if not len(spans):
        return spans, np.empty(0, np.int64)
    gaps = (spans[1:, 0] - np.maximum.accumulate(spans[:-1, 1])).round(3)
    breaks = (gaps > 0) & (gaps >= min_gap)
    first = np.flatnonzero(np.r_[True, breaks if apart is None else breaks | apart])
    return np.column_stack([spans[first, 0], np.maximum.reduceat(spans[:, 1], first)]), first


def join_turns(
    turns: Iterable[Turn], *, min_gap: float = 0.0, exclusive: bool = False, by_doubt: bool = False
) -> tuple[Turn, ...]:
    """Sorts turns, and joins each speaker's; if `exclusive`, only where nobody spoke between.

    `by_doubt` keeps doubtful turns apart from sure ones.
    """
    check_min_gap(min_gap)
    rows = defaultdict(list)
    for at, turn in enumerate(sorted(turns, key=lambda t: (t.start, t.end))):
        rows[turn.speaker].append((turn.start, turn.end, turn.confidence, at, turn.doubtful))
    joined: dict[int, Turn] = {}  # by the place of its first part
    for speaker, table in zip(rows, map(np.array, rows.values()), strict=True):
        apart = (np.diff(table[:, 3]) > 1) & exclusive | (np.diff(table[:, 4]) != 0) & by_doubt
        spans, first = join_spans(table[:, :2], min_gap, apart)
        seconds = np.maximum(table[:, 1] - table[:, 0], 1e-9)
        means = np.add.reduceat(table[:, 2] * seconds, first) / np.add.reduceat(seconds, first)
        found = np.column_stack([spans, means.clip(0, 1).round(3)]).tolist()
        for at, (start, end, mean) in zip(table[first, 3].tolist(), found, strict=True):
            joined[int(at)] = Turn(start, end, speaker, mean)
    return tuple(joined[at] for at in sorted(joined))


def check_min_gap(min_gap: float) -> None:
    if not 0 <= min_gap < np.inf:
        raise InputError(f"min_gap must be zero or more seconds, not {min_gap}")


def talk_times(turns: Iterable[Turn]) -> dict[str, float]:
    """Seconds per speaker, in order of appearance."""
    times: dict[str, float] = defaultdict(float)
    for turn in turns:
        times[turn.speaker] += turn.duration
    return {label: round(seconds, 3) for label, seconds in times.items()}


def numbered(index: int) -> str:
    """The label of the speaker who appears at this position, counted from 0."""
    return f"SPEAKER_{index:02d}"


def _merged(label: str, group: list[Speaker], talk_time: float) -> Speaker:
    vectors = [s.talk_time * s.vector for s in group if s.vector is not None]
    vector = unit(np.sum(vectors, axis=0)).astype(np.float32) if vectors else None
    channels = {s.channel for s in group}
    channel = channels.pop() if len(channels) == 1 else None
    return Speaker(label, round(talk_time, 3), vector, channel)


@dataclass(frozen=True)
class SpeakerCount:
    """Inclusive bounds on the number of labels."""

    least: int = 1
    most: int | None = None

    @classmethod
    def from_hints(
        cls, speakers: int | None, min_speakers: int | None, max_speakers: int | None
    ) -> SpeakerCount:
        """Refuses hints that are not counts, or that contradict each other."""
        hints = {"speakers": speakers, "min_speakers": min_speakers, "max_speakers": max_speakers}
        given = {name: hint for name, hint in hints.items() if hint is not None}
        for name, hint in given.items():
            if hint < 1:
                raise InputError(f"{name} must be a whole number from 1 up, not {hint!r}")
        least = max(speakers or 1, min_speakers or 1)
        most = min(filter(None, (speakers, max_speakers)), default=None)
        if most is not None and least > most:
            stated = ", ".join(f"{name}={hint}" for name, hint in given.items())
            raise InputError(f"the speaker counts contradict each other: {stated}")
        return cls(least, most)

    @property
    def is_exact(self) -> bool:
        return self.least == self.most

    def clamp(self, count: int) -> int:
        count = max(count, self.least)
        return count if self.most is None else min(count, self.most)
