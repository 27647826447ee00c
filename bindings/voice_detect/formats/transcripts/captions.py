"""Subtitles that show the same words again and again: rolling, growing or highlighted."""

import itertools
from collections.abc import Iterator, Sequence

from ...words import bare, letters, tidy
from .timing import Timed

TOUCH_SECONDS = 0.5


def without_lingering(captions: Sequence[Timed]) -> list[Timed]:
    """YouTube's other form leaves each line on screen while the next is spoken."""
    pairs = [(caption, after.start or 0) for caption, after in itertools.pairwise(captions)]
    lingers = [(c.start or 0) < following < (c.end or 0) - TOUCH_SECONDS for c, following in pairs]
    if sum(lingers) < max(2, len(pairs) * 2 / 3):
        return list(captions)
    cut = (
        c._replace(end=end) if late else c for (c, end), late in zip(pairs, lingers, strict=True)
    )
    return [*cut, captions[-1]]


def without_repeats(captions: Sequence[Timed]) -> list[Timed]:
    """YouTube's captions keep the last line on screen, and live ones grow word by word.

    People repeat themselves too, so this holds only for a file in which many captions carry text
    over, and some add to it.
    """
    carried = [0, *itertools.starmap(_carried, itertools.pairwise(captions))]
    pairs = list(zip(captions, carried, strict=False))
    adds = any(0 < count < len(caption.text) for caption, count in pairs)
    if not adds or sum(map(bool, carried)) < max(2, len(captions) / 3):
        return list(captions)
    return [
        caption._replace(text=caption.text[count:], words=_after(caption, count))
        for caption, count in pairs
        if caption.text[count:].strip()
    ]


def _carried(before: Timed, caption: Timed) -> int:
    """How many of the caption's first characters are the last lines of the one before."""
    if abs((caption.start or 0) - (before.end or 0)) <= TOUCH_SECONDS:
        lines, text = before.text.split("\n")[-4:], caption.text.replace("\n", " ")
        for shown in (" ".join(lines[first:]) for first in range(len(lines))):
            if f"{text} ".startswith(f"{shown} "):
                return len(shown)
    return 0


def _after(caption: Timed, count: int) -> list[Timed]:
    """The timed pieces without the first `count` characters, which the first piece holds."""
    return [
        piece._replace(text=piece.text[count:]) if not at else piece
        for at, piece in enumerate(caption.words)
    ]


def joined_highlights(captions: Sequence[Timed], lit: Sequence[Sequence[str]]) -> Iterator[Timed]:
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
