"""Results that are done, kept on disk until their outputs are written."""

import contextlib
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import Note, OutputError
from ..files import StrPath, atomic_write, cause, remove_partials
from ..results import Diarization, Region, Speaker, Turn
from ..words import Cue, Transcript, Word
from .cutting import Chosen
from .jobs import Embedded
from .stamps import plain

_HEADER = b"voice-detect journal 1\n"
_KEPT = b"kept"  # a line of its own
# All that reading a journal can make.
_FLOATS = {"<f2": np.float16, "<f4": np.float32, "<f8": np.float64}
_KINDS = Diarization, Turn, Speaker, Region, Note, Transcript, Cue, Word, Embedded, Chosen
_MAKERS: dict[str, Callable[..., object]] = {
    **{kind.__name__: kind for kind in _KINDS},
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "dict": lambda *pairs: dict(pairs),
    "array": lambda dtype, digits: np.frombuffer(bytearray.fromhex(digits), _FLOATS[dtype]),
}


def _revived(value: Any) -> Any:
    return _MAKERS[value[0]](*map(_revived, value[1:])) if isinstance(value, list) else value


class Journal:
    """A private file that gains a line for each result: its key, a checksum, and JSON.

    It only grows until a batch is complete, so a kill costs at most its last line. With `resume`,
    the results in it are used. One that began so is kept for later runs; any other is there only
    in case its batch is stopped.
    """

    def __init__(self, path: StrPath, *, resume: bool) -> None:
        self.path, self._kept = Path(path), resume
        self._offsets: dict[str | None, int] = {}
        if self.path.exists():
            if not self.path.is_file():
                raise OutputError(f"{path}: a journal must be a plain file")
            with self._opened("rb") as file:
                if (header := file.readline(len(_HEADER))) not in (_HEADER, b""):
                    raise OutputError(f"{path}: is not a journal that this release can resume from")
                found = _index(file)
            self._kept = _KEPT.decode() in found if header else resume
            self._offsets = found if resume else {}
            self.path.chmod(0o600)  # it may be an empty file that was made for us

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def read(self, key: str | None) -> Any:
        with self._opened("rb") as file:
            file.seek(self._offsets[key])
            line = file.readline()
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            its, _, text = line.decode().split(" ", 2)
            if its == key and isinstance(result := _revived(json.loads(text)), _KINDS):
                return result
        raise OutputError(f"{self.path}: was changed by something else; remove it")

    def add(self, key: str, result: object) -> None:
        text = json.dumps(plain(result), separators=(",", ":")).encode()
        with self._opened("ab") as file:
            start = b"" if file.tell() else _HEADER + _KEPT * self._kept
            file.write(start + b"\n%s %08x %s" % (key.encode(), zlib.crc32(text), text))

    def finish(self, keys: Iterable[str | None]) -> None:
        """Removes the file, or if it is kept, all results but those of these keys."""
        remove_partials([self.path])
        if not self._kept:
            self.path.unlink(missing_ok=True)
        elif self.path.exists():
            with atomic_write(self.path, private=True) as new, self._opened("rb") as file:
                last = _index(file)
                new.write(_HEADER + _KEPT)
                for key in filter(last.__contains__, dict.fromkeys(keys)):
                    file.seek(last[key])
                    new.write(b"\n" + file.readline().rstrip())

    @contextlib.contextmanager
    def _opened(self, mode: str) -> Iterator[Any]:
        try:
            with open(self.path, mode, opener=partial(os.open, mode=0o600)) as file:
                yield file
        except OSError as error:
            raise OutputError(f"{self.path}: cannot keep the journal: {cause(error)}") from None


def _index(file: BinaryIO) -> dict[str | None, int]:
    """Where each key's last line starts, of those that are whole."""
    offsets: dict[str | None, int] = {}
    at = file.tell()
    for line in file:
        key, _, rest = line.rstrip().partition(b" ")
        if key == _KEPT or rest[:8] == b"%08x" % zlib.crc32(rest[9:]):
            offsets[key.decode("latin-1")] = at
        at += len(line)
    return offsets
