"""The segmentation network, slid over a stream: where speech is, and how many speak at once."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self, Unpack

import numpy as np
from numpy.typing import NDArray

from ..arguments import checked
from ..arrays import Float32, Float64, Ints, Mask, Samples, runs
from ..audio import SAMPLE_RATE, Audio, Clip, Monitor, Progress, Reading
from ..audio.stream import stream
from ..audio.windows import Windower
from ..errors import Note
from ..files import StrPath
from ..native import Network
from ..results import Diarization, Region, Speaker, Turn, check_min_gap, join_spans
from . import frames
from .frames import FRAME_OFFSET, FRAME_STEP, SMOOTHING, SPEECH_THRESHOLD, WINDOW, WINDOW_FRAMES
from .loader import Model, Options, keep, split

HOP = 297 * FRAME_STEP  # 5 s; whole frames, so that the frames of all windows line up
# Where two windows meet and are surer than this of their classes, a third adds little.
SEAM_SURENESS = 0.9
SHORTEST_AUDIO = SAMPLE_RATE // 5  # less audio than this holds no speech
_LEAD_IN = 100  # frames of silence
_PROBE, _PROBE_STEP = 1024, 6400  # samples: a 64 ms spectrum every 0.4 s
_PROBE_BINS = slice(10, 256)  # 150 to 4000 Hz
_STEADY = 0.98  # cosine between successive spectra
_SILENT = 1e-8  # 80 dB below the window's loudest frame
_NOBODY = np.eye(7)[0]


@dataclass(frozen=True)
class Batch:
    starts: Ints  # [windows], in samples
    samples: list[Samples]
    probabilities: Float32  # [windows, 589, 7]


class Windows:
    """Runs the network over a stream, a full batch at a time.

    With `as_pyannote`, a window starts every second and the network's word stands as it is. With
    `sparing`, the windows abut, and another runs only across a seam at which they are in doubt.
    """

    def __init__(
        self,
        network: Network,
        cancel: threading.Event | None,
        *,
        as_pyannote: bool = False,
        sparing: bool = False,
        batch: int | None = None,
    ) -> None:
        hop = SAMPLE_RATE if as_pyannote else 2 * HOP if sparing else HOP
        self._windower = Windower(WINDOW, hop, align=FRAME_STEP, pad=as_pyannote)
        self.buffer = self._windower.buffer
        self._network, self._cancel, self._as_pyannote = network, cancel, as_pyannote
        self._size = batch or network.batch(WINDOW)
        self._next = self._bridged if sparing else self._run
        self._last: list[tuple[int, Float32]] = []  # the newest window's start and probabilities

    def push(self, block: Samples) -> Iterator[Batch]:
        return map(self._next, self._windower.push(block, self._size))

    def finish(self) -> Iterator[Batch]:
        if self.buffer.end >= SHORTEST_AUDIO and (starts := self._windower.finish()):
            yield self._next(starts)

    @property
    def unheard(self) -> int:
        """With `sparing`, the samples after the newest window."""
        return self.buffer.end - sum(start + WINDOW for start, _ in self._last)

    def latest(self, n_samples: int) -> Batch:
        """One more window, of the newest samples alone, filled up with silence."""
        start = max(0, -((n_samples - self.buffer.end) // FRAME_STEP) * FRAME_STEP)
        samples = self.buffer.read(start, self.buffer.end)
        lead = 0 if start else _LEAD_IN  # or else a stream's first hiss passes for speech
        [found] = self._network.run([np.pad(samples, (lead * FRAME_STEP, 0))], cancel=self._cancel)
        heard = found["probabilities"][lead:]
        probabilities = np.tile(_NOBODY.astype(np.float32), (1, WINDOW_FRAMES, 1))
        probabilities[0, : len(heard)] = heard
        batch = Batch(
            np.array([start]), [np.pad(samples, (0, WINDOW - len(samples)))], probabilities
        )
        _drop_steady_sounds(batch)
        _drop_silence(batch)
        return batch

    def forget(self, keep_from: float = math.inf) -> None:
        """Drops the samples that no later window needs, but none from `keep_from` on."""
        self.buffer.forget_before(int(min(keep_from, self._windower.needed_from)))

    def _bridged(self, starts: list[int]) -> Batch:
        batch = self._run(starts)
        heard = [*self._last, *zip(starts, batch.probabilities, strict=True)]
        self._last = heard[-1:]
        bridges = [
            first + HOP
            for (first, before), (second, after) in pairwise(heard)
            if second - first > 1.5 * HOP and _seam_sureness(before, after) < SEAM_SURENESS
        ]
        if not bridges:
            return batch
        more = self._run(bridges)
        order, samples = np.argsort(starts + bridges), batch.samples + more.samples
        probabilities = np.concatenate([batch.probabilities, more.probabilities])
        return Batch(np.sort(starts + bridges), [samples[k] for k in order], probabilities[order])

    def _run(self, starts: list[int]) -> Batch:
        windows = [self._windower.window(start) for start in starts]
        results = self._network.run(windows, cancel=self._cancel)
        batch = Batch(np.array(starts), windows, np.stack([r["probabilities"] for r in results]))
        if not self._as_pyannote:
            _drop_steady_sounds(batch)
            _drop_silence(batch)
        return batch


def _seam_sureness(before: Float32, after: Float32) -> float:
    """The likeliest class's probability, weighted as in a window across the seam."""
    half = WINDOW_FRAMES // 2
    across = np.vstack([before[half:], after[:half]])
    return float(np.average(across.max(axis=1), weights=frames.FRAME_WEIGHTS))


