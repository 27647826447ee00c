"""Reading SRT and WebVTT, also those that show the same words again and again.

Cues are found by their time lines, so blank lines do not matter.
"""

import html
import itertools
import re
from collections.abc import Iterator, Sequence

from ...errors import InputError
from ...words import Transcript, bare, letters, tidy
from .building import build_transcript
from .timing import Timed

TOUCH_SECONDS = 0.5

_TIME = r"(?:(\d{1,4}):)?(\d{1,3}):(\d{1,2})(?:[.,](\d{1,9}))?"
_ARROW = r"(?:-{1,3} ?>|[\u2013\u2014]>|\u2192)"  # word processors change "-->"
_TIME_LINE = re.compile(rf"{_TIME}\s*{_ARROW}\s*{_TIME}(?:\s.*)?")
_BROKEN_TIME_LINE = re.compile(
    r"-?\d+:\d[\d:.,]*\s*-->.*"  # a start and an arrow
    r"|\S*\s*-->\s*-?\d+:\d\d.*"  # an arrow and an end
    r"|-?\d+:\d\d:\d\d[.,]\d+(\W*|\D{1,5}\d+:\d\d.*)"  # times without their arrow
)
# Only real markup goes: "<inaudible>" and "a < b" are text.
_SRT_MARKUP = re.compile(r"</?[biu]>|</?font\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_MARKUP = re.compile(
    r"</?(?:[bciu]|ruby|rt)(?:\.[^<>\s]*)?>|</?(?:v|lang)(?:[.\s][^<>]*)?>|<\d+:[\d:.]+>"
)
_VOICE = re.compile(r"<v(?:\.[^<>\s]*)?\s([^<>]*)>")
_WORD_TIME = re.compile(f"<{_TIME}>")
_HIGHLIGHT = re.compile(r"<(?:u|font color[^<>]*)>([^<>]*)</(?:u|font)>")
_VTT_BLOCK = re.compile(r"NOTE(\s|$)|(STYLE|REGION)$")


def parse_subtitles(text: str, *, vtt: bool = False) -> Transcript:
    lines = [line.strip() for line in text.split("\n")]
    signed = text.lstrip()[:6].upper() == "WEBVTT"
    vtt |= signed
    times = {at: match for at, line in enumerate(lines) if (match := _TIME_LINE.fullmatch(line))}
    for at, line in enumerate(lines):
        if at not in times and _BROKEN_TIME_LINE.fullmatch(line):
            raise InputError(f"line {at + 1}: expected times such as 00:01:02,500 --> 00:01:04,000")
    if not times:
        if text.strip() and not signed:
            raise InputError("no timed text; expected Whisper's JSON, SRT or WebVTT")
        return Transcript(())

    before = [line for line in lines[: min(times)] if line]
    numbered = bool(before) and before[-1].isdigit()
    captions, lit = [], []
    for (at, match), stop in zip(times.items(), [*list(times)[1:], None], strict=True):
        body = lines[at + 1 : stop]
        if stop is not None:
            body = _without_next_name(body, numbered=numbered, vtt=vtt)
        marked = "\n".join(map(tidy, filter(None, _without_blocks(body) if vtt else body)))
        fields = match.groups("0")
        caption = _caption(marked, _seconds(*fields[:4]), _seconds(*fields[4:]), vtt)
        if caption.text:
            captions.append(caption)
            parts = _HIGHLIGHT.split(marked)
            lit.append([_plain(part, vtt) for part in parts] if len(parts) == 3 else [])
    spoken = _without_repeats(_without_lingering(list(_joined_highlights(captions, lit))))
    return build_transcript(spoken, counts_samples=False)


def _plain(marked: str, vtt: bool) -> str:
    return html.unescape(_VTT_MARKUP.sub("", marked)) if vtt else _SRT_MARKUP.sub("", marked)


def _caption(marked: str, start: float, end: float, vtt: bool) -> Timed:
    """With the label of its voice tag, and the pieces between WebVTT's times of words."""
    voices = {tidy(html.unescape(name)).removesuffix("?") for name in _VOICE.findall(marked)}
    voice = voices.pop() if vtt and len(voices) == 1 else None
    times = [start, *(_seconds(*match.groups("0")) for match in _WORD_TIME.finditer(marked)), end]
    texts = [_plain(part, vtt) for part in _WORD_TIME.split(marked)[::5]]
    pieces = list(map(Timed, texts, times, times[1:])) if vtt and len(texts) > 1 else []
    return Timed(_plain(marked, vtt).strip(), start, end, voice or None, words=pieces)


