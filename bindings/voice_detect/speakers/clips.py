"""Choosing the stretches of a diarized recording that hold one voice, from pause to pause."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Float32, Float64, Mask, Samples, runs
from ..audio import SAMPLE_RATE, Clip, Monitor
from ..diarization.timeline import evidence_of
from ..errors import InputError
from ..models.frames import middle_seconds
from ..models.segmentation import Segmenter
from ..results import Diarization, Region, Turn, join_spans
from ..words import Cue, Word
from .excerpts import LENGTH_TOLERANCE

RATE = 100  # frames a second
# The network hears a brief or quiet second voice only faintly, and misplaces changes of speaker.
# These two keep the most speech with 99% pure clips, on the mixes of `accuracy.measure_clips`.
OVERLAP = 0.04  # the probability of a second voice, over 0.25 s, from which a frame is left out
MARGIN = 0.6  # seconds kept clear of another's turn
PADDING = 0.1  # seconds around a clip's speech
LONGEST_PAUSE, SHORTEST_PAUSE = 1.0, 0.12  # seconds: within a clip, and to cut at
PAUSE_DECIBELS = 15  # below the speaker's loud sounds, where noise allows it


class PowerMeter:
    """A clip's `tap`, which keeps the power of each frame."""

    def __init__(self) -> None:
        self.powers: list[Float32] = []  # [channels, frames]
        self._rest: Samples | None = None

    def push(self, block: Samples) -> None:
        block, step = np.atleast_2d(block), SAMPLE_RATE // RATE
        block = block if self._rest is None else np.hstack([self._rest, block])
        whole, self._rest = np.hsplit(block, [block.shape[1] // step * step])
        self.powers.append(whole.reshape(len(block), -1, step).var(axis=2))


@dataclass(frozen=True)
class ClipChooser:
    min_seconds: float
    max_seconds: float

    def __post_init__(self) -> None:
        if not (0 <= self.min_seconds < self.max_seconds and self.max_seconds >= 0.1):
            raise InputError(
                f"no clip lasts from {self.min_seconds:g} to {self.max_seconds:g} s; "
                "give `min_seconds=` from 0 up, and a greater `max_seconds=` from 0.1 up"
            )

    def choose(
        self,
        clip: Clip,
        result: Diarization,
        meter: PowerMeter,
        segmenter: Segmenter,
        monitor: Monitor,
    ) -> list[Region]:
        """The clips, in order. The audio is read only if no `meter` heard it being diarized."""
        clips, evidence = list[Region](), evidence_of(result)
        for channel in {speaker.channel for speaker in result.speakers.values()}:
            if evidence and meter.powers:
                two, powers = evidence[channel or 0].overlap, np.hstack(meter.powers)
                power = powers.sum(axis=0) if channel is None else powers[channel]
            else:
                two, power = _listen(Clip(clip, channel=channel), result, segmenter, monitor)
            times = middle_seconds(np.flatnonzero(_smoothed(two, 15) > OVERLAP))
            overlap = _mask(map(Region, times, times), len(power), PADDING / 2)
            power = _smoothed(power, round(SHORTEST_PAUSE * RATE))
            for label in (k for k, each in result.speakers.items() if each.channel == channel):
                clips += self._clips(result, label, overlap, power)
        return sorted(clips)

    def _clips(
        self, result: Diarization, label: str, overlap: Mask, power: Float64
    ) -> Iterator[Region]:
        n, own = len(power), [t for t in result.turns if t.speaker == label and not t.doubtful]
        if not (talk := _mask(own, n)).any():
            return
        others = _mask((t for t in result.turns if t.speaker != label or t.doubtful), n, MARGIN)
        said = join_spans(runs(talk) / RATE, LONGEST_PAUSE)[0]
        free = _mask(map(Region._make, said), n, PADDING) & ~(others | overlap)

        level = 10 * np.log10(power + 1e-12)
        floor, loud = np.percentile(level[talk], [2, 90])
        pause = ~talk | (level < max(loud - PAUSE_DECIBELS, floor + (loud - floor) / 4))
        pause[[0, -1]] = True
        cost = np.where(pause, level - 100, level)
        if words := result.transcript:  # so that a clip's text is what it says
            inside = _mask(words.words, n, -PADDING)
            pause &= ~(inside & talk)
            cost += 100 * inside + 20 * _mask(words.cues, n, -PADDING)

        pad = round(PADDING * RATE)
        for first, stop in runs(free & ~_mask(result.gaps, n)):
            edges = first + np.flatnonzero(pause[first:stop])
            for start, end in self._parts(edges[0], edges[-1], cost) if len(edges) else ():
                if len(at := start + np.flatnonzero(talk[start:end])):
                    start, end = int(max(start, at[0] - pad)), int(min(end, at[-1] + 1 + pad))
                    if (end - start) / RATE >= self.min_seconds:
                        yield Region(start / RATE, end / RATE)

    def _parts(self, start: int, end: int, cost: Float64) -> Iterator[tuple[int, int]]:
        """Cuts what is too long at its quietest, into parts that are long enough if they can be."""
        while end - start > self.max_seconds * RATE:
            most = int(self.max_seconds * RATE)
            least = min(most, max(round(self.min_seconds * RATE), most // 5))
            last = max(least, min(most, end - start - least))
            cut = start + least + int(cost[start + least : start + last + 1].argmin())
            yield start, cut
            start = cut
        yield start, end


def _listen(
    clip: Clip, result: Diarization, segmenter: Segmenter, monitor: Monitor
) -> tuple[Any, Any]:
    """For each of the network's frames, that two people speak; and for each of ours, the power."""
    meter = PowerMeter()
    heard = segmenter.segment(replace(clip, tap=meter.push), cancel=monitor.cancel)
    excess = result.duration - heard.duration
    if (abs(excess) if result.duration_known else excess) > LENGTH_TOLERANCE:
        lengths = f"is {heard.duration:.1f} s, but its turns are of {result.duration:.1f} s"
        raise InputError(f"{clip.name}: {lengths}")
    return heard.count_probabilities[:, 2], np.hstack([np.zeros((1, 0)), *meter.powers])[0]


def labelled(clips: Iterable[Region], result: Diarization) -> Iterator[Turn]:
    """Each clip with the label of its turns, unless naming has found two people in it."""
    turns, ends = result.exclusive, [turn.end for turn in result.exclusive]
    for start, end in clips:
        own = turns[bisect_right(ends, start) : bisect_left(ends, end) + 1]
        own = tuple(turn for turn in own if turn.start < end)
        if len({turn.speaker for turn in own}) == 1:
            yield Turn(start, end, own[0].speaker, min(turn.confidence for turn in own))


def _mask(spans: Iterable[Turn | Region | Word | Cue], frames: int, margin: float = 0) -> Mask:
    mask = np.zeros(frames, bool)
    for span in spans:
        start, end = (max(0, round(t * RATE)) for t in (span.start - margin, span.end + margin))
        mask[start:end] = True
    return mask


def _smoothed(values: Any, width: int) -> Float64:
    return np.convolve(np.r_[values, 0], np.ones(width) / width)[width // 2 :][: len(values)]
