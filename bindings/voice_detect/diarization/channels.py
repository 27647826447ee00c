"""Recordings with people of their own on each channel, such as the two sides of a call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np

from ..arrays import Float32, Float64, Ints, Mask, Samples, unit
from ..audio import SAMPLE_RATE, Recording
from ..errors import InputError
from ..results import SpeakerCount
from .embedding import Evidence, SegmentEmbedder
from .labelling import Method, label
from .timeline import Labels

_RATE = 50  # levels a second
LEVEL = SAMPLE_RATE // _RATE  # samples
_PREVIEW = 60  # seconds
# Correlations of two channels' amplitudes. The sides of a call rise and fall in turn, around 0.
_TOGETHER, _SAME_SOUND = 0.5, 0.995
_LONGEST_DELAY = 30  # levels; a line's echo takes up to 0.6 s
_MARGIN = 2.5  # 4 dB, by which a sound must pass the echo that is due

Labelled = tuple[Float64, Labels]


def _energy(samples: Samples, rate: float = SAMPLE_RATE) -> Float32:
    size = int(rate // _RATE)
    steps = samples[..., : samples.shape[-1] // size * size].reshape(*samples.shape[:-1], -1, size)
    energy: Float32 = np.vecdot(steps, steps)
    return energy


def _shapes(energy: Float32) -> Float32:
    """Each channel's rise and fall, so that a dot product is a correlation."""
    amplitudes = np.sqrt(energy)
    return unit(amplitudes - amplitudes.sum(axis=1, keepdims=True) / max(1, energy.shape[1]))


def is_call(recording: Recording) -> bool:
    """Whether the recording is stereo, and starts with another sound on each side."""
    if recording.channels != 2:
        return False
    blocks = [_energy(block, rate) for rate, block in recording.preview(_PREVIEW)]
    left, right = _shapes(np.hstack([np.empty((2, 0), np.float32), *blocks]))
    return bool((left.any() or right.any()) and left @ right < _TOGETHER)


class ChannelEmbedder(SegmentEmbedder):
    """Also notes how loud its channel is."""

    def push(self, block: Samples) -> None:
        super().push(block)
        self.energy.append(_energy(block))  # only the last block has a remainder

    @cached_property
    def energy(self) -> list[Float32]:
        return [np.empty(0, np.float32)]


@dataclass(frozen=True)
class Side:
    evidence: Evidence
    energy: Float32

    def power(self, spans: Float64, delay: int = 0) -> Float64:
        """The mean energy in each span of seconds, as it was `delay` levels earlier."""
        steps = ((spans * _RATE).astype(np.int64) + np.array([0, 1]) - delay).clip(
            0, len(self.energy)
        )
        totals = np.append(0, np.cumsum(self.energy, dtype=np.float64))[steps]
        power: Float64 = np.diff(totals)[:, 0] / np.maximum(np.diff(steps)[:, 0], 1) + 1e-12
        return power


def without_echoes(embedders: Sequence[ChannelEmbedder]) -> list[Side]:
    """Each channel's own speech; or just one channel, if all carry the same sound."""
    sides = [Side(each.finish(), np.concatenate(each.energy)) for each in embedders]
    if same_sound(sides):
        return [max(sides, key=lambda side: side.energy.sum())]
    return [
        replace(side, evidence=side.evidence.take(np.flatnonzero(~echo)))
        for side, echo in zip(sides, find_echoes(sides), strict=True)
    ]


def same_sound(sides: Sequence[Side]) -> bool:
    shapes = _shapes(np.stack([side.energy for side in sides]))
    return bool((shapes @ shapes[0]).min() > _SAME_SOUND)


def find_echoes(sides: Sequence[Side]) -> list[Mask]:
    """For each side, the segments that hold only another side's sound."""
    paths = {(a, b): _echo_path(sides[a], sides[b]) for a, b in permutations(range(len(sides)), 2)}
    echoes = [np.zeros(len(side.evidence.spans), bool) for side in sides]
    for (a, b), (coupling, delay) in paths.items():
        if coupling:
            echoes[a] |= _echoes(sides[a], sides[b], coupling, delay, back=paths[b, a][0])
    return echoes


def _echo_path(side: Side, source: Side) -> tuple[float, int]:
    """The share of the source's power that reaches this side, and how many levels later."""
    spans = source.evidence.spans
    if not len(spans):
        return 0, 0
    here, there = (np.diff(np.sqrt(each.energy)) for each in (side, source))
    delay = max(
        range(min(_LONGEST_DELAY, len(here))), key=lambda d: here[d:] @ there[: len(there) - d]
    )
    power = source.power(spans)
    weights, shares = np.diff(spans)[:, 0] * np.sqrt(power), side.power(spans, -delay) / power
    # The least arrives when the source speaks alone. An echo then follows its rise and fall.
    coupling = float(np.quantile(shares, 0.2, weights=weights, method="inverted_cdf"))
    alone, both = shares <= coupling, np.stack([np.roll(side.energy, -delay), source.energy])
    steps = (spans[alone] * _RATE).astype(int).tolist()
    likeness = [np.vecdot(*_shapes(both[:, start:end])) for start, end in steps]
    return coupling if np.average(likeness, weights=weights[alone]) > _TOGETHER else 0, delay


