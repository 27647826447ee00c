"""The JSON of Whisper, WhisperX, OpenAI's API, transformers and whisper.cpp."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import InputError
from ...results import MAX_SECONDS
from ...words import Cue, letters
from .timing import Timed, cues_from_words, make_cue

WORD_SECONDS = 1.0  # most words are shorter, and most segments longer

# Where each program keeps its list of segments, or of words.
_LISTS = ("segments", "chunks", "transcription", "word_segments", "words")


def parse_document(document: object) -> list[Cue]:
    """The cues of a recogniser's whole result, or of a list of its segments or words."""
    lists = {key: found for key in _LISTS if (found := _field(document, key)) is not None}
    if not lists and not isinstance(document, Mapping):
        return _cues(_listed(document, "the transcript"), [])
    text = _field(document, "text")
    for key, found in lists.items():
        if items := _listed(found, key):
            if key == "words" and isinstance(text, str):
                return _punctuated(_cues(items, []), _words(items), text)
            return _cues(items, _words(lists.get("words") if key == "segments" else None))
    if text or not (lists or text == ""):
        raise InputError('no timed text; expected "segments", "chunks" or "words"')
    return []


def _punctuated(cues: list[Cue], words: list[Timed], text: str) -> list[Cue]:
    """OpenAI's API lists bare words, and has their punctuation only in its whole `text`."""
    if not cues or letters(text) < sum(letters(cue.text) for cue in cues):
        return cues
    whole = make_cue(text, cues[0].start, cues[-1].end, words)
    return cues_from_words([Timed(w.text, w.start, w.end) for w in whole.words]) or [whole]


def _cues(items: list[Any], loose_words: list[Timed]) -> list[Cue]:
    """`loose_words` are those that OpenAI's API lists beside its segments, not in them."""
    segments = [_timed(item, f"entry {number}") for number, item in enumerate(items, 1)]
    words = [_words(_field(item, "words")) for item in items]
    if segments and all(segment.start is None for segment in segments):
        raise InputError('no entry has a "start" time')
    if not any(words) and not loose_words and _are_words(segments):
        return cues_from_words(segments)

    starts, clock = [], 0.0
    for segment in segments:
        starts.append(clock if segment.start is None else segment.start)
        clock = starts[-1] if segment.end is None else segment.end
    if not any(words):
        for word in loose_words:
            clock = clock if word.start is None else (word.start + (word.end or word.start)) / 2
            words[max(0, bisect_right(starts, clock) - 1)].append(word)
    cues = (
        make_cue(segment.text, start, following if segment.end is None else segment.end, own)
        for segment, own, start, following in zip(
            segments, words, starts, [*starts[1:], None], strict=False
        )
    )
    return [cue for cue in cues if cue.text]


def _are_words(entries: list[Timed]) -> bool:
    """Some programs list words and segments under one name. Spaces tell them apart, and in
    scripts without spaces the lengths do."""
    spaced = sum(" " in entry.text.strip() for entry in entries)
    lengths = [b - a for _, a, b, *_ in entries if a is not None and b is not None]
    return spaced <= len(entries) / 10 and statistics.median(lengths or [0]) <= WORD_SECONDS


def _words(items: object) -> list[Timed]:
    listed = [] if items is None else _listed(items, "words")
    return [_timed(item, f"word {number}") for number, item in enumerate(listed, 1)]


def _timed(item: Any, name: str) -> Timed:
    if isinstance(item, tuple | list) and len(item) == 3 and not hasattr(item, "start"):
        text, start, end = item
    else:
        text = _field(item, "text") if _field(item, "word") is None else _field(item, "word")
        start, end = _field(item, "start"), _field(item, "end")
    if not isinstance(text, str):
        raise InputError(f'{name} has no "text" or "word", and is not (text, start, end)')
    unit = 1.0
    if isinstance(pair := _field(item, "timestamp"), tuple | list) and len(pair) == 2:
        start, end = pair
    elif offsets := _field(item, "offsets"):
        start, end, unit = _field(offsets, "from"), _field(offsets, "to"), 0.001
    name += f" ({text.strip()[:30]!r})"
    return Timed(text, _seconds(start, unit, name), _seconds(end, unit, name))


def _seconds(value: Any, unit: float, name: str) -> float | None:
    """WhisperX leaves out, or writes NaN for, the times of words that it could not align."""
    try:
        seconds = math.nan if value is None else float(value) * unit
    except (TypeError, ValueError, OverflowError):
        seconds = math.inf
    if abs(seconds) > MAX_SECONDS:
        raise InputError(f"{name}: {str(value)[:30]!r} is not a number of seconds")
    return None if math.isnan(seconds) else round(max(0.0, seconds), 3)


def _field(item: object, key: str) -> Any:
    return item.get(key) if isinstance(item, Mapping) else getattr(item, key, None)


def _listed(items: object, name: str) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list")
    return list(items)
