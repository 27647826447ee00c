"""From a sound track's packets to samples, in runs that threads can share."""

import itertools
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from operator import methodcaller
from typing import Any, TypeAlias

import av
import numpy as np

from ..files import cause
from .clock import Piece
from .reader import Reader
from .recording import BLOCK_FRAMES, check_layout, to_float
from .workers import Job, Workers

Packet: TypeAlias = "av.Packet[Any]"

_JITTER = 0.02  # seconds by which a timestamp may be off before the clock is shown it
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
_has_extradata = methodcaller("has_sidedata", "new_extradata")


class Decoder:
    def __init__(self, reader: Reader, stream: av.AudioStream) -> None:
        self.packets = 0
        self.failures: list[str] = []  # a cause for each packet that was left out
        self._name, self._block = reader.name, 1 if reader.live else BLOCK_FRAMES
        self._at_once = 1 if reader.live else 128  # packets; lists spare the reading thread
        self._recent = deque[Packet](maxlen=max(lead for _, lead in _RUNS.values()))
        self._codec, self._tick = stream.cctx, float(stream.time_base)

    def pieces(self, packets: Iterator[Packet], workers: Workers) -> Iterator[Piece]:
        codec = self._codec
        # Surround AAC may state its layout only once, and xHE-AAC starts only at key frames.
        if codec.name not in _RUNS or codec.channels > 2 or codec.profile == "xHE-AAC":
            return Workers().run(self._runs(packets, sys.maxsize, 0))
        return workers.run(self._runs(packets, *_RUNS[codec.name]))

    @property
    def end(self) -> int:
        """Where the last packet ends in its container, or 0 if FFmpeg does not say."""
        return max((packet.pos + packet.size for packet in self._recent if packet.pos), default=0)

    def ends_inside_a_frame(self) -> bool:
        """These decoders say nothing of that, but at one bit rate their frames have one size."""
        if len(self._recent) < 2 or self._codec.name not in (
            "ac3",
            "dca",
            "eac3",
            "mp2",
            "mp3float",
        ):
            return False
        before, last = bytes(self._recent[-2]), bytes(self._recent[-1])
        mpeg_rates = {frame[2] >> 4 for frame in (before, last) if frame[2:] and frame[0] == 0xFF}
        return len(mpeg_rates) < 2 and len(last) < len(before) - 2

    def _runs(
        self, packets: Iterator[Packet], size: int, lead: int
    ) -> Iterator[Job[list[Packet], Piece]]:
        codec, recent = self._codec, self._recent
        name, extradata, rate, layout = codec.name, codec.extradata, codec.rate, codec.layout
        changes, ended = name == "aac", False

        def run() -> Iterator[list[Packet]]:
            nonlocal extradata, ended
            count = 0
            while some := list(itertools.islice(packets, min(size - count, self._at_once))):
                for packet in filter(_has_extradata, some if changes else ()):
                    extradata = bytes(packet.get_sidedata("new_extradata"))
                recent.extend(some)
                count += len(some)
                yield some
            self.packets += count
            if ended := count < size:
                yield [av.Packet()]  # drains the decoder

        yield partial(self._decode, codec, []), run()
        while not ended:
            codec = av.Codec(name, "r").create("audio")
            codec.extradata, codec.rate, codec.layout = extradata, rate, layout
            yield partial(self._decode, codec, list(recent)[len(recent) - lead :]), run()

    def _decode(
        self, codec: av.AudioCodecContext, lead_in: list[Packet], run: Iterable[list[Packet]]
    ) -> Iterator[Piece]:
        """Joins frames, which last only some 20 ms, before NumPy sees them."""
        if codec.name in ("flac", "wavpack"):  # or a damaged packet decodes as noise
            codec.options = {"err_detect": "crccheck+explode"}
        deque(_frames(codec, lead_in, []), maxlen=0)
        queue, time, expected = av.AudioFifo(), None, -np.inf
        for frame in _frames(codec, itertools.chain.from_iterable(run), self.failures):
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
