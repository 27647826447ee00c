"""From labelled stretches to the turns and speakers of a `Diarization`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import VoiceDetectWarning
from ..networks.frames import Floats, Ints
from .counts import SpeakerCount
from .result import Diarization, Speaker, Turn, numbered, talk_times

Seconds = NDArray[np.float64]


@dataclass(frozen=True)
class Labels:
    """Who speaks in each stretch of a recording."""

    speakers: Ints  # [stretches, n]: the main speaker first, and -1 for nobody
    confidence: Floats  # [stretches, n]
    vectors: Floats  # [speakers, dimensions]: unit length; zero or missing for a voice never alone
    are_channels: bool = False


# Gives stretches [n, 2], in order and on whole milliseconds, with their labels.
Labeller = Callable[[SpeakerCount], tuple[Seconds, Labels]]


@dataclass(frozen=True)
class Timeline:
    """All that the networks found: enough to make a result for any count of speakers."""

    blank: Diarization  # the facts about the recording, with no turns
    label: Labeller

    def __call__(self, count: SpeakerCount) -> Diarization:
        spans, labels = self.label(count)
        speakers = np.where(spans[:, :1] < spans[:, 1:], labels.speakers, -1)
        order = list(dict.fromkeys(speakers[speakers >= 0].tolist()))
        if count.least > max(1, len(order)):
            warnings.warn(
                f"{self.blank.file}: too little speech for {count.least} speakers; "
                f"found {len(order)}",
                VoiceDetectWarning,
                stacklevel=3,
            )
        names = {speaker: numbered(index) for index, speaker in enumerate(order)}
        turns = _turns(spans, speakers, labels.confidence, names)
        times = talk_times(turns)
        vectors = {k: vector for k, vector in enumerate(labels.vectors) if vector.any()}
        return replace(
            self.blank,
            turns=turns,
            exclusive=_turns(spans, speakers[:, :1], labels.confidence, names),
            speakers={
                name: Speaker(name, times[name], vectors.get(k), k if labels.are_channels else None)
                for k, name in names.items()
            },
            _relabel=self,
        )


def _turns(
    spans: Seconds, speakers: Ints, confidence: Floats, names: dict[int, str]
) -> tuple[Turn, ...]:
    """Joins the stretches of one speaker that touch."""
    turns = []
    for speaker, name in names.items():
        rows, columns = np.nonzero(speakers == speaker)
        if not len(rows):
            continue
        starts, ends = spans[rows].T
        first = np.flatnonzero(np.r_[True, starts[1:] > ends[:-1]])
        sure = np.add.reduceat(confidence[rows, columns] * (ends - starts), first)
        starts, ends = starts[first], np.maximum.reduceat(ends, first)
        table = np.column_stack([starts, ends, (sure / (ends - starts)).clip(0, 1).round(3)])
        turns += [Turn(start, end, name, mean) for start, end, mean in table.tolist()]
    return tuple(sorted(turns, key=lambda turn: turn.start))
