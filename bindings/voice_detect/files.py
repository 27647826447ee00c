"""Reading the text and NumPy files that people bring, and writing results whole or not at all."""

import contextlib
import csv
import io
import itertools
import json
import os
import re
import stat
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, OutputError, warn

StrPath: TypeAlias = str | os.PathLike[str]

MAX_TEXT_BYTES = 1 << 30
_BROKEN = "\ufffd"
_SPLIT_TOKEN = re.compile('\ufffd{1,3}"|"\ufffd{1,3}')  # whisper.cpp's, beside the whole text
_SEPARATORS = "\t;,| "
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")
_COMMENT = re.compile(r"\s*(#+(\s|$)|;; )")  # not "#1.wav", or a spreadsheet's "#N/A"

MAX_ARRAY_BYTES = 16 << 30  # expanded; about 20 million vectors of the default encoder


class Row(NamedTuple):
    line: int  # counted from 1
    fields: list[str]


def cause(error: Exception) -> str:
    """The system's words for an error, without its number and file name."""
    return str(getattr(error, "strerror", None) or error)


def read_text(path: StrPath) -> str:
    """A text file's content, with "\\n" for every kind of line end.

    It is UTF-8, or UTF-16 with a byte order mark. Other encodings cannot be told apart for sure.
    """
    import webencodings

    data = bytearray()
    try:
        with Path(path).open("rb") as file:
            while len(data) <= MAX_TEXT_BYTES and (block := file.read(1 << 20)):
                data += block
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {cause(error)}") from None
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path}: a text file may hold at most {MAX_TEXT_BYTES >> 30} GiB")
    text: str = webencodings.decode(bytes(data), "utf-8")[0]
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8")
    if text.count(_BROKEN) > data.count(_BROKEN.encode()):
        _report_broken(path, text)
    return text


def _report_broken(path: StrPath, text: str) -> None:
    """A few broken characters get a warning. In another encoding, nearly all but ASCII break."""
    whole = len(text) - len(text.encode("ascii", "ignore")) - text.count(_BROKEN)
    text = _SPLIT_TOKEN.sub('"', text) if whole else text
    if _BROKEN in text:
        line = text.count("\n", 0, text.index(_BROKEN)) + 1
        if 2 * text.rstrip(_BROKEN).count(_BROKEN) > whole:
            raise InputError(f"{path}: line {line}: its encoding is not UTF-8; save it as UTF-8")
        warn(f"{path}: line {line}: a broken character is read as {_BROKEN}")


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


def split_headings(
    rows: Sequence[Row], is_data: Callable[[Row], bool]
) -> tuple[list[Row], list[Row]]:
    """The titles and headers above the first row of data, and the rest without their repeats."""
    headings = list(itertools.takewhile(lambda row: not is_data(row), rows))
    repeats = {tuple(row.fields) for row in headings}
    rest = rows[len(headings) :]
    return headings, [r for r in rest if tuple(r.fields) not in repeats] if repeats else list(rest)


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


def csv_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    table = io.StringIO()
    csv.writer(table, delimiter=separator, lineterminator="\n").writerows(rows)
    return table.getvalue()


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
        partial = target.with_name(f"{_partial_prefix(target)}{os.urandom(4).hex()}.partial")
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


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot make the folder: {cause(error)}") from None


def _partial_prefix(target: Path) -> str:
    return f".{zlib.crc32(os.fsencode(target.name)):08x}"


def remove_partials(paths: Iterable[StrPath]) -> None:
    """Removes what a killed `atomic_write` left of these files, and of no others."""
    prefixes: dict[Path, set[str]] = {}
    for target in map(Path, map(os.path.realpath, paths)):
        prefixes.setdefault(target.parent, set()).add(_partial_prefix(target))
    for folder, ours in prefixes.items():
        for partial in folder.glob(f".{'?' * 16}.partial"):
            if partial.name[:9] in ours:
                partial.unlink(missing_ok=True)


def read_arrays(path: StrPath) -> dict[str, NDArray[Any]]:
    """The arrays of an .npz file by name, or that of an .npy file under the name ""."""
    import tokenize
    import zipfile

    unparsed = ValueError, OverflowError, RuntimeError, SyntaxError, tokenize.TokenError
    try:
        with Path(path).open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"": loaded}
            if sum(member.file_size for member in loaded.zip.infolist()) > MAX_ARRAY_BYTES:
                raise MemoryError
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'not a NumPy file'}") from None
    except MemoryError:
        raise InputError(f"{path}: its arrays are too large to load") from None
    except (*unparsed, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: not a NumPy file of plain arrays, or cut short") from None


def write_text(path: StrPath, text: str, *, private: bool = False) -> None:
    with atomic_write(path, private=private) as stream:
        stream.write(text.encode(errors="backslashreplace"))  # a file name need not be Unicode
