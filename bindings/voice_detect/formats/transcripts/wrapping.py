"""Cutting a cue into subtitles of two short lines."""

import textwrap
from collections.abc import Iterator, Sequence

from ...words import Cue, split_words
from .labels import possible_label
from .timing import Timed, shares, timed_words, whole_words

LINE_CHARACTERS = 42


def wrap(cue: Cue, *, named: bool) -> Iterator[tuple[float, float, list[str]]]:
    """Each subtitle's start, end and lines. If `named`, the first opens with the speaker's name.

    So does any whose own text looks like a label, which would be taken for another speaker's.
    """
    pieces, name = _pieces(cue), f"{cue.speaker}: "
    # The narrowest lines that need no more subtitles: they are even, and leave no word over.
    best = _subtitles(pieces, name, named, LINE_CHARACTERS)
    if len(best[0]) > 1:
        for width in range(len(cue.text) // (2 * len(best)), LINE_CHARACTERS):
            if len(narrower := _subtitles(pieces, name, named, width)) <= len(best):
                best = narrower
                break
    for at, lines in enumerate(best, 1):
        start = cue.start if at == 1 else lines[0][0].start or 0.0
        end = cue.end if at == len(best) else lines[-1][-1].end or 0.0
        yield start, end, ["".join(piece.text for piece in line).strip() for line in lines]


def _subtitles(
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
        cue = Cue(cue.text, cue.start, cue.end, words=timed_words(texts, times))
    words = [Timed(t, w.start, w.end) for t, w in zip(cue.pieces(), cue.words, strict=True)]
    return [word._replace(text=part) for word in whole_words(words) for part in _chopped(word.text)]


def _chopped(text: str) -> list[str]:
    if len(text.rstrip()) <= LINE_CHARACTERS:
        return [text]
    return textwrap.wrap(text, LINE_CHARACTERS, drop_whitespace=False)
