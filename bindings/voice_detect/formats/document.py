"""What every writer is given, and the ways of printing that they share."""

import os
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..files import StrPath
from ..results import Diarization, Turn
from ..words import Cue, Transcript

UNKNOWN = "UNKNOWN"  # the speaker of words in a recording where no speech was found
UNNAMED = {"-": "stdin"} | dict.fromkeys(["", "<array>", "<bytes>", "<stream>"], "audio")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+")


@dataclass(frozen=True)
class Document:
    result: Diarization
    turns: tuple[Turn, ...]  # the view of the result that was asked for
    exclusive: bool
    min_gap: float
    embeddings: bool
    folder: StrPath  # where the output will lie

    @property
    def file(self) -> str:
        return self.result.file

    @property
    def transcript(self) -> Transcript | None:
        return self.result.transcript

    @property
    def relative_path(self) -> str | None:
        """The recording as seen from `folder`, unless it is on another drive."""
        folder, file = Path(self.folder).resolve(), Path(self.file).absolute()
        file = file.parent.resolve() / file.name
        return (
            Path(os.path.relpath(file, folder)).as_posix() if file.drive == folder.drive else None
        )

    @cached_property
    def cues(self) -> tuple[Cue, ...]:
        """The cues, or else the turns with no text, under the names to show: "Ann?" in doubt."""
        if self.transcript is None:
            return tuple(
                Cue("", t.start, t.end, label(t.speaker) + "?" * t.doubtful) for t in self.turns
            )
        turns: dict[str | None, list[Turn]] = defaultdict(list)
        for turn in self.result.turns:
            turns[turn.speaker].append(turn)
        return tuple(
            replace(cue, speaker=label(cue.speaker) + "?" * _in_doubt(cue, turns[cue.speaker]))
            for cue in self.transcript.cues
        )

    @property
    def paragraphs(self) -> tuple[Cue, ...]:
        return self.cues if self.transcript is None else Transcript(self.cues).dialogue


def _in_doubt(cue: Cue, turns: list[Turn]) -> bool:
    """Whether more of the cue lies in its speaker's doubtful turns than in their sure ones."""
    first = bisect_right(turns, cue.start, key=lambda turn: turn.end)
    stop = bisect_left(turns, cue.end, key=lambda turn: turn.start)
    seconds = [0.0, 0.0]
    for turn in turns[first:stop]:
        seconds[turn.doubtful] += min(turn.end, cue.end) - max(turn.start, cue.start)
    return seconds[True] > seconds[False]


def one_line(text: str) -> str:
    """Nothing is left that ends a line, that a terminal would obey, or that is no Unicode."""
    return _CONTROLS.sub(" ", text).encode(errors="backslashreplace").decode()


def label(speaker: str | None) -> str:
    return UNKNOWN if speaker is None else one_line(speaker)


def recording_name(file: str) -> str:
    """The stem of the recording's outputs."""
    return UNNAMED.get(file) or Path(file).stem


def clock(seconds: float) -> str:
    """00:01:02.500"""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}.{milliseconds:03d}"


def short_clock(seconds: float) -> str:
    """1:02, or 1:01:02."""
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02d}:{rest:02d}" if hours else f"{minutes}:{rest:02d}"
