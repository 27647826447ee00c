"""Compressed audio and the sound of videos, through FFmpeg's libraries."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from operator import attrgetter
from typing import Any

import av
from av.container import Flags, InputContainer
from av.stream import Discard

from ..errors import AudioError, Note
from ..files import cause
from . import flac
from .clock import Clock
from .decoding import Decoder, Packet
from .formats import CONTAINERS
from .parts import OggLink, Part
from .reader import Reader
from .recording import Blocks, Track
from .tracks import choose, side_by_side
from .workers import Workers

_OPTIONS = {"protocol_whitelist": "none", "format_whitelist": ",".join(CONTAINERS)}
_LIVE_OPTIONS = {
    None: {"analyzeduration": "100000"},  # microseconds
    "flac": {"probesize": "32", "fflags": "+noparse+nofillin"},
}
_UNKNOWN = "not audio in a known format; if it has no header, state its encoding and sample rate"


class Container:
    """One part of an input, opened. `resources` closes it."""

    def __init__(self, reader: Reader, resources: ExitStack, workers: Workers) -> None:
        self._reader, self._resources, self._workers = reader, resources, workers
        self._kind = kind = reader.container()
        self._complaint = "cannot be opened: it is damaged or cut short" if kind else _UNKNOWN
        self._failures: list[str] = []  # of the demuxer
        self._read: list[tuple[av.AudioStream, Decoder, Clock]] = []
        self._parts: list[Part] = []
        if kind and CONTAINERS[kind].indexed:
            reader.make_seekable()
        # Of an Ogg file, only a reader that seeks learns the length.
        whole = self._open(Part(reader)) if kind == "ogg" and reader.size is not None else None
        self._part = OggLink(reader) if kind == "ogg" else Part(reader)
        self._file = self._open(self._part)
        duration = (whole or self._file).duration
        self._seconds = duration / av.time_base if duration else None

    def track(self, wanted: int | None) -> Track:
        if not (streams := self._file.streams.audio):
            raise AudioError(f"{self._reader.name}: has no sound track")
        numbers = choose(self._reader, self._file, wanted)
        chosen = [streams[number] for number in numbers]
        if len(chosen) == 1:
            feeds = [self._demux(self._file, chosen)]
        elif self._part.seekable():  # a reader each, so that no track's packets pile up
            files = [self._open(Part(self._reader)) for _ in chosen]
            feeds = [self._demux(f, [s]) for f, s in zip(files, chosen, strict=True)]
        else:
            copies = itertools.tee(self._demux(self._file, chosen), len(chosen))
            feeds = [_only(s.index, copy) for s, copy in zip(chosen, copies, strict=True)]
        tracks = list(map(self._track, chosen, feeds))
        if not (tracks := [track for track in tracks if track.rate]):
            self._finish()
            raise AudioError(f"{self._reader.name}: {self._complaint}")
        track = side_by_side(self._reader, tracks, self._workers) if tracks[1:] else tracks[0]

        def blocks() -> Blocks:
            yield from track.blocks
            self._finish()

        return Track(track.rate, track.channels, self._seconds, blocks(), gaps=track.gaps)

    def _open(self, part: Part) -> InputContainer:
        self._parts.append(part)
        live = self._reader.live and not part.seekable()
        # FLV and MPEG program streams do not list their tracks, and so need the whole probe.
        live = live and self._kind != "flv" and self._reader.peek(1) != b"\0"
        # Naming the format spares the wait for a probe. An ID3 tag can stand before several.
        kind = self._kind if live and self._kind not in ("amr", "mp3") else None
        options = _LIVE_OPTIONS.get(kind, _LIVE_OPTIONS[None]) if live else {}
        try:
            file = av.open(part, "r", kind, container_options=_OPTIONS | options)
        except av.FFmpegError:
            part.check()
            raise AudioError(f"{self._reader.name}: {self._complaint}") from None
        return self._resources.enter_context(file)

    def _demux(self, file: InputContainer, streams: Sequence[av.AudioStream]) -> Iterator[Packet]:
        wanted = [stream.index for stream in streams]
        for stream in file.streams:
            stream.discard = Discard.default if stream.index in wanted else Discard.all
        try:
            yield from filter(attrgetter("size"), file.demux(*wanted))
        except av.FFmpegError as error:
            self._failures.append(cause(error))
        except IndexError:  # PyAV, at the very end of a broadcast in which new streams appeared
            pass

    def _track(self, stream: av.AudioStream, packets: Iterator[Packet]) -> Track:
        if stream.cctx is None:
            raise AudioError(f"{self._reader.name}: its audio codec is not supported")
        if self._file.flags & Flags.no_parse.value:
            packets = map(av.Packet, flac.frames(map(bytes, packets)))
        start = self._file.start_time
        origin = start / av.time_base if start is not None and len(self._file.streams) > 1 else None
        clock = Clock(self._reader, origin, CONTAINERS[self._format].timed)
        self._read.append((stream, decoder := Decoder(self._reader, stream), clock))
        pieces = decoder.pieces(packets, self._workers)
        first = next(pieces, None)
        rate, channels = (first.rate, len(first.samples)) if first else (stream.cctx.rate, 1)
        blocks = clock.blocks(itertools.chain([first] if first else [], pieces))
        return Track(rate, channels, None, blocks, gaps=clock.gaps)

    @property
    def _format(self) -> str:
        return self._file.format.name.partition(",")[0]

    def _finish(self) -> None:
        """Says what was lost."""
        whole = self._part.finish(max(decoder.end for _, decoder, _ in self._read))
        for part in self._parts:
            part.check()
        failures = self._failures + [f for _, decoder, _ in self._read for f in decoder.failures]
        packets = sum(decoder.packets for _, decoder, _ in self._read) + len(self._failures)
        if 2 * len(failures) > packets:
            reason = f"cannot be decoded ({failures[-1]}): damaged, or {_UNKNOWN}"
            raise AudioError(f"{self._reader.name}: {reason}")
        stream, decoder, clock = self._read[0]
        if self._format == "mpegts":
            whole = any(self._part.tell() % size == 0 for size in (188, 192, 204))
        if failures:
            lost = f"{len(failures)} of {packets} packets were left out"
            self._reader.note(Note("damaged", f"damaged or cut short; {lost}"))
        elif self._format == "ogg" and (missing := sum(b - a for a, b in clock.gaps if a)):
            self._reader.note(Note("damaged", f"damaged; {missing:.2f} s of its pages are lost"))
        elif clock.seconds < (stated := self._stated_seconds(stream)) - 0.3:  # codecs pad a little
            self._reader.note_cut_short(clock.seconds, stated)
        elif not whole or decoder.ends_inside_a_frame():
            self._reader.note_cut_short(clock.seconds)

    def _stated_seconds(self, stream: av.AudioStream) -> float:
        """The length that the file itself states, or 0."""
        file = self._file
        if file.duration_estimation_method != "stream":
            return 0.0
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if file.duration and len(file.streams) == 1:
            return (file.duration - (file.start_time or 0)) / av.time_base
        return 0.0


def _only(index: int, packets: Iterable[Any]) -> Iterator[Packet]:
    return (packet for packet in packets if packet.stream_index == index)