def _drop_steady_sounds(batch: Batch) -> None:
    """The network takes chords and hum for speech; this drops what holds one spectrum."""
    probes = np.stack([w.reshape(-1, _PROBE_STEP)[:, :_PROBE] for w in batch.samples])
    probes *= np.hanning(_PROBE).astype(np.float32)
    spectra = np.abs(np.fft.rfft(probes)[..., _PROBE_BINS])
    norms = np.sqrt(np.vecdot(spectra, spectra))
    products = np.vecdot(spectra[:, 1:], spectra[:, :-1])
    steady: Mask = products > _STEADY * norms[:, 1:] * norms[:, :-1]
    for window in np.flatnonzero(steady.any(axis=1)):
        probabilities = batch.probabilities[window]
        for start, end in runs(probabilities[:, 0] < 0.5):
            first, last = (frame * FRAME_STEP // _PROBE_STEP for frame in (start, end))
            if steady[window, min(first, steady.shape[1] - 1) : last + 1].mean() >= 0.5:
                probabilities[start:end] = _NOBODY


def _drop_silence(batch: Batch) -> None:
    """The network can carry speech on into digital silence, which no microphone gives."""
    for samples, probabilities in zip(batch.samples, batch.probabilities, strict=True):
        steps = samples[FRAME_OFFSET:][: WINDOW_FRAMES * FRAME_STEP].reshape(WINDOW_FRAMES, -1)
        energy = np.vecdot(steps, steps)
        for start, end in runs(energy <= _SILENT * energy.max()):
            if end - start > SMOOTHING:  # a lost packet is no pause
                probabilities[start:end] = _NOBODY


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What the network heard. Frames lie 16.875 ms apart."""

    duration: float
    speech: tuple[Region, ...]
    overlap: tuple[Region, ...]  # two people at once
    # [frames, 3]: that nobody, one person or two people speak, averaged over the windows
    count_probabilities: Float32 = field(repr=False)
    # [windows, 589, 7]: nobody, 1, 2, 3, 1+2, 1+3, 2+3; each window numbers its own speakers
    probabilities: Float32 = field(repr=False)
    window_starts: Float64 = field(repr=False)  # seconds
    file: str = ""
    notes: tuple[Note, ...] = ()

    @property
    def times(self) -> Float64:
        """The middle of each frame, in seconds."""
        return frames.middle_seconds(np.arange(len(self.count_probabilities)))

    @property
    def speech_seconds(self) -> float:
        return round(sum(end - start for start, end in self.speech), 3)

    @property
    def several_speakers(self) -> bool:
        """Whether some window holds two voices of a second each: a hint, short of diarizing."""
        heard = self.probabilities[:, : len(self.count_probabilities)]
        seconds = heard.sum(axis=1) @ frames.CLASS_SPEAKERS * frames.FRAME_SECONDS
        return bool(((seconds >= 1).sum(axis=1) > 1).any())

    @checked
    def join_gaps(self, min_gap: float) -> Self:
        """Joins `speech` across pauses shorter than `min_gap` seconds."""
        check_min_gap(min_gap)
        return replace(
            self, speech=_regions(join_spans(np.reshape(self.speech, (-1, 2)), min_gap)[0])
        )

    def as_diarization(self) -> Diarization:
        """One turn for each region; its confidence is the mean probability that somebody speaks."""
        talking = 1 - self.count_probabilities[:, 0]
        ranges = np.searchsorted(self.times, np.reshape(self.speech, (-1, 2)))
        turns = tuple(
            Turn(*region, "speech", round(float(talking[min(first, stop - 1) : stop].mean()), 3))
            for region, (first, stop) in zip(self.speech, ranges, strict=True)
        )
        speakers = {"speech": Speaker("speech", self.speech_seconds)} if turns else {}
        return Diarization(turns, turns, speakers, self.duration, file=self.file, notes=self.notes)


class Segmenter(Model):
    """pyannote's segmentation network: voice activity detection (VAD) and overlap detection."""

    default = "segmentation"
    role = "a segmentation model"

    @staticmethod
    def fits(network: Network) -> bool:
        return network.architecture == "pyannet"

    @checked
    def segment(
        self,
        audio: Audio,
        *,
        speech_threshold: float = SPEECH_THRESHOLD,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> Segmentation:
        """Runs the network on 10 s windows every 5 s, as the audio is decoded.

        Speech is where its probability passes `speech_threshold`.
        """
        frames.check_threshold(speech_threshold)
        collector, monitor = _Collector(Windows(self.network, cancel)), Monitor(progress, cancel)
        notes: list[Note] = []
        with Clip(audio, **reading).open(
            notes, threads=self.network.threads, cancel=cancel
        ) as recording:
            duration = stream(recording, [collector], monitor, self.read_ahead)
        result = replace(
            collector.finish(speech_threshold), file=recording.name, notes=tuple(notes)
        )
        monitor.report(duration, duration)
        return result

    @property
    def read_ahead(self) -> int:
        """Samples to decode early: the whole next batch, which on a GPU is half an hour."""
        wanted = max(240 * SAMPLE_RATE, (self.network.batch(WINDOW) + 1) * 2 * HOP)
        return wanted if self.network.threads > 1 else 0


class _Collector:
    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._starts: list[int] = []
        self._probabilities: list[Float32] = []

    def push(self, block: Samples) -> None:
        for batch in self._windows.push(block):
            self._keep(batch)

    def _keep(self, batch: Batch) -> None:
        self._starts.extend(batch.starts)
        self._probabilities.extend(batch.probabilities)
        self._windows.forget()

    def finish(self, threshold: float) -> Segmentation:
        for batch in self._windows.finish():
            self._keep(batch)
        n_samples = self._windows.buffer.end
        n_frames, duration = frames.frame_count(n_samples), n_samples / SAMPLE_RATE
        starts = np.array(self._starts, np.int64)
        windows = np.array(self._probabilities, np.float32).reshape(-1, frames.WINDOW_FRAMES, 7)
        self._probabilities.clear()
        probabilities = frames.count_probabilities(starts // frames.FRAME_STEP, windows, n_frames)
        counts = frames.speaker_counts(probabilities, threshold)
        speech, overlap = (
            _regions(frames.edge_seconds(runs(counts >= least), n_samples)) for least in (1, 2)
        )
        return Segmentation(duration, speech, overlap, probabilities, windows, starts / SAMPLE_RATE)


def _regions(seconds: NDArray[np.floating]) -> tuple[Region, ...]:
    return tuple(Region(*span) for span in seconds.tolist())


@checked
def vad(
    audio: Audio,
    *,
    segmentation: Segmenter | StrPath | None = None,
    speech_threshold: float = SPEECH_THRESHOLD,
    min_gap: float = 0.0,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    **options: Unpack[Options],
) -> Segmentation:
    """Where speech is, in the result's `speech`. The model is loaded once in each process."""
    check_min_gap(min_gap)
    reading, runtime = split(options)
    segmenter = keep(Segmenter(segmentation, **runtime))
    return segmenter.segment(
        audio, speech_threshold=speech_threshold, progress=progress, cancel=cancel, **reading
    ).join_gaps(min_gap)
