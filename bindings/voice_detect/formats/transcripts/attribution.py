"""Giving each word its speaker, and splitting cues where the speaker changes."""

import itertools
import os
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...arguments import checked
from ...errors import Note
from ...results import Diarization, Turn
from ...words import Cue, Transcript, TranscriptLike, Word, ends_sentence, letters, split_words
from .labels import possible_label, suggested_names
from .mending import FASTEST, WINDOW_SECONDS, on_recordings_clock
from .reading import read_transcript
from .recognisers import parse_document
from .timing import respell, shares, timed_words

GUESS_SECONDS = 0.5  # how far off a word may be that was spread over its cue, or that opens a turn
MOST_WORDS_MOVED = 6
FAR_SECONDS = 3.0  # from any speech; nearer, the fault may lie in the times or in the diarization


@checked
def assign_speakers(result: Diarization, transcript: TranscriptLike) -> Transcript:
    """The transcript with a speaker for every word, and one speaker in every cue.

    Takes a `Transcript`, a file, what Whisper or faster-whisper returns, or timed words:
    `(text, start, end)` tuples, or dicts or objects with `word` (or `text`), `start` and `end`.
    """
    if isinstance(transcript, str | os.PathLike):
        transcript = read_transcript(transcript)
    elif not isinstance(transcript, Transcript):
        transcript = parse_document(transcript)
    floor = _Floor(result.exclusive)
    given = [_unlabelled(respell(cue), result) for cue in on_recordings_clock(transcript, result)]
    given = [cue for cue in given if cue.text.strip()]
    timed = [cue if cue.words else replace(cue, words=_spread(cue, floor)) for cue in given]
    words = [word for cue in timed for word in cue.words]
    guessed = [not cue.words for cue, own in zip(given, timed, strict=True) for _ in own.words]
    speakers, stops = list(map(floor.speaker, words)), _stops(timed)
    _snap(words, speakers, stops, guessed, result)
    for first, stop in itertools.pairwise(stops):
        if 2 * sum(not floor.near(word, FAR_SECONDS) for word in words[first:stop]) > stop - first:
            for at, word in enumerate(words[first:stop], first):
                if not floor.during(middle := (word.start + word.end) / 2, middle):
                    speakers[at] = None
    left = iter(speakers)
    cues = [part for cue in timed for part in cue.spoken_by([next(left) for _ in cue.words])]
    names = {old: new for old, new in suggested_names(cues).items() if new not in result.speakers}
    notes = [Note("mismatch", message).warn() for message in _mismatches(result, cues)]
    return Transcript(tuple(cues), tuple(dict.fromkeys([*transcript.notes, *notes])), names)


def _mismatches(result: Diarization, cues: Sequence[Cue]) -> Iterator[str]:
    audio = result.file or "the audio"
    if (last := max((cue.start for cue in cues), default=0.0)) > result.duration + WINDOW_SECONDS:
        yield (
            f"the transcript runs past {last:.0f} s, but {audio} ends at {result.duration:.0f} s; "
            "is it of another recording?"
        )
    elif result.turns and not cues:
        yield f"the transcript is empty, but {audio} holds speech"
    elif result.turns and (unspoken := [cue for cue in cues if cue.speaker is None]):
        yield (
            f"{audio} has no speech near {unspoken[0].text[:30]!r} at {unspoken[0].start:.0f} s "
            f"({len(unspoken)} in all); such text may be invented, and has no speaker"
        )


def _unlabelled(cue: Cue, result: Diarization) -> Cue:
    """One label alone does not show that a transcript has labels, unless it is a speaker's name."""
    label = None if cue.words or cue.label else possible_label(cue.text)
    if label and label.name in result.speakers and (text := cue.text[label.length :]):
        return replace(cue, text=text, label=label.name)
    return cue


class _Floor:
    """Who has the floor when, from turns that are in order and do not overlap."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        self._starts = [turn.start for turn in turns]
        self._ends = [turn.end for turn in turns]

    def during(self, start: float, end: float) -> Sequence[Turn]:
        return self._turns[bisect_right(self._ends, start) : bisect_left(self._starts, end)]

    def near(self, word: Word, seconds: float) -> Sequence[Turn]:
        return self.during(word.start - seconds, word.end + seconds)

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
    texts, whole = split_words(cue.text), [(cue.start, cue.end)]
    turns = floor.during(cue.start, cue.end)
    spans = np.clip([(t.start, t.end) for t in turns] or whole, cue.start, cue.end)
    if letters(cue.text) > FASTEST / 2 * np.diff(spans).sum():  # too little speech to hold them
        spans = np.array(whole)
    spoken = np.cumsum([0.0, *(spans[:, 1] - spans[:, 0])])  # at each span's start and end
    times = np.interp(shares(texts) * spoken[-1], spoken.repeat(2)[1:-1], spans.ravel())
    return timed_words(texts, times)


def _stops(cues: Sequence[Cue]) -> list[int]:
    """Where sentences and cues meet, in words. A sentence's first word stays with the rest."""
    stops, done, sentence = [0], 0, -1  # the last: where a sentence is known to have begun
    for cue in cues:
        for piece in cue.pieces():
            done += 1
            if ends_sentence(piece):
                stops.append(sentence := done)
        if done > max(stops[-1], sentence + 1):
            stops.append(done)
    return stops if stops[-1] == done else [*stops, done]


def _snap(
    words: Sequence[Word],
    speakers: list[str | None],
    stops: Sequence[int],
    guessed: Sequence[bool],
    result: Diarization,
) -> None:
    """Moves each change of speaker to the nearest stop, if the times of the words allow it."""
    own_turns = defaultdict(list)
    for turn in result.turns:
        own_turns[turn.speaker].append(turn)
    talk: dict[str | None, _Floor] = defaultdict(lambda: _Floor(()))
    talk.update({name: _Floor(turns) for name, turns in own_turns.items()})

    def may_go(at: int, gainer: str | None, alone: bool) -> bool:
        middle, reach = (words[at].start + words[at].end) / 2, GUESS_SECONDS * guessed[at]
        if talk[gainer].during(middle - reach, middle + reach):
            return True
        # Recognisers time the word at a change into the pause, or the edge of a longer turn.
        return all(
            alone
            and min(middle - turn.start, turn.end - middle) < GUESS_SECONDS
            and turn.duration > words[at].end - words[at].start + 2 * GUESS_SECONDS
            for turn in talk[speakers[at]].during(middle, middle)
        )

    changes = [at for at in range(1, len(words)) if speakers[at] != speakers[at - 1]]
    for change, (before, after) in [(at, speakers[at - 1 : at + 1]) for at in changes]:
        around = bisect_left(stops, change)
        stop = min(stops[around - 1 : around + 1], key=lambda at: abs(at - change))
        moved, gainer = range(*sorted((change, stop))), before if change < stop else after
        if len(moved) <= MOST_WORDS_MOVED and all(
            may_go(i, gainer, len(moved) == 1) for i in moved
        ):
            speakers[moved.start : moved.stop] = [gainer] * len(moved)
