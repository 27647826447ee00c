"""The user's audio, with what is needed to read it, and the choice of its decoder."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, BinaryIO, Protocol, TypeAlias, cast

import numpy as np

from ..errors import AudioError, VoiceDetectError
from ..files import StrPath, cause
from .arrays import read_array
from .pcm import read_headerless, read_wav
from .reader import Reader
from .recording import Recording
from .track import Samples, Track


class _Array(Protocol):
    def __array__(self) -> Any: ...


class Source(Protocol):
    """What a network can be fed from: a `Clip`, or the speech in one."""

    @property
    def name(self) -> str: ...

    def blocks(self) -> Iterator[Samples]: ...


@dataclass(frozen=True, eq=False)
class Clip:
    """Audio with its own options, for calls that take several inputs. Nothing is opened yet.

    `sample_rate` and `encoding` describe audio that does not describe itself; a header overrules
    them.
    """

    audio: "Audio"
    _: KW_ONLY
    sample_rate: int | None = None
    channel: int | None = None
    encoding: str | None = None
    label: str | None = None  # its name in messages, if it was taken out of a file

    def __post_init__(self) -> None:
        if isinstance(inner := self.audio, Clip):  # its own options stand
            for field, value in vars(inner).items():
                if value is not None:
                    object.__setattr__(self, field, value)

    @property
    def name(self) -> str:
        """For messages and results: the path as given, or a word such as "<array>"."""
        if self.label is not None:
            return self.label
        if isinstance(self.audio, str | os.PathLike):
            return os.fspath(self.audio)
        if hasattr(self.audio, "read"):
            name = getattr(self.audio, "name", None)
            return name if isinstance(name, str) else "<stream>"
        return "<bytes>" if isinstance(self.audio, bytes | bytearray | memoryview) else "<array>"

    def open(self) -> Recording:
        with ExitStack() as resources:
            try:
                track = self._track(resources)
            except VoiceDetectError:
                raise
            except (OSError, ValueError) as error:  # ValueError: a closed file, a NUL in a name
                raise AudioError(f"{self.name}: {cause(error)}") from None
            recording = Recording(self.name, track, self.channel, kept := ExitStack())
            kept.push(resources.pop_all())
            return recording

    def blocks(self) -> Iterator[Samples]:
        with self.open() as recording:
            yield from recording.blocks()

    def _track(self, resources: ExitStack) -> Track:
        file: BinaryIO
        if isinstance(self.audio, str) and self.audio == "-":
            file = sys.stdin.buffer
        elif isinstance(self.audio, str | os.PathLike):
            file = resources.enter_context(io.FileIO(self.audio))
        elif isinstance(self.audio, bytes | bytearray | memoryview):
            file = io.BytesIO(self.audio)
        elif hasattr(self.audio, "read"):
            file = cast(BinaryIO, self.audio)
        else:
            return read_array(self.name, self.audio, self.sample_rate)

        reader = Reader(self.name, file)
        return replace(self._decode(reader, resources), may_stall=reader.size is None)

    def _decode(self, reader: Reader, resources: ExitStack) -> Track:
        if track := read_wav(reader):
            return track
        if self.encoding is not None and reader.may_be_samples():
            return read_headerless(reader, self.encoding, self.sample_rate)
        if not reader.peek(1):
            raise AudioError(f"{self.name}: is empty")
        from .containers import read_container

        return read_container(reader, resources)


Audio: TypeAlias = (
    StrPath | bytes | bytearray | memoryview | BinaryIO | _Array | Sequence[float] | Clip
)


def open_audio(
    audio: Audio,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
) -> Recording:
    """Opens audio as a stream, for use in a `with` block. "-" is standard input."""
    return Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding).open()


def load(
    audio: Audio,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
) -> Samples:
    """All of the audio, as 16 kHz mono float32."""
    clip = Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
    return np.concatenate([np.empty(0, np.float32), *clip.blocks()])
