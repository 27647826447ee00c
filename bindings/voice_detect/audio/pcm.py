"""Uncompressed audio: WAV files, samples with no header, and arrays in memory.

FFmpeg is left out here because it misreads big-endian WAV, and takes longer to import than a
short clip takes to embed.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError, InputError, Note
from .formats import CONTAINERS
from .parts import UNSTATED
from .reader import MAX_HEADER_BYTES, Reader
from .recording import BLOCK_FRAMES, Blocks, Track, check_layout, to_float

_KINDS = {1: "i", 3: "f", 6: "alaw", 7: "mulaw"}  # by WAV format tag
_WIDTHS = {"i": (1, 2, 3, 4, 8), "f": (4, 8), "alaw": (1,), "mulaw": (1,)}
_EXTENSIBLE = 0xFFFE
_TAGS = (b"ID3", b"id3 ", b"LIST", b"APETAGEX", b"RIFF")
_MAX_TAGS = 4 << 20  # bytes between two joined files


@dataclass(frozen=True)
class Encoding:
    kind: str  # NumPy's "i", "u" or "f", or a G.711 law
    width: int  # bytes
    order: str = "<"

    def decode(self, data: bytes, count: int) -> NDArray[Any]:
        if self.kind in ("alaw", "mulaw"):
            return _g711(self.kind)[np.frombuffer(data, np.uint8, count)]
        if self.width == 3:  # read as overlapping 32-bit words, and clear the neighbour's byte
            padded = b"\0" + data if self.order == "<" else data + b"\0"
            words: NDArray[np.int32] = np.ndarray(count, f"{self.order}i4", padded, strides=(3,))
            return words & -256
        return np.frombuffer(data, f"{self.order}{self.kind}{self.width}", count)


ENCODINGS = {
    "mulaw": Encoding("mulaw", 1),
    "alaw": Encoding("alaw", 1),
    "u8": Encoding("u", 1),
    "s16le": Encoding("i", 2),
    "s16be": Encoding("i", 2, ">"),
    "s24le": Encoding("i", 3),
    "s32le": Encoding("i", 4),
    "f32le": Encoding("f", 4),
}


def read_headerless(reader: Reader, encoding: str, rate: float | None) -> Track:
    if encoding not in ENCODINGS:
        raise InputError(f"unknown encoding {encoding!r}; choose from {', '.join(ENCODINGS)}")
    if rate is None:
        raise InputError(f"{reader.name}: audio with no header needs its sample rate too")
    return _track(reader, ENCODINGS[encoding], rate, 1, None)


def read_wav(reader: Reader) -> Track | None:
    """None, with nothing consumed, unless this is a WAV file of uncompressed samples."""
    if reader.container() != "wav":
        return None
    head = reader.peek(8)
    order = ">" if head[:4] == b"RIFX" else "<"
    try:
        chunks, size, start = _header(reader, order)
        tag, channels, rate, _, align, bits = struct.unpack_from(order + "HHIIHH", chunks[b"fmt "])
        if tag == _EXTENSIBLE:
            (tag,) = struct.unpack_from(order + "I", chunks[b"fmt "], 24)
        if b"ds64" in chunks:
            (size,) = struct.unpack_from("<Q", chunks[b"ds64"], 8)
    except (struct.error, KeyError):
        raise AudioError(f"{reader.name}: its WAV header is damaged or cut short") from None
    check_layout(reader.name, rate, channels)
    kind, width = _KINDS.get(tag), max((bits + 7) // 8, align // channels if bits == 24 else 0)
    if kind is None or width not in _WIDTHS[kind]:
        if order == ">":
            raise AudioError(f"{reader.name}: big-endian WAV of format {tag} is not supported")
        return None
    (riff_size,) = struct.unpack_from(order + "I", head, 4)
    end = reader.position + riff_size + 8
    truly_empty = size == 0 and start < riff_size + 8 and end == reader.size  # other chunks follow
    reader.skip(start)
    encoding = Encoding("u" if (kind, width) == ("i", 1) else kind, width, order)
    unstated = size in UNSTATED and not truly_empty
    return _track(reader, encoding, rate, channels, None if unstated else size)


def _header(reader: Reader, order: str) -> tuple[dict[bytes, bytes], int, int]:
    """The chunks that describe the samples, and the samples' stated size and offset."""
    chunks: dict[bytes, bytes] = {}
    offset = 12
    for _ in range(1000):
        kind, size = struct.unpack(order + "4sI", reader.peek(8, offset))
        offset += 8
        if kind == b"data":
            return chunks, size, offset
        if kind in (b"fmt ", b"ds64"):
            chunks[kind] = reader.peek(min(size, 40), offset)
        offset += size + size % 2
    raise KeyError(b"data")


