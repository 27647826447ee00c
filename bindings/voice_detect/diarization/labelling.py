"""The stages from evidence to labels: drop what is no speech, cut, cluster, and resegment."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from ..arrays import Float32, Float64, Ints, unit
from ..errors import InputError
from ..results import SpeakerCount
from . import changes, counting
from .clustering import group_sums, renumbered, spectral
from .embedding import Evidence
from .nonspeech import speech_only
from .perceptron import Choice
from .resegmentation import resegment
from .scene import Scene
from .settings import DiarizationSettings
from .timeline import Labels

Clustering = Literal["agglomerative", "spectral"]

_WORD_SECONDS = 1.0
_SPECTRAL_SECONDS = 1.0  # it cannot allow for the noise of shorter segments
_DISTANCE_ODDS = 6  # for merging, per logit of a cluster distance: the model's slope, roughly


@dataclass(frozen=True)
class Method:
    """How one encoder's evidence is labelled."""

    settings: DiarizationSettings
    clustering: Clustering | None = None
    knows_distance: bool = True  # or else that of the settings is another encoder's
    joining: float = 0  # log odds for every merge, beyond the model's

    def at(self, cluster_distance: float | None) -> "Method":
        """With the user's cluster distance, if there is one."""
        if cluster_distance is None:
            return self
        if not 0 < cluster_distance < 1:
            raise InputError(
                f"the cluster distance lies between 0 and 1, not at {cluster_distance}"
            )
        if self.clustering == "spectral":
            raise InputError("spectral clustering takes no cluster distance")
        old, new = self.settings.cluster_distance, float(cluster_distance)
        if not self.knows_distance:
            return Method(replace(self.settings, cluster_distance=new), self.clustering)
        logits = float(np.log(new / (1 - new) * (1 - old) / old))
        stricter = replace(self.settings, first_share=self.settings.first_share * min(1, new / old))
        return replace(self, settings=stricter, joining=_DISTANCE_ODDS * logits)

    def choose(self, count: SpeakerCount) -> Clustering:
        """Agglomerative clustering measures better, but must be told where to stop."""
        possible = self.knows_distance or count.is_exact
        if self.clustering == "agglomerative" and not possible:
            raise InputError(
                "this encoder has no known cluster distance: give one, give the number of "
                "speakers, or use spectral clustering"
            )
        return self.clustering or ("agglomerative" if possible else "spectral")

    def scene(self, evidence: Evidence) -> Scene:
        if self.knows_distance:
            return Scene(evidence, self.settings)
        # Voices are compared about their own mean, where two people's cosine is 0 or less.
        vectors = evidence.vectors
        mean = vectors.sum(axis=0) / max(1, int(vectors.any(axis=1).sum()))
        centred = replace(self.settings, cluster_distance=0.99, centre=tuple(mean.tolist()))
        return Scene(evidence, centred)

    def judge(self, choice: Choice) -> Float32:
        odds: Float32 = getattr(self.settings, choice.stage)(choice)
        return odds + self.joining if choice.stage == "merging" else odds


@dataclass(frozen=True)
class Assignment:
    """Each segment's speakers."""

    evidence: Evidence  # cut where it holds one speaker after another
    speakers: Ints  # [segments, 2], with -1 for nobody
    probabilities: Float32  # [segments, speakers]: that each of them speaks


def assign(evidence: Evidence, count: SpeakerCount, method: Method) -> Assignment:
    scene, clustering = method.scene(evidence), method.choose(count)
    if len(_seeds(scene, 1)) > 1 and evidence.subsegments.any():
        scene = changes.cut(scene, _first_clusters(scene, 1), method.judge)

    # Overlap proves a second speaker, even one who is never heard alone.
    two = scene.segments.overlap[scene.segments.counts == 2]
    proven = count.most != 1 and bool(np.any(two >= method.settings.overlap_probability))
    # A lower bound that the recording meets by itself changes nothing.
    unaided = method.knows_distance or clustering == "spectral"
    shares = _shares(scene, SpeakerCount(1, count.most) if unaided else count, method, clustering)
    if unaided and max(len(set(shares.argmax(axis=1).tolist())), 1 + proven) < count.least:
        shares = _shares(scene, SpeakerCount(count.least, count.least), method, clustering)

    if shares.shape[1] == 1 and proven:
        shares = np.hstack([shares, np.minimum(shares, 1 - shares)])
    counts, speakers = scene.segments.counts, np.full((len(shares), 2), -1)
    speakers[:, : shares.shape[1]] = np.argsort(-shares, axis=1, kind="stable")[:, :2]
    speakers[counts == 1, 1] = -1
    return Assignment(scene.evidence, speakers, np.minimum(shares * counts[:, None], 1))


def label(
    evidence: Evidence, method: Method, count: SpeakerCount, cluster_distance: float | None = None
) -> tuple[Float64, Labels]:
    """The segments' spans, cut where they hold one speaker after another, and their labels."""
    found = assign(speech_only(evidence, method.settings), count, method.at(cluster_distance))
    segments, vectors = found.evidence.segments, found.evidence.vectors
    alone = np.where(segments.counts == 1, found.speakers[:, 0], -1)
    voices = unit(group_sums(vectors * segments.seconds[:, None], alone))
    voices = np.pad(voices, [(0, found.probabilities.shape[1] - len(voices)), (0, 0)])
    confidence = np.take_along_axis(found.probabilities, found.speakers, axis=1)
    return found.evidence.spans, Labels(found.speakers, confidence, voices)


def _shares(scene: Scene, count: SpeakerCount, method: Method, clustering: Clustering) -> Float32:
    """Clusters the segments, and gives `resegment`'s shares."""
    seeds, labels = _seeds(scene, count.least), np.full(len(scene.vectors), -1)
    # A count must hold, and so must whom merging kept, if they say more than a word.
    firm = 0 if count.least > 1 else _WORD_SECONDS if clustering == "agglomerative" else np.inf
    shares_of = partial(resegment, scene, judge=method.judge, firm=firm)
    if not len(labels):
        return np.empty((0, 1), np.float32)
    if len(seeds) < 2:
        labels[seeds if len(seeds) else 0] = 0
    elif clustering == "spectral":
        long = seeds[scene.weights[seeds] > _SPECTRAL_SECONDS]
        seeds = long if len(long) >= max(2, count.least) else seeds
        labels[seeds] = spectral(scene.vectors[seeds], count)
    else:
        labels = counting.merge(scene, _first_clusters(scene, count.least), count, method.judge)
        # Each segment moves to its likeliest speaker, and those purer clusters may merge again.
        moved = np.full(len(labels), -1)
        moved[seeds] = renumbered(shares_of(labels).argmax(axis=1)[seeds])
        if moved.max() + 1 >= count.least:
            labels = counting.merge(scene, moved, count, method.judge)
    return shares_of(labels)


def _first_clusters(scene: Scene, least: int) -> Ints:
    seeds, labels = _seeds(scene, least), np.full(len(scene.vectors), -1)
    labels[seeds] = counting.first_clusters(scene, seeds, least)
    return labels


def _seeds(scene: Scene, least: int) -> Ints:
    """The segments to cluster: those with one voice, if there are enough."""
    alone = np.flatnonzero((scene.segments.counts == 1) & (scene.weights > 0))
    return alone if len(alone) >= least else np.flatnonzero(scene.weights)
