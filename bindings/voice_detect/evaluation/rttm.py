"""Reading NIST's RTTM (who spoke when) and UEM (which parts are scored) files."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from ..diarization.result import Turn
from ..errors import InputError
from ..files import Row, StrPath, composed, read_rows

T = TypeVar("T")
Span = tuple[float, float]  # start and end, in seconds

MAX_SECONDS = 1e8

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_LIKE_A_TIME = re.compile(r"-?[\d:]+([.,]\d+)?")
# The kinds of RTTM row that say nothing about who spoke when.
_OTHER_ROWS = re.compile(
    "SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P",
    re.IGNORECASE,
)


def read_rttm(path: StrPath) -> dict[str, list[Turn]]:
    """Each recording's turns, from an RTTM file or a folder of them."""
    return _gather(path, ".rttm", _turns)


def read_uem(path: StrPath) -> dict[str, list[Span]]:
    """Each recording's scored spans, from a UEM file or a folder of them."""
    return _gather(path, ".uem", _spans)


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
    """Drops the titles and headers above the data, and any repeat of them below."""
    columns = form.split()
    channel = columns.index("channel")
    for count, (_, fields) in enumerate(rows):
        # Data, even if damaged, has two times side by side, or its channel's number in place.
        if any(all(map(_LIKE_A_TIME.fullmatch, pair)) for pair in itertools.pairwise(fields)) or (
            len(fields) == len(columns) and fields[channel].isdigit()
        ):
            headings = {tuple(row.fields) for row in rows[:count]}
            return [row for row in rows[count:] if tuple(row.fields) not in headings]
    if rows:
        raise InputError(f"{path}, line {rows[-1].line}: expected '{form}'")
    return []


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
