"""Agglomerative hierarchical clustering (AHC) and spectral clustering, both in linear time."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import F, Float32, Ints, unit
from ..results import SpeakerCount

_BLOCK = 256  # vectors merged at a time
_SPECTRAL_SAMPLE = 400
_MOST_BY_EIGENGAP = 30


def group_sums(values: NDArray[F], labels: Ints) -> NDArray[F]:
    """The sum of the rows with each label, for labels 0, 1, ... Label -1 is left out."""
    order, sizes = labels.argsort(kind="stable"), np.bincount(labels + 1, minlength=1)
    sums = np.zeros((len(sizes) - 1, *values.shape[1:]), values.dtype)
    if len(used := sizes[1:].nonzero()[0]):
        sums[used] = np.add.reduceat(values.take(order, axis=0), sizes.cumsum()[used])
    return sums


def one_hot(labels: Ints, width: int) -> Float32:
    """[labels, width]. Label -1 gives a row of zeros."""
    return np.equal.outer(labels, np.arange(width)).astype(np.float32)


def renumbered(labels: Ints) -> Ints:
    """With no number unused. Label -1 stays."""
    return np.unique(np.append(labels, -1), return_inverse=True)[1][:-1] - 1


def agglomerate(
    vectors: Float32, weights: Float32, similarity: float, *, least: int = 1, most: int = 256
) -> Ints:
    """Weighted average linkage, down to this dot product or to `least` clusters.

    The mean dot product between two clusters is that of their means, so a cluster can stand in
    for its members. Blocks are therefore merged first, and their clusters after them. If more than
    `most` stay apart, the lightest are left out, as -1.
    """
    labels = np.arange(len(vectors))
    while len(vectors) > _BLOCK:
        merged = np.empty(len(vectors), np.int64)
        count = 0
        for block in np.array_split(np.arange(len(vectors)), -(-len(vectors) // _BLOCK)):
            keep = max(least, _BLOCK // 8)  # the doubtful merges wait for the whole picture
            merged[block] = count + _merge(vectors[block], weights[block], similarity, keep)
            count = int(merged[block].max()) + 1
        vectors = group_sums(vectors * weights[:, None], merged)
        weights, labels = group_sums(weights, merged), merged[labels]
        vectors /= weights[:, None]
        if count > 0.75 * len(merged):
            break
    heaviest = np.sort(np.argsort(-weights, kind="stable")[:most])
    merged = np.full(len(vectors), -1)
    merged[heaviest] = _merge(vectors[heaviest], weights[heaviest], similarity, least)
    return merged[labels]


def _merge(vectors: Float32, weights: Float32, similarity: float, least: int) -> Ints:
    products, sizes, labels = vectors @ vectors.T, weights.tolist(), np.arange(len(vectors))
    np.fill_diagonal(products, -np.inf)
    for _ in range(len(vectors) - least):
        kept, gone = divmod(int(products.argmax()), len(vectors))
        if products[kept, gone] < similarity:
            break
        share = sizes[gone] / (sizes[kept] + sizes[gone])
        products[kept] = products[:, kept] = (1 - share) * products[kept] + share * products[gone]
        products[gone] = products[:, gone] = -np.inf
        sizes[kept] += sizes[gone]
        labels[labels == gone] = kept
    return renumbered(labels)


def spectral(vectors: Float32, count: SpeakerCount) -> Ints:
    """Spectral clustering of unit vectors. The widest eigengap gives the number of clusters.

    It needs no threshold. Long recordings are sampled evenly, and the vectors left out get -1.
    """
    n = min(len(vectors), max(_SPECTRAL_SAMPLE, 4 * count.least))
    sample = np.linspace(0, len(vectors) - 1, n).round().astype(np.int64)
    labels = np.full(len(vectors), -1)
    if n <= max(count.least, 3):
        labels[sample] = _merge(vectors[sample], np.ones(n, np.float32), -np.inf, count.least)
        return labels
    cosines = vectors[sample] @ vectors[sample].T
    ranks = np.argsort(np.argsort(-cosines, axis=1), axis=1)
    most = min(count.clamp(min(_MOST_BY_EIGENGAP, n // 2)), n - 1)

    def widest_gap(neighbours: int) -> tuple[float, int, int]:
        values = np.linalg.eigvalsh(_laplacian(cosines, ranks, neighbours))
        gaps = np.diff(values)[count.least - 1 : most] / values[-1]
        # More neighbours widen every gap, and swallow the small clusters.
        return float(gaps.max()) / neighbours**0.5, count.least + int(gaps.argmax()), neighbours

    choices = np.unique(np.geomspace(max(8, n / 40), max(8, n / 8), 5).round().astype(int))
    _, clusters, neighbours = max(map(widest_gap, choices.tolist()))
    points = unit(np.linalg.eigh(_laplacian(cosines, ranks, neighbours))[1][:, :clusters])
    labels[sample] = _merge(points, np.ones(n, np.float32), -np.inf, clusters)
    return labels


def _laplacian(cosines: Float32, ranks: Ints, neighbours: int) -> Float32:
    """Of the graph that links each vector to its nearest, by their cosine."""
    links = np.where(ranks < neighbours, np.maximum(cosines, 1e-3), 0)
    links += links.T
    laplacian: Float32 = np.diag(links.sum(axis=1)) - links
    return laplacian
