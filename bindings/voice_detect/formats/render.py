"""The formats, and the two calls that produce them."""

import importlib
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from ..arguments import checked
from ..audio.guard import check_outputs
from ..errors import InputError, OutputError
from ..files import StrPath, atomic_write
from ..models.segmentation import Segmentation
from ..results import Diarization, join_turns
from ..words import Transcript, TranscriptLike
from .document import Document

READING_GAP = 1.0  # seconds


class Format(NamedTuple):
    suffix: str
    writer: str  # a function of a `Document`, imported only when it is needed
    for_reading: bool = False  # short pauses are joined by default
    holds_many: bool = False  # whether several recordings can share a file


FORMATS = {
    "text": Format(".txt", "tables.write_plain", for_reading=True, holds_many=True),
    "rttm": Format(".rttm", "rttm.write_rttm", holds_many=True),
    "json": Format(".json", "saved.write_json", holds_many=True),
    "csv": Format(".csv", "tables.write_csv", holds_many=True),
    "summary": Format(".summary.csv", "summary.write_summary", holds_many=True),
    "srt": Format(".srt", "subtitles.write_srt", for_reading=True),
    "vtt": Format(".vtt", "subtitles.write_vtt", for_reading=True),
    "html": Format(".html", "page.write_page", for_reading=True),
    "markdown": Format(".md", "exports.write_markdown", for_reading=True),
    "docx": Format(".docx", "exports.write_word", for_reading=True),
    "audacity": Format(".labels.txt", "tables.write_audacity"),
    "textgrid": Format(".TextGrid", "exports.write_textgrid"),
    "elan": Format(".eaf", "exports.write_elan"),
}
_BY_SUFFIX = {form.suffix.lower(): name for name, form in FORMATS.items()} | {
    ".jsonl": "json",
    ".htm": "html",
    ".markdown": "markdown",
}


class Writing(TypedDict, total=False):
    """How to write a result."""

    file: StrPath | None  # replaces the recording's path
    transcript: TranscriptLike | None  # in place of the result's own; gets speakers if it has none
    exclusive: bool  # one speaker at a time
    min_gap: float | None  # by default 1 s in the formats meant for reading, and 0 in the others
    embeddings: bool  # puts each speaker's vector, which is biometric data, into JSON


@checked
def render(
    result: Diarization | Segmentation,
    format: str = "text",
    *,
    folder: StrPath = ".",
    **writing: Unpack[Writing],
) -> str:
    """The result of `diarize` or `vad` in one of the formats but docx, which only `save` writes.

    `folder` is the place from which a page must find the recording.
    """
    if isinstance(content := write(result, format, folder=folder, **writing), bytes):
        raise InputError(f"{format} is not text; write it with save")
    return content


@checked
def save(
    result: Diarization | Segmentation,
    path: StrPath,
    *,
    format: str | None = None,
    **writing: Unpack[Writing],
) -> None:
    """Writes what `render` gives, whole or not at all, in the format that the suffix names."""
    inputs = result.file, *writing.values()
    check_outputs([path], [item for item in inputs if isinstance(item, str | os.PathLike)])
    format = format or format_of(path) or default_format(path)
    content = write(result, format, folder=Path(path).parent, **writing)
    with atomic_write(path, private=writing.get("embeddings", False)) as stream:
        stream.write(encoded(content))


def write(
    result: Diarization | Segmentation,
    format: str,
    exclusive: bool = False,
    min_gap: float | None = None,
    embeddings: bool = False,
    folder: StrPath = ".",
    file: StrPath | None = None,
    transcript: TranscriptLike | None = None,
) -> str | bytes:
    if format not in FORMATS:
        raise InputError(f"there is no format {format!r}; there are: {', '.join(FORMATS)}")
    if embeddings and format != "json":
        raise InputError(f"only json holds embeddings, not {format}")
    if isinstance(result, Segmentation):
        result = result.as_diarization()
    if transcript is None:
        transcript = result.transcript
    elif not (isinstance(transcript, Transcript) and transcript.speakers):
        from .transcripts.attribution import assign_speakers

        transcript = assign_speakers(result, transcript)
    result = replace(result, transcript=transcript, file=os.fspath(file or result.file))
    reading = FORMATS[format].for_reading and min_gap is None
    gap = READING_GAP if reading else min_gap or 0.0
    view = result.exclusive if exclusive else result.turns
    turns = join_turns(view, min_gap=gap, exclusive=exclusive, by_doubt=reading)
    module, function = FORMATS[format].writer.split(".")
    writer = getattr(importlib.import_module(f".{module}", __package__), function)
    content: str | bytes = writer(Document(result, turns, exclusive, gap, embeddings, folder))
    return content


def encoded(content: str | bytes) -> bytes:
    # A file's name need not be Unicode.
    return content if isinstance(content, bytes) else content.encode(errors="backslashreplace")


def format_of(path: StrPath) -> str | None:
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    return _BY_SUFFIX.get("".join(suffixes[-2:])) or _BY_SUFFIX.get("".join(suffixes[-1:]))


def default_format(path: StrPath) -> str:
    """Text, for a name with no suffix."""
    if suffix := Path(path).suffix:
        known = " ".join(form.suffix for form in FORMATS.values())
        raise OutputError(f"{path}: {suffix} names no format; give `format=`, or one of {known}")
    return "text"
