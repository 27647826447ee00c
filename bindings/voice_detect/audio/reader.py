"""The bytes of a file, a pipe or a file object, with a look ahead."""

import io
import os
import select
import threading
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from ..errors import AudioError, CancelledError, Note
from .formats import SIGNATURE_BYTES, by_signature, by_suffix

MAX_HEADER_BYTES = 64 << 20
MAX_BUFFERED_BYTES = 2 << 30
_POLL_SECONDS = 0.05


class Reader:
    def __init__(
        self,
        name: str,
        file: BinaryIO,
        notes: list[Note],
        live: bool,
        fills_gaps: bool,
        cancel: threading.Event | None = None,
    ) -> None:
        if isinstance(file, io.TextIOBase):
            raise AudioError(f"{name}: is open as text; open it in binary mode")
        self.name = name
        self.notes = notes  # what the decoder learns on the way
        self.live = live  # what has arrived is passed on at once
        self.fills_gaps = fills_gaps  # with silence, where the timestamps skip
        self.position = 0
        self.size: int | None = None  # known only if the file can seek
        self._file = file
        # A buffered `read` loops in C, where Ctrl-C goes unnoticed while a pipe is idle.
        self._read = file.read1 if isinstance(file, io.BufferedReader) else file.read
        self.ahead = bytearray()  # what has been taken from a pipe, but not read yet
        if hasattr(file, "seekable") and file.seekable() and file.tell() == 0:
            file.seek(0, io.SEEK_END)
            self.size = file.tell()
        # Another object may hold bytes that a poll cannot see; Windows cannot poll a pipe.
        elif cancel and isinstance(getattr(file, "raw", file), io.FileIO) and os.name == "posix":
            self._read = partial(self._read_unless, cancel, self._read)

    def peek(self, count: int, offset: int = 0) -> bytes:
        """Bytes that `read` has yet to give; fewer at the end, or in a pipe past any header."""
        if self.size is not None:
            self._file.seek(min(self.position + offset, self.size))
            return self._take(count)
        if offset <= MAX_HEADER_BYTES:
            self.ahead += self._take(offset + count - len(self.ahead))
        return bytes(self.ahead[offset : offset + count])

    def read(self, count: int) -> bytes:
        """`count` bytes, or fewer at the end. If `live`, it waits only for the first of them."""
        if self.live and self.size is None and count:
            self.ahead += b"" if self.ahead else self._read(count)
            count = min(count, len(self.ahead))
        data = self.peek(count)
        self.skip(len(data))
        return data

    def skip(self, count: int) -> None:
        """Passes over bytes that `peek` has given or, in a file, over any."""
        self.position += count
        del self.ahead[:count]

    def container(self, offset: int = 0) -> str | None:
        """The one that the next bytes show, if any."""
        return by_signature(self.peek(SIGNATURE_BYTES, offset))

    def may_be_samples(self) -> bool:
        """Whether a stated encoding applies: neither its header nor its name says otherwise."""
        named = by_suffix(self.name)
        return not (self.container() or (named and named.framed))

    def note(self, note: Note) -> None:
        self.notes.append(Note(note.kind, f"{self.name}: {note.message}").warn())

    def note_cut_short(self, found: float, stated: float | None = None) -> None:
        rest = f" of the {stated:.2f} s that it states" if stated else ", and its end is missing"
        self.note(Note("cut_short", f"cut short: it holds {found:.2f} s{rest}"))

    def make_seekable(self) -> None:
        """Takes in the rest of a pipe, which is kept in memory, not on disk."""
        if self.size is not None:
            return
        memory = io.BytesIO()
        while data := self.read(1 << 20):
            memory.write(data)
            if memory.tell() > MAX_BUFFERED_BYTES:
                raise AudioError(
                    f"{self.name}: this container is read from a pipe only up to "
                    f"{MAX_BUFFERED_BYTES >> 30} GiB; give it as a file"
                )
        self._file, self._read, self.position, self.size = memory, memory.read, 0, memory.tell()

    def _read_unless(
        self, cancel: threading.Event, read: Callable[[int], bytes], count: int
    ) -> bytes:
        while not cancel.is_set():
            if select.select([self._file], [], [], _POLL_SECONDS)[0]:
                return read(count)
        raise CancelledError(f"{self.name}: cancelled")

    def _take(self, count: int) -> bytes:
        parts = []
        while count > 0 and (data := self._read(count)):
            parts.append(data)
            count -= len(data)
        return b"".join(parts)
