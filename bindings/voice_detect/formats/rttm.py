"""NIST's RTTM (who spoke when) and UEM (which parts are scored)."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from ..arguments import checked
from ..errors import InputError
from ..files import Row, StrPath, composed, read_rows, split_headings
from ..results import MAX_SECONDS, Turn
from .document import Document, recording_name

T = TypeVar("T")
Span = tuple[float, float]  # start and end, in seconds

_NOT_IN_A_FIELD = re.compile(r'[\s"\x00-\x1f\x7f-\x9f]')
# pyannote reads RTTM with pandas, which takes these for missing values and drops the row.
_MISSING = re.compile(r"|-?(nan|NaN|1\.#IND|1\.#QNAN)|#?(NA|N/A)|n/a|<NA>|NULL|null|None")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_LIKE_A_TIME = re.compile(r"-?[\d:]+([.,]\d+)?")
# The kinds of RTTM row that say nothing about who spoke when.
_OTHER_ROWS = re.compile(
    "SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P",
    re.IGNORECASE,
)


@checked
def read_rttm(path: StrPath) -> dict[str, list[Turn]]:
    """Each recording's turns, from an RTTM file or a folder of them."""
    return _gather(path, ".rttm", _turns)


@checked
def read_uem(path: StrPath) -> dict[str, list[Span]]:
    """Each recording's scored spans, from a UEM file or a folder of them."""
    return _gather(path, ".uem", _spans)


def write_rttm(document: Document) -> str:
    recording = rttm_field(recording_name(document.file))
    fields: dict[str, str] = {}
    for speaker in dict.fromkeys(turn.speaker for turn in document.turns):
        field = rttm_field(speaker)
        # "Ann Lee" and "Ann_Lee" are two people.
        while field != speaker and (field in document.result.speakers or field in fields.values()):
            field += "_"
        fields[speaker] = field
    return "".join(
        f"SPEAKER {recording} 1 {turn.start:.3f} {turn.duration:.3f} "
        f"<NA> <NA> {fields[turn.speaker]} <NA> <NA>\n"
        for turn in document.turns
    )


def rttm_field(text: str) -> str:
    field = _NOT_IN_A_FIELD.sub("_", text)
    return f"{field}_" if _MISSING.fullmatch(field) else field


def _gather(path: StrPath, suffix: str, read: Callable[[StrPath], dict[str, T]]) -> dict[str, T]:
    """If subfolders share a name, all names start with their folders, as `diarize` writes them."""
    if not Path(path).is_dir():
        return read(path)
    below = (file.relative_to(path) for file in Path(path).rglob("*"))
    files = sorted(
        f for f in below if f.suffix.lower() == suffix and "/." not in f"/{f.as_posix()}"
    )
    if not files:
        raise InputError(f"{path}: holds no {suffix} files")
    found = {file: read(Path(path, file)) for file in files}
    places = {(file.parent, name) for file, own in found.items() for name in own or [file.stem]}
    clash = len({name for _, name in places}) < len(places)
    common = len(Path(os.path.commonpath([file.parent for file in files])).parts)
    recordings: dict[str, T] = {}
    for file, own in found.items():
        folders = file.parent.parts[common:] if clash else ()
        for stem, rows in own.items():
            name = composed(rttm_field("_".join([*folders, stem]))) if folders else stem
            if recordings.setdefault(name, rows) is not rows:
                raise InputError(
                    f"{path / file}: the recording {name} is in another file there too"
                )
    return recordings


def _turns(path: StrPath) -> dict[str, list[Turn]]:
    def fits(fields: list[str]) -> bool:
        # A tail that is no confidence is the rest of a name with a space in it.
        tail_fits = all(f.upper() in ("<NA>", "NA", "") or _NUMBER.fullmatch(f) for f in fields[8:])
        return 8 <= len(fields) <= 10 and fields[0].upper() == "SPEAKER" and tail_fits

    form = "SPEAKER recording channel start duration <NA> <NA> speaker <NA> <NA>"
    rows = read_rows(path, columns=8)
    rows = [row for row in rows if not (row.fields and _OTHER_ROWS.fullmatch(row.fields[0]))]
    recordings = defaultdict(list)
    for (line, fields), start, duration in _timed_rows(path, rows, form, fits):
        if fields[7] in ("", "<NA>"):
            raise InputError(f"{path}, line {line}: the eighth field names no speaker")
        turn = Turn(start, round(start + duration, 9), composed(fields[7]))
        recordings[composed(fields[1])].append(turn)
    return dict(recordings)


def _spans(path: StrPath) -> dict[str, list[Span]]:
    form, rows = "recording channel start end", read_rows(path, columns=4)
    recordings = defaultdict(list)
    for (line, fields), start, end in _timed_rows(path, rows, form, lambda row: len(row) == 4):
        if end < start:
            raise InputError(f"{path}, line {line}: ends at {end} s, before its start at {start} s")
        recordings[composed(fields[0])].append((start, end))
    return dict(recordings)


def _timed_rows(
    path: StrPath, rows: Sequence[Row], form: str, fits: Callable[[list[str]], bool]
) -> Iterator[tuple[Row, float, float]]:
    """The rows below any headings, each with the two times that follow its channel."""
    channel = (columns := form.split()).index("channel")
    times = slice(channel + 1, channel + 3)

    def is_data(row: Row) -> bool:
        """Even if damaged, it has two times side by side, or its channel's number in place."""
        pairs = (all(map(_LIKE_A_TIME.fullmatch, pair)) for pair in itertools.pairwise(row.fields))
        return (len(row.fields) == len(columns) and row.fields[channel].isdigit()) or any(pairs)

    headings, data = split_headings(rows, is_data)
    # A comma is a decimal mark only in a file where no time has a point.
    points = any("." in field for row in data for field in row.fields[times])

    def seconds(line: int, field: str) -> float:
        is_number = _NUMBER.fullmatch(field) and not (points and "," in field)
        if is_number and 0 <= (value := float(field.replace(",", "."))) <= MAX_SECONDS:
            return value
        raise InputError(f"{path}, line {line}: {field[:40]!r} is not a time in seconds, from 0 up")

    for row in data or headings[-1:]:
        if not (data and fits(row.fields)):
            raise InputError(f"{path}, line {row.line}: expected '{form}', with no space in a name")
        start, second = (seconds(row.line, field) for field in row.fields[times])
        yield row, start, second
