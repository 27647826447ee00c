"""SRT and WebVTT. Cues are found by their time lines, so blank lines do not matter."""

import html
import re
from collections.abc import Callable, Iterator

from ..errors import InputError
from ..words import Transcript, tidy
from .document import Document, clock, one_line
from .transcripts.building import build_transcript
from .transcripts.captions import joined_highlights, without_lingering, without_repeats
from .transcripts.timing import Timed
from .transcripts.wrapping import wrap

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
    spoken = without_repeats(without_lingering(list(joined_highlights(captions, lit))))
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


def write_srt(document: Document) -> str:
    def shown(speaker: str, text: str) -> str:
        return re.sub("--+>", "->", text)  # SRT has no escapes, and the arrow would open a cue

    cues = enumerate(_subtitles(document, shown, decimal=","), 1)
    return "".join(f"{number}\n{cue}" for number, cue in cues)


def write_vtt(document: Document) -> str:
    def shown(speaker: str, text: str) -> str:
        # Players do not show the voice tag. A space keeps its end from completing an arrow.
        voice = html.escape(speaker, quote=False) + " " * speaker.endswith("--")
        return f"<v {voice}>{html.escape(text, quote=False)}"

    return "WEBVTT\n\n" + "".join(_subtitles(document, shown, decimal="."))


def _subtitles(document: Document, shown: Callable[[str, str], str], decimal: str) -> Iterator[str]:
    """In order of time, with a name where the speaker changes; without words, only names."""
    parts: list[tuple[float, float, str, str]] = []
    for cue in sorted(document.cues, key=lambda cue: cue.start):
        speaker = cue.speaker or ""
        if not cue.text.strip():
            parts.append((cue.start, cue.end, speaker, speaker))
            continue
        for start, end, lines in wrap(cue, named=not parts or parts[-1][2] != speaker):
            parts.append((start, end, speaker, "\n".join(filter(None, map(one_line, lines)))))
    for start, end, speaker, text in parts:
        end = max(end, start + 0.001)  # players drop a cue that has no length
        times = f"{clock(start)} --> {clock(end)}".replace(".", decimal)
        yield f"{times}\n{shown(speaker, text)}\n\n"
