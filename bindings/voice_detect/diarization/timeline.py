"""From labelled stretches to the turns and speakers of a `Diarization`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Float32, Float64, Ints
from ..errors import Note
from ..native import serial_blas
from ..results import Diarization, Speaker, SpeakerCount, Turn, join_turns, numbered, talk_times
from .embedding import Evidence


@dataclass(frozen=True)
class Labels:
    """Who speaks in each stretch of a recording."""

    speakers: Ints  # [stretches, n]: the main speaker first, and -1 for nobody
    confidence: Float32  # [stretches, n]
    vectors: Float32  # [speakers, dimensions]: unit length; zero for a voice never alone
    channels: Sequence[int] = ()  # [speakers], if each was heard on a channel of their own


# For a count and perhaps a cluster distance: stretches [n, 2], in order and on whole milliseconds,
# with their labels.
Labeller = Callable[[SpeakerCount, float | None], tuple[Float64, Labels]]


@dataclass(frozen=True)
class Timeline:
    """All that the networks found: enough to make a result for any count of speakers."""

    blank: Diarization  # the facts about the recording, with no turns
    label: Labeller
    # The segments' spans and vectors, for each channel that was heard alone or for their mix.
    evidence: Sequence[Evidence] = ()

    def __call__(self, count: SpeakerCount, cluster_distance: float | None = None) -> Diarization:
        with serial_blas():
            spans, labels = self.label(count, cluster_distance)
        speakers = np.where(spans[:, :1] < spans[:, 1:], labels.speakers, -1)
        order = list(dict.fromkeys(speakers[speakers >= 0].tolist()))
        notes = self.blank.notes
        if count.least > max(1, len(order)):
            lack = f"too little speech for {count.least} speakers; found {len(order)}"
            notes += (Note("too_little_speech", f"{self.blank.file}: {lack}").warn(),)
        names = {speaker: numbered(index) for index, speaker in enumerate(order)}
        turns = _turns(spans, speakers, labels.confidence, names)
        times = talk_times(turns)
        vectors = {k: vector for k, vector in enumerate(labels.vectors) if vector.any()}
        channels = dict(enumerate(labels.channels))
        return replace(
            self.blank,
            turns=turns,
            exclusive=_turns(spans, speakers[:, :1], labels.confidence, names),
            speakers={
                name: Speaker(name, times[name], vectors.get(k), channels.get(k))
                for k, name in names.items()
            },
            notes=notes,
            _relabel=self,
            _segments=tuple(
                (e.spans[alone].ravel(), e.vectors[alone].astype(np.float16).ravel())
                for e in self.evidence
                for alone in [(e.segments.counts == 1) & e.vectors.any(axis=1)]
            ),
            _max_speakers=count.most,
        )


def evidence_of(result: Diarization) -> Sequence[Evidence]:
    """None is left in a result that was read from a file, or made by community-1."""
    return result._relabel.evidence if isinstance(result._relabel, Timeline) else ()


def _turns(
    spans: Float64, speakers: Ints, confidence: Float32, names: dict[int, str]
) -> tuple[Turn, ...]:
    """Joins the stretches of one speaker that touch."""
    order = np.nonzero(speakers.T >= 0)[::-1]
    rows = zip(
        spans[order[0]].tolist(), speakers[order].tolist(), confidence[order].tolist(), strict=True
    )
    turns = join_turns(
        Turn(start, end, names[speaker], sure) for (start, end), speaker, sure in rows
    )
    places = {name: place for place, name in enumerate(names.values())}
    return tuple(sorted(turns, key=lambda turn: (turn.start, places[turn.speaker])))
