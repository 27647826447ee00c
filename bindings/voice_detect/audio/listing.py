"""Finding the audio files that a folder or a list file stands for."""

import csv
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn, TypeVar

from ..errors import InputError, VoiceDetectWarning
from ..files import StrPath, cause, read_lines

_SUFFIXES = """
    .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .caf .dss .flac .flv .m4a .m4b .m4v .mka .mkv
    .mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .rf64 .sph .spx .w64 .wav .wave .webm
    .wma .wmv .wv .3g2 .awb .bwf .dsf .dts .eac3 .m2ts .mpc .mxf .nist .rm .shn .tak .tta .voc .weba
    .al .alaw .mulaw .pcm .raw .ul .ulaw
"""
AUDIO_SUFFIXES = frozenset(_SUFFIXES.split())
LIST_SUFFIXES = frozenset({".txt", ".lst", ".list", ".csv", ".tsv"})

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


def audio_files(folder: StrPath) -> list[str]:
    """The audio files at any depth, sorted by path. Hidden files and folders are left out."""

    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"{error.filename}: {cause(error)}")

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        folders[:] = [f for f in folders if not f.startswith(".") and not _loops(here / f)]
        paths = (here / name for name in names if not name.startswith("."))
        found += filter(is_audio, paths)
    if not found:
        raise InputError(f"{folder}: holds no audio files")
    return [str(path) for path in sorted(found)]


def _loops(folder: Path) -> bool:
    """Whether this is a link back to a folder on the way to it."""
    return folder.is_symlink() and any(
        above.resolve().is_relative_to(folder.resolve()) for above in folder.parents
    )


def listed_files(path: StrPath) -> list[str]:
    """The files that a list names, one a line, relative to the list or to the current folder."""
    found: list[str] = []
    folder = Path(path).parent
    for number, line in read_lines(path):
        try:
            entry = _entry(line, folder)
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        beside = str(folder / entry)
        here, there = _exists(entry), _exists(beside)
        if here and there and not Path(entry).samefile(beside):
            raise InputError(
                f"{path}, line {number}: {entry} is both beside the list and in the current "
                "folder; give its full path"
            )
        if here or there or found or is_audio(entry):
            found.append(beside if there and not here else entry)
        else:
            message = f"{path}, line {number}: {entry[:80]!r} is no file; taken as a heading"
            warnings.warn(message, VoiceDetectWarning, stacklevel=2)
    if not found:
        raise InputError(f"{path}: lists no audio files")
    return found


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


def is_audio(path: StrPath) -> bool:
    return Path(path).suffix.lower() in AUDIO_SUFFIXES


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a line too long for a name)
