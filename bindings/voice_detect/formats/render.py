"""The formats, and the two calls that produce them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..arguments import checked
from ..audio.guard import check_outputs
from ..errors import InputError
from ..files import StrPath, write_text
from ..models.segmentation import Segmentation
from ..results import Diarization
from ..words import Transcript
from .document import Document
from .page import write_page
from .rttm import write_rttm
from .saved import write_json
from .subtitles import write_srt, write_vtt
from .tables import write_csv, write_plain
from .transcripts.attribution import TranscriptLike, assign_speakers

READING_GAP = 1.0  # seconds


@dataclass(frozen=True)
class Format:
    suffix: str
    write: Callable[[Document], str]
    min_gap: float = 0.0  # the default
    holds_many: bool = False  # whether several recordings can share a file


FORMATS = {
    "text": Format(".txt", write_plain, READING_GAP, holds_many=True),
    "rttm": Format(".rttm", write_rttm, holds_many=True),
    "json": Format(".json", write_json, holds_many=True),
    "csv": Format(".csv", write_csv, holds_many=True),
    "srt": Format(".srt", write_srt, READING_GAP),
    "vtt": Format(".vtt", write_vtt, READING_GAP),
    "html": Format(".html", write_page, READING_GAP),
}
_BY_SUFFIX = {form.suffix: name for name, form in FORMATS.items()} | {
    ".jsonl": "json",
    ".htm": "html",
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
        result = result.as_diarization()
    form = FORMATS[format]
    joined = result.join_gaps(form.min_gap if min_gap is None else min_gap)
    turns = joined.exclusive if exclusive else joined.turns
    if transcript is not None and not (isinstance(transcript, Transcript) and transcript.speakers):
        transcript = assign_speakers(result, transcript)
    name = os.fspath(file or result.file)
    return form.write(Document(name, result, turns, transcript, embeddings, os.fspath(folder)))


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
    format = format or format_of(path) or "text"
    text = render(
        result,
        format,
        file=file,
        folder=Path(path).parent,
        transcript=transcript,
        exclusive=exclusive,
        min_gap=min_gap,
        embeddings=embeddings,
    )
    write_text(path, text, private=embeddings)


def format_of(path: StrPath) -> str | None:
    return _BY_SUFFIX.get(Path(path).suffix.lower())
