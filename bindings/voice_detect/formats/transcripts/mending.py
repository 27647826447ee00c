"""Times that cannot be right, and times on another clock than the recording's."""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...errors import InputError
from ...results import Diarization, Region, join_spans
from ...words import Cue, Transcript, Word, letters
from .timing import Timed

BACK_SECONDS = 0.5  # recognisers' times step back this far without being wrong
OUTSIDE_SECONDS = 2.0  # and their words lie this far outside their segment
WINDOW_SECONDS = 30.0  # Whisper's: it may stretch a segment over one, or time words in its padding
FASTEST = 100.0  # letters a second; people say about 12


def mend_times(segments: Sequence[Timed]) -> tuple[list[Timed], list[str]]:
    """The segments in order, less their impossible times; and the texts that lost a time."""
    wrong: list[str] = []
    segments = [_within(segment, 0.0, math.inf, wrong) for segment in segments]
    if strays := _strays(segments):
        segments = _reordered(segments, strays, wrong)
    mended = []
    for segment, following in zip(segments, [*segments[1:], None], strict=False):
        text, start, end = segment[:3]
        if start is not None and end is not None:
            hasty = " " in text.strip() and letters(text) > FASTEST * (end - start)
            covers = following and following.start is not None and following.start < end
            if hasty or (covers and end - start > WINDOW_SECONDS + letters(text)):
                wrong.append(text)
                end = None
        bounds = start or 0.0, math.inf if end is None else end
        words = [_within(word, *bounds, wrong) for word in segment.words]
        for at in _strays(words):
            words[at] = _untimed(words[at], wrong)
        mended.append(segment._replace(end=end, words=words))
    return mended, wrong


def _untimed(entry: Timed, wrong: list[str]) -> Timed:
    wrong.append(entry.text)
    return entry._replace(start=None, end=None)


def _within(entry: Timed, first: float, last: float, wrong: list[str]) -> Timed:
    start, end = entry.start, entry.end
    if start is not None and (
        not first - OUTSIDE_SECONDS <= start <= last + OUTSIDE_SECONDS
        or (end is not None and end < start - 0.05)  # more than rounding
    ):
        return _untimed(entry, wrong)
    if end is not None and end > last + WINDOW_SECONDS:
        wrong.append(entry.text)
        end = None
    return entry._replace(start=start and max(0.0, start), end=end and max(0.0, end))


def _strays(entries: Sequence[Timed]) -> list[int]:
    """The fewest entries without which the starts are in order."""
    starts = {at: entry.start for at, entry in enumerate(entries) if entry.start is not None}
    latest = -math.inf
    if all(start >= (latest := max(latest, start)) - BACK_SECONDS for start in starts.values()):
        return []
    ends: list[int] = []  # of the best run of each length
    before = {}
    for at, start in starts.items():
        length = bisect_right(ends, start, key=starts.__getitem__)
        before[at] = ends[length - 1] if length else -1
        ends[length : length + 1] = [at]
    at = ends[-1]
    while at >= 0:
        del starts[at]
        at = before[at]
    return list(starts)


def _reordered(segments: list[Timed], strays: list[int], wrong: list[str]) -> list[Timed]:
    """A stray that fits into a pause was only listed in the wrong place, as when the transcripts
    of two channels are joined. One that does not has the wrong time."""
    spans = {
        at: (s.start, s.end or s.start) for at, s in enumerate(segments) if s.start is not None
    }
    steps_back = (
        b for a, b in itertools.pairwise(spans) if spans[b][0] < spans[a][0] - BACK_SECONDS
    )
    kept, lost = sorted(spans.keys() - strays), []
    for at in sorted({*strays, *steps_back}):
        middle = sum(spans[at]) / 2
        after = bisect_left(kept, middle, key=lambda other: spans[other][0])
        covered = any(o != at and middle < spans[o][1] for o in kept[max(0, after - 2) : after])
        if covered or spans[at][0] > spans[kept[-1]][1] + WINDOW_SECONDS:
            lost.append(at)
    if len(lost) > max(2, len(segments) / 4):
        raise InputError(
            f"its times run backwards at {segments[lost[0]].text.strip()[:30]!r} and in "
            f"{len(lost) - 1} more places; do they start again with each part of the recording?"
        )
    for at in lost:
        segments[at] = _untimed(segments[at], wrong)
    clock = 0.0
    places = [clock := (clock if s.start is None else s.start) for s in segments]
    return [segments[at] for at in np.argsort(places, kind="stable")]


def past_gaps(cues: Sequence[Cue], gaps: Sequence[Region]) -> tuple[Cue, ...]:
    """Cues that were timed without these stretches of the recording, on its own clock."""
    skipped: list[float] = np.cumsum([0.0, *(end - start for start, end in gaps)]).tolist()
    seams = [gap.start - before for gap, before in zip(gaps, skipped, strict=False)]

    def moved(time: float, near: float) -> float:
        return round(time + skipped[bisect_right(seams, near)], 3)

    def word_moved(word: Word) -> Word:  # whole: no word is spoken across a gap
        middle = (word.start + word.end) / 2
        return replace(word, start=moved(word.start, middle), end=moved(word.end, middle))

    def cue_moved(cue: Cue) -> Cue:
        if words := tuple(map(word_moved, cue.words)):
            end = max(word.end for word in words)
            return replace(cue, start=words[0].start, end=end, words=words)
        inset = min(BACK_SECONDS, (cue.end - cue.start) / 2)  # an edge may just cross a seam
        start, end = moved(cue.start, cue.start + inset), moved(cue.end, cue.end - inset)
        return replace(cue, start=start, end=end)

    return tuple(map(cue_moved, cues))


def on_recordings_clock(transcript: Transcript, result: Diarization) -> tuple[Cue, ...]:
    """Whisper counts decoded samples, and people who write subtitles follow the player. Either
    can write any format, so the format decides only if the speech does not."""
    if not (result.gaps and result.turns and transcript.cues):
        return transcript.cues
    speech, _ = join_spans(np.array([(turn.start, turn.end) for turn in result.turns]))
    spoken = np.cumsum([0.0, *np.diff(speech)[:, 0]]).repeat(2)[1:-1]  # at each start and end

    def seconds_in_speech(cues: Sequence[Cue]) -> float:
        spans = [(part.start, part.end) for cue in cues for part in cue.words or [cue]]
        return float(np.diff(np.interp(spans, speech.ravel(), spoken)).sum())

    shifted = past_gaps(transcript.cues, result.gaps)
    gain = seconds_in_speech(shifted) - seconds_in_speech(transcript.cues)
    shift = gain > 0 if abs(gain) > BACK_SECONDS else transcript.counts_samples
    return shifted if shift else transcript.cues
