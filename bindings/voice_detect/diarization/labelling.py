"""The stages from evidence to labels: drop what is no speech, cluster, resegment, and assign."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..arrays import Float32, Float64, Ints, runs, unit
from ..errors import InputError
from ..models.frames import FRAME_SECONDS, edge_seconds
from ..results import SpeakerCount
from ..scoring.compensation import Compensation
from . import counting, plda, resegmentation
from .clustering import group_sums, one_hot, spectral
from .constraints import Constraints
from .embedding import Evidence
from .plda import Voices
from .segments import Segments
from .settings import DiarizationSettings
from .timeline import Labels

Clustering = Literal["agglomerative", "spectral"]

# Seconds. Spectral clustering cannot allow for the noise of short segments.
_SHORTEST_SEED = {"agglomerative": 0.5, "spectral": 1.0}
_STRETCH_SECONDS = 5  # over which the log odds of music must average 1


@dataclass(frozen=True)
class Method:
    """How one encoder's evidence is labelled."""

    settings: DiarizationSettings
    clustering: Clustering | None = None
    knows_distance: bool = True  # or else that of the settings is another encoder's

    @property
    def compensation(self) -> Compensation | None:
        if not self.settings.centre:
            return Compensation.shipped(self.settings.identity)
        direction = unit(np.array([self.settings.centre]))
        return Compensation(direction, direction)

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
        # The terms that would work against the user's wish fade, the further it goes.
        old, distance = self.settings, float(cluster_distance)
        joining = (distance / max(distance, old.cluster_distance)) ** 2
        parting = (1 - distance) / (1 - min(distance, old.cluster_distance))
        settings = replace(
            old,
            cluster_distance=distance,
            brevity=old.brevity * joining,
            cluster_must_link=old.cluster_must_link * joining,
            turn_taking=old.turn_taking * parting,
        )
        return replace(self, settings=settings, knows_distance=True)

    def choose(self, count: SpeakerCount) -> Clustering:
        """Agglomerative clustering measures better, but must be told where to stop."""
        possible = self.knows_distance or count.is_exact
        if self.clustering == "agglomerative" and not possible:
            raise InputError(
                "this encoder has no known cluster distance: give one, give the number of "
                "speakers, or use spectral clustering"
            )
        return self.clustering or ("agglomerative" if possible else "spectral")


class Scene:
    """Segments as the model sees them: their voices, and the constraints between them."""

    def __init__(self, segments: Segments, vectors: Float32, method: Method) -> None:
        self.segments, self.vectors, self.settings = segments, vectors, method.settings
        if method.compensation:
            vectors = method.compensation.remove(vectors)
        if not method.knows_distance:  # so compare voices with their own mean
            embedded = vectors.any(axis=1, keepdims=True)
            vectors = unit(vectors - vectors.sum(axis=0) / max(1, int(embedded.sum()))) * embedded
            self.settings = replace(self.settings, cluster_distance=1)
        worth = segments.clarity ** np.float32(self.settings.clarity_power)
        self.voices = Voices.of(vectors, segments.seconds * worth)
        self.constraints = Constraints(segments, self.settings)

    def cluster(self, clustering: Clustering, count: SpeakerCount) -> Ints:
        """A cluster for each segment that is long and clean enough, and -1 for the others."""
        seeds, labels = self._seeds(clustering, count), np.full(len(self.vectors), -1)
        if len(seeds) < 2:
            labels[seeds if len(seeds) else slice(1)] = 0
        elif clustering == "spectral":
            labels[seeds] = spectral(self.vectors[seeds], count)
        else:
            labels[seeds] = counting.first_clusters(self.voices[seeds], count.least, self.settings)
            labels = counting.merge(self.voices, self.constraints, labels, count, self.settings)
        return labels

    def regroup(self, labels: Ints, count: SpeakerCount) -> Ints:
        """Moves each clustered segment to its likeliest speaker, and merges those once more."""
        best = self.scores(labels).argmax(axis=1)
        seeds = self._seeds("agglomerative", SpeakerCount())
        moved = np.full(len(labels), -1)
        moved[seeds] = np.unique(best[seeds], return_inverse=True)[1]
        if moved.max() + 1 < count.least:
            return labels
        return counting.merge(self.voices, self.constraints, moved, count, self.settings)

    def scores(self, labels: Ints) -> Float32:
        """[segments, clusters]: log odds of each cluster against a stranger."""
        # Someone who says little is less likely to be speaking.
        odds = plda.member_odds(self.voices, labels, self.settings)
        odds[self.segments.counts == 2] *= self.settings.overlap_weight
        said = group_sums(self.segments.seconds, labels)
        odds += self.settings.size_prior * np.log(plda.reliability(said, self.settings))
        return resegmentation.score(self.segments, odds, self.constraints, labels)

    def _seeds(self, clustering: Clustering, count: SpeakerCount) -> Ints:
        alone, seconds = self.segments.counts == 1, self.voices.seconds
        shortest = _SHORTEST_SEED[clustering]
        if count.least > 1 and clustering == "agglomerative":
            shortest = 0  # someone who was missed is likelier to be brief than half of another
        for usable in (alone & (seconds > shortest), alone & (seconds > 0)):
            if usable.sum() >= count.least:
                return np.flatnonzero(usable)
        return np.flatnonzero(seconds)


