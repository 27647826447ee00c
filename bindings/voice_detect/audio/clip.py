"""The user's audio, with what is needed to read it, and the choice of its decoder."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, BinaryIO, Protocol, TypeAlias, TypedDict, Unpack, cast

import numpy as np

from ..arguments import checked
from ..arrays import Samples
from ..errors import AudioError, Note, VoiceDetectError
from ..files import StrPath, cause
from .pcm import read_array, read_headerless, read_wav
from .reader import Reader
from .recording import Recording, Track


class _Array(Protocol):
    def __array__(self) -> Any: ...


class Reading(TypedDict, total=False):
    """How to read audio. Every call that takes audio takes these; a `Clip` carries its own."""

    sample_rate: float | None  # Hz, of an array or of audio with no header
    channel: int | None  # the one to use, counted from 0; by default they are averaged
    encoding: str | None  # of mono audio with no header


@dataclass(frozen=True, eq=False)
class Clip:
    """Audio with its own options, for calls that take several inputs. Nothing is opened yet.

    `sample_rate` and `encoding` describe audio that does not describe itself; a header overrules
    them.
    """

    audio: "Audio"
    _: KW_ONLY
    sample_rate: float | None = None
    channel: int | None = None
    encoding: str | None = None
    label: str | None = None  # its name in messages, if it was taken out of a file
    tap: Callable[[Samples], object] | None = None  # is shown each 16 kHz block as it is read

    def __post_init__(self) -> None:
        if isinstance(self.audio, Mapping):
            object.__setattr__(self, "audio", _from_pyannote(self.audio))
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

    def open(self, notes: list[Note] | None = None) -> Recording:
        """The audio as a stream, for a `with` block. What is learnt of it is added to `notes`."""
        with ExitStack() as resources:
            try:
                track = self._track(resources, [] if notes is None else notes)
            except VoiceDetectError:
                raise
            except (OSError, ValueError) as error:  # ValueError: a closed file, a NUL in a name
                raise AudioError(f"{self.name}: {cause(error)}") from None
            recording = Recording(self.name, track, self.channel, kept := ExitStack())
            recording.tap = self.tap
            kept.push(resources.pop_all())
            return recording

    def _track(self, resources: ExitStack, notes: list[Note]) -> Track:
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

        reader = Reader(self.name, file, notes)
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


Clip.__init__ = checked(Clip.__init__)  # type: ignore[method-assign]
Audio: TypeAlias = (
    StrPath | bytes | bytearray | memoryview | BinaryIO | _Array | Sequence[float] | Clip
) | Mapping[str, Any]


def _from_pyannote(given: Mapping[str, Any]) -> Clip:
    if "waveform" in given and (rate := given.get("sample_rate")) is not None:
        audio, label = given["waveform"], given.get("uri")
        return Clip(audio, sample_rate=rate, channel=given.get("channel"), label=label)
    if "waveform" in given or "audio" not in given:
        raise AudioError('a mapping needs "waveform" and "sample_rate", or "audio"')
    return Clip(given["audio"], channel=given.get("channel"))


class Source:
    """One reading of a clip, for a network to be fed from."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.name = clip, clip.name
        self.notes: list[Note] = []  # complete once the blocks have been read

    def blocks(self) -> Iterator[Samples]:
        with self.clip.open(self.notes) as recording:
            yield from recording.blocks()


def load(audio: Audio, **reading: Unpack[Reading]) -> Samples:
    """All of the audio, as 16 kHz mono float32."""
    return np.concatenate([np.empty(0, np.float32), *Source(Clip(audio, **reading)).blocks()])
