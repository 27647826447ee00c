"""Finding the frames of live FLAC. FFmpeg's parser would hold back ten, which is 1 to 3 s."""

import functools
import re
from collections import deque
from collections.abc import Iterable, Iterator

_SYNC = re.compile(rb"\xff[\xf8\xf9]")
_CRC16 = [
    functools.reduce(lambda crc, _: crc << 1 ^ 0x18005 * (crc >> 15), range(8), byte << 8)
    for byte in range(256)
]


def frames(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A frame runs from one sync code to another, and its checksum is 0. Damage is given too."""
    held, starts = b"", deque[int](maxlen=8)  # samples can look like a sync code
    for chunk in chunks:
        searched, held, done = max(0, len(held) - 1), held + chunk, 0
        for end in [match.start() for match in _SYNC.finditer(held, searched)]:
            if (start := next((s for s in starts if not _crc(held[s:end])), None)) is not None:
                yield from filter(None, (held[done:start], held[start:end]))
                done = end
                starts.clear()
            starts.append(end)
        held, starts = held[done:], deque((start - done for start in starts), starts.maxlen)
    if held:
        yield held


def _crc(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc = crc << 8 & 0xFFFF ^ _CRC16[crc >> 8 ^ byte]
    return crc
