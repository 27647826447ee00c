"""Stable labels for a live channel: each step clusters afresh, and clusters inherit the labels."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Float32, Float64, Ints, unit
from ..models.frames import FRAME_SECONDS, edge_seconds
from ..results import SpeakerCount
from .clustering import one_hot
from .embedding import Evidence
from .labelling import Method, assign
from .nonspeech import speech_only
from .preview import Preview

# Segments that a step clusters: the newest, then each label's newest, up to a total.
_NEWEST, _OF_EACH, _REMEMBERED = 24, 24, 256
_SAME_CLUSTER = 0.5  # the least cosine between its means at two steps
_MERGE_SECONDS = 15  # for which two labels must stay in one cluster
# Of speech alone, before a cluster gets a label of its own. By `bench_live fit`.
NEW_SECONDS = 0.8


@dataclass(eq=False)
class Person:
    """What stands behind a label."""

    apart_at: int  # the last frame at which they were not inside another's cluster
    label: str = ""  # a number, unless they had a name from the start
    name: str = ""
    voice: Float32 = field(default_factory=lambda: np.empty(0, np.float32))  # of their cluster
    seconds: float = 0  # in that cluster
    talk_time: float = 0
    next_lookup: float = 0  # the talk time at which a name is sought
    merged: "Person | None" = None

    @property
    def shown(self) -> str:
        return self.name or self.label

    @property
    def current(self) -> "Person":
        return self.merged.current if self.merged else self


def match(shared: Float64) -> dict[int, int]:
    """Pairs rows with columns, those that share the most first."""
    pairs: dict[int, int] = {}
    for row, column in np.argwhere(shared > 0)[np.argsort(-shared[shared > 0], kind="stable")]:
        if row not in pairs and column not in pairs.values():
            pairs[int(row)] = int(column)
    return pairs


class Tracker:
    """Labels one channel."""

    def __init__(self, preview: Preview, method: Method) -> None:
        self.preview, self._method = preview, method
        self.people: list[Person] = []
        self.said = array("h")  # for each frame so far, its main speaker in `people`, or -1

    def owners(self, frames: Ints) -> Ints:
        """Who these frames were given to, after any merges; -1 for nobody, or not yet."""
        said = [self.said[frame] if frame < len(self.said) else -1 for frame in frames.tolist()]
        return np.array([*(self.people.index(p.current) for p in self.people), -1])[said]

    def step(
        self, evidence: Evidence, stop: int, most: int | None, may_merge: bool
    ) -> Iterator[tuple[float, float, Person, float]]:
        """The stretches up to frame `stop`: start, end, who, and the confidence."""
        start, evidence = len(self.said), speech_only(evidence, self._method.settings)
        found = assign(evidence, SpeakerCount(1, most), self._method)
        # A segment is cut only once, so it needs its sub-segments no more.
        spent, overlap = np.zeros_like(found.evidence.subsegments), evidence.overlap[:0]
        evidence = replace(found.evidence, subsegments=spent, overlap=overlap)
        owners, spans = self._owners_of(evidence), evidence.segments.spans.clip(start, stop)
        self.preview.keep(evidence.take(_worth_keeping(evidence, owners)))
        self.said.extend([-1] * (stop - start))
        if not len(due := np.flatnonzero(np.diff(spans))):
            return
        segments, clusters = evidence.segments, found.speakers[:, 0]
        alone = segments.seconds * (segments.counts == 1) * evidence.vectors.any(axis=1)
        members = one_hot(clusters, found.probabilities.shape[1]).T * alone  # [clusters, segments]
        voices = unit(members @ evidence.vectors)
        pairs = self._inherit(members, voices, owners, may_merge and not most)
        for row, span in zip(due, edge_seconds(spans[due], evidence.n_samples), strict=True):
            ranked = np.argsort(-found.probabilities[row], kind="stable").tolist()
            ranked = [k for k in ranked if k in pairs or members[k].sum() >= NEW_SECONDS] or [0]
            for place, cluster in enumerate(ranked[: segments.counts[row]]):
                if cluster not in pairs:
                    pairs[cluster] = self._newcomer({*pairs.values()}, most)
                person, (first, last) = self.people[pairs[cluster]], spans[row]
                person.talk_time += span[1] - span[0]
                person.voice, person.seconds = voices[cluster], float(members[cluster].sum())
                if not place:
                    self.said[first:last] = array("h", [pairs[cluster]] * (last - first))
                sure = found.probabilities[row, cluster]
                yield float(span[0]), float(span[1]), person, float(sure)

    def _owners_of(self, evidence: Evidence) -> Ints:
        """By the middle of what has been reported of each segment."""
        first, last = evidence.segments.spans.T
        return self.owners(np.maximum(first, (first + np.minimum(last, len(self.said))) // 2))

    def _newcomer(self, taken: set[int], most: int | None) -> int:
        """A new person; or one with no cluster, if they were barely heard or none may be added."""
        for index, person in enumerate(self.people):
            spare = len(self.people) == most or (person.seconds < NEW_SECONDS and not person.name)
            if spare and index not in taken and not person.merged:
                return index
        self.people.append(Person(len(self.said)))
        return len(self.people) - 1

    def _inherit(
        self, members: Float32, voices: Float32, owners: Ints, may_merge: bool
    ) -> dict[int, int]:
        """The person of each cluster that has one. Who stays in another's cluster is merged."""
        shares = members @ one_hot(owners, len(self.people))
        shares /= shares.sum(axis=0) + 1e-9
        shared = shares * np.array([person.talk_time for person in self.people])
        for index, person in enumerate(self.people):  # a new label may own no whole segment yet
            if person.seconds and not person.merged:
                shared[:, index] += 1e-3 * (voices @ person.voice - _SAME_CLUSTER).clip(0)
        pairs = match(shared)
        for index in np.flatnonzero(shares.any(axis=0)).tolist():
            person = self.people[index]
            if index in pairs.values() or not may_merge:
                person.apart_at = len(self.said)
            elif (len(self.said) - person.apart_at) * FRAME_SECONDS > _MERGE_SECONDS:
                person.merged = self.people[pairs[int(shares[:, index].argmax())]]
                person.merged.talk_time += person.talk_time
        return {k: index for k, index in pairs.items() if members[k].sum() >= NEW_SECONDS}


def _worth_keeping(evidence: Evidence, owners: Ints) -> Ints:
    groups = np.where(evidence.vectors.any(axis=1) & (evidence.segments.counts == 1), owners, -1)
    newer = np.triu(groups[:, None] == groups, 1).sum(axis=1)
    rank = np.where(groups < 0, _OF_EACH, newer)
    rank[-_NEWEST:] = -1
    best = np.argsort(rank, kind="stable")[:_REMEMBERED]
    return np.sort(best[rank[best] < _OF_EACH])
