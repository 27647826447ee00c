"""The formats, and the two calls that produce them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..arguments import checked
from ..audio.guard import check_outputs
from ..errors import InputError, OutputError
from ..files import StrPath, atomic_write
from ..models.segmentation import Segmentation
from ..results import Diarization, join_turns
from ..words import Transcript
from .document import Document
from .page import write_page
from .prose import write_markdown, write_word
from .rttm import write_rttm
from .saved import write_json
from .subtitles import write_srt, write_vtt
from .summary import write_summary
from .tables import write_audacity, write_csv, write_plain
from .tiers import write_elan, write_textgrid
from .transcripts.attribution import TranscriptLike, assign_speakers

READING_GAP = 1.0  # seconds


@dataclass(frozen=True)
class Format:
    suffix: str
    write: Callable[[Document], str | bytes]
    for_reading: bool = False  # short pauses are joined by default
    holds_many: bool = False  # whether several recordings can share a file


FORMATS = {
    "text": Format(".txt", write_plain, for_reading=True, holds_many=True),
    "rttm": Format(".rttm", write_rttm, holds_many=True),
    "json": Format(".json", write_json, holds_many=True),
    "csv": Format(".csv", write_csv, holds_many=True),
    "summary": Format(".summary.csv", write_summary, holds_many=True),
    "srt": Format(".srt", write_srt, for_reading=True),
    "vtt": Format(".vtt", write_vtt, for_reading=True),
    "html": Format(".html", write_page, for_reading=True),
    "markdown": Format(".md", write_markdown, for_reading=True),
    "docx": Format(".docx", write_word, for_reading=True),
    "audacity": Format(".labels.txt", write_audacity),
    "textgrid": Format(".TextGrid", write_textgrid),
    "elan": Format(".eaf", write_elan),
}
_BY_SUFFIX = {form.suffix.lower(): name for name, form in FORMATS.items()} | {
    ".jsonl": "json",
    ".htm": "html",
    ".markdown": "markdown",
}


@checked
def render(
    result: Diarization | Segmentation,
    format: str = "text",
    *,
    file: StrPath | None = None,
    transcript: TranscriptLike | None = None,
    exclusive: bool = False,
    min_gap: float | None = None,
    embeddings: bool = False,
    folder: StrPath = ".",
) -> str:
    """The result of `diarize` or `vad` in one of the formats but docx, which only `save` writes.

    `file` replaces the recording's path; `folder` is the place from which a page must find it.
    A `transcript` is given its speakers, unless it has them already; by default the result's
    own is written.
    `min_gap` is 1 s by default in the formats meant for reading, and 0 in the others.
    `embeddings` puts each speaker's vector, which is biometric data, into JSON.
    """
    prepared = prepare(result, transcript, file)
    content = write(prepared, format, exclusive, min_gap, embeddings, folder)
    if isinstance(content, bytes):
        raise InputError(f"{format} is not text; write it with save")
    return content


@checked
def save(
    result: Diarization | Segmentation,
    path: StrPath,
    *,
    format: str | None = None,
    file: StrPath | None = None,
    transcript: TranscriptLike | None = None,
    exclusive: bool = False,
    min_gap: float | None = None,
    embeddings: bool = False,
) -> None:
    """Writes what `render` gives, whole or not at all, in the format that the suffix names."""
    inputs = file, result.file, transcript
    check_outputs([path], [item for item in inputs if isinstance(item, str | os.PathLike)])
    format = format or format_of(path) or default_format(path)
    prepared = prepare(result, transcript, file)
    content = write(prepared, format, exclusive, min_gap, embeddings, Path(path).parent)
    with atomic_write(path, private=embeddings) as stream:
        stream.write(encoded(content))


def prepare(
    result: Diarization | Segmentation,
    transcript: TranscriptLike | None = None,
    file: StrPath | None = None,
) -> Diarization:
    """The result with all that is written of it."""
    if isinstance(result, Segmentation):
        result = result.as_diarization()
    if transcript is None:
        transcript = result.transcript
    elif not (isinstance(transcript, Transcript) and transcript.speakers):
        transcript = assign_speakers(result, transcript)
    return replace(result, transcript=transcript, file=os.fspath(file or result.file))


def write(
    result: Diarization,
    format: str,
    exclusive: bool = False,
    min_gap: float | None = None,
    embeddings: bool = False,
    folder: StrPath = ".",
) -> str | bytes:
    if format not in FORMATS:
        raise InputError(f"there is no format {format!r}; there are: {', '.join(FORMATS)}")
    if embeddings and format != "json":
        raise InputError(f"only json holds embeddings, not {format}")
    reading = FORMATS[format].for_reading and min_gap is None
    gap = READING_GAP if reading else min_gap or 0.0
    view = result.exclusive if exclusive else result.turns
    turns = join_turns(view, min_gap=gap, exclusive=exclusive, by_doubt=reading)
    document = Document(result, turns, exclusive, gap, embeddings, os.fspath(folder))
    return FORMATS[format].write(document)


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
