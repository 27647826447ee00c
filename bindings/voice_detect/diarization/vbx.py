"""Clustering as pyannote's community-1 does it: linkage, VBx, and k-means to force a count.

VBx is from Landini, Profant, Diez and Burget (2022); this is its form without a Markov chain.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from ..networks.frames import Ints
from ..scoring.plda import Plda
from ..scoring.vectors import Floats, normalize
from .counts import SpeakerCount

_LINKAGE_CUT = 0.6
_ACOUSTIC_SCALE, _SPEAKER_PENALTY = 0.07, 0.8  # Fa and Fb
_START_SHARPNESS = 7.0
_ROUNDS = 20


def vbx(points: Floats, psi: Floats, labels: Ints) -> tuple[Floats, Floats]:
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


def find_centroids(raw: Floats, plda: Plda, count: SpeakerCount) -> tuple[Floats, bool]:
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


def k_means(points: Floats, clusters: int) -> Ints:
    """The best of three greedy k-means++ starts, with the seed that pyannote uses."""
    random = np.random.RandomState(42)
    tries = [_lloyd(points, _spread_centres(points, clusters, random)) for _ in range(3)]
    return min(tries, key=lambda found: found[0])[1]


def _spread_centres(points: Floats, clusters: int, random: np.random.RandomState) -> Floats:
    chosen = [int(random.random_sample() * len(points))]
    nearest: NDArray[np.float64] = cdist(points[chosen], points, "sqeuclidean")[0]
    while len(chosen) < clusters:
        draws = random.random_sample(2 + int(np.log(clusters))) * nearest.sum()
        candidates = np.searchsorted(np.cumsum(nearest), draws).clip(max=len(points) - 1)
        after = np.minimum(nearest, cdist(points[candidates], points, "sqeuclidean"))
        best = after.sum(axis=1).argmin()
        chosen.append(candidates[best])
        nearest = after[best]
    return points[chosen]


def _lloyd(points: Floats, centres: Floats) -> tuple[float, Ints]:
    labels = np.full(len(points), -1)
    for _ in range(300):
        distances = cdist(points, centres, "sqeuclidean")
        previous, labels = labels, distances.argmin(axis=1)
        if np.array_equal(previous, labels):
            break
        for cluster in np.unique(labels):
            centres[cluster] = points[labels == cluster].mean(axis=0)
    return float(distances.min(axis=1).sum()), labels
