"""pyannote's community-1 pipeline: an embedding for each speaker of each window, then VBx."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ..audio import SAMPLE_RATE, Bandwidth, Samples
from ..native import Network
from ..networks import frames
from ..networks.frames import CLASS_SPEAKERS, FRAME_STEP, WINDOW, WINDOW_FRAMES, Floats, Ints
from ..networks.windows import Batch, Windows
from ..scoring.plda import Plda
from .clustering import one_hot, unit
from .counts import SpeakerCount
from .timeline import Labels, Seconds
from .vbx import find_centroids

_HOP = SAMPLE_RATE
_FEWEST_CLEAN = 3  # frames alone, below which a speaker's overlapped frames are pooled too
_FEWEST_TO_TRAIN = 118  # frames alone: a fifth of the window
_MOST_TO_TRAIN = 6000  # vectors, about an hour's; the linkage takes quadratic time and memory


class _PaddedWindows(Windows):
    """A window every second, the last one padded with zeros, and the network's word as it is."""

    def _last_start(self, on_grid: int) -> int:
        return on_grid

    def _filled(self, samples: Samples) -> Samples:
        return np.pad(samples, (0, WINDOW - len(samples)))

    def _correct(self, batch: Batch) -> None:
        pass


@dataclass(frozen=True)
class WindowEvidence:
    classes: NDArray[np.int8]  # [windows, 589]
    vectors: Floats  # [windows, 3, dimensions], raw
    n_samples: int

    def label(self, count: SpeakerCount, plda: Plda) -> tuple[Seconds, Labels]:
        clusters, centroids = self._cluster(count, plda)
        starts = np.rint(np.arange(len(clusters)) * _HOP / FRAME_STEP).astype(np.int64)
        n_frames = int(starts.max(initial=0)) + WINDOW_FRAMES
        width = max(2, len(centroids))
        # For each frame: every cluster's votes, the sum of the counts, and the windows that voted.
        totals = np.zeros((n_frames, width + 2), np.uint8)
        for start, classes, assigned in zip(starts, self.classes, clusters, strict=True):
            votes = np.minimum(CLASS_SPEAKERS @ one_hot(assigned, width), 1)
            table = np.column_stack([votes, CLASS_SPEAKERS.sum(axis=1), np.ones(7)])
            totals[start : start + WINDOW_FRAMES] += table.astype(np.uint8)[classes]
        voters = np.maximum(totals[:, -1:], 1)
        counts = np.minimum(np.rint(totals[:, -2:-1] / voters), count.clamp(2))

        # Frames with the same totals have the same labels.
        first = np.flatnonzero(np.r_[True, (totals[1:] != totals[:-1]).any(axis=1)])
        votes = (totals[first, :width] / voters[first]).astype(np.float32)
        top = np.argsort(-votes, axis=1, kind="stable")[:, :2]
        speakers = np.where(np.arange(2) < counts[first], top, -1)
        # A turn runs from the middle of its first frame to the middle of the next.
        edges = (np.r_[first, n_frames] * FRAME_STEP + frames.RECEPTIVE_FIELD / 2) / SAMPLE_RATE
        edges = np.minimum(edges.round(3), frames.last_millisecond(self.n_samples))
        labels = Labels(speakers, np.take_along_axis(votes, top, axis=1), centroids)
        return np.column_stack([edges[:-1], edges[1:]]), labels

    def _cluster(self, count: SpeakerCount, plda: Plda) -> tuple[Ints, Floats]:
        """[windows, 3]: each local speaker's cluster, or -1; and the clusters' unit vectors."""
        in_class = np.stack([(self.classes == c).sum(axis=1) for c in range(7)], axis=1)
        active = in_class @ CLASS_SPEAKERS > 0
        train = self.vectors[in_class[:, 1:4] >= _FEWEST_TO_TRAIN]
        if len(train) < 2:
            voice = (train if len(train) else self.vectors[active]).sum(axis=0, keepdims=True)
            return np.where(active, 0, -1), unit(voice)
        train = train[:: -(-len(train) // _MOST_TO_TRAIN)]
        means, forced = find_centroids(train.astype(np.float64), plda, count)
        centroids = unit(means.astype(np.float32))

        scores = unit(self.vectors) @ centroids.T
        clusters = scores.argmax(axis=2)
        if not forced:  # two speakers of one window are two people
            scores[~active], clusters[:] = -2, -1
            for window, table in zip(clusters, scores, strict=True):
                local, chosen = linear_sum_assignment(table, maximize=True)
                window[local] = chosen
        return np.where(active, clusters, -1), centroids


class WindowListener:
    """Embeds all of a window's speakers from one pass of the encoder's trunk."""

    def __init__(
        self,
        segmentation: Network,
        encoder: Network,
        bandwidth: Bandwidth,
        cancel: threading.Event | None,
    ) -> None:
        self._bandwidth = bandwidth
        self._windows = _PaddedWindows(segmentation, cancel, _HOP)
        self._encoder, self._cancel = encoder, cancel
        self._classes = [np.empty((0, WINDOW_FRAMES), np.int8)]
        self._vectors = [np.empty((0, 3, encoder.results["embedding"]), np.float32)]

    def push(self, block: Samples) -> None:
        self._bandwidth.add(block)
        for batch in self._windows.push(block):
            self._embed(batch)
            self._windows.tape.forget_before(self._windows.needed_from)

    def finish(self) -> WindowEvidence:
        for batch in self._windows.finish():
            self._embed(batch)
        classes, vectors = np.concatenate(self._classes), np.concatenate(self._vectors)
        return WindowEvidence(classes, vectors, self._windows.tape.end)

    def _embed(self, batch: Batch) -> None:
        classes = batch.probabilities.argmax(axis=2).astype(np.int8)
        active = CLASS_SPEAKERS[classes].transpose(0, 2, 1)
        alone = active * (classes < 4)[:, None]
        masks = np.where(alone.sum(axis=2, keepdims=True) >= _FEWEST_CLEAN, alone, active)
        spoken = np.flatnonzero(classes.any(axis=1))
        results = self._encoder.run(
            [batch.samples[i] for i in spoken], masks=list(masks[spoken]), cancel=self._cancel
        )
        vectors = np.zeros((len(classes), *self._vectors[0].shape[1:]), np.float32)
        for window, result in zip(spoken, results, strict=True):
            vectors[window] = result["embedding"]
        self._classes.append(classes)
        self._vectors.append(vectors)
