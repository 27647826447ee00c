"""NIST's RTTM (who spoke when) and UEM (which parts are scored)."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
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
    if not Path(path).is_dir():
        return read(path)
    files = sorted(file for file in Path(path).glob("[!.]*") if file.suffix.lower() == suffix)
    if not files:
        raise InputError(f"{path}: holds no {suffix} files")
    recordings: dict[str, T] = {}
    for file in files:
        found = read(file)
        if repeated := found.keys() & recordings.keys():
            raise InputError(f"{file}: the recording {min(repeated)} is in another file there too")
        recordings |= found
    return recordings


def _turns(path: StrPath) -> dict[str, list[Turn]]:
    form = "SPEAKER recording channel start duration <NA> <NA> speaker <NA> <NA>"
    rows = [row for row in read_rows(path, columns=8) if not _is_other(row)]
    rows = _without_headings(path, rows, form)
    seconds = _time_reader(path, rows, slice(3, 5))
    recordings = defaultdict(list)
    for line, fields in rows:
        # A tail that is no confidence is the rest of a name with a space in it.
        tail_fits = all(f.upper() in ("<NA>", "NA", "") or _NUMBER.fullmatch(f) for f in fields[8:])
        if not (8 <= len(fields) <= 10 and fields[0].upper() == "SPEAKER" and tail_fits):
            raise InputError(f"{path}, line {line}: expected '{form}', with no space in a name")
        if fields[7] in ("", "<NA>"):
            raise InputError(f"{path}, line {line}: the eighth field names no speaker")
        start, duration = seconds(line, fields[3]), seconds(line, fields[4])
        turn = Turn(start, round(start + duration, 9), composed(fields[7]))
        recordings[composed(fields[1])].append(turn)
    return dict(recordings)


def _spans(path: StrPath) -> dict[str, list[Span]]:
    form = "recording channel start end"
    rows = _without_headings(path, read_rows(path, columns=4), form)
    seconds = _time_reader(path, rows, slice(2, 4))
    recordings = defaultdict(list)
    for line, fields in rows:
        if len(fields) != 4:
            raise InputError(f"{path}, line {line}: expected '{form}', with no space in a name")
        start, end = seconds(line, fields[2]), seconds(line, fields[3])
        if end < start:
            raise InputError(f"{path}, line {line}: ends at {end} s, before its start at {start} s")
        recordings[composed(fields[0])].append((start, end))
    return dict(recordings)


def _is_other(row: Row) -> bool:
    return bool(row.fields and _OTHER_ROWS.fullmatch(row.fields[0]))


def _without_headings(path: StrPath, rows: Sequence[Row], form: str) -> list[Row]:
    columns = form.split()

    def is_data(row: Row) -> bool:
        """Even if damaged, it has two times side by side, or its channel's number in place."""
        times = (all(map(_LIKE_A_TIME.fullmatch, pair)) for pair in itertools.pairwise(row.fields))
        numbered = (
            len(row.fields) == len(columns) and row.fields[columns.index("channel")].isdigit()
        )
        return numbered or any(times)

    headings, data = split_headings(rows, is_data)
    if headings and not data:
        raise InputError(f"{path}, line {headings[-1].line}: expected '{form}'")
    return data


def _time_reader(path: StrPath, rows: Sequence[Row], times: slice) -> Callable[[int, str], float]:
    """A comma is a decimal mark only in a file where no time has a point."""
    points = any("." in field for row in rows for field in row.fields[times])

    def seconds(line: int, field: str) -> float:
        if _NUMBER.fullmatch(field) and not (points and "," in field):
            value = float(field.replace(",", "."))
            if 0 <= value <= MAX_SECONDS:
                return value
        raise InputError(f"{path}, line {line}: {field[:40]!r} is not a time in seconds, from 0 up")

    return seconds
