"""What every writer is given, and the ways of printing that they share."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from ..results import Diarization, Turn
from ..words import Transcript

UNKNOWN = "UNKNOWN"  # the speaker of words in a recording where no speech was found
UNNAMED = {"-": "stdin"} | dict.fromkeys(["", "<array>", "<bytes>", "<stream>"], "audio")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


@dataclass(frozen=True)
class Document:
    file: str  # the recording's path, as the user gave it
    result: Diarization
    turns: tuple[Turn, ...]  # the view of the result that was asked for
    transcript: Transcript | None  # with speakers
    embeddings: bool
    folder: str  # where the output will lie


def one_line(text: str) -> str:
    """Nothing is left that ends a line, or that a terminal would obey."""
    return _CONTROLS.sub(" ", text)


def label(speaker: str | None) -> str:
    return UNKNOWN if speaker is None else one_line(speaker)


def recording_name(file: str) -> str:
    """The stem of the recording's outputs."""
    return UNNAMED.get(file) or PurePath(file).stem


def clock(seconds: float) -> str:
    """00:01:02.500"""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}.{milliseconds:03d}"


def short_clock(seconds: float) -> str:
    """1:02, or 1:01:02."""
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02d}:{rest:02d}" if hours else f"{minutes}:{rest:02d}"
