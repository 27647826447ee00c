"""pyannote's community-1 pipeline: an embedding for each speaker of each window, then VBx.

VBx is from Landini, Profant, Diez and Burget (2022); this is its form without a Markov chain.
"""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from ..arrays import Float32, Float64, Ints, Samples, unit
from ..audio import SAMPLE_RATE, Bandwidth
from ..errors import InputError
from ..models import frames
from ..models.frames import CLASS_SPEAKERS, FRAME_STEP, WINDOW_FRAMES
from ..models.segmentation import Batch, Windows
from ..native import Network
from ..results import SpeakerCount
from ..scoring.plda import Plda
from ..scoring.vectors import normalize
from .clustering import one_hot
from .timeline import Labels

_HOP = SAMPLE_RATE
_FEWEST_CLEAN = 3  # frames alone, below which a speaker's overlapped frames are pooled too
_FEWEST_TO_TRAIN = 118  # frames alone: a fifth of the window
_MOST_TO_TRAIN = 6000  # vectors, about an hour's; the linkage takes quadratic time and memory

_LINKAGE_CUT = 0.6
_ACOUSTIC_SCALE, _SPEAKER_PENALTY = 0.07, 0.8  # Fa and Fb
_START_SHARPNESS = 7.0
_ROUNDS = 20


@dataclass(frozen=True)
class WindowEvidence:
    classes: NDArray[np.int8]  # [windows, 589]
    vectors: Float32  # [windows, 3, dimensions], raw
    n_samples: int

    def label(
        self, plda: Plda, count: SpeakerCount, cluster_distance: float | None = None
    ) -> tuple[Float64, Labels]:
        if cluster_distance is not None:
            raise InputError("community-1 clusters with VBx: it takes no cluster distance")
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
        edges = frames.middle_seconds(np.r_[first, n_frames])
        edges = np.minimum(edges.round(3), frames.last_millisecond(self.n_samples))
        labels = Labels(speakers, np.take_along_axis(votes, top, axis=1), centroids)
        return np.column_stack([edges[:-1], edges[1:]]), labels

    def _cluster(self, count: SpeakerCount, plda: Plda) -> tuple[Ints, Float32]:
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


class WindowEmbedder:
    """Embeds all of a window's speakers from one pass of the encoder's trunk."""

    def __init__(
        self,
        segmentation: Network,
        encoder: Network,
        bandwidth: Bandwidth,
        cancel: threading.Event | None,
    ) -> None:
        self._bandwidth = bandwidth
        self._windows = Windows(segmentation, cancel, as_pyannote=True)
        self._encoder, self._cancel = encoder, cancel
        self._classes = [np.empty((0, WINDOW_FRAMES), np.int8)]
        self._vectors = [np.empty((0, 3, encoder.results["embedding"]), np.float32)]

    def push(self, block: Samples) -> None:
        self._bandwidth.add(block)
        for batch in self._windows.push(block):
            self._embed(batch)
            self._windows.forget()

    def finish(self) -> WindowEvidence:
        for batch in self._windows.finish():
            self._embed(batch)
        classes, vectors = np.concatenate(self._classes), np.concatenate(self._vectors)
        return WindowEvidence(classes, vectors, self._windows.buffer.end)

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


def vbx(points: Float64, psi: Float64, labels: Ints) -> tuple[Float64, Float64]:
    """Refines `labels` for points of a PLDA's space, whose speakers vary by `psi`.

    Returns each point's share of each speaker, and the speakers' weights; spare ones fall to 0.
    """
    shares = softmax(_START_SHARPNESS * (labels[:, None] == np.arange(labels.max() + 1)), axis=1)
    weights = np.full(shares.shape[1], 1 / shares.shape[1])
    scaled, ratio = points * np.sqrt(psi), _ACOUSTIC_SCALE / _SPEAKER_PENALTY
    base = -0.5 * (np.vecdot(points, points) + len(psi) * np.log(2 * np.pi))[:, None]
    previous = -np.inf
    for _ in range(_ROUNDS):
        variances = 1 / (1 + ratio * shares.sum(axis=0)[:, None] * psi)
        means = ratio * variances * (shares.T @ scaled)
        fit = scaled @ means.T - 0.5 * (variances + means**2) @ psi + base
        joint = _ACOUSTIC_SCALE * fit + np.log(weights + 1e-8)
        marginal = logsumexp(joint, axis=1, keepdims=True)
        shares = np.exp(joint - marginal)
        weights = shares.sum(axis=0) / shares.sum()
        divergence = np.sum(variances + means**2 - np.log(variances) - 1) / 2
        bound = marginal.sum() - _SPEAKER_PENALTY * divergence
        if bound - previous < 1e-4:
            break
        previous = bound
    return shares, weights


def find_centroids(raw: Float64, plda: Plda, count: SpeakerCount) -> tuple[Float64, bool]:
    """The speakers' mean raw vectors, and whether the count had to be forced."""
    units = normalize(raw)
    first = fcluster(linkage(units, "centroid"), _LINKAGE_CUT, "distance")
    shares, weights = vbx(plda.transform(raw), plda.psi, np.unique(first, return_inverse=True)[1])
    shares = shares[:, weights > 1e-7]
    wanted = min(count.clamp(shares.shape[1]), len(raw))
    if forced := wanted != shares.shape[1]:
        labels = k_means(units, wanted)
        shares = (labels[:, None] == np.unique(labels)).astype(np.float64)
    return shares.T @ raw / shares.sum(axis=0)[:, None], forced


def k_means(points: Float64, clusters: int) -> Ints:
    """The best of three greedy k-means++ starts, with the seed that pyannote uses."""
    random = np.random.RandomState(42)
    tries = [_lloyd(points, _spread_centres(points, clusters, random)) for _ in range(3)]
    return min(tries, key=lambda found: found[0])[1]


def _spread_centres(points: Float64, clusters: int, random: np.random.RandomState) -> Float64:
    chosen = [int(random.random_sample() * len(points))]
    nearest: Float64 = cdist(points[chosen], points, "sqeuclidean")[0]
    while len(chosen) < clusters:
        draws = random.random_sample(2 + int(np.log(clusters))) * nearest.sum()
        candidates = np.searchsorted(np.cumsum(nearest), draws).clip(max=len(points) - 1)
        after = np.minimum(nearest, cdist(points[candidates], points, "sqeuclidean"))
        best = after.sum(axis=1).argmin()
        chosen.append(candidates[best])
        nearest = after[best]
    return points[chosen]


def _lloyd(points: Float64, centres: Float64) -> tuple[float, Ints]:
    labels = np.full(len(points), -1)
    for _ in range(300):
        distances = cdist(points, centres, "sqeuclidean")
        previous, labels = labels, distances.argmin(axis=1)
        if np.array_equal(previous, labels):
            break
        for cluster in np.unique(labels):
            centres[cluster] = points[labels == cluster].mean(axis=0)
    return float(distances.min(axis=1).sum()), labels
