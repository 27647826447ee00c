"""Reading the text files that people bring, and writing results whole or not at all."""

import contextlib
import csv
import json
import os
import re
import stat
import unicodedata
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from .errors import InputError, OutputError

StrPath: TypeAlias = str | os.PathLike[str]

MAX_TEXT_BYTES = 1 << 30
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SQLITE = b"SQLite format 3\0"
_SEPARATORS = "\t;,| "
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")
_COMMENT = re.compile(r"\s*(#+(\s|$)|;; )")  # not "#1.wav", or a spreadsheet's "#N/A"


class Row(NamedTuple):
    line: int  # counted from 1
    fields: list[str]


def cause(error: Exception) -> str:
    """The system's words for an error, without its number and file name."""
    return str(getattr(error, "strerror", None) or error)


def read_text(path: StrPath) -> str:
    """A text file's content, with "\\n" for every kind of line end."""
    from charset_normalizer import from_bytes

    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {cause(error)}") from None
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path}: a text file may hold at most {MAX_TEXT_BYTES >> 30} GiB")
    text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str) -> Any:
    """The caller adds the file's name to the error."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError("its JSON is nested too deeply, or holds too long a number") from None


def read_lines(path: StrPath) -> list[tuple[int, str]]:
    """The numbered lines of a text file, less empty rows and comments ("# ...", ";; ...")."""
    return [
        (number, line.strip())
        for number, line in enumerate(read_text(path).split("\n"), 1)
        if line.strip(_SEPARATORS + '"\xa0\x1a') and not _COMMENT.match(line)
    ]


def read_rows(path: StrPath, *, columns: int) -> list[Row]:
    """The rows of a table whose data has at least `columns` fields.

    The separator (tab, semicolon, comma, bar or spaces) is the one that gives the most rows that
    many fields. Title and header rows are returned too: only the caller can tell them from data.
    """
    lines = read_lines(path)
    sample = [re.sub(r"(?<!\S)\d+,\d+(?!\S)", "0", line) for _, line in lines[:200]]  # 0,5 is one
    try:
        separator = max(
            _SEPARATORS,
            key=lambda s: sum(len(_split(line, s)) >= columns for line in sample),
        )
        return [Row(number, _split(line, separator)) for number, line in lines]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        spaced = line.replace("\t", " ") if separator == " " else line
        fields = next(csv.reader([spaced], delimiter=separator, skipinitialspace=True))
    elif separator == " ":
        return line.split()
    else:
        fields = line.strip(separator).split(separator)
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def composed(name: str) -> str:
    """The name with its accents coded one way: macOS may store "é" as two characters."""
    return unicodedata.normalize("NFC", name)


def is_stream(path: StrPath) -> bool:
    """Whether this is a pipe, a device or a descriptor, as in `-o /dev/stdout >> log`."""
    special = Path(path).exists() and not Path(path).is_file()
    return special or bool(_DESCRIPTOR.fullmatch(os.fspath(path)))


@contextlib.contextmanager
def atomic_write(path: StrPath, *, private: bool = False) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once the block has ended well.

    A replaced file keeps its mode, except that a `private` one is for its owner alone.
    """
    try:
        if is_stream(path):
            with Path(path).open("ab") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".{os.urandom(8).hex()}.partial")
        mode = 0o600 if private else 0o666
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if target.exists():
                    partial.chmod(stat.S_IMODE(target.stat().st_mode) & mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()
    except OSError as error:
        raise OutputError(f"{path}: cannot write: {cause(error)}") from None


def check_outputs(outputs: Iterable[StrPath], inputs: Iterable[StrPath]) -> None:
    """Refuses, before any work, outputs that cannot be made, or that would replace an input, one
    another, a recording or a voices file."""
    read = {_identity(path) for path in inputs}
    written = set()
    for output in outputs:
        try:
            _check_output(Path(output), read)
        except (OSError, ValueError) as error:  # ValueError: a NUL in the name
            raise OutputError(f"{output}: cannot write: {cause(error)}") from None
        if (identity := _identity(output)) in written:
            raise OutputError(f"{output}: two results would be written to this one file")
        written.add(identity)


def _check_output(path: Path, inputs: Container[object]) -> None:
    from .audio.listing import is_audio

    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISDIR(path.stat().st_mode):
            raise OSError("it is a folder")
    if _identity(path) in inputs:
        raise OutputError(f"{path}: this output is also an input")
    # `-o *.wav`, or `-o` for `--voices`, would destroy what cannot be made again.
    if is_audio(path):
        raise OutputError(f"{path}: an output may not be named like a recording, or be an input")
    if path.is_file() and not is_stream(path):
        with path.open("rb") as file:
            if file.read(len(_SQLITE)) == _SQLITE:
                raise OutputError(f"{path}: an output may not replace a database of voices")
    if not path.parent.is_dir():
        raise OSError(f"there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise OSError("no permission, or a read-only disk")


def _identity(path: StrPath) -> tuple[int, int] | str:
    """Equal for all names of one file: links, and other spellings."""
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    except ValueError:  # a NUL: no file has this name
        return os.fspath(path)
    return status.st_dev, status.st_ino
