"""The bytes of a file, a pipe or a file object, with a look ahead."""

import io
from typing import BinaryIO

from ..errors import AudioError

MAX_HEADER_BYTES = 64 << 20
MAX_BUFFERED_BYTES = 2 << 30
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_SIGNATURES = (
    *b"RIFF RF64 BW64 riff fLaC OggS ID3 FORM NIST_1A .snd .SoX .RMF #!AMR Creative".split(),
    *(b"TTA1", b"MAC ", b"DSD ", b"MPCK", b"tBaK", b"ajkg", b"nut/", b"\2dss", b"\3dss", b"FLV\1"),
    *map(bytes.fromhex, ("1a45dfa3", "3026b275", "060e2b34")),  # Matroska, WMA, MXF
)
# These formats are bare runs of frames, whose first bytes could as well be samples.
_FRAMED = (".aac", ".ac3", ".dts", ".eac3", ".m2ts", ".mp2", ".mp3", ".mpeg", ".mpg", ".mts", ".ts")


class Reader:
    def __init__(self, name: str, file: BinaryIO) -> None:
        if isinstance(file, io.TextIOBase):
            raise AudioError(f"{name}: is open as text; open it in binary mode")
        self.name = name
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

    def is_indexed(self) -> bool:
        """Whether this is MP4, CAF or WavPack, whose index or tags may stand at the end."""
        return self.peek(4, 4) in _MP4_BOXES or self.peek(4) in (b"caff", b"wvpk")

    def has_signature(self) -> bool:
        """Whether a common container's header shows that these are not bare samples."""
        return self.peek(8).startswith(_SIGNATURES) or self.is_indexed()

    def may_be_samples(self) -> bool:
        """Whether a stated encoding applies: neither its header nor its name says otherwise."""
        return not (self.has_signature() or self.name.lower().endswith(_FRAMED))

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
