"""Keeping outputs off what cannot be made again: inputs, recordings and voices files."""

import contextlib
import os
import stat
from collections.abc import Container, Iterable
from pathlib import Path

from ..errors import OutputError
from ..files import StrPath, cause, is_stream
from .formats import is_audio

_SQLITE = b"SQLite format 3\0"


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
