"""The user's audio, with what is needed to read it, and the choice of its decoder."""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, BinaryIO, Protocol, TypeAlias, TypedDict, Unpack, cast

import numpy as np

from ..arguments import checked
from ..arrays import Samples
from ..errors import AudioError, Note, VoiceDetectError
from ..files import StrPath, cause
from .parts import joined
from .pcm import read_array, read_headerless, read_wav
from .reader import Reader
from .recording import Recording, Track, check_track
from .workers import Workers


class _Array(Protocol):
    def __array__(self) -> Any: ...


class Reading(TypedDict, total=False):
    """How to read audio. Every call that takes audio takes these; a `Clip` carries its own."""

    sample_rate: float | None  # Hz, of an array or of audio with no header
    channel: int | None  # the one to use, counted from 0; by default they are averaged
    track: int | None  # the sound track, counted from 0; by default all parts of the recording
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
    track: int | None = None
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

    def open(
        self,
        notes: list[Note] | None = None,
        *,
        threads: int = 1,
        live: bool = False,
        fill_gaps: bool = True,
        cancel: threading.Event | None = None,
    ) -> Recording:
        """The audio as a stream, for a `with` block. What is learnt of it is added to `notes`.

        Just over half of the run's `threads` decode, to keep ahead of the networks. With `live`,
        blocks come as a pipe's bytes arrive. Neither changes a sample. `cancel` ends a wait.
        """
        with ExitStack() as resources:
            workers = Workers(1 if live else threads // 2 + 1)
            part = resources.enter_context(ExitStack())
            resources.callback(workers.close)
            try:
                if (file := self._file(resources)) is None:
                    check_track(self.name, self.track or 0, 1)
                    track = read_array(self.name, self.audio, self.sample_rate)
                else:
                    reader = Reader(
                        self.name, file, [] if notes is None else notes, live, fill_gaps, cancel
                    )
                    track = joined(reader, partial(self._decode, reader, part, workers))
            except VoiceDetectError:
                raise
            except (OSError, ValueError) as error:  # ValueError: a closed file, a NUL in a name
                raise AudioError(f"{self.name}: {cause(error)}") from None
            recording = Recording(self.name, track, workers, self.channel, live=live)
            recording.tap, recording.resources = self.tap, resources.pop_all()
            return recording

    def _file(self, resources: ExitStack) -> BinaryIO | None:
        if isinstance(self.audio, str) and self.audio == "-":
            return sys.stdin.buffer
        if isinstance(self.audio, str | os.PathLike):
            return resources.enter_context(io.FileIO(self.audio))
        if isinstance(self.audio, bytes | bytearray | memoryview):
            return io.BytesIO(self.audio)
        return cast(BinaryIO, self.audio) if hasattr(self.audio, "read") else None

    def _decode(self, reader: Reader, resources: ExitStack, workers: Workers) -> Track:
        resources.close()  # those of the part before
        track = read_wav(reader)
        if not track and self.encoding is not None and reader.may_be_samples():
            track = read_headerless(reader, self.encoding, self.sample_rate)
        if track:
            check_track(self.name, self.track or 0, 1)
            return track
        if not reader.peek(1):
            raise AudioError(f"{self.name}: is empty")
        from .containers import Container

        return Container(reader, resources, workers).track(self.track)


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
    """One reading of a clip, for a network to be fed from: its sound, with no gaps filled."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.name = clip, clip.name
        self.notes: list[Note] = []  # complete once the blocks have been read

    def blocks(self) -> Iterator[Samples]:
        with self.clip.open(self.notes, fill_gaps=False) as recording:
            yield from recording.blocks()


def load(audio: Audio, **reading: Unpack[Reading]) -> Samples:
    """All of the audio, as 16 kHz mono float32."""
    with Clip(audio, **reading).open() as recording:
        return np.concatenate([np.empty(0, np.float32), *recording.blocks()])
