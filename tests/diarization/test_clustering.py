"""Agglomerative hierarchical clustering (AHC), against SciPy's average linkage."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from voice_detect.diarization.clustering import agglomerate

pytestmark = pytest.mark.parametrize("seed", range(5))


def embeddings(seed, count, *, spread):
    """Unit vectors around six centres, of which some are commoner than others."""
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((6, 32))
    vectors = rng.choice(centres, count, p=np.arange(1, 7) / 21)
    vectors += spread * rng.standard_normal(vectors.shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def scipy_labels(vectors, cut, criterion="distance"):
    return fcluster(linkage(vectors, "average", "cosine"), cut, criterion)


def partition(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels)}


@pytest.mark.parametrize("count", [2, 30, 200])
@pytest.mark.parametrize("similarity", [0.1, 0.3, 0.5])
def test_a_cut_at_a_threshold(seed, count, similarity):
    vectors = embeddings(seed, count, spread=1.5)
    labels = agglomerate(vectors, np.ones(count, np.float32), similarity)
    assert partition(labels) == partition(scipy_labels(vectors, 1 - similarity))


@pytest.mark.parametrize("clusters", [1, 4, 25])
def test_a_cut_at_a_number_of_clusters(seed, clusters):
    vectors = embeddings(seed, 100, spread=1.5)
    labels = agglomerate(vectors, np.ones(100, np.float32), -np.inf, least=clusters)
    assert partition(labels) == partition(scipy_labels(vectors, clusters, "maxclust"))


def test_a_weight_counts_as_so_many_copies(seed):
    vectors = embeddings(seed, 80, spread=1.5)
    copies = np.random.default_rng(seed).integers(1, 8, 80)
    expected = scipy_labels(vectors.repeat(copies, axis=0), 0.8)[copies.cumsum() - 1]
    assert partition(agglomerate(vectors, copies.astype(np.float32), 0.2)) == partition(expected)


def test_merging_in_blocks_agrees_where_the_clusters_are_distinct(seed):
    vectors = embeddings(seed, 1500, spread=0.5)
    labels = agglomerate(vectors, np.ones(1500, np.float32), 0.5)
    assert partition(labels) == partition(scipy_labels(vectors, 0.5))