def _without_next_name(body: list[str], *, numbered: bool, vtt: bool) -> list[str]:
    """Drops the following cue's number, or WebVTT identifier, from the end of a cue's lines."""
    filled = [at for at, line in enumerate(body) if line]
    if not filled:
        return body
    last = filled[-1]
    touches = last == len(body) - 1
    stands_apart = touches and last > 0 and not body[last - 1]
    if body[last].isdigit():
        is_name = stands_apart or (numbered and (touches or len(filled) > 1))
    else:
        is_name = vtt and stands_apart
    return body[:last] if is_name else body


def _without_blocks(body: list[str]) -> list[str]:
    """Drops WebVTT's comments and styles, which run from one blank line to the next."""
    kept, skipping = [], False
    for at, line in enumerate(body):
        if at and not body[at - 1]:
            skipping = bool(_VTT_BLOCK.match(line))
        if not skipping:
            kept.append(line)
    return kept


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return round(int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}"), 3)


def _without_lingering(captions: Sequence[Timed]) -> list[Timed]:
    """YouTube's other form leaves each line on screen while the next is spoken."""
    pairs = [(caption, after.start or 0) for caption, after in itertools.pairwise(captions)]
    lingers = [(c.start or 0) < following < (c.end or 0) - TOUCH_SECONDS for c, following in pairs]
    if sum(lingers) < max(2, len(pairs) * 2 / 3):
        return list(captions)
    cut = (
        c._replace(end=end) if late else c for (c, end), late in zip(pairs, lingers, strict=True)
    )
    return [*cut, captions[-1]]


def _without_repeats(captions: Sequence[Timed]) -> list[Timed]:
    """YouTube's captions keep the last line on screen, and live ones grow word by word.

    People repeat themselves too, so this holds only for a file in which many captions carry text
    over, and some add to it.
    """
    carried = [0, *itertools.starmap(_carried, itertools.pairwise(captions))]
    pairs = list(zip(captions, carried, strict=False))
    adds = any(0 < count < len(caption.text) for caption, count in pairs)
    if not adds or sum(map(bool, carried)) < max(2, len(captions) / 3):
        return list(captions)
    new = []
    for caption, count in pairs:
        first = [piece._replace(text=piece.text[count:]) for piece in caption.words[:1]]
        new.append(caption._replace(text=caption.text[count:], words=[*first, *caption.words[1:]]))
    return [caption for caption in new if caption.text.strip()]


def _carried(before: Timed, caption: Timed) -> int:
    """How many of the caption's first characters are the last lines of the one before."""
    if abs((caption.start or 0) - (before.end or 0)) <= TOUCH_SECONDS:
        lines, text = before.text.split("\n")[-4:], caption.text.replace("\n", " ")
        for shown in (" ".join(lines[first:]) for first in range(len(lines))):
            if f"{text} ".startswith(f"{shown} "):
                return len(shown)
    return 0


def _joined_highlights(captions: Sequence[Timed], lit: Sequence[Sequence[str]]) -> Iterator[Timed]:
    """Whisper's --highlight_words repeats a subtitle for each word, which thereby has a time.

    `lit` has each caption's text before, in and after its highlight, or nothing.
    """
    for _, same in itertools.groupby(zip(captions, lit, strict=True), lambda pair: pair[0].text):
        run = list(same)
        if len({tuple(parts) for _, parts in run if parts}) < 2:
            yield from (caption for caption, _ in run)
            continue
        whole, words, done = run[0][0], list[Timed](), 0  # done: characters that have been lit
        for caption, parts in run:
            if parts and len(parts[0]) < done:  # the same words are said again
                yield _lit(whole, words)
                whole, words, done = caption, [], 0
            if parts:
                words.append(Timed(parts[0][done:], None, None))
                words.append(Timed(parts[1], caption.start, caption.end))
                done = len(parts[0]) + len(parts[1])
            whole = whole._replace(end=caption.end)
        yield _lit(whole, words)


def _lit(whole: Timed, words: list[Timed]) -> Timed:
    rest = bare(whole.text)[sum(letters(word.text) for word in words) :]
    return whole._replace(words=[w for w in [*words, Timed(rest, None, None)] if tidy(w.text)])
