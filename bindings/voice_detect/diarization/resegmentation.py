"""Resegmentation: each segment's speaker, by its voice and by who speaks around it."""

import numpy as np

from ..arrays import Float32, Ints
from .clustering import one_hot
from .perceptron import Choice, Judge, level_off, probabilities, rivals
from .scene import Clusters, ClusterSpectra, Scene

_CANDIDATES = 5
_ROUNDS = 3


def resegment(scene: Scene, labels: Ints, judge: Judge, firm: float) -> Float32:
    """[segments, clusters]: the expected share of each segment's voices that is each cluster's.

    Neighbours pass their posteriors on, as in a mean field. A cluster of over `firm` seconds that
    would lose most of itself stays whole.
    """
    clusters, rows = Clusters(scene, labels), np.arange(len(labels))[:, None]
    posteriors = one_hot(labels, len(clusters.seconds))
    products = scene.scaled(scene.vectors @ clusters.centres.T) * (scene.weights > 0)[:, None]
    promise = products / np.sqrt(clusters.squares) + posteriors
    beside = (scene.links["must_link"] + scene.links["touching"]) / 4
    np.add.at(promise, (rows, labels[scene.neighbours]), beside * (labels[scene.neighbours] >= 0))
    theirs = np.argsort(-promise, axis=1, kind="stable")[:, :_CANDIDATES]

    # No segment vouches for itself: its `share` is taken out of its own cluster.
    member, whole = posteriors[rows, theirs], products[rows, theirs]
    share = member * scene.weights[:, None] / clusters.seconds[theirs]
    rest = np.where(share < 0.99, 1 - share, np.inf)
    products = (whole - share) / rest
    squares = (clusters.squares[theirs] - 2 * share * whole + share**2) / rest**2
    cosines, counts = products / np.sqrt(squares.clip(0.05)), scene.segments.counts[:, None]
    squared = ClusterSpectra(scene, labels).beyond_chance(scene.spectra[:, None], rows[:, 0])[:, 0]
    misfit = np.nan_to_num(squared[rows, theirs] * scene.looks[:, None], nan=2).clip(0.2)
    closeness = 1 / misfit
    terms = {
        "spectrum": -2 * np.log(misfit) * (scene.looks[:, None] > 0),
        "spectral_lead": np.arcsinh(5 * (1 / rivals(closeness, closeness).clip(0.1) - misfit)) / 2,
        "cosine": 4 * cosines - 1.5,
        "rival": 4 * rivals(cosines, cosines) - 1.5,
        "member": member,
        "their_cohesion": 3 * clusters.cohesion[theirs] - 2.5,
        "their_seconds": 2 * level_off(clusters.seconds[theirs] * (1 - share), 2) - 1,
        "seconds": 2 * level_off(scene.seconds, 0.7)[:, None],
        "certainty": 5 * scene.segments.certainty[:, None] - 4.5,
        "overlap": counts - 1,
    }
    for _ in range(_ROUNDS):
        speaks = posteriors[scene.neighbours[..., None], theirs[:, None]]
        links = scene.linked(speaks, ("must_link", "touching", "nearby"))
        links["others_touching"] = links["touching"].sum(axis=1)[:, None] - links.pop("touching")
        choice = Choice("speakers", scene.segments, labels, theirs, theirs >= 0, terms | links)
        shares = np.zeros_like(posteriors)
        shares[rows, theirs] = probabilities(judge(choice))
        posteriors = (posteriors + 2 * np.minimum(shares * counts, 1)) / 3

    stays = (shares.argmax(axis=1) == labels).astype(np.float32)[:, None]
    lost = (clusters.mean(stays)[:, 0] < 0.5) & (clusters.seconds > firm)
    held = np.append(lost, False)[labels]
    shares[held] = np.maximum(shares[held], 1e-3) * one_hot(labels[held], shares.shape[1])
    return shares
