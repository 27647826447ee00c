"""Everything that the package raises or warns of on purpose. Messages are one line.

A message names an option as `keyword=`; the command line shows its own flag in that place.
"""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self


class VoiceDetectError(Exception):
    """The base of every error of this package."""


class InputError(VoiceDetectError, ValueError):
    """An argument, a vector or a text file that cannot be used."""


class OutputError(VoiceDetectError):
    """A result that cannot be written."""


class AudioError(VoiceDetectError):
    """Audio that cannot be decoded or used."""


class NoSpeechError(AudioError):
    """A clip with no speech, or too little for an answer."""


class ModelError(VoiceDetectError):
    """A model that is unknown, corrupt, closed or unfit for the job."""


class DownloadError(ModelError):
    """A model that could not be fetched from its publisher."""


class DeviceError(VoiceDetectError):
    """A device that is absent, not built in, or out of memory."""


class VoicesError(VoiceDetectError):
    """A name or a voices file that cannot be used."""


class CancelledError(VoiceDetectError):
    """The caller cancelled the job."""


class VoiceDetectWarning(UserWarning):
    """The job went on, but the user should know."""


@dataclass(frozen=True)
class Note:
    """Something that was learnt about an input. Results list these in `notes`."""

    kind: Literal[
        "cut_short",
        "damaged",
        "wrong_header",
        "timestamps",
        "track_left_out",
        "several_speakers",
        "too_little_speech",
        "mismatch",
    ]
    message: str

    def warn(self) -> Self:
        warn(self.message)
        return self


def warn(message: str) -> None:
    """Gives a `VoiceDetectWarning`, from the first caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, VoiceDetectWarning, stacklevel=level)


@contextlib.contextmanager
def from_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of an optional library: if one fails, says how to install it."""
    try:
        yield
    except ImportError as error:
        raise VoiceDetectError(
            f'{purpose} needs the {extra} extra ({error}): pip install ".[{extra}]"'
        ) from None