@dataclass(frozen=True)
class Assignment:
    """Each segment's speakers, and the grounds for confidence in them."""

    segments: Segments
    vectors: Float32
    speakers: Ints  # [segments, 2], with -1 for nobody
    scores: Float32  # [segments, speakers]

    def grounds(self) -> Float32:
        """[segments, 2, 4]: what `DiarizationSettings.confidence` weighs, for each label.

        These are the lead over the other speakers, that over a stranger, how little the speaker
        says in all, and the doubt that anyone speaks.
        """
        chosen, width = np.maximum(self.speakers, 0), self.scores.shape[1]
        own = np.take_along_axis(self.scores, chosen, axis=1)
        taken = sum(one_hot(column, width) for column in self.speakers.T)
        rival = np.where(taken, -np.inf, self.scores).max(axis=1, keepdims=True, initial=0)
        said = np.bincount(chosen[:, 0], self.segments.seconds, width)[chosen]
        doubt = np.log(1.01 - self.segments.certainty)[:, None]
        columns = np.arcsinh(own - rival), np.arcsinh(own), 1 / np.sqrt(1 + said), doubt
        return np.stack(np.broadcast_arrays(*columns), axis=2, dtype=np.float32)


def regression(grounds: Float32, weights: tuple[float, ...]) -> Float32:
    """The log odds of a logistic regression."""
    return grounds @ np.array(weights[:-1], np.float32) + np.float32(weights[-1])


def nonspeech_grounds(evidence: Evidence) -> Float32:
    """[segments, dimensions + 1]: what `DiarizationSettings.nonspeech` weighs."""
    return np.column_stack([evidence.vectors, 1 - evidence.segments.certainty])


def speech_only(evidence: Evidence, settings: DiarizationSettings) -> Evidence:
    """Without the music and noise that the segmentation network took for speech.

    Odd moments of real speech resemble those too, so the odds must add up over a stretch.
    """
    if not settings.nonspeech or evidence.speech_is_given:
        return evidence
    odds = regression(nonspeech_grounds(evidence), settings.nonspeech) * evidence.vectors.any(
        axis=1
    )
    totals = np.append(0, np.cumsum(odds * evidence.segments.seconds))
    starts, rows = evidence.spans[:, 0], np.arange(len(odds))
    before = totals[rows + 1] - totals[np.searchsorted(starts, starts - _STRETCH_SECONDS)]
    after = totals[np.searchsorted(starts, starts + _STRETCH_SECONDS)] - totals[rows]
    other = (odds >= 0) & (np.maximum(before, after) > _STRETCH_SECONDS)
    return evidence.take(np.flatnonzero(~other))


def assign(evidence: Evidence, count: SpeakerCount, method: Method) -> Assignment:
    scene, clustering = Scene(evidence.segments, evidence.vectors, method), method.choose(count)
    # Overlap proves a second speaker, even one who is never heard alone.
    proven = (
        2
        if count.most != 1
        and _longest_overlap(evidence.segments) >= method.settings.overlap_seconds
        else 1
    )
    # A lower bound that the recording meets by itself changes nothing.
    unaided = method.knows_distance or clustering == "spectral"
    labels = scene.cluster(clustering, SpeakerCount(1, count.most) if unaided else count)
    if unaided and max(labels.max(initial=0) + 1, proven) < count.least:
        labels = scene.cluster(clustering, SpeakerCount(count.least, count.least))

    voices = unit(scene.voices.grouped(labels).sums)
    paths = resegmentation.follow(
        evidence.segments, evidence.subsegments, voices, method.settings.change_gain
    )
    if np.diff(paths).any():
        segments, vectors, labels = resegmentation.divide(
            evidence.segments,
            evidence.vectors,
            labels,
            evidence.subsegments,
            paths,
            method.settings.bleed,
        )
        scene = Scene(segments, vectors, method)
        if clustering == "agglomerative":
            labels = scene.regroup(labels, count)

    scores = scene.scores(labels)
    if scores.shape[1] > 1:
        speakers = np.argsort(-scores, axis=1, kind="stable")[:, :2]
    else:
        scores = np.pad(scores, [(0, 0), (0, 2 - scores.shape[1])])
        speakers = np.tile([0, 1 if proven > 1 else -1], (len(scores), 1))
    speakers[scene.segments.counts == 1, 1] = -1
    return Assignment(scene.segments, scene.vectors, speakers, scores)


def label(
    evidence: Evidence, method: Method, count: SpeakerCount, cluster_distance: float | None = None
) -> tuple[Float64, Labels]:
    """The segments' spans, cut where they hold one speaker after another, and their labels."""
    method = method.at(cluster_distance)
    found = assign(speech_only(evidence, method.settings), count, method)
    alone = np.where(found.segments.counts == 1, found.speakers[:, 0], -1)
    voices = unit(group_sums(found.vectors * found.segments.seconds[:, None], alone))
    voices = np.pad(voices, [(0, found.scores.shape[1] - len(voices)), (0, 0)])
    odds = regression(found.grounds(), method.settings.confidence)
    confidence = (0.5 + 0.5 * np.tanh(odds / 2)).astype(np.float32)
    spans = edge_seconds(found.segments.spans, evidence.n_samples)
    return spans, Labels(found.speakers, confidence, voices)


def _longest_overlap(segments: Segments) -> float:
    stretches = runs(segments.counts == 2)
    lengths = segments.spans[stretches[:, 1] - 1, 1] - segments.spans[stretches[:, 0], 0]
    return float(lengths.max(initial=0)) * FRAME_SECONDS
