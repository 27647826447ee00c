"""Words and cues, whichever file they came from, also in scripts that have no spaces."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .errors import Note

# Kana and Han characters: each counts as a word.
_UNSPACED = "\u3041-\u3096\u30a1-\u30fa\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Thai, Lao, Tibetan, Burmese and Khmer, where a space ends a phrase. A consonant with its vowels
# and marks counts as a word.
_PHRASED = "\u0e01-\u0fff\u1000-\u109f\u1780-\u17ff"
_MARKS = (
    "\u0e30-\u0e3a\u0e45-\u0e4e\u0eb0-\u0ebc\u0ec6-\u0ece\u0f0b-\u0f14\u0f71-\u0fbc"
    "\u102b-\u103e\u17b4-\u17d3"
)
_LEADS = "\u0e40-\u0e44\u0ec0-\u0ec4\u1039\u17d2"  # these need the next consonant
_CLUSTER = f"[{_PHRASED}](?:(?<=[{_LEADS}])[{_PHRASED}]|[{_MARKS}])*"
_TOKEN = re.compile(f"[{_UNSPACED}]|{_CLUSTER}|[^\\s{_UNSPACED}{_PHRASED}]+")
_TAKES_NO_SPACE = re.compile(f"[{_UNSPACED}{_PHRASED}\u3001-\u303f\u30fb\u30fc\uff01-\uff60]")
_BOUND = re.compile(f"[{_LEADS}]\\S|\\S[{_MARKS}]")
_PHRASE_END = re.compile(f"[{_PHRASED}] ")
_SENTENCE_END = re.compile("[.?!\u2026\u3002\uff01\uff1f\u061f\u0964][\"')\u201d\u2019\u300d]?$")
_TITLES = {"Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St."}
_NOT_LETTERS = re.compile(r"\W+")

PARAGRAPH_PAUSE = 3.0  # seconds
PARAGRAPH_SECONDS = 60.0


def bare(text: str) -> str:
    """Only the letters and digits, in lower case."""
    return _NOT_LETTERS.sub("", text).lower()


def letters(text: str) -> int:
    """How many letters and digits there are: a measure of how long the text takes to say."""
    return len(_NOT_LETTERS.sub("", text))


def ends_sentence(word: str) -> bool:
    """The word may have the space that follows it."""
    if _PHRASE_END.match(word[-2:]):
        return True
    return word.strip() not in _TITLES and _SENTENCE_END.search(word.strip()) is not None


def split_words(text: str) -> list[str]:
    """Pieces of `text` that hold all of it but the spaces between them.

    Lone punctuation stays with the word before it, but a dash that opens a line of dialogue goes
    with the word after.
    """
    starts: list[int] = []
    open_word = False  # whether the last piece still has no letters
    for token in _TOKEN.finditer(text):
        spoken = letters(token[0]) > 0
        if not open_word and (spoken or not starts or token[0] in "-\u2013\u2014"):
            starts.append(token.start())
            open_word = True
        open_word = open_word and not spoken
    if open_word and len(starts) > 1:
        starts.pop()
    return [text[a:b].rstrip() for a, b in zip(starts, [*starts[1:], None], strict=False)]


def join_texts(texts: Iterable[str]) -> str:
    """Joins with spaces, except within a script that has none."""
    parts: list[str] = []
    for text in filter(None, texts):
        if parts and not (_TAKES_NO_SPACE.match(parts[-1][-1]) and _TAKES_NO_SPACE.match(text)):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


def runs_on(before: str, after: str) -> bool:
    """Whether two texts that bring their own spaces are parts of one word."""
    edges = before[-1] + after[0]
    apart = any(map(str.isspace, edges)) or _TAKES_NO_SPACE.search(edges)
    return not apart or _BOUND.match(edges) is not None


def tidy(text: str) -> str:
    """On one line, with single spaces."""
    return " ".join(text.split())


@dataclass(frozen=True, slots=True)
class Word:
    """A word with its punctuation. `speaker` is None until assigned, or if nobody spoke."""

    text: str
    start: float
    end: float
    speaker: str | None = None
    # The recogniser's other fields, such as "probability".
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Cue:
    """A subtitle or a Whisper segment. `words` spell out `text`, or are empty if not timed."""

    text: str
    start: float
    end: float
    speaker: str | None = None
    words: tuple[Word, ...] = ()
    label: str | None = None  # what the transcript itself calls the speaker

    def pieces(self) -> Iterator[str]:
        """Internal: each word with the space that follows it, if one does."""
        done = 0
        for word in self.words:
            done = self.text.index(word.text, done) + len(word.text)
            yield word.text + " " * self.text.startswith(" ", done)

    def split(self, at: Iterable[int]) -> Iterator["Cue"]:
        """Internal: the cue in parts, of which a new one starts at each of these words."""
        pieces = list(self.pieces())
        for first, stop in itertools.pairwise([0, *at, len(self.words)]):
            words, text = self.words[first:stop], "".join(pieces[first:stop]).strip()
            start = words[0].start if first else self.start
            end = words[-1].end if stop < len(self.words) else self.end
            yield Cue(text, start, max(start, end), words[0].speaker, words, self.label)

    def spoken_by(self, speakers: Sequence[str | None]) -> Iterator["Cue"]:
        """Internal: gives each word its speaker, and splits the cue where that changes."""
        pairs = zip(self.words, speakers, strict=True)
        words = tuple(Word(w.text, w.start, w.end, speaker, w.extra) for w, speaker in pairs)
        changes = (at for at in range(1, len(words)) if speakers[at] != speakers[at - 1])
        return replace(self, words=words).split(changes)


@dataclass(frozen=True)
class Transcript:
    """What was said, as cues in order."""

    cues: tuple[Cue, ...]
    notes: tuple[Note, ...] = ()
    # The real names that its own labels give to speakers, for `Diarization.rename`.
    names: Mapping[str, str] = field(default_factory=dict, compare=False)
    # Whether its times are likely to count decoded samples, and so to leave out a file's gaps.
    counts_samples: bool = field(default=False, compare=False)

    def reassign(self, choose: Callable[[Word], str | None]) -> "Transcript":
        """Internal: gives each word the chosen speaker. A cue without words counts as one word."""
        cues: list[Cue] = []
        for cue in self.cues:
            if cue.words:
                cues += cue.spoken_by(list(map(choose, cue.words)))
            else:
                whole = Word(cue.text, cue.start, cue.end, cue.speaker)
                cues.append(replace(cue, speaker=choose(whole)))
        return replace(self, cues=tuple(cues))

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for cue in self.cues for word in cue.words)

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cue.speaker for cue in self.cues if cue.speaker is not None))

    @property
    def dialogue(self) -> tuple[Cue, ...]:
        """Paragraphs: one speaker's consecutive cues, up to a long pause or a minute's talk."""
        return tuple(
            Cue(
                join_texts(cue.text for cue in cues),
                cues[0].start,
                max(cue.end for cue in cues),
                cues[0].speaker,
                tuple(word for cue in cues for word in cue.words),
            )
            for cues in self._paragraphs()
        )

    def _paragraphs(self) -> Iterator[list[Cue]]:
        cues: list[Cue] = []
        for cue in self.cues:
            if cues and (
                cue.speaker != cues[-1].speaker
                or cue.start - cues[-1].end > PARAGRAPH_PAUSE
                or cue.start - cues[0].start > PARAGRAPH_SECONDS
            ):
                yield cues
                cues = []
            cues.append(cue)
        if cues:
            yield cues
