"""Grouping many embeddings by speaker, by average linkage on their log-likelihood ratios (LLR).

A pair's LLR is the dot product of one's left and the other's right factor. So the mean LLR between
two groups is that of their mean factors, and no table of all pairs is needed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from ..arrays import Float32, Float64, Ints
from ..errors import InputError
from .compensation import TRAITS, ChannelModel, sigmoid

Odds = tuple[float, float]  # the least and the most that a merge needs

CELL = 2000  # groups that are compared all with all
COSINE_SLOPE = 30.0  # LLR for each unit of cosine, where none was fitted
_FEWEST = 20  # vectors to estimate a threshold from
_ROUNDS = 18
_TABLE = 1 << 22  # scores held at once


def fitted_factors(units: Float64, seconds: Float64, model: ChannelModel) -> Float32:
    """[n, 2, width]: `ChannelModel.line`, as factors."""
    sides = model.sides(units, seconds)
    slopes, offsets = model.line(sides, np.zeros(model.side_width))
    terms = sides[:, TRAITS:], -model.weighted(sides)
    left, right = (np.hstack([units, each], dtype="f4") for each in terms)
    for side in left, right:
        side *= slopes[:, None]
    return _factors(left, right, offsets)


def cosine_factors(units: Float64, threshold: float) -> Float32:
    """Likewise, for LLRs of 0 at this cosine."""
    scaled = units.astype(np.float32) * COSINE_SLOPE**0.5
    return _factors(scaled, scaled, np.full(len(units), -COSINE_SLOPE * threshold / 2))


def _factors(left: Float32, right: Float32, offsets: Float64) -> Float32:
    factors = np.ones((len(left), 2, left.shape[1] + 2), np.float32)
    factors[:, 0, 2:], factors[:, 1, 2:] = left, right
    factors[:, 0, 0] = factors[:, 1, 1] = offsets
    return factors


def estimate_threshold(units: Float64, published: float | None) -> float:
    """Two thirds of the way from strangers' cosine to nearest neighbours', if there are any."""
    cosines = np.sort(units[:: len(units) // 100 + 1] @ units.T, axis=1)
    cosines = cosines[:, : len(units) - 1 or None]  # without each one's own
    far, near = np.quantile(cosines, 0.25), np.median(cosines[:, -1])
    if published and (far > published or len(units) < _FEWEST):
        return published
    if len(units) < _FEWEST:
        raise InputError("too few vectors to tell their model's scale from; give `threshold=`")
    return float(far + 2 * near) / 3


def group(factors: Float32, odds: Odds) -> tuple[Ints, Float64]:
    """A label for each row, and the probability that it is right."""
    labels = link(factors, odds)
    sizes = np.bincount(labels)
    own, rivals, best = compare(factors, labels, np.where(sizes[labels] > 1, labels, -1))
    nobody = np.log(np.clip(len(sizes), *odds))
    moves = best > np.fmax(own, nobody)
    chosen, other = np.where(moves, [best, own], [own, best])
    against = np.logaddexp(np.fmax(other, -np.inf), nobody)
    lead = np.where(np.isnan(chosen), nobody - best, chosen - against)
    return np.where(moves, rivals, labels), sigmoid(lead)


def link(factors: Float32, odds: Odds) -> Ints:
    """Among K groups, a merge needs odds of K to 1, within the bounds of `odds`.

    Too many groups for one cell are dealt into cells of similar ones, anew in each round.
    """
    labels, rng = np.arange(len(factors)), np.random.default_rng(0)
    for lap in range(_ROUNDS):
        means, count = _means(factors, labels)[0], labels.max() + 1
        merged, first = np.empty(count, np.int64), 0
        # A clip's own speaker may lie in another cell, so the first rounds ask for more.
        caution = max(0, _ROUNDS // 3 - lap) * (count > CELL)
        for cell in _cells(means, np.arange(count), rng):
            bars = np.log(np.arange(count, count - len(cell), -1).clip(*odds)) + caution
            merged[cell] = first + _merge(means[cell, 0] @ means[cell, 1].T, bars)
            first = merged[cell].max() + 1
        labels = merged[labels]
        if count <= CELL:
            break
    return labels


def compare(factors: Float32, labels: Ints, members: Ints) -> tuple[Float64, Ints, Float64]:
    """Each row's mean LLR with the others of its label (or NaN), the best other label, and its LLR.

    A label stands for its rows in `members`, where -1 leaves a row out.
    """
    means, sizes = _means(factors[:, 1], members)
    inside, left = members == labels, factors[:, 0]
    known = np.unique(members[members >= 0])
    own, rivals, best = np.full(len(labels), np.nan), labels.copy(), np.full(len(labels), -np.inf)
    step = _TABLE // (len(known) + 1) + 1
    for start in range(0, len(labels) if len(known) else 0, step):
        rows = np.arange(start, min(start + step, len(labels)))
        table, places = left[rows] @ means.T, np.searchsorted(known, labels[rows]) % len(known)
        have = np.flatnonzero(known[places] == labels[rows])
        at, count = rows[have], sizes[places[have]]
        total = table[have, places[have]] * count - inside[at] * np.vecdot(left[at], factors[at, 1])
        own[at] = total / np.where(count > inside[at], count - inside[at], np.nan)
        table[have, places[have]] = -np.inf
        top = table.argmax(axis=1)
        rivals[rows], best[rows] = known[top], table[rows - start, top]
    return own, rivals, best


def _means(factors: Float32, labels: Ints) -> tuple[Float32, Ints]:
    """The mean row and the count of each label that occurs, but for -1."""
    rows = np.flatnonzero(labels >= 0)
    _, places, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    shares = (1 / sizes[places]).astype(np.float32)
    mean: Any = csr_array((shares, (places, rows)), shape=(len(sizes), len(labels)))
    return np.reshape(mean @ factors.reshape(len(labels), -1), (-1, *factors.shape[1:])), sizes


def _cells(means: Float32, rows: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Halves the rows until they fit, by which of two random ones they are more like."""
    if len(rows) <= CELL:
        yield rows
        return
    a, b = means[rng.choice(rows, 2, replace=False), 1]
    for half in np.array_split(rows[np.argsort(means[rows, 0] @ (a - b))], 2):
        yield from _cells(means, half, rng)


def _merge(scores: Float32, bars: Float64) -> Ints:
    """Average linkage, up to the last step whose score reaches its bar."""
    if len(scores) < 2:
        return np.zeros(len(scores), np.int64)
    top = float(scores.max())
    tree = linkage(top - squareform(scores, checks=False), "average")
    steps = np.flatnonzero(np.r_[True, top - tree[:, 2] >= bars[:-1]])[-1]
    return fcluster(tree, tree[steps - 1, 2] if steps else -1, "distance").astype(np.int64) - 1