def _echoes(side: Side, source: Side, coupling: float, delay: int, back: float) -> Mask:
    """The segments that are no louder than the source explains, whatever each channel's gain."""
    spans = side.evidence.spans
    heard, due = side.power(spans), source.power(spans, delay)
    if coupling * back * _MARGIN**2 > 1:  # either could be the echo, so the fainter one is
        return heard < due
    own = heard > _MARGIN * coupling * due
    if not own.any():
        return ~own
    # Halfway, in decibels, between the echo and the side's own voice, since echoes vary.
    level = np.median(heard[own]) / np.median(source.power(source.evidence.spans))
    echoes: Mask = ~own | (heard < np.sqrt(coupling * level) * due)
    return echoes


@dataclass(frozen=True)
class Call:
    """Each channel is labelled alone, so people on two channels are never taken for one."""

    name: str
    sides: list[Side]
    method: Method
    was_asked: bool  # for with `per_channel`, and not just recognised

    def label(self, count: SpeakerCount, cluster_distance: float | None = None) -> Labelled:
        method = self.method.at(cluster_distance)
        # With nothing to count by, a channel is one person.
        counts = SpeakerCount(1, None if method.knows_distance or method.clustering else 1)
        parts = [label(side.evidence, method, counts) for side in self.sides]
        found = np.array([_people(part) for part in parts])
        parties = int(np.count_nonzero(found))
        if count.clamp(parties) < parties and self.was_asked:
            raise InputError(
                f"{self.name}: {parties} channels hold speech, each of other people; "
                f"that contradicts a count of at most {count.most}"
            )
        # To meet the count, the side that stays surest of its labels gains or loses a speaker.
        while step := int(np.sign(count.clamp(found.sum()) - found.sum())):
            tries = {
                k: label(self.sides[k].evidence, method, SpeakerCount(n + step, n + step))
                for k, n in enumerate(found.tolist())
                if min(n, n + step) > 0
            }
            if not (tries := {k: new for k, new in tries.items() if _people(new) != found[k]}):
                break
            best = max(tries, key=lambda k: _sureness(tries[k]) - _sureness(parts[k]))
            parts[best], found[best] = tries[best], found[best] + step
        spans, labels = self._overlay(parts)
        if count.clamp(parties) < parties:  # both sides are to be one person
            voice = unit(labels.vectors.sum(axis=0, keepdims=True))
            return spans, Labels(labels.speakers[:, :1].clip(max=0), labels.confidence, voice)
        return spans, labels

    def _overlay(self, parts: list[Labelled]) -> Labelled:
        """One timeline of all channels, with the loudest first."""
        edges = np.unique(np.concatenate([spans.ravel() for spans, _ in parts]))
        stretches = np.column_stack([edges[:-1], edges[1:]])
        speakers = np.full((len(stretches), len(parts), 2), -1)
        confidence = np.zeros(speakers.shape, np.float32)
        vectors, channels = [], list[int]()
        for channel, (spans, labels) in enumerate(parts):
            rows = np.searchsorted(spans[:, 0], edges[:-1], "right") - 1
            inside = np.flatnonzero(edges[:-1] < np.append(spans[:, 1], 0)[rows])
            own = labels.speakers[rows[inside]]
            known = np.isin(own, labels.speakers[:, 0])
            speakers[inside, channel] = np.where(known, own + len(channels), -1)
            confidence[inside, channel] = labels.confidence[rows[inside]]
            vectors.append(labels.vectors)
            channels += [channel] * len(labels.vectors)
        # A second voice on one channel, while another channel speaks, is that one's echo.
        speakers[(speakers[..., 0] >= 0).sum(axis=1) > 1, :, 1] = -1
        levels = np.stack([side.power(stretches) for side in self.sides], axis=1)
        rank = np.where(speakers < 0, np.inf, -levels[..., None]).reshape(-1, 2 * len(parts))
        order: Ints = np.argsort(rank, axis=1, kind="stable")
        who = np.take_along_axis(speakers.reshape(order.shape), order, axis=1)
        sure = np.take_along_axis(confidence.reshape(order.shape), order, axis=1)
        return stretches, Labels(who, sure, np.vstack(vectors), channels)


def _people(part: Labelled) -> int:
    """Those who are heard alone: a second voice in an overlap may be an echo."""
    return len(set(part[1].speakers[:, 0].tolist()))


def _sureness(part: Labelled) -> float:
    spans, labels = part
    return float(np.diff(spans)[:, 0] @ labels.confidence[:, 0])