def _samples_go_on(reader: Reader, second: int, order: str) -> bool:
    """Whether a `second` of bytes follows, and is neither a chunk, a tag nor another file.

    A recorder that dies leaves an old length in the header, and past 4 GiB the length wraps.
    """
    if len(tail := reader.peek(16)) < 16:
        return False
    left = MAX_HEADER_BYTES if reader.size is None else reader.size - reader.position
    for chunk in tail, tail[1:]:  # writers disagree on the padding byte
        fits = struct.unpack_from(order + "I", chunk, 4)[0] < left
        if (fits and re.match(rb"[\w ]{4}", chunk)) or chunk.startswith(_TAGS):
            return False
    return bool(reader.peek(1, min(second - 1, MAX_HEADER_BYTES)))


def _data(reader: Reader, size: int | None, frame: int, rate: float, order: str) -> Iterator[bytes]:
    """The samples' bytes. It leaves the reader at the next WAV file, if one was joined on."""
    if size is not None:
        left = size
        while data := reader.read(min(BLOCK_FRAMES * frame, left)):
            left -= len(data)
            yield data
        if (size - left) // frame < size // frame:
            reader.note_cut_short((size - left) / frame / rate, size / frame / rate)
        if not _samples_go_on(reader, round(rate) * frame, order):
            if reader.container() != "wav":
                header = re.search(CONTAINERS["wav"].signature, reader.peek(_MAX_TAGS), re.DOTALL)
                reader.skip(header.start() if header else 0)
            return
        reader.note(Note("wrong_header", "holds more samples than its header states; all are used"))
    while data := reader.read(BLOCK_FRAMES * frame):
        yield data


def _track(
    reader: Reader, encoding: Encoding, rate: float, channels: int, size: int | None
) -> Track:
    check_layout(reader.name, rate, channels)
    frame = encoding.width * channels

    def blocks() -> Blocks:
        rest = b""  # of a frame that came in two reads
        for data in _data(reader, size, frame, rate, encoding.order):
            frames = len(data := rest + data) // frame
            values, rest = encoding.decode(data, frames * channels), data[frames * frame :]
            yield rate, to_float(reader.name, values.reshape(-1, channels).T)

    bounds = [bound for bound in (size, reader.size) if bound is not None]
    return Track(rate, channels, min(bounds) / frame / rate if bounds else None, blocks())


def _g711(law: str) -> NDArray[np.int16]:
    """The 16-bit value of each of the 256 codes (ITU-T G.711)."""
    code = np.arange(256) ^ (0xFF if law == "mulaw" else 0xD5)
    segment, step = code >> 4 & 7, 2 * (code & 15) + 1
    if law == "mulaw":
        size = ((step + 32 << segment) - 33) * 4
    else:
        size = np.where(segment, step + 32 << segment, 2 * step) * 4
    return np.array(np.where(code & 0x80, -size, size), np.int16)


def read_array(name: str, audio: Any, rate: float | None) -> Track:
    values = sample_array(name, audio)
    if rate is None:
        raise InputError(f"{name}: an array needs its sample_rate")
    if values.ndim == 1 or values.size == 0:
        values = values.reshape(1, -1)
    elif values.shape[0] > values.shape[1]:
        values = values.T
    channels, frames = values.shape
    check_layout(name, rate, channels)
    blocks = (
        (rate, to_float(name, values[:, start : start + BLOCK_FRAMES]))
        for start in range(0, frames, BLOCK_FRAMES)
    )
    return Track(rate, channels, frames / rate, blocks)


def sample_array(name: str, audio: Any) -> NDArray[Any]:
    if hasattr(audio, "detach"):  # a torch tensor, which NumPy refuses while it tracks gradients
        audio = audio.detach()
    try:
        values = np.asarray(audio)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AudioError(f"{name}: not an array of samples: {error}") from None
    if values.ndim not in (1, 2) or values.dtype.kind not in "fiu":
        raise AudioError(
            f"{name}: audio is a path, bytes, a binary file or an array of samples, not "
            f"{type(audio).__name__} of {values.dtype} with shape {values.shape}"
        )
    if values.dtype.kind != "f" and not _fills_its_type(values):
        raise AudioError(
            f"{name}: the full scale of these {values.dtype} samples is unclear; "
            "give int16, or floats in [-1, 1]"
        )
    return values


def _fills_its_type(values: Any) -> bool:
    """False for 16- or 24-bit values kept in a wider integer, which would pass for silence."""
    if values.itemsize <= 2:
        return True
    if values.itemsize > 4 or values.dtype.kind == "u":
        return False
    peak = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return peak > 1 << 23 or not np.bitwise_or.reduce(values, axis=None) & 0xFF
