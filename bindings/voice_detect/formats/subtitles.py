"""Writing SRT and WebVTT, in subtitles of two short lines."""

import html
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..words import Cue, split_words
from .document import Document, clock, one_line
from .transcripts.labels import possible_label
from .transcripts.timing import Timed, shares, timed_words, whole_words

LINE_CHARACTERS = 42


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
        for start, end, lines in _wrap(cue, named=not parts or parts[-1][2] != speaker):
            parts.append((start, end, speaker, "\n".join(filter(None, map(one_line, lines)))))
    for start, end, speaker, text in parts:
        end = max(end, start + 0.001)  # players drop a cue that has no length
        times = f"{clock(start)} --> {clock(end)}".replace(".", decimal)
        yield f"{times}\n{shown(speaker, text)}\n\n"


def _wrap(cue: Cue, *, named: bool) -> Iterator[tuple[float, float, list[str]]]:
    """Each subtitle's start, end and lines. If `named`, the first opens with the speaker's name.

    So does any whose own text looks like a label, which would be taken for another speaker's.
    """
    pieces, name = _pieces(cue), f"{cue.speaker}: "
    # The narrowest lines that need no more subtitles: they are even, and leave no word over.
    best = _laid_out(pieces, name, named, LINE_CHARACTERS)
    if len(best[0]) > 1:
        for width in range(len(cue.text) // (2 * len(best)), LINE_CHARACTERS):
            if len(narrower := _laid_out(pieces, name, named, width)) <= len(best):
                best = narrower
                break
    for at, lines in enumerate(best, 1):
        start = cue.start if at == 1 else lines[0][0].start or 0.0
        end = cue.end if at == len(best) else lines[-1][-1].end or 0.0
        yield start, end, ["".join(piece.text for piece in line).strip() for line in lines]


def _laid_out(
    pieces: Sequence[Timed], name: str, named: bool, width: int
) -> list[list[list[Timed]]]:
    """Subtitles of lines of pieces."""
    subtitles: list[list[list[Timed]]] = []
    at = 0
    while at < len(pieces):
        opening = "".join(piece.text for piece in pieces[at : at + LINE_CHARACTERS])
        shown = (named and not at) or possible_label(opening)
        lines = [[pieces[at]._replace(text=name)] if shown else []]
        used = len(name) if shown else 0
        while at < len(pieces):
            if used and used + len(pieces[at].text.rstrip()) > width:
                if len(lines) == 2:
                    break
                lines.append([])
                used = 0
            lines[-1].append(pieces[at])
            used += len(pieces[at].text)
            at += 1
        subtitles.append(lines)
    return subtitles


def _pieces(cue: Cue) -> list[Timed]:
    """The timed stretches between the places where a line may end, each with its space."""
    if not cue.words:
        texts = split_words(cue.text)
        times = cue.start + shares(texts) * (cue.end - cue.start)
        cue = replace(cue, words=timed_words(texts, times))
    words = [Timed(t, w.start, w.end) for t, w in zip(cue.pieces(), cue.words, strict=True)]
    return [word._replace(text=part) for word in whole_words(words) for part in _chopped(word.text)]


def _chopped(text: str) -> list[str]:
    fits = len(text.rstrip()) <= LINE_CHARACTERS
    return [text] if fits else textwrap.wrap(text, LINE_CHARACTERS, drop_whitespace=False)
