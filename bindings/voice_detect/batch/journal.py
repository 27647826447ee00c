"""Results that are done, kept on disk until their outputs are written."""

import contextlib
import json
import os
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Note, OutputError
from ..files import StrPath, cause
from ..results import Diarization, Region, Speaker, Turn
from ..words import Cue, Transcript, Word
from .choosing import Chosen
from .jobs import Embedded
from .stamps import plain

_HEADER = b"voice-detect journal 1\n"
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

    It only grows, so a kill costs at most its last line.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.offsets: dict[str | None, int] = {}  # of the whole lines that were there, by key
        if not self.path.exists():
            return
        with self._opened("rb") if self.path.is_file() else contextlib.nullcontext() as file:
            if file is None or file.readline(len(_HEADER)) not in (_HEADER, b""):
                raise OutputError(f"{path}: is not a journal that this release can resume from")
            for line in file:
                key, _, rest = line.rstrip().partition(b" ")
                if rest[:8] == b"%08x" % zlib.crc32(rest[9:]):
                    self.offsets[key.decode("latin-1")] = file.tell() - len(line)
            self.path.chmod(0o600)  # it may be an empty file that was made for us

    def read(self, key: str | None) -> Any:
        with self._opened("rb") as file:
            file.seek(self.offsets[key])
            line = file.readline()
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            its, _, text = line.decode().split(" ", 2)
            if its == key and isinstance(result := _revived(json.loads(text)), _KINDS):
                return result
        raise OutputError(f"{self.path}: was changed by something else; remove it")

    def add(self, key: str, result: object) -> None:
        text = json.dumps(plain(result), separators=(",", ":")).encode()
        line = b"\n%s %08x %s" % (key.encode(), zlib.crc32(text), text)
        with self._opened("ab") as file:
            file.write(line if file.tell() else _HEADER + line)

    @contextlib.contextmanager
    def _opened(self, mode: str) -> Iterator[Any]:
        try:
            with open(self.path, mode, opener=partial(os.open, mode=0o600)) as file:
                yield file
        except OSError as error:
            raise OutputError(f"{self.path}: cannot keep the journal: {cause(error)}") from None
