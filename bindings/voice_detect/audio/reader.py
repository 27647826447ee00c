"""The bytes of a file, a pipe or a file object, with a look ahead."""

import io
from functools import cached_property
from typing import BinaryIO

from ..errors import AudioError, Note
from .formats import AudioFormat, by_signature, by_suffix

MAX_HEADER_BYTES = 64 << 20
MAX_BUFFERED_BYTES = 2 << 30


class Reader:
    def __init__(self, name: str, file: BinaryIO, notes: list[Note]) -> None:
        if isinstance(file, io.TextIOBase):
            raise AudioError(f"{name}: is open as text; open it in binary mode")
        self.name = name
        self.notes = notes  # what the decoder learns on the way
        self.size: int | None = None  # known only if the file can be rewound
        self._file = file
        # A buffered `read` loops in C, where Ctrl-C goes unnoticed while a pipe is idle.
        self._read = file.read1 if isinstance(file, io.BufferedReader) else file.read
        self._ahead = bytearray()
        if hasattr(file, "seekable") and file.seekable() and file.tell() == 0:
            file.seek(0, io.SEEK_END)
            self.size = file.tell()
            file.seek(0)

    def peek(self, count: int, offset: int = 0) -> bytes:
        """Bytes that `read` has yet to give; fewer at the end, or past any sane header."""
        if offset <= MAX_HEADER_BYTES:
            self._ahead += self._take(offset + count - len(self._ahead))
        return bytes(self._ahead[offset : offset + count])

    def read(self, count: int) -> bytes:
        """`count` bytes, or fewer only at the end."""
        head = bytes(self._ahead[:count])
        del self._ahead[:count]
        return head + self._take(count - len(head))

    def peek_far(self, count: int, offset: int) -> bytes:
        """Bytes from anywhere in a file whose `size` is known."""
        position = self._file.tell()
        self._file.seek(offset)
        data = self._take(count)
        self._file.seek(position)
        return data

    @cached_property
    def container(self) -> AudioFormat | None:
        """The one that the first bytes show, if any."""
        return by_signature(self.peek(8))

    def may_be_samples(self) -> bool:
        """Whether a stated encoding applies: neither its header nor its name says otherwise."""
        named = by_suffix(self.name)
        return not (self.container or (named and named.framed))

    def note_cut_short(self, found: float, stated: float) -> None:
        held = f"it holds {found:.2f} s of the {stated:.2f} s that it states"
        self.notes.append(Note("cut_short", f"{self.name}: cut short: {held}").warn())

    def rewound(self) -> BinaryIO:
        """The whole content as a file that can seek. A pipe's is kept in memory, not on disk."""
        if self.size is not None:
            self._file.seek(0)
            return self._file
        memory = io.BytesIO()
        while data := self.read(1 << 20):
            memory.write(data)
            if memory.tell() > MAX_BUFFERED_BYTES:
                raise AudioError(
                    f"{self.name}: this container is read from a pipe only up to "
                    f"{MAX_BUFFERED_BYTES >> 30} GiB; give it as a file"
                )
        memory.seek(0)
        return memory

    def _take(self, count: int) -> bytes:
        parts = []
        while count > 0 and (data := self._read(count)):
            parts.append(data)
            count -= len(data)
        return b"".join(parts)
