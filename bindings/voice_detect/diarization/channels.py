"""Calls with one party on each channel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Float32, Float64, Mask, Samples, unit
from ..audio import SAMPLE_RATE
from ..errors import AudioError, InputError
from ..results import SpeakerCount
from .embedding import Evidence, SegmentEmbedder
from .timeline import Labels

_RATE = 50  # levels a second
_LOUDER = 2.0  # 3 dB
_ALIKE = 0.3  # the least cosine between an echo and its source
_SAME_SOUND = 0.995  # correlation between two channels' levels


class ChannelEmbedder(SegmentEmbedder):
    """Also notes how loud its channel is."""

    def push(self, block: Samples) -> None:
        super().push(block)
        size = SAMPLE_RATE // _RATE  # only the last block has a remainder
        steps = block[: len(block) // size * size].reshape(-1, size)
        self.energy.append(np.vecdot(steps, steps))

    @cached_property
    def energy(self) -> list[Float32]:
        return [np.empty(0, np.float32)]


@dataclass(frozen=True)
class Call:
    name: str
    spans: Float64
    labels: Labels

    def label(
        self, count: SpeakerCount, cluster_distance: float | None = None
    ) -> tuple[Float64, Labels]:
        parties = len(np.unique(self.labels.speakers[self.labels.speakers >= 0]))
        if count.clamp(parties) < parties:
            raise InputError(
                f"{self.name}: {parties} channels hold speech, and each is a speaker; "
                f"that contradicts a count of at most {count.most}"
            )
        return self.spans, self.labels


def join_channels(name: str, embedders: list[ChannelEmbedder]) -> Call:
    """Each channel's own speech as one speaker, without its echo of the others."""
    channels = [embedder.finish() for embedder in embedders]
    energy = np.stack([np.concatenate(embedder.energy) for embedder in embedders])
    if any(len(channel.spans) for channel in channels) and _is_one_sound(energy):
        raise AudioError(f"{name}: its channels all carry the same sound, not a party each")

    # For each segment, its energy on every channel: [channels, segments].
    totals = np.pad(np.cumsum(energy, axis=1, dtype=np.float64), [(0, 0), (1, 0)])
    steps = [np.minimum(c.spans * _RATE, energy.shape[1]).astype(np.int64) for c in channels]
    heard = [totals[:, span[:, 1]] - totals[:, span[:, 0]] for span in steps]
    drowned = [levels.max(axis=0) > _LOUDER * levels[own] for own, levels in enumerate(heard)]
    voices = np.stack([_voice(c, ~faint) for c, faint in zip(channels, drowned, strict=True)])

    edges = np.unique(np.concatenate([channel.spans.ravel() for channel in channels]))
    spans = np.column_stack([edges[:-1], edges[1:]])
    confidence, level = np.zeros((2, len(spans), len(channels)), np.float32)
    for own, channel in enumerate(channels):
        loud_voices = voices[heard[own].argmax(axis=0)]
        echo = _echoes(channel, drowned[own], voices[own], loud_voices)
        for segment in np.flatnonzero(~echo):
            covered = slice(*np.searchsorted(edges, channel.spans[segment]))
            confidence[covered, own] = channel.segments.certainty[segment]
            level[covered, own] = heard[own][own, segment] / channel.segments.seconds[segment]

    order = np.argsort(np.where(confidence > 0, -level, np.inf), axis=1, kind="stable")
    confidence = np.take_along_axis(confidence, order, axis=1)
    speakers = np.where(confidence > 0, order, -1)
    return Call(name, spans, Labels(speakers, confidence, voices, are_channels=True))


def _echoes(channel: Evidence, drowned: Mask, own_voice: Float32, loud_voices: Float32) -> Mask:
    """Which of the segments that are louder on another channel are that channel's party."""
    own, loud = channel.vectors @ own_voice, np.vecdot(channel.vectors, loud_voices)
    seconds = channel.segments.seconds * drowned
    line_echoes = seconds[loud > np.maximum(own, _ALIKE)].sum() > seconds.sum() / 4
    # On a line that does not echo, even a sound too brief to recognise is the party's own.
    echoes: Mask = drowned & (loud >= own) & line_echoes
    return echoes


def _voice(channel: Evidence, usable: Mask) -> Float32:
    return unit((channel.segments.seconds * usable) @ channel.vectors)


def _is_one_sound(energy: Float32) -> bool:
    """Whether the channels rise and fall together, as those of mono stored as stereo do."""
    levels = np.log(energy + 1e-4 * energy.mean(axis=1, keepdims=True) + 1e-20)
    shapes = unit(levels - levels.mean(axis=1, keepdims=True))
    return bool((shapes @ shapes[0]).min() > _SAME_SOUND)
