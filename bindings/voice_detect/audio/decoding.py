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
from . import opus
from .clock import JITTER, Piece
from .reader import Reader
from .recording import BLOCK_FRAMES, check_layout, to_float
from .workers import Job, Workers

Packet: TypeAlias = "av.Packet[Any]"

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
_EVEN_FRAMES = "ac3", "dca", "eac3", "mp2", "mp3float"
_BATCH = 16  # packets; it divides each run
_HAS_NEW_HEADER = methodcaller("has_sidedata", "new_extradata")


class Decoder:
    def __init__(self, reader: Reader, stream: av.AudioStream) -> None:
        self.packets = 0
        self.failures: list[str] = []  # a cause for each packet that was left out
        self._name, self._exact = reader.name, reader.exact
        self._batch, self._block = (1, 1) if reader.live else (_BATCH, BLOCK_FRAMES)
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
        if len(self._recent) < 2 or self._codec.name not in _EVEN_FRAMES:
            return False
        before, last = bytes(self._recent[-2]), bytes(self._recent[-1])
        mpeg_rates = {frame[2] >> 4 for frame in (before, last) if frame[2:] and frame[0] == 0xFF}
        return len(mpeg_rates) < 2 and len(last) < len(before) - 2

    def _runs(
        self, packets: Iterator[Packet], size: int, lead: int
    ) -> Iterator[Job[Packet, Piece]]:
        codec, recent = self._codec, self._recent
        name, extradata, rate, layout = codec.name, codec.extradata, codec.rate, codec.layout
        ended = False

        def batches() -> Iterator[list[Packet]]:
            """The one thread that reads them spends no Python on a single packet."""
            nonlocal extradata, ended
            for _ in range(0, size, self._batch):
                if ended := not (batch := list(itertools.islice(packets, self._batch))):
                    yield [av.Packet()]  # drains the decoder
                    return
                for packet in filter(_HAS_NEW_HEADER, batch if name == "aac" else ()):
                    extradata = bytes(packet.get_sidedata("new_extradata"))
                recent.extend(batch)
                self.packets += len(batch)
                yield batch

        while not ended:
            lead_in = list(recent)[len(recent) - lead :]
            if self.packets:
                codec = av.Codec(name, "r").create("audio")
                codec.extradata, codec.rate, codec.layout = extradata, rate, layout
            yield partial(self._decode, codec, lead_in), itertools.chain.from_iterable(batches())

    def _decode(
        self, codec: av.AudioCodecContext, lead_in: Iterable[Packet], packets: Iterable[Packet]
    ) -> Iterator[Piece]:
        """Joins frames, which last only some 20 ms, before NumPy sees them."""
        if not self._exact and opus.suits(codec):
            decoder = opus.Opus(codec.extradata or b"", self._tick, self._block)
            deque(decoder.pieces(lead_in, []), maxlen=0)
            yield from decoder.pieces(packets, self.failures)
            return
        if codec.name in ("flac", "wavpack"):  # or a damaged packet decodes as noise
            codec.options = {"err_detect": "crccheck+explode"}
        deque(_frames(codec, lead_in, []), maxlen=0)
        queue, time, expected = av.AudioFifo(), None, -np.inf
        for frame in _frames(codec, packets, self.failures):
            stamp, frame.pts = frame.pts, None
            if stamp is not None and abs(stamp * self._tick - expected) > JITTER:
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
