"""Opus that was made from 16 kHz or less, decoded at that rate by the libopus that PyAV brings.

FFmpeg always gives 48 kHz, and going there and back costs a quarter of the time. On wider bands
its own decoder is the faster one.
"""

import ctypes
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from .clock import JITTER, Piece
from .recording import SAMPLE_RATE

# Just off, so that the resampler still rolls off what lies above 7.3 kHz. That is the codec's
# noise, in which segmentation finds voices.
_RATE = SAMPLE_RATE + 1e-5
_STEP = 48_000 // SAMPLE_RATE  # Opus counts samples at 48 kHz
_LONGEST = SAMPLE_RATE * 120 // 1000  # frames in a packet
# Windows finds a function only in the library that defines it, the others also in what it loads.
_BUNDLED = Path(av.__file__).parent.with_name("av.libs").glob("libopus*.dll")
_LIBRARY = ctypes.CDLL(str(next(_BUNDLED, av.codec.context.__file__)))


def suits(codec: av.AudioCodecContext) -> bool:
    if codec.name != "opus" or len(head := codec.extradata or b"") < 19:
        return False
    channels, rate, gain, mapping = struct.unpack_from("<B2xIhB", head, 9)  # RFC 7845
    plain = channels in (1, 2) and not gain and not mapping
    return plain and 0 < rate <= SAMPLE_RATE and hasattr(_LIBRARY, "opus_decode_float")


class Opus:
    """A decoder of the stream that has this header. It gives pieces of about `block` frames."""

    def __init__(self, head: bytes, tick: float, block: int) -> None:
        self._channels, self._skip = struct.unpack_from("<BH", head, 9)
        self._tick, self._block = tick, block
        self._state = ctypes.create_string_buffer(_LIBRARY.opus_decoder_get_size(self._channels))
        _LIBRARY.opus_decoder_init(self._state, SAMPLE_RATE, self._channels)

    def pieces(self, packets: Iterable["av.Packet[Any]"], failures: list[str]) -> Iterator[Piece]:
        decode, state, stride = _LIBRARY.opus_decode_float, self._state, 4 * self._channels
        memory = ctypes.create_string_buffer((self._block + _LONGEST) * stride)
        samples = np.frombuffer(memoryview(memory), np.float32).reshape(-1, self._channels).T
        held, time, expected = 0, None, -np.inf
        for packet in packets:
            if not (data := bytes(packet)):
                continue
            jumps = packet.pts is not None and abs(packet.pts * self._tick - expected) > JITTER
            if jumps:
                if held:
                    yield Piece(time, _RATE, samples[:, :held].copy())
                held, time = 0, (expected := (packet.pts or 0) * self._tick)
            count = decode(state, data, len(data), ctypes.byref(memory, held * stride), _LONGEST, 0)
            if count < 0:
                failures.append("a corrupt Opus packet")
                continue
            expected += count / SAMPLE_RATE
            if self._skip or packet.has_sidedata("skip_samples"):
                start, end = self._without_padding(packet, count)
                samples[:, held : held + end - start] = samples[:, held + start : held + end]
                count = end - start
                time = time + start / SAMPLE_RATE if time is not None and not held else time
            if (held := held + count) >= self._block:
                yield Piece(time, _RATE, samples[:, :held].copy())
                held, time = 0, None
        if held:
            yield Piece(time, _RATE, samples[:, :held].copy())

    def _without_padding(self, packet: "av.Packet[Any]", count: int) -> tuple[int, int]:
        """Which of a packet's `count` frames are sound. The encoder pads both ends of a stream."""
        tail = 0
        if len(side := bytes(packet.get_sidedata("skip_samples"))) >= 8:
            head, tail = struct.unpack_from("<II", side)
            self._skip = head or self._skip
        start = min(count, self._skip // _STEP)
        self._skip = max(0, self._skip - count * _STEP)
        return start, max(start, count - round(tail / _STEP))
