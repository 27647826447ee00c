"""Recording from the default input device, through sounddevice."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..arrays import Samples
from ..errors import AudioError, from_extra, warn

NAME = "<microphone>"
_BUFFER_SECONDS, _POLL_SECONDS = 0.05, 0.1


@contextmanager
def record(channels: int) -> Iterator[tuple[float, Iterator[Samples]]]:
    """The device's own rate, and its blocks (n, channels): empty ones while it gives nothing."""
    try:
        with from_extra("microphone", "recording"):
            import sounddevice
    except OSError as error:
        raise AudioError(f"{NAME}: {error}; on Debian, install libportaudio2") from None
    arrived: queue.SimpleQueue[tuple[Samples, bool]] = queue.SimpleQueue()

    def keep(block: Samples, frames: int, time: object, status: Any) -> None:
        arrived.put((block.copy(), status.input_overflow))

    def blocks() -> Iterator[Samples]:
        while True:
            try:
                block, overflowed = arrived.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if not device.active:
                    raise AudioError(f"{NAME}: the device has stopped") from None
                block, overflowed = np.empty((0, channels), np.float32), False
            if overflowed:
                warn(f"{NAME}: some sound was lost, so later times are early")
            yield block

    try:
        with sounddevice.InputStream(
            channels=channels, dtype="float32", latency=_BUFFER_SECONDS, callback=keep
        ) as device:
            yield device.samplerate, blocks()
    except sounddevice.PortAudioError as error:
        raise AudioError(f"{NAME}: cannot record: {error}") from None
