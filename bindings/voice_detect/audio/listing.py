"""Finding the audio files that a folder or a list file stands for."""

import contextlib
import csv
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from ..errors import InputError, warn
from ..files import Row, StrPath, cause, read_lines, split_headings
from .clip import Audio, Clip, Reading
from .formats import SIGNATURE_BYTES, by_signature, is_audio

LIST_SUFFIXES = frozenset({".txt", ".lst", ".list", ".csv", ".tsv"})
_SOURCE_CODE_TOO = (".dts", ".mts", ".ts")  # device trees and TypeScript
_UNREAD_MEDIA = re.compile(
    r"\.(aa|dff|ds2|dvf?|g72[2369]|gsm|msv|oma|qcp|silk|sln\d*|tod|vox|wtv)", re.IGNORECASE
)

T = TypeVar("T")


def expand(inputs: Iterable[T]) -> list[T | str]:
    """The inputs in order, with each folder and list file replaced by its audio files."""
    found: list[T | str] = []
    for item in inputs:
        if not isinstance(item, str | os.PathLike) or item == "-":
            found.append(item)
        elif os.path.isdir(item):  # noqa: PTH112 (Path("") is the current folder)
            found += audio_files(item)
        elif Path(item).suffix.lower() in LIST_SUFFIXES:
            found += listed_files(item)
        else:
            found.append(item)
    return found


def as_clips(audio: Audio | Iterable[Audio], reading: Reading) -> list[Clip]:
    """One input or several, with folders and list files opened up."""
    single = isinstance(audio, str | bytes | bytearray | memoryview | Mapping) or any(
        hasattr(audio, attribute) for attribute in ("read", "__array__")
    )
    inputs: list[Any] = [audio] if single or not isinstance(audio, Iterable) else list(audio)
    if inputs and isinstance(inputs[0], numbers.Real):
        inputs = [inputs]  # a list of samples
    return [Clip(item, **reading) for item in expand(inputs)]


def audio_files(folder: StrPath) -> list[str]:
    """The audio files at any depth, sorted by path, but not hidden ones. Other media is named."""

    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"{error.filename}: {cause(error)}")

    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        folders[:] = [f for f in folders if not f.startswith(".") and not _loops(here / f)]
        found += map(str, filter(_is_taken, (here / name for name in sorted(names))))
    if not found:
        raise InputError(f"{folder}: holds no audio files")
    return sorted(found, key=lambda path: os.path.normcase(path).replace(os.sep, "\0"))


def _is_taken(path: Path) -> bool:
    if is_audio(path) and not path.name.startswith("."):
        return path.suffix.lower() not in _SOURCE_CODE_TOO or b"\0" in _head(path, 4096)
    if _UNREAD_MEDIA.fullmatch(path.suffix):
        warn(f"{path}: left out, as its format is not read")
    elif by_signature(_head(path, SIGNATURE_BYTES)):
        warn(f"{path}: left out for its name, but seems to be media; name it to have it read")
    return False


def _head(path: Path, count: int) -> bytes:
    """A zero stands for a file that cannot be read, so that it is not taken for text."""
    with contextlib.suppress(OSError):
        if path.is_file():  # opening a named pipe would wait
            with path.open("rb") as file:
                return file.read(count)
    return b"\0"


def _loops(folder: Path) -> bool:
    """Whether this is a link back to a folder on the way to it."""
    return folder.is_symlink() and any(
        above.resolve().is_relative_to(folder.resolve()) for above in folder.parents
    )


def files_by_speaker(folder: StrPath) -> dict[str, list[str]]:
    """The files of a folder of `name/clip`; a name's clips may lie at any depth below it."""
    found: dict[str, list[str]] = {}
    for file in audio_files(folder):
        name, *below = Path(file).relative_to(folder).parts
        if not below:
            raise InputError(
                f"{file}: whose is it? Put each clip in a folder named for its speaker"
            )
        found.setdefault(name, []).append(file)
    return found


def listed_files(path: StrPath) -> list[str]:
    """The files that a list names, one a line, relative to the list or to the current folder."""
    folder, rows = Path(path).parent, []
    for number, line in read_lines(path):
        try:
            rows.append(Row(number, [_located(_entry(line, folder), folder)]))
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    headings, rows = split_headings(rows, lambda r: is_audio(r.fields[0]) or _exists(r.fields[0]))
    for number, [entry] in headings:
        warn(f"{path}, line {number}: {entry[:80]!r} is no file; taken as a heading")
    if not rows:
        raise InputError(f"{path}: lists no audio files")
    return [row.fields[0] for row in rows]


def _located(entry: str, folder: Path) -> str:
    beside = str(folder / entry)
    here, there = _exists(entry), _exists(beside)
    if here and there and not Path(entry).samefile(beside):
        raise InputError(
            f"{entry} is both beside the list and in the current folder; give its full path"
        )
    return beside if there and not here else entry


def _entry(line: str, folder: Path) -> str:
    """The path on a line: all of it, or in a table the one cell that names audio."""
    entry = line.strip(",;\t").strip('"').strip()
    if entry == "-":  # a list cannot ask for standard input
        return "./-"
    if _exists(entry) or _exists(str(folder / entry)):
        return entry
    rows = (next(csv.reader([line], delimiter=s, skipinitialspace=True)) for s in "\t;,|")
    for row in filter(lambda row: len(row) > 1, rows):
        named = [cell.strip() for cell in row if is_audio(cell.strip())]
        if len(named) > 1:
            raise InputError("names several audio files, and a list takes one on each line")
        if named:
            return named[0]
    return entry


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a line too long for a name)
