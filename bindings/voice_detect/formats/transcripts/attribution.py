"""Giving each word its speaker, and splitting cues where the speaker changes."""

import os
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ...arguments import checked
from ...errors import Note
from ...files import StrPath
from ...results import Diarization, Turn
from ...words import Cue, Transcript, Word, ends_sentence, split_words
from .reading import read_transcript
from .recognisers import parse_document
from .timing import respell, shares, timed_words

# `object` is a recogniser's own result, which is told by its fields.
TranscriptLike: TypeAlias = Transcript | StrPath | Mapping[str, Any] | Iterable[Any] | object

GUESS_SECONDS = 0.5  # how far off the time of a word may be, if it was spread over its cue
MOST_WORDS_MOVED = 6
OVERRUN_SECONDS = 30.0  # Whisper pads its last window, and may time words in the padding


@checked
def assign_speakers(
    result: Diarization,
    transcript: TranscriptLike,
) -> Transcript:
    """The transcript with a speaker for every word, and one speaker in every cue.

    Takes a `Transcript`, a file, what Whisper returns, or timed words: `(text, start, end)`
    tuples, or dicts or objects with `word` (or `text`), `start` and `end`.
    """
    if isinstance(transcript, str | os.PathLike):
        transcript = read_transcript(transcript)
    elif not isinstance(transcript, Transcript):
        transcript = Transcript(tuple(parse_document(transcript)))
    notes = []
    last = max((cue.start for cue in transcript.cues), default=0.0)
    if last > result.duration + OVERRUN_SECONDS:
        message = (
            f"the transcript runs past {last:.0f} s, but {result.file or 'the audio'} ends at "
            f"{result.duration:.0f} s; is it of another recording?"
        )
        notes.append(Note("mismatch", message).warn())
    if result.turns and not transcript.cues:
        message = f"the transcript is empty, but {result.file or 'the audio'} holds speech"
        notes.append(Note("mismatch", message).warn())
    floor, own_turns = _Floor(result.exclusive), defaultdict(list)
    for turn in result.turns:
        own_turns[turn.speaker].append(turn)
    talk: dict[str | None, _Floor] = {name: _Floor(turns) for name, turns in own_turns.items()}
    cues: list[Cue] = []
    for cue in map(respell, transcript.cues):
        words = cue.words or _spread(cue, floor)
        speakers = [floor.speaker(word) for word in words]
        _snap(words, speakers, talk, reach=0.0 if cue.words else GUESS_SECONDS)
        cues += replace(cue, words=words).spoken_by(speakers) if words else ()
    return Transcript(tuple(cues), tuple(notes))


class _Floor:
    """Who has the floor when, from turns that are in order and do not overlap."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        self._starts = [turn.start for turn in turns]
        self._ends = [turn.end for turn in turns]

    def during(self, start: float, end: float) -> Sequence[Turn]:
        return self._turns[bisect_right(self._ends, start) : bisect_left(self._starts, end)]

    def speaker(self, word: Word) -> str | None:
        """Whoever speaks longest during the word; in a pause, the nearer neighbour."""
        seconds: dict[str, float] = {}
        for turn in self.during(word.start, word.end):
            shared = min(turn.end, word.end) - max(turn.start, word.start)
            seconds[turn.speaker] = seconds.get(turn.speaker, 0.0) + shared
        if seconds:
            return max(seconds, key=seconds.__getitem__)
        after = bisect_right(self._ends, word.start)
        around = self._turns[max(0, after - 1) : after + 1]
        nearest = min(
            around, key=lambda t: max(t.start - word.end, word.start - t.end), default=None
        )
        return nearest.speaker if nearest else None


def _spread(cue: Cue, floor: _Floor) -> tuple[Word, ...]:
    """Spreads words that have no times over the speech in their cue, in proportion to length."""
    if not (texts := split_words(cue.text)):
        return ()
    turns = floor.during(cue.start, cue.end)
    spans = np.clip([(t.start, t.end) for t in turns] or [(cue.start, cue.end)], cue.start, cue.end)
    spoken = np.cumsum([0.0, *(spans[:, 1] - spans[:, 0])])  # at each span's start and end
    times = np.interp(shares(texts) * spoken[-1], spoken.repeat(2)[1:-1], spans.ravel())
    return timed_words(texts, times)


def _snap(
    words: Sequence[Word],
    speakers: list[str | None],
    talk: Mapping[str | None, _Floor],
    *,
    reach: float,
) -> None:
    """Moves each change of speaker to the nearest end of a sentence or of the cue, if the times
    allow it: the one who gains words must be talking within `reach` seconds of each one's middle.
    """
    changes = [at for at in range(1, len(words)) if speakers[at] != speakers[at - 1]]
    if not changes:
        return
    stops = [0, *(at for at, word in enumerate(words[:-1], 1) if ends_sentence(word.text))]
    stops.append(len(words))
    for change, (before, after) in [(at, speakers[at - 1 : at + 1]) for at in changes]:
        around = bisect_left(stops, change)
        stop = min(stops[around - 1 : around + 1], key=lambda at: abs(at - change))
        first, last = sorted((change, stop))
        gainer = before if change < stop else after
        if last - first <= MOST_WORDS_MOVED and gainer in talk:
            middles = ((word.start + word.end) / 2 for word in words[first:last])
            if all(talk[gainer].during(time - reach, time + reach) for time in middles):
                speakers[first:last] = [gainer] * (last - first)
