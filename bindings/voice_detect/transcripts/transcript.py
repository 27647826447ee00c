"""Words and cues, whichever file they came from."""

from collections.abc import Iterator
from dataclasses import dataclass

from .text import join_texts

PARAGRAPH_PAUSE = 3.0  # seconds
PARAGRAPH_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class Word:
    """A word with its punctuation. `speaker` is None until assigned, or if nobody spoke."""

    text: str
    start: float
    end: float
    speaker: str | None = None


@dataclass(frozen=True, slots=True)
class Cue:
    """A subtitle or a Whisper segment. `words` spell out `text`, or are empty if not timed."""

    text: str
    start: float
    end: float
    speaker: str | None = None
    words: tuple[Word, ...] = ()


@dataclass(frozen=True)
class Transcript:
    cues: tuple[Cue, ...]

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
