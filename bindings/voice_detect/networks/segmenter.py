"""The segmentation network: where speech is, and how many people speak at once."""

import threading
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..audio import SAMPLE_RATE, Audio, Clip, Samples, open_audio
from ..files import StrPath
from ..native import Network, Precision
from . import frames
from .frames import Floats, check_min_gap
from .model import Model, load_once
from .windows import Batch, Progress, Windows, play


class Region(NamedTuple):
    """A stretch of a recording, in seconds."""

    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What the network heard. Frames lie 16.875 ms apart."""

    duration: float
    speech: tuple[Region, ...]
    overlap: tuple[Region, ...]  # two people at once
    # [frames, 3]: that nobody, one person or two people speak, averaged over the windows
    count_probabilities: Floats = field(repr=False)
    # [windows, 589, 7]: nobody, 1, 2, 3, 1+2, 1+3, 2+3; each window numbers its own speakers
    probabilities: Floats = field(repr=False)
    window_starts: NDArray[np.float64] = field(repr=False)  # seconds
    file: str = ""

    @property
    def times(self) -> NDArray[np.float64]:
        """The middle of each frame, in seconds."""
        steps = np.arange(len(self.count_probabilities)) * frames.FRAME_STEP
        return (steps + frames.RECEPTIVE_FIELD / 2) / SAMPLE_RATE

    @property
    def speech_seconds(self) -> float:
        return round(sum(end - start for start, end in self.speech), 3)

    @property
    def several_speakers(self) -> bool:
        """Whether some window holds two voices of a second each: a hint, short of diarizing."""
        heard = self.probabilities[:, : len(self.count_probabilities)]
        seconds = heard.sum(axis=1) @ frames.CLASS_SPEAKERS * frames.FRAME_SECONDS
        return bool(((seconds >= 1).sum(axis=1) > 1).any())

    def join_gaps(self, min_gap: float) -> Self:
        """Joins `speech` across pauses shorter than `min_gap` seconds."""
        check_min_gap(min_gap)
        spans = np.rint(np.array(self.speech).reshape(-1, 2) * 1000).astype(np.int64)
        return replace(self, speech=_regions(frames.join_spans(spans, min_gap * 1000) / 1000))


class Segmenter(Model):
    default = "segmentation"
    role = "a segmentation model"

    @staticmethod
    def fits(network: Network) -> bool:
        return network.architecture == "pyannet"

    def segment(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
    ) -> Segmentation:
        """Runs the network on 10 s windows every 5 s, as the audio is decoded.

        `progress` is called with the seconds done and the estimated total, or None.
        """
        listener = _Collector(Windows(self.network, cancel))
        with open_audio(audio, sample_rate=sample_rate, channel=channel, encoding=encoding) as file:
            play(file, [listener], segmentation=self.network, progress=progress, cancel=cancel)
        result = replace(listener.finish(), file=file.name)
        if progress:
            progress(result.duration, result.duration)
        return result


class _Collector:
    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._starts: list[int] = []
        self._probabilities: list[Floats] = []

    def push(self, block: Samples) -> None:
        for batch in self._windows.push(block):
            self._keep(batch)

    def _keep(self, batch: Batch) -> None:
        self._starts.extend(batch.starts)
        self._probabilities.extend(batch.probabilities)
        self._windows.tape.forget_before(self._windows.needed_from)

    def finish(self) -> Segmentation:
        for batch in self._windows.finish():
            self._keep(batch)
        n_samples = self._windows.tape.end
        n_frames, duration = frames.frame_count(n_samples), n_samples / SAMPLE_RATE
        starts = np.array(self._starts, np.int64)
        windows = np.array(self._probabilities, np.float32).reshape(-1, frames.WINDOW_FRAMES, 7)
        self._probabilities.clear()
        probabilities = frames.count_probabilities(starts // frames.FRAME_STEP, windows, n_frames)
        counts = frames.speaker_counts(probabilities)
        speech, overlap = (
            _regions(frames.edge_seconds(frames.runs(counts >= least), n_samples))
            for least in (1, 2)
        )
        return Segmentation(duration, speech, overlap, probabilities, windows, starts / SAMPLE_RATE)


def _regions(seconds: NDArray[np.floating]) -> tuple[Region, ...]:
    return tuple(Region(*span) for span in seconds.tolist())


def vad(
    audio: Audio,
    *,
    segmentation: StrPath | None = None,
    min_gap: float = 0.0,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    precision: Precision = "exact",
    device: str = "cpu",
    token: str | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Segmentation:
    """Where speech is, in the result's `speech`. The model is loaded once in each process."""
    check_min_gap(min_gap)
    segmenter = load_once(
        Segmenter, segmentation, threads=threads, precision=precision, device=device, token=token
    )
    clip = Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
    return segmenter.segment(clip, progress=progress, cancel=cancel).join_gaps(min_gap)
