"""Making cues whose words all have times, from words that may lack them or differ from the text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Float64
from ...words import Cue, Word, bare, ends_sentence, join_texts, letters, runs_on, split_words, tidy

LETTERS_PER_SECOND = 12.0  # for a cue that has no end
CUE_PAUSE = 1.0  # seconds
CUE_CHARACTERS = 84  # two lines of a subtitle


class Timed(NamedTuple):
    """A word or a segment as a recogniser gave it."""

    text: str
    start: float | None
    end: float | None
    speaker: str | None = None
    extra: Mapping[str, Any] = {}
    words: Sequence["Timed"] = ()  # a segment's


def make_cue(text: str, start: float, end: float, given: Sequence[Timed] = ()) -> Cue:
    """The text always stands; the given words only say when its parts were spoken."""
    given = [word for word in given if word.text.strip()]
    text = tidy(text) or spelled(given)
    end = round(max(start, end), 3)
    if all(word.start is None for word in given):
        return Cue(text, start, end)
    texts = [tidy(word.text) for word in given]
    # They may be whole phrases; or the text was corrected, or has punctuation that they lack.
    if any(" " in word and len(split_words(word)) > 1 for word in texts) or not spell(texts, text):
        texts = split_words(text)

    # Time as a function of the share of letters spoken, through every time that is known.
    anchors, wanted = [(0.0, start)], shares(texts)
    known = wanted if len(given) == len(texts) else shares([word.text for word in given])
    for word, (first, last) in zip(given, known.tolist(), strict=True):
        anchors += [(x, t) for x, t in ((first, word.start), (last, word.end)) if t is not None]
    anchors.append((1.0, end))
    positions, times = np.transpose(anchors)
    spans = np.interp(wanted, positions, times).round(3).tolist()
    sources = (given[at] for at in np.searchsorted(known[:-1, 1], wanted.mean(axis=1)))
    words = (
        Word(text, a, max(a, b), old.speaker, old.extra if bare(text) in bare(old.text) else {})
        for text, (a, b), old in zip(texts, spans, sources, strict=True)
    )
    return Cue(text, start, end, words=tuple(words))


def respell(cue: Cue) -> Cue:
    """A cue that the user built or edited may have words that no longer spell its text."""
    if not cue.words or spell([word.text for word in cue.words], cue.text):
        return cue
    given = [Timed(w.text, w.start, w.end, w.speaker, w.extra) for w in cue.words]
    made = make_cue(cue.text, cue.start, cue.end, given)
    return replace(cue, text=made.text, words=made.words)


def segments_of(words: Sequence[Timed]) -> list[Timed]:
    """Groups words at sentence ends and pauses, into segments short enough for subtitles."""
    words = [word for word in words if word.text.strip()]
    join = "".join if _bring_spaces(words) else join_texts
    groups: list[list[Timed]] = []
    characters, clock = 0, 0.0
    for word in whole_words(words) if _bring_spaces(words) else words:
        if not groups or (
            word.start is not None
            and (
                ends_sentence(groups[-1][-1].text.strip())
                or abs(word.start - clock) > CUE_PAUSE
                or word.speaker != groups[-1][-1].speaker
                or characters + len(word.text) > CUE_CHARACTERS
            )
        ):
            groups.append([])
            characters = 0
        groups[-1].append(word)
        characters += len(word.text.strip()) + 1
        clock = word.end or word.start or clock
    return [
        Timed(join(word.text for word in own), own[0].start, own[-1].end, own[0].speaker, words=own)
        for own in groups
    ]


def shares(texts: Sequence[str]) -> Float64:
    """Where each word starts and ends [n, 2], as a share of all their letters."""
    edges = np.cumsum([0, *(max(1, letters(text)) for text in texts)])
    # The margin keeps one word's end apart from the next one's start: a pause may lie between.
    bounds: Float64 = np.column_stack([edges[:-1] + 1e-6, edges[1:] - 1e-6]) / edges[-1]
    return bounds


def timed_words(texts: Sequence[str], times: Float64) -> tuple[Word, ...]:
    spans = times.round(3).tolist()
    return tuple(Word(text, a, max(a, b)) for text, (a, b) in zip(texts, spans, strict=True))


def _bring_spaces(words: Sequence[Timed]) -> bool:
    """Whisper's words do; those of other recognisers do not."""
    return any(word.text[:1].isspace() for word in words)


def whole_words(tokens: Sequence[Timed]) -> list[Timed]:
    """whisper.cpp lists tokens, such as " un" and "likely". A word has its first one's fields."""
    words = list(tokens[:1])
    for token in tokens[1:]:
        if runs_on(words[-1].text, token.text):
            words[-1] = words[-1]._replace(text=words[-1].text + token.text, end=token.end)
        else:
            words.append(token)
    return words


def spelled(words: Sequence[Timed]) -> str:
    texts = [word.text for word in words]
    return tidy("".join(texts) if _bring_spaces(words) else join_texts(texts))


def spell(texts: Sequence[str], text: str) -> bool:
    """Whether `text` is these words, with or without spaces between them."""
    at = 0
    for word in texts:
        at += text.startswith(" ", at)
        if not text.startswith(word, at):
            return False
        at += len(word)
    return at == len(text)
