"""From a sound track's packets to samples on the recording's clock."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import av
import numpy as np

from ..arrays import Samples
from ..errors import Note
from ..files import cause
from .reader import Reader
from .recording import BLOCK_FRAMES, Blocks, check_layout, to_float
from .workers import Job, Workers

Packet: TypeAlias = "av.Packet[Any]"

MAX_GAP, MAX_SILENCE = 3600, 6 * 3600  # seconds: one gap, and all of a track's
_MIN_GAP = 0.1  # seconds; timestamps are rounded, and those of a live recorder waver
_MAX_OVERLAP = 0.5
_JITTER = 0.02
# The codecs that a new decoder can take up midway: the packets of a run, and the packets before it
# that fill a bit reservoir, settle a predictor or repeat a header.
_RUNS = {
    "aac": (1024, 24),
    "alac": (256, 0),
    "flac": (256, 0),
    "mp3float": (1024, 16),
    "opus": (1024, 24),
    "vorbis": (1024, 2),
}


class Piece(NamedTuple):
    time: float | None  # seconds by the timestamps, unless it simply follows the piece before
    rate: int
    samples: Samples


class Decoder:
    def __init__(self, reader: Reader, stream: av.AudioStream) -> None:
        self.packets = 0
        self.failures: list[str] = []  # a cause for each packet that was left out
        self._name, self._block = reader.name, 1 if reader.live else BLOCK_FRAMES
        self._last = deque[Packet](maxlen=2)
        self._codec, self._tick = stream.cctx, float(stream.time_base)

    def pieces(self, packets: Iterable[Packet], workers: Workers) -> Iterator[Piece]:
        codec, packets = self._codec, self._counted(packets)
        # Surround AAC may state its layout only once, and xHE-AAC starts only at key frames.
        if codec.name not in _RUNS or codec.channels > 2 or codec.profile == "xHE-AAC":
            return Workers().run([(partial(self._decode, codec, ()), packets)])
        return workers.run(self._runs(packets, *_RUNS[codec.name]))

    def ends_inside_a_frame(self) -> bool:
        """These decoders say nothing of that, but at one bit rate their frames have one size."""
        if len(self._last) < 2 or self._codec.name not in ("ac3", "dca", "eac3", "mp2", "mp3float"):
            return False
        before, last = map(bytes, self._last)
        same_rate = (
            before[:1] != b"\xff" or len({b >> 4 for b in before[2:3] + last[2:3]}) == 1
        )  # by an MPEG header
        return same_rate and len(last) < len(before) - 2

    def _counted(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        for self.packets, packet in enumerate(packets, 1):
            self._last.append(packet)
            yield packet
        yield av.Packet()  # drains the decoder

    def _runs(
        self, packets: Iterator[Packet], size: int, lead: int
    ) -> Iterator[Job[Packet, Piece]]:
        codec, recent = self._codec, deque[Packet](maxlen=lead)
        name, extradata, rate, layout = codec.name, codec.extradata, codec.rate, codec.layout

        def run(first: Packet) -> Iterator[Packet]:
            nonlocal extradata
            for packet in itertools.chain([first], itertools.islice(packets, size - 1)):
                if packet.has_sidedata("new_extradata"):
                    extradata = bytes(packet.get_sidedata("new_extradata"))
                recent.append(packet)
                yield packet

        for first in packets:
            yield partial(self._decode, codec, tuple(recent)), run(first)
            codec = av.Codec(name, "r").create("audio")
            codec.extradata, codec.rate, codec.layout = extradata, rate, layout

    def _decode(
        self, codec: av.AudioCodecContext, lead_in: Iterable[Packet], packets: Iterable[Packet]
    ) -> Iterator[Piece]:
        """Joins frames, which last only some 20 ms, before NumPy sees them."""
        if codec.name in ("flac", "wavpack"):  # or a damaged packet decodes as noise
            codec.options = {"err_detect": "crccheck+explode"}
        deque(_frames(codec, lead_in, []), maxlen=0)
        queue, time, expected = av.AudioFifo(), None, -np.inf
        for frame in _frames(codec, packets, self.failures):
            stamp, frame.pts = frame.pts, None
            if stamp is not None and abs(stamp * self._tick - expected) > _JITTER:
                yield from self._emptied(queue, time)
                time = expected = stamp * self._tick
            try:
                queue.write(frame)
            except ValueError:  # the rate or the layout changed on the way, as in broadcasts
                yield from self._emptied(queue, time)
                queue, time = av.AudioFifo(), expected if expected > -np.inf else None
                check_layout(self._name, frame.rate, frame.layout.nb_channels)
                queue.write(frame)
            expected += frame.samples / (frame.rate or 1)
            if queue.samples >= self._block:
                yield from self._emptied(queue, time)
                time = None
        yield from self._emptied(queue, time)

    def _emptied(self, queue: av.AudioFifo, time: float | None) -> Iterator[Piece]:
        if queue.samples and (frame := queue.read()):
            check_layout(self._name, frame.rate, frame.layout.nb_channels)
            values, planar = frame.to_ndarray(), frame.format.is_planar
            values = values if planar else values.reshape(frame.samples, -1).T
            # Planar floats are a lossy codec's, in which a damaged packet can be any size.
            yield Piece(time, frame.rate, to_float(self._name, values, clip=planar))


def _frames(
    codec: av.AudioCodecContext, packets: Iterable[Packet], failures: list[str]
) -> Iterator[av.AudioFrame]:
    for packet in packets:
        try:
            yield from codec.decode(packet)
        except av.FFmpegError as error:
            failures.append(cause(error))


class Clock:
    """Puts silence where the timestamps skip ahead. No sample is dropped where they go back."""

    def __init__(self, reader: Reader, origin: float | None, timed: bool) -> None:
        self.seconds = 0.0
        self.gaps: list[tuple[float, float]] = []
        self._reader, self._timed = reader, timed
        self._origin = origin  # the timestamp at 0 s; None takes the first one
        self._silence, self._noted = 0.0, False

    def blocks(self, pieces: Iterable[Piece]) -> Blocks:
        for time, rate, samples in pieces:
            if self._timed and time is not None and (frames := round(self._gap(time) * rate)):
                self.gaps.append((self.seconds, self.seconds + frames / rate))
                self.seconds += frames / rate
                for left in range(frames, 0, -BLOCK_FRAMES):
                    yield rate, np.zeros((len(samples), min(left, BLOCK_FRAMES)), np.float32)
            self.seconds += samples.shape[1] / rate
            yield rate, samples

    def _gap(self, time: float) -> float:
        if self._origin is None:
            self._origin = time - self.seconds
        gap = round(time - self._origin - self.seconds, 6)
        if -_MAX_OVERLAP <= gap < _MIN_GAP:
            return 0
        if 0 < gap <= min(MAX_GAP, MAX_SILENCE - self._silence):
            self._silence += gap
            return gap
        self._origin += gap
        if not self._noted:
            self._noted, way = True, "go back" if gap < 0 else "jump too far ahead,"
            jump = f"its timestamps {way} by {abs(gap):.2f} s at {self.seconds:.2f} s"
            self._reader.note(Note("timestamps", f"{jump}; times run on there without a break"))
        return 0
