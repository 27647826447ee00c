"""What diarization returns: turns, speakers, and the ways to rework them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..audio import Band
from ..errors import InputError
from ..networks.frames import check_min_gap
from .counts import SpeakerCount


@dataclass(frozen=True, slots=True)
class Turn:
    """One speaker talking from `start` to `end`, in seconds, to the millisecond."""

    start: float
    end: float
    speaker: str
    confidence: float = 1.0  # in [0, 1]; ranks turns, and is not a calibrated probability

    @property
    def duration(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class Speaker:
    """One person of a recording."""

    label: str
    talk_time: float  # seconds, overlapped speech included
    # Unit length, and biometric data. None if too little was said to embed.
    vector: NDArray[np.float32] | None = field(default=None, repr=False, compare=False)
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
    _relabel: Callable[[SpeakerCount], Diarization] | None = field(
        default=None, repr=False, compare=False
    )

    def recluster(
        self,
        *,
        speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
    ) -> Diarization:
        """Labels the recording afresh under another count, without running a network."""
        if self._relabel is None:
            raise InputError("this result did not come from a Diarizer, so it has no embeddings")
        return self._relabel(SpeakerCount.from_hints(speakers, min_speakers, max_speakers))

    def rename(self, names: Mapping[str, str]) -> Diarization:
        """Replaces labels. Speakers who are given one name become one speaker."""
        if unknown := names.keys() - self.speakers.keys():
            raise InputError(
                f"no speaker is labelled {min(unknown)}; there are: {', '.join(self.speakers)}"
            )

        def renamed(turns: Iterable[Turn]) -> tuple[Turn, ...]:
            return join_turns(replace(t, speaker=names.get(t.speaker, t.speaker)) for t in turns)

        groups = defaultdict(list)
        for label, speaker in self.speakers.items():
            groups[names.get(label, label)].append(speaker)
        turns = renamed(self.turns)
        # Time that merged speakers shared counts once; pauses that were joined still do not count.
        times = talk_times(turns)
        speakers = {
            name: _merged(name, group, min(times[name], sum(s.talk_time for s in group)))
            for name, group in groups.items()
        }
        return replace(self, turns=turns, exclusive=renamed(self.exclusive), speakers=speakers)

    def join_gaps(self, min_gap: float) -> Diarization:
        """Joins each speaker's turns across pauses shorter than `min_gap` seconds.

        Talk times stay as measured. The exclusive view is joined only where nobody else spoke.
        """
        join = partial(join_turns, min_gap=min_gap)
        return replace(self, turns=join(self.turns), exclusive=join(self.exclusive, exclusive=True))


def join_turns(
    turns: Iterable[Turn], *, min_gap: float = 0.0, exclusive: bool = False
) -> tuple[Turn, ...]:
    """Sorts turns, and joins those of one speaker that touch or lie under `min_gap` apart."""
    check_min_gap(min_gap)
    joined: list[Turn] = []
    latest: dict[str, int] = {}  # each speaker's last position in `joined`
    for turn in sorted(turns, key=lambda t: (t.start, t.end)):
        at = latest.get(turn.speaker)
        if at is not None and (not exclusive or at == len(joined) - 1):
            last = joined[at]
            gap = round(turn.start - last.end, 3)
            if gap <= 0 or gap < min_gap:
                share = turn.duration / (last.duration + turn.duration)
                confidence = round(last.confidence + share * (turn.confidence - last.confidence), 3)
                joined[at] = Turn(last.start, max(last.end, turn.end), turn.speaker, confidence)
                continue
        latest[turn.speaker] = len(joined)
        joined.append(turn)
    return tuple(joined)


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
    vector = None
    if vectors:
        total = np.sum(vectors, axis=0)
        vector = (total / np.linalg.norm(total)).astype(np.float32)
    channels = {s.channel for s in group}
    channel = channels.pop() if len(channels) == 1 else None
    return Speaker(label, round(talk_time, 3), vector, channel)
