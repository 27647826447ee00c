"""Words and cues, whichever file they came from, also in scripts that have no spaces."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from .errors import Note
from .files import StrPath

# The large patterns take milliseconds to compile, which is left to their first use.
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
_TOKEN = f"[{_UNSPACED}]|{_CLUSTER}|[^\\s{_UNSPACED}{_PHRASED}]+"
_TAKES_NO_SPACE = f"[{_UNSPACED}{_PHRASED}\u3001-\u303f\u30fb\u30fc\uff01-\uff60]"
_BOUND = f"[{_LEADS}]\\S|\\S[{_MARKS}]"
_PHRASE_END = f"[{_PHRASED}] "
_SENTENCE_END = "[.?!\u2026\u3002\uff01\uff1f\u061f\u0964][\"')\u201d\u2019\u300d]?$"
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
    if re.match(_PHRASE_END, word[-2:]):
        return True
    return word.strip() not in _TITLES and re.search(_SENTENCE_END, word.strip()) is not None


def split_words(text: str) -> list[str]:
    """Pieces of `text` that hold all of it but the spaces between them.

    Lone punctuation stays with the word before it, but a dash that opens a line of dialogue goes
    with the word after.
    """
    starts: list[int] = []
    open_word = False  # whether the last piece still has no letters
    for token in re.finditer(_TOKEN, text):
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
        if parts and not re.match(_TAKES_NO_SPACE * 2, parts[-1][-1] + text[0]):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


def runs_on(before: str, after: str) -> bool:
    """Whether two texts that bring their own spaces are parts of one word."""
    edges = before[-1] + after[0]
    apart = any(map(str.isspace, edges)) or re.search(_TAKES_NO_SPACE, edges)
    return not apart or re.match(_BOUND, edges) is not None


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

    def spoken_by(self, speakers: Sequence[str | None]) -> Iterator["Cue"]:
        """Internal: gives each word its speaker, and splits the cue where that changes."""
        pieces, stop = list(self.pieces()), 0
        for speaker, same in itertools.groupby(speakers):
            first, stop = stop, stop + len(list(same))
            words = tuple(
                Word(w.text, w.start, w.end, speaker, w.extra) for w in self.words[first:stop]
            )
            start = words[0].start if first else self.start
            end = words[-1].end if stop < len(self.words) else self.end
            text = "".join(pieces[first:stop]).strip()
            yield Cue(text, start, max(start, end), speaker, words, self.label)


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
        paragraphs: list[list[Cue]] = [[]]
        for cue in self.cues:
            if (cues := paragraphs[-1]) and (
                cue.speaker != cues[-1].speaker
                or cue.start - cues[-1].end > PARAGRAPH_PAUSE
                or cue.start - cues[0].start > PARAGRAPH_SECONDS
            ):
                paragraphs.append([])
            paragraphs[-1].append(cue)
        return tuple(map(_joined, filter(None, paragraphs)))


# `object` is a recogniser's own result, which is told by its fields.
TranscriptLike: TypeAlias = Transcript | StrPath | Mapping[str, Any] | Iterable[Any] | object


def _joined(cues: Sequence[Cue]) -> Cue:
    text, words = join_texts(c.text for c in cues), tuple(w for c in cues for w in c.words)
    return Cue(text, cues[0].start, max(cue.end for cue in cues), cues[0].speaker, words)
