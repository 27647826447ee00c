"""A recording as the stages see it: each segment's voice, and its links to those around it."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ..arrays import Float32, Ints, Mask, unit
from ..models.frames import FRAME_SECONDS
from ..scoring.compensation import Compensation
from .clustering import group_sums
from .embedding import Evidence
from .settings import DiarizationSettings
from .spectra import SCATTER, squared_distances, whitening

_OFFSETS = np.r_[-8:0, 1:9]  # of a segment's neighbours
_UNIT_DISTANCE = 0.6  # where each encoder's cluster distance is put


class Scene:
    """`raw` holds the segments' unit vectors, or zeros for one too short to embed."""

    def __init__(
        self, evidence: Evidence, settings: DiarizationSettings, white: Float32 | None = None
    ) -> None:
        self.evidence, self.settings = evidence, settings
        self.segments, self.raw = segments, raw = evidence.segments, evidence.vectors
        self.vectors, self.seconds = self.compensated(raw), segments.seconds
        # A segment that holds parts of two voices counts for less.
        self.weights = self.seconds * segments.clarity**settings.clarity_power * raw.any(axis=1)
        self.neighbours = (np.arange(len(raw))[:, None] + _OFFSETS).clip(0, len(raw) - 1)
        self.white = whitening(evidence.spectra, self.seconds) if white is None else white
        self.spectra = evidence.spectra.mean(axis=1, dtype=np.float32) @ self.white
        # How many independent looks at its speaker's spectrum a segment is worth.
        self.looks = self.reliability(self.seconds) ** 2 * self.spectra.any(axis=1)

    def compensated(self, vectors: Float32) -> Float32:
        if centre := self.settings.centre:
            return unit(vectors - np.array(centre, np.float32) * vectors.any(axis=1, keepdims=True))
        compensation = Compensation.shipped(self.settings.identity)
        return compensation.remove(vectors) if compensation else vectors

    def scaled(self, cosines: Float32) -> Float32:
        """On one scale for all encoders."""
        stretch = _UNIT_DISTANCE / self.settings.cluster_distance
        return np.maximum(1 - (1 - cosines) * stretch, -0.3)

    def reliability(self, seconds: Float32) -> Float32:
        """The expected cosine of an embedding and its speaker's direction, in a spherical PLDA."""
        return np.sqrt(seconds / (seconds + self.settings.noise_seconds))

    @cached_property
    def links(self) -> dict[str, Float32]:
        """[segments, neighbours]: whom the windows heard as one or as two, and who answers whom."""
        segments, near = self.segments, self.neighbours
        shared = np.sqrt(segments.weights[:, None] * segments.weights[near])
        shared *= segments.windows[:, None] == segments.windows[near]
        same = np.vecdot(shared, np.vecdot(segments.activity[:, None], segments.activity[near]))
        talk = segments.activity.sum(axis=2).clip(max=1)
        other = np.maximum(np.vecdot(shared, talk[:, None] * talk[near]) - same, 0)
        starts, ends = segments.spans.T
        apart = np.maximum(starts[near] - ends[:, None], starts[:, None] - ends[near]).clip(0)
        pause = apart.astype(np.float32) * FRAME_SECONDS
        length = self.seconds[near] / segments.counts[near]
        close, adjacent = np.exp(-2 * pause) * np.sqrt(length), abs(_OFFSETS) == 1
        # The two parts of a segment that was cut have one view, which says nothing about them.
        parted = (segments.weights[:, None] == segments.weights[near]).all(axis=2) & adjacent
        same, other = same * ~parted, other * ~parted
        links = {
            "parted": parted,
            "must_link": same * close,
            "far_must_link": same * length / 3,
            "far_cannot_link": other * length / 3,
            "touching": adjacent * (apart == 0),
            "answers": adjacent * (apart > 0) * np.exp(-pause / 3),
            "nearby": np.exp(-pause / 15) * length / 8,
        }
        exists = near == np.arange(len(near))[:, None] + _OFFSETS
        return {name: np.asarray(link * exists, np.float32) for name, link in links.items()}

    def linked(self, speaks: Float32 | Mask, names: Iterable[str]) -> dict[str, Float32]:
        """Each link's total [segments, candidates], from `speaks` [segments, neighbours, those]."""
        return {name: (self.links[name][:, None] @ speaks)[:, 0] for name in names}


class Clusters:
    """The sums and means of the segments with each label. Label -1 is left out."""

    def __init__(self, scene: Scene, labels: Ints) -> None:
        self._weights, self._labels = scene.weights[:, None], labels
        self.seconds = group_sums(scene.weights, labels) + 1e-6
        self.centres = self.mean(scene.vectors)
        columns = np.column_stack([scene.weights / self.seconds[labels], scene.seconds])
        lone, self.length = self.mean(columns).T  # `lone` is the share of a segment with itself
        self.reliability = self.mean(scene.reliability(scene.seconds)[:, None])[:, 0] + 1e-6
        self.squares = scene.scaled(np.vecdot(self.centres, self.centres)).clip(0.05)
        # The similarity of its own segments. With few of them, it borrows the recording's.
        within = (self.squares - lone) * self.seconds
        pairs = (1 - lone).clip(0) * self.seconds * self.reliability**2
        usual = (within.sum() + 0.8) / (pairs.sum() + 1)
        self.cohesion = ((within + usual / 2) / (pairs + 0.5)).clip(0.1, 2)

    def mean(self, columns: Float32) -> Float32:
        sums = group_sums(columns * self._weights, self._labels)
        return np.asarray(sums / self.seconds[:, None])


class ClusterSpectra:
    """Each cluster's mean spectrum. Squared distances are in units of one look's scatter."""

    def __init__(self, scene: Scene, labels: Ints) -> None:
        self._scene, self._labels = scene, labels
        self.looks = group_sums(scene.looks, labels) + 1e-3
        self.means = group_sums(scene.spectra * scene.looks[:, None], labels) / self.looks[:, None]
        strays = scene.spectra - self.means[labels]
        squares = group_sums(np.square(strays).mean(axis=1) * scene.looks, labels) / SCATTER
        free = (group_sums(np.sign(scene.looks), labels) - 1).clip(0)
        self.spread = (squares + 1) / (free + 1)

    def beyond_chance(self, spectra: Float32, rows: Ints) -> Float32:
        """[rows, n, clusters], for n spectra from each of these segments, less the means' noise.

        No segment counts towards its own cluster's mean.
        """
        squares = squared_distances(spectra, self.means) - 1 / self.looks
        members = np.flatnonzero(self._labels[rows] >= 0)
        rows, own = rows[members], self._labels[rows[members]]
        rest = (self.looks[own] - self._scene.looks[rows])[:, None]
        pull = (self._scene.spectra[rows] - self.means[own]) * self._scene.looks[rows, None] / rest
        others = squared_distances(spectra[members], (self.means[own] - pull)[:, None])[..., 0]
        squares[members, :, own] = np.where(rest > 0.01, others - 1 / rest, np.nan)
        return np.where(self.looks > 0.01, squares, np.nan)
