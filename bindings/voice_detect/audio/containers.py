"""Compressed audio and the sound of videos, through FFmpeg's libraries."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack

import av
import numpy as np
from av.container import InputContainer

from ..arrays import Samples
from ..errors import AudioError, Note
from ..files import cause
from .formats import CONTAINERS
from .reader import Reader
from .recording import BLOCK_FRAMES, MAX_PEAK, Blocks, Track, check_layout, to_float

_OPTIONS = {"protocol_whitelist": "none", "format_whitelist": ",".join(CONTAINERS)}
_UNKNOWN = "not audio in a known format; if it has no header, state its encoding and sample rate"


class _Pipe:
    """Keeps what a read raises, Ctrl-C included, since FFmpeg would take it for the file's end."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._error: BaseException | None = None

    def read(self, count: int) -> bytes:
        try:
            return b"" if self._error else self._reader.read(count)
        except BaseException as error:
            self._error = error
            return b""

    def check(self) -> None:
        if self._error:
            raise self._error


def read_container(reader: Reader, resources: ExitStack) -> Track:
    name, pipe = reader.name, _Pipe(reader)
    seeks = reader.size is not None or (reader.container and reader.container.indexed)
    complaint = "cannot be opened: it is damaged or cut short" if reader.container else _UNKNOWN
    try:
        file = reader.rewound() if seeks else pipe
        container = av.open(file, "r", container_options=_OPTIONS)
    except av.FFmpegError:
        pipe.check()
        raise AudioError(f"{name}: {complaint}") from None
    resources.enter_context(container)
    if not container.streams.audio:
        raise AudioError(f"{name}: has no sound track")
    # The track that a player would choose.
    stream = max(container.streams.audio, key=lambda s: bool(s.disposition & s.disposition.default))
    if stream.codec_context is None:
        raise AudioError(f"{name}: its audio codec is not supported")
    if stream.codec_context.name in ("flac", "wavpack"):  # or a damaged packet decodes as noise
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    frames = _frames(reader, container, stream, pipe)
    first = next(frames, None)
    if first is None:
        if not (rate := stream.codec_context.rate):
            raise AudioError(f"{name}: {complaint}")
        return Track(rate, stream.codec_context.channels, 0.0, _blocks(name, frames, 1))
    check_layout(name, first.sample_rate, first.layout.nb_channels)
    blocks = _blocks(name, itertools.chain([first], frames), first.layout.nb_channels)
    seconds = container.duration / av.time_base if container.duration else None
    return Track(first.sample_rate, first.layout.nb_channels, seconds, blocks)


def _frames(
    reader: Reader, container: InputContainer, stream: av.AudioStream, pipe: _Pipe
) -> Iterator[av.AudioFrame]:
    """Every frame that can be decoded."""
    name, good, bad = reader.name, 0, 0
    reason, seconds = "", 0.0
    decode = stream.codec_context.decode
    try:
        for packet in container.demux(stream):
            try:
                for frame in decode(packet):
                    seconds += frame.samples / frame.sample_rate
                    yield frame
                good += packet.size > 0
            except av.FFmpegError as error:
                bad, reason = bad + 1, cause(error)
    except av.FFmpegError as error:
        bad, reason = bad + 1, cause(error)
    except IndexError:  # PyAV, at the very end of a broadcast in which new streams appeared
        pass
    pipe.check()
    if bad > good:
        raise AudioError(f"{name}: cannot be decoded ({reason}): damaged, or {_UNKNOWN}")
    if bad:
        message = f"{name}: damaged or cut short; {bad} of {good + bad} packets were left out"
        reader.notes.append(Note("damaged", message).warn())
    elif seconds < (stated := _stated_seconds(container, stream)) - 0.3:  # codecs pad a little
        reader.note_cut_short(seconds, stated)


def _stated_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    """The length that the file itself states, or 0."""
    kind = container.format.name.partition(",")[0]
    no_lame_header = kind == "mp3" and not stream.start_time
    if CONTAINERS[kind].guessed_length or no_lame_header:
        return 0.0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base
    return 0.0


def _blocks(name: str, frames: Iterator[av.AudioFrame], channels: int) -> Blocks:
    """Joins frames, which last only some 20 ms, before NumPy sees them."""
    runs = itertools.groupby(frames, lambda f: (f.sample_rate, f.layout.nb_channels, f.format.name))
    for (rate, run_channels, _), run in runs:
        check_layout(name, rate, run_channels)
        queue = av.AudioFifo()
        for frame in run:
            frame.pts = None
            queue.write(frame)
            while queue.samples >= BLOCK_FRAMES and (block := queue.read(BLOCK_FRAMES)):
                yield rate, _samples(name, block, channels)
        if queue.samples and (block := queue.read()):
            yield rate, _samples(name, block, channels)


def _samples(name: str, frame: av.AudioFrame, channels: int) -> Samples:
    values = frame.to_ndarray()
    if not frame.format.is_planar:
        values = values.reshape(frame.samples, -1).T
    elif values.dtype.kind == "f":  # a lossy codec, in which a damaged packet can be any size
        values.clip(-MAX_PEAK, MAX_PEAK, out=values)
    samples = to_float(name, values)
    if len(samples) != channels:  # the layout changed on the way, as in broadcasts
        samples = np.tile(samples.mean(axis=0), (channels, 1))
    return samples
