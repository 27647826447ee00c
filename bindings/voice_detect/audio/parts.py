"""Where a container ends: too soon if it was cut, or at the next one if files were joined.

FFmpeg reports neither, so it is given one part at a time, as a file object.
"""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..errors import AudioError, Note
from .formats import CONTAINERS, SIGNATURE_BYTES
from .reader import Reader
from .recording import Blocks, Track

# A header's length when the writer could not seek back to fill it in: FFmpeg, sox, arecord, ...
UNSTATED = {0, 0xFFFFFFFF, 0x7FFFFFFF, 0x80000000, *range(0x7FFFE000, 0x7FFFF001)}
_SLACK = 8  # bytes; some writers count a header twice
_LAST_PAGE, _FIRST_PAGE = 4, 2  # Ogg's flags


def joined(reader: Reader, read_part: Callable[[], Track]) -> Track:
    """The parts one after another, for as long as another of the first one's kind follows."""
    kind, first = reader.container(), read_part()
    gaps: list[tuple[float, float]] = []

    def blocks() -> Blocks:
        part, seconds = first, 0.0
        while True:
            start, taken = seconds, 0
            for rate, block in part.blocks:
                if new := part.gaps[taken:]:
                    gaps.extend((start + begin, start + end) for begin, end in new)
                    taken += len(new)
                seconds += block.shape[1] / rate
                yield rate, block
            if not kind or reader.container() != kind:
                return
            try:
                part = read_part()
            except AudioError:
                reader.note(Note("damaged", f"what follows {seconds:.2f} s cannot be read"))
                return

    return replace(first, blocks=blocks(), gaps=gaps, may_stall=reader.size is None)


class _Headers:
    """Where containers of one kind seem to start. One past the last packet is a joined file's."""

    def __init__(self, kind: str | None) -> None:
        self.signature = CONTAINERS[kind].signature if kind and kind != "mp3" else b""
        self._found: list[int] = []
        self._before = b""  # the last bytes, in which a signature may have begun

    def search(self, data: bytes, at: int) -> None:
        if self.signature:
            found = re.finditer(self.signature, seen := self._before + data, re.DOTALL)
            self._found += (at - len(self._before) + match.start() for match in found)
            self._before = seen[-SIGNATURE_BYTES:]

    def after(self, offset: int) -> int | None:
        return next((at for at in self._found if at >= offset), None)


class Part:
    """The container at which the reader stands. Each `Part` has a position of its own in a file."""

    def __init__(self, reader: Reader) -> None:
        self.name = reader.name  # FFmpeg tells bare frames by their suffix
        self._reader, self._kind, self._at = reader, reader.container(), 0
        self._error: BaseException | None = None
        self._stated = _stated_size(reader, self._kind)
        self._size = 0
        self._headers = _Headers(None if self._stated else self._kind)
        if reader.size is not None:
            joined = self._stated and reader.container(self._stated) == self._kind
            self._size = self._stated if joined else reader.size - reader.position
        elif self._kind in ("mp3", None):
            _blank_mp3_size(reader)

    def seekable(self) -> bool:
        return self._reader.size is not None

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def read(self, count: int) -> bytes:
        """Keeps what it raises, Ctrl-C included, since FFmpeg would take it for the file's end."""
        try:
            data = b"" if self._error else self._read(count)
        except BaseException as error:
            self._error, data = error, b""
        if not self.seekable():
            self._headers.search(data, self._at)
        self._at += len(data)
        return data

    def check(self) -> None:
        if self._error:
            raise self._error

    def finish(self, used: int) -> bool:
        """Moves the reader past this part, whose packets end at `used`. False if it was cut."""
        if self.seekable():
            at = used if used and self._headers.signature else self._size
            while at < self._size and self._headers.after(used) is None:
                self._headers.search(self._reader.peek(1 << 16, at), at)
                at += 1 << 16
            self._reader.skip(self.seek(self._headers.after(used) or self._size))
        else:
            while self._at < self._stated and self.read(1 << 16):
                pass
            if used and self._headers.after(used):
                lost = "the files that are joined to it are lost in a pipe; give it as a file"
                self._reader.note(Note("damaged", lost))
        return self._at + _SLACK >= self._stated

    def _read(self, count: int) -> bytes:
        if self.seekable():
            return self._reader.peek(min(count, self._size - self._at), self._at)
        if (left := self._stated - self._at) > 0:
            return self._reader.read(min(count, left))
        joined = self._stated and not left and self._reader.container() == self._kind
        return b"" if joined else self._reader.read(count)


