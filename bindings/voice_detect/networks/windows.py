"""Sliding the segmentation network over a stream, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..audio import SAMPLE_RATE, Recording, Samples, pieces
from ..errors import CancelledError
from ..native import Network
from .frames import FRAME_OFFSET, FRAME_STEP, SMOOTHING, WINDOW, WINDOW_FRAMES, Floats, Ints, runs

T = TypeVar("T")
Progress = Callable[[float, float | None], object]  # seconds done, and the estimated total

HOP = 297 * FRAME_STEP  # 5 s; whole frames, so that the frames of all windows line up
_SHORTEST = SAMPLE_RATE // 5  # less audio than this holds no speech
_BLOCK = 20 * SAMPLE_RATE
_READ_AHEAD = 12  # blocks, at least
_PROBE, _PROBE_STEP = 1024, 6400  # samples: a 64 ms spectrum every 0.4 s
_PROBE_BINS = slice(10, 256)  # 150 to 4000 Hz
_STEADY = 0.98  # cosine between successive spectra
_SILENT = 1e-8  # 80 dB below the window's loudest frame
_NOBODY = np.eye(7)[0]


class Tape:
    """The recent samples of a stream, addressed from the stream's start."""

    def __init__(self) -> None:
        self.end = 0
        self._start = 0
        self._blocks = [np.empty(0, np.float32)]

    def append(self, block: Samples) -> None:
        self._blocks.append(block)
        self.end += len(block)

    def read(self, start: int, end: int) -> Samples:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0][start - self._start : end - self._start]

    def forget_before(self, start: int) -> None:
        if start > self._start:
            self._blocks, self._start = [self.read(start, self.end)], start


@dataclass(frozen=True)
class Batch:
    starts: Ints  # [windows], in samples
    samples: list[Samples]
    probabilities: Floats  # [windows, 589, 7]


class Windows:
    """Runs the network on a window every `hop` samples, a full batch at a time."""

    def __init__(self, network: Network, cancel: threading.Event | None, hop: int = HOP) -> None:
        self.tape = Tape()
        self.next_start = 0
        self._network, self._cancel, self._hop = network, cancel, hop
        self._size = network.batch(WINDOW)

    def push(self, block: Samples) -> Iterator[Batch]:
        self.tape.append(block)
        while len(starts := self._ready()) >= self._size:
            yield self._run(starts[: self._size])

    def finish(self) -> Iterator[Batch]:
        starts = self._ready()
        following = self.next_start + len(starts) * self._hop
        covered = following and following - self._hop + WINDOW
        if self.tape.end >= _SHORTEST and self.tape.end > covered:
            starts.append(self._last_start(following))
        if starts:
            yield self._run(starts)

    @property
    def needed_from(self) -> int:
        """No later window starts before this sample."""
        return max(0, self.next_start - self._hop)

    def _ready(self) -> list[int]:
        return list(range(self.next_start, self.tape.end - WINDOW + 1, self._hop))

    def _last_start(self, on_grid: int) -> int:
        """A window that ends with the audio: the network errs more on padded ones."""
        return max(0, -((WINDOW - self.tape.end) // FRAME_STEP) * FRAME_STEP)

    def _filled(self, samples: Samples) -> Samples:
        """Repeats a short clip, which the network reads better than one padded with zeros."""
        return np.resize(samples, WINDOW)

    def _correct(self, batch: Batch) -> None:
        _drop_steady_sounds(batch)
        _drop_silence(batch)

    def _run(self, starts: list[int]) -> Batch:
        windows = [self.tape.read(start, start + WINDOW) for start in starts]
        if len(windows[-1]) < WINDOW:
            windows[-1] = self._filled(windows[-1])
        results = self._network.run(windows, cancel=self._cancel)
        self.next_start = starts[-1] + self._hop
        batch = Batch(np.array(starts), windows, np.stack([r["probabilities"] for r in results]))
        self._correct(batch)
        return batch


def _drop_steady_sounds(batch: Batch) -> None:
    """The network takes chords and hum for speech; this drops what holds one spectrum."""
    probes = np.stack([w.reshape(-1, _PROBE_STEP)[:, :_PROBE] for w in batch.samples])
    probes *= np.hanning(_PROBE).astype(np.float32)
    spectra = np.abs(np.fft.rfft(probes)[..., _PROBE_BINS])
    norms = np.sqrt(np.vecdot(spectra, spectra))
    products = np.vecdot(spectra[:, 1:], spectra[:, :-1])
    steady: NDArray[np.bool_] = products > _STEADY * norms[:, 1:] * norms[:, :-1]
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


class Listener(Protocol):
    def push(self, block: Samples) -> None: ...


def play(
    recording: Recording,
    listeners: Sequence[Listener],
    *,
    segmentation: Network,
    progress: Progress | None,
    cancel: threading.Event | None,
) -> float:
    """Feeds one listener the mono mix, or several a channel each. Returns the seconds read."""

    def decoded() -> Iterator[Samples]:
        for block in recording.blocks() if len(listeners) == 1 else recording.channel_blocks():
            if cancel and cancel.is_set():
                raise CancelledError(f"{recording.name}: cancelled")
            yield np.atleast_2d(block)

    # The whole of the next batch, which on a GPU is a quarter of an hour.
    ahead = max(_READ_AHEAD, segmentation.batch(WINDOW) * HOP // _BLOCK + 1)
    # A thread that waits on an idle pipe could not be interrupted.
    if segmentation.threads == 1 or recording.may_stall:
        ahead = 0
    done = 0
    with closing(_read_ahead(pieces(decoded(), _BLOCK), ahead)) as stream:
        for block in stream:
            if progress:
                seconds = done / SAMPLE_RATE
                progress(seconds, recording.duration and max(recording.duration, seconds))
            for listener, samples in zip(listeners, block, strict=True):
                listener.push(samples)
            done += block.shape[1]
    return done / SAMPLE_RATE


def _read_ahead(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """Decodes on another thread, while the networks run."""
    if not depth:
        yield from items
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        ahead = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
