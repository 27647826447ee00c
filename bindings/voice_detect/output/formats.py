"""The formats, and the two calls that produce them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack

from ..diarization.result import Diarization
from ..errors import InputError
from ..files import StrPath, atomic_write, check_outputs
from ..networks.segmenter import Segmentation
from ..transcripts.attribution import assign_speakers
from ..transcripts.transcript import Transcript
from . import writers
from .document import Document
from .page import write_page
from .speech import speech_turns

READING_GAP = 1.0  # seconds


@dataclass(frozen=True)
class Format:
    suffix: str
    write: Callable[[Document], str]
    min_gap: float = 0.0  # the default
    holds_many: bool = False  # whether several recordings can share a file


FORMATS = {
    "text": Format(".txt", writers.write_text, READING_GAP, holds_many=True),
    "rttm": Format(".rttm", writers.write_rttm, holds_many=True),
    "json": Format(".json", writers.write_json, holds_many=True),
    "csv": Format(".csv", writers.write_csv, holds_many=True),
    "srt": Format(".srt", writers.write_srt, READING_GAP),
    "vtt": Format(".vtt", writers.write_vtt, READING_GAP),
    "html": Format(".html", write_page, READING_GAP),
}
_BY_SUFFIX = {form.suffix: name for name, form in FORMATS.items()} | {
    ".jsonl": "json",
    ".htm": "html",
}


class View(TypedDict, total=False):
    """The options of `render` that choose what is shown."""

    transcript: Transcript | StrPath | None
    exclusive: bool
    min_gap: float | None
    embeddings: bool


def render(
    result: Diarization | Segmentation,
    format: str = "text",
    *,
    file: StrPath | None = None,
    transcript: Transcript | StrPath | None = None,
    exclusive: bool = False,
    min_gap: float | None = None,
    embeddings: bool = False,
    folder: StrPath = ".",
) -> str:
    """The result of `diarize` or `vad` in one of the formats.

    `file` replaces the recording's path; `folder` is the place from which a page must find it.
    A `transcript` is given its speakers, unless it has them already.
    `min_gap` is 1 s by default in the formats meant for reading, and 0 in RTTM, JSON and CSV.
    `embeddings` puts each speaker's vector, which is biometric data, into JSON.
    """
    if format not in FORMATS:
        raise InputError(f"there is no format {format!r}; there are: {', '.join(FORMATS)}")
    if embeddings and format != "json":
        raise InputError(f"only json holds embeddings, not {format}")
    if isinstance(result, Segmentation):
        result = speech_turns(result)
    form = FORMATS[format]
    joined = result.join_gaps(form.min_gap if min_gap is None else min_gap)
    turns = joined.exclusive if exclusive else joined.turns
    if transcript is not None and not (isinstance(transcript, Transcript) and transcript.speakers):
        transcript = assign_speakers(result, transcript)
    name = os.fspath(file or result.file)
    return form.write(Document(name, result, turns, transcript, embeddings, os.fspath(folder)))


def save(
    result: Diarization | Segmentation,
    path: StrPath,
    *,
    format: str | None = None,
    file: StrPath | None = None,
    **view: Unpack[View],
) -> None:
    """Writes what `render` gives, whole or not at all, in the format that the suffix names."""
    inputs = file, result.file, view.get("transcript")
    check_outputs([path], [item for item in inputs if isinstance(item, str | os.PathLike)])
    format = format or format_of(path) or "text"
    text = render(result, format, file=file, folder=Path(path).parent, **view)
    write_file(path, text, private=view.get("embeddings", False))


def format_of(path: StrPath) -> str | None:
    return _BY_SUFFIX.get(Path(path).suffix.lower())


def write_file(path: StrPath, text: str, *, private: bool) -> None:
    with atomic_write(path, private=private) as stream:
        stream.write(text.encode(errors="backslashreplace"))  # a file name need not be Unicode