class OggLink(Part):
    """One link of a chain, page by page. FFmpeg stops where the codec or the channels change."""

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self._headers = _Headers(None)
        self._left, self._ended, self._past_headers = 0, False, False

    def seekable(self) -> bool:
        return False

    def finish(self, used: int) -> bool:
        while self.read(1 << 16):
            pass
        # A radio station may start the next link with no word that this one is over.
        return not self._left and (self._ended or self._reader.container() == "ogg")

    def _read(self, count: int) -> bytes:
        if not self._left:
            head = self._reader.peek(27)
            if len(head) == 27 and head.startswith(b"OggS"):
                if head[5] & _FIRST_PAGE and self._past_headers:
                    return b""
                self._past_headers |= not head[5] & _FIRST_PAGE
                self._ended = bool(head[5] & _LAST_PAGE)
                self._left = 27 + head[26] + sum(self._reader.peek(head[26], 27))
            else:  # damage, or a tag: up to where a page may start
                ahead = self._reader.peek(1 << 12)
                self._left = len(ahead[:1] + ahead[1:].partition(b"O")[0])
        data = self._reader.read(min(count, self._left))
        self._left -= len(data)
        return data


def _blank_mp3_size(reader: Reader) -> None:
    """FFmpeg ignores the stated length and padding of an MP3 whose stated size it cannot check."""
    head = reader.peek(10)
    tag = 10 + sum(b << 21 - 7 * n for n, b in enumerate(head[6:])) if head[:3] == b"ID3" else 0
    if found := re.match(rb"\xff.{12,35}(Xing|Info).{8}", reader.peek(52, tag), re.DOTALL):
        reader.ahead[tag + found.end() : tag + found.end() + 4] = bytes(4)


def _stated_size(reader: Reader, kind: str | None) -> int:
    """The bytes that the container says it has, or 0."""

    def number(offset: int, width: int) -> int:
        order = kind in ("avi", "w64", "wav")
        return int.from_bytes(reader.peek(width, offset), "little" if order else "big")

    def ebml_element(offset: int) -> tuple[int, int]:
        width = 9 - number(offset + 4, 1).bit_length()
        size = number(offset + 4, width) & (unknown := (1 << 7 * width) - 1)
        return offset + 4 + width, 0 if size == unknown else size

    def chunks(offset: int) -> Iterator[tuple[int, int]]:
        while True:
            head = reader.peek(12, offset)
            if kind == "avi" and (not offset or head[8:] == b"AVIX"):
                start, size = offset + 8, number(offset + 4, 4)
            elif kind == "caf" and re.match(rb"(?!caff)[a-z]{4}", head):
                start, size = offset + 12, number(offset + 4, 8)
            elif kind == "mov" and (not offset or re.match(rb"(?!ftyp)[a-z]{4}", head[4:])):
                start, size = offset, number(offset, 4)
                size = number(offset + 8, 8) if size == 1 else size
            else:
                return
            yield start, size
            offset = start + size
            if not size or reader.size is None:
                return

    match kind:  # the start and the size of what comes last
        case "aiff" | "wav":
            start, size = 8, number(4, 4)
        case "au":
            start, size = number(4, 4), number(8, 4)
        case "w64":
            start, size = 0, number(16, 8)
        case "matroska":
            start, size = ebml_element(sum(ebml_element(0)))
        case "avi" | "caf" | "mov":
            start, size = max(chunks(8 if kind == "caf" else 0), default=(0, 0))
        case _:
            return 0
    return 0 if size in UNSTATED or size >> 48 else start + size
