"""What Whisper, faster-whisper, WhisperX, OpenAI's API, transformers and whisper.cpp give."""

import contextlib
import json
import math
import re
import statistics
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import InputError
from ...results import MAX_SECONDS
from ...words import Transcript, Word, letters
from .building import build_transcript
from .timing import Timed, make_cue, segments_of, whole_words

WORD_SECONDS = 1.0  # most words are shorter, and most segments longer

# Where each program keeps its list of segments, or of words.
_LISTS = ("segments", "chunks", "transcription", "word_segments", "words")
_READ = {"text", "word", "start", "end", "speaker", "timestamp", "timestamps", "offsets", "tokens"}
_CONTROL_TOKEN = re.compile(r"\[_\w+\]|<\|.*\|>")  # whisper.cpp's [_BEG_] and [_TT_150]


def parse_document(document: object) -> Transcript:
    """A recogniser's whole result, or a list of its segments or words."""
    if isinstance(document, tuple) and len(document) == 2 and hasattr(document[1], "language"):
        document = document[0]  # faster-whisper's (segments, info)
    lists = {key: found for key in _LISTS if (found := _field(document, key)) is not None}
    if not lists and not isinstance(document, Mapping):
        lists = {"the transcript": document}
    text = _field(document, "text")
    for key, found in lists.items():
        if items := _listed(found, key):
            loose_words = _words(lists.get("words") if key == "segments" else None)
            segments = _segments(items, loose_words, text, only_words=key == "words")
            return build_transcript(segments, counts_samples=not _field(document, "format_version"))
    if text or not (lists or text == ""):
        raise InputError('no timed text; expected "segments", "chunks" or "words"')
    return Transcript(())


def _segments(
    items: list[Any], loose_words: list[Timed], text: object, *, only_words: bool
) -> list[Timed]:
    """`loose_words` are those that OpenAI's API lists beside its segments, not in them."""
    entries = [_timed(item, f"entry {number}") for number, item in enumerate(items, 1)]
    if all(entry.start is None for entry in entries):
        raise InputError('no entry has a "start" time')
    words = [_words(_field(item, "words")) for item in items]
    if not any(words) and not loose_words and (only_words or _are_words(entries)):
        return segments_of(_as_written(entries, text) if isinstance(text, str) else entries)
    if not any(words):
        words, clock = list(map(_tokens, items)), 0.0
        starts = [clock := (entry.start or clock) for entry in entries]
        for word in loose_words:
            clock = clock if word.start is None else (word.start + (word.end or word.start)) / 2
            words[max(0, bisect_right(starts, clock) - 1)].append(word)
    return [
        entry._replace(words=[word._replace(speaker=None) for word in own])
        for entry, own in zip(entries, words, strict=True)
    ]


def _as_written(words: list[Timed], text: str) -> list[Timed]:
    """Bare words, with the punctuation and the spaces that only the whole `text` has."""
    if not text.strip() or letters(text) < sum(letters(word.text) for word in words):
        return words
    times = [time for word in words for time in (word.start, word.end) if time is not None]
    whole = make_cue(text, min(times), max(times), words)
    spaces = [" ", *(" " * piece.endswith(" ") for piece in whole.pieces())]
    return [
        Timed(space + word.text, word.start, word.end, word.speaker, word.extra)
        for space, word in zip(spaces, whole.words, strict=False)
    ] or words


def _tokens(item: object) -> list[Timed]:
    """The words of a segment of whisper.cpp's full JSON. Whisper's tokens are only numbers."""
    listed = _field(item, "tokens")
    if not isinstance(listed, list) or not any(_field(token, "offsets") for token in listed):
        return []
    return whole_words([t for t in _words(listed) if t.text and not _CONTROL_TOKEN.match(t.text)])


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
    label = _field(item, "speaker")
    label = str(label).strip() or None if isinstance(label, str | int) else None
    return Timed(text, _seconds(start, unit, name), _seconds(end, unit, name), label, _extra(item))


def _extra(item: Any) -> dict[str, Any]:
    """A word's other fields, as far as JSON can hold them."""
    if isinstance(item, Word):
        return dict(item.extra)
    if not isinstance(item, Mapping):
        item = getattr(item, "__dict__", None) or getattr(item, "_asdict", dict)()
    kept = {}
    for key, value in item.items():
        if key not in _READ and key != "words":
            with contextlib.suppress(TypeError, ValueError, AttributeError, RecursionError):
                written = json.dumps(value, allow_nan=False, default=lambda array: array.tolist())
                kept[str(key)] = json.loads(written)
    return kept


def _seconds(value: Any, unit: float, name: str) -> float | None:
    """WhisperX leaves out, or writes NaN for, the times of words that it could not align."""
    try:
        seconds = math.nan if value is None else float(value) * unit
    except (TypeError, ValueError, OverflowError):
        seconds = math.inf
    if abs(seconds) > MAX_SECONDS:
        raise InputError(f"{name}: {str(value)[:30]!r} is not a number of seconds")
    return None if math.isnan(seconds) else round(seconds, 3)


def _field(item: object, key: str) -> Any:
    return item.get(key) if isinstance(item, Mapping) else getattr(item, key, None)


def _listed(items: object, name: str) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list")
    return list(items)
