"""Diarizing audio as it arrives."""

import copy
import itertools
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import checked
from ..arrays import Samples
from ..audio import SAMPLE_RATE, Audio, Bandwidth, Clip, Monitor, Reading
from ..audio.intake import Intake, resampling_delay
from ..errors import InputError, Note
from ..models.encoder import Encoder
from ..models.frames import FRAME_SECONDS, frame_count
from ..models.segmentation import SHORTEST_AUDIO, Segmenter
from ..native import serial_blas
from ..results import Diarization, Region, Speaker, SpeakerCount, Turn, join_turns, numbered
from .channels import LEVEL, Call, without_echoes
from .labelling import Method, label
from .preview import Preview, own_speech
from .segments import SpeechRule
from .timeline import Timeline
from .tracking import Person, Tracker, match

LATENCY, LEAST_LATENCY, MOST_LATENCY = 2.0, 0.5, 5.0
_SPARE = 0.15  # of the latency: for a block to arrive, and for the step to be computed
_STEP = 0.4  # of the rest; what remains is heard before a moment is labelled
_MORE_SPEECH = 1.25  # times as much, before a stranger is looked up again


class KnownVoices(Protocol):
    """A `Registry`, which lies in a later layer."""

    def name_speakers(self, result: Diarization, *, min_speakers: int = 1) -> Diarization: ...

    def __contains__(self, name: str) -> bool: ...


class DiarizationStream:
    """One live recording, from `Diarizer.stream`. One thread at a time may use it."""

    def __init__(
        self,
        segmenter: Segmenter,
        encoder: Encoder,
        method: Method,
        speech: SpeechRule,
        *,
        sample_rate: float,
        latency: float,
        count: SpeakerCount,
        per_channel: bool,
        voices: KnownVoices | None,
        cancel: threading.Event | None,
    ) -> None:
        """Internal."""
        if not LEAST_LATENCY <= latency <= MOST_LATENCY:
            raise InputError(f"`latency=` is {LEAST_LATENCY} to {MOST_LATENCY} s, not {latency}")
        method.choose(SpeakerCount(1, count.most))
        self._method, self._latency, self._count, self._voices = method, latency, count, voices
        self._per_channel, self._monitor = per_channel, Monitor(cancel=cancel)
        self._networks, self._bandwidth = (segmenter.network, encoder.network), Bandwidth()
        self._preview = partial(Preview, *self._networks, self._bandwidth, speech)
        self._blank = Diarization(
            (), (), {}, 0.0, "<stream>", encoder.name, encoder.network.identity
        )
        self._notes: list[Note] = []
        self._gaps: list[tuple[float, float]] = []
        self._trackers: list[Tracker] = []
        self._heard, self._finished = 0, False
        self._start(sample_rate, sample_rate)
        self._named(self._blank)  # voices of another encoder are refused at once

    def _start(self, source_rate: float, rate: float) -> None:
        self._intake = Intake(self._blank.file, rate, mix=not self._per_channel)
        usable = self._latency * (1 - _SPARE) - resampling_delay(source_rate)
        self._step = int(usable * _STEP * SAMPLE_RATE / LEVEL) * LEVEL
        self._ahead = int((usable - 2 * FRAME_SECONDS) * SAMPLE_RATE) - self._step
        self._source_rate = source_rate

    @property
    def aliases(self) -> dict[str, str]:
        """Labels that were reported and are now out of use, each with the one that took over."""
        now = {p.label: p.name or p.current.shown for t in self._trackers for p in t.people}
        return {old: new for old, new in now.items() if old and old != new}

    def feed(self, block: ArrayLike) -> list[Turn]:
        """Takes samples, (n,) or (n, channels), and gives the stretches that are now final."""
        if self._finished:
            raise InputError("this stream is finished")
        self._monitor.check(self._blank.file)
        self._intake.add(block)
        return self._steps()

    @checked
    def listen(self, audio: Audio, **reading: Unpack[Reading]) -> Iterator[Turn]:
        """Reads a pipe or a file to its end, in place of `feed` and `finish`."""
        if self._intake.channels or self._finished:
            raise InputError("`listen` needs a stream that has had no audio")
        clip = Clip(audio, **reading)
        with clip.open(self._notes, live=True, cancel=self._monitor.cancel) as recording:
            self._blank, self._gaps = replace(self._blank, file=clip.name), recording.gaps
            self._start(recording.source_rate, SAMPLE_RATE)
            for block in recording.channel_blocks() if self._per_channel else recording.blocks():
                yield from self.feed(block.T)
        yield from self.finish()

    def finish(self) -> list[Turn]:
        """Ends the stream, even a cancelled one, and gives the remaining stretches."""
        was_open, self._finished = not self._finished, True
        if not (was_open and self._intake.channels):
            return []
        self._intake.flush()
        return self._steps() + self._advance(self._intake.take(self._intake.count), 0)

    def result(self) -> Diarization:
        """All so far, clustered as `diarize` would, under the live labels where they fit."""
        rest = self._intake.peek() if self._intake.channels else np.empty((1, 0), np.float32)
        previews = [t.preview for t in self._trackers] or [self._preview() for _ in rest]
        shared = {id(each): each for each in (*self._networks, *(p.archive for p in previews))}
        previews, bandwidth = copy.deepcopy((previews, self._bandwidth), shared)
        for preview, samples in zip(previews, rest, strict=True):
            preview.push(samples)
        if len(previews) > 1:
            sides = without_echoes(previews)
            evidence = [side.evidence for side in sides]
        else:
            evidence = [previews[0].finish()]
        blank = replace(
            self._blank,
            duration=evidence[0].n_samples / SAMPLE_RATE,
            band=bandwidth.band(self._source_rate),
            notes=tuple(self._notes),
            gaps=tuple(map(Region._make, self._gaps)),
        )
        labeller = (
            Call(blank.file, sides, self._method, was_asked=True).label
            if len(evidence) > 1
            else partial(label, evidence[0], self._method)
        )
        return self._named(self._as_reported(Timeline(blank, labeller, evidence)(self._count)))

    def _steps(self) -> list[Turn]:
        steps = (self._intake.take(self._step) for _ in range(self._intake.count // self._step))
        return [turn for samples in steps for turn in self._advance(samples, self._ahead)]

    @serial_blas()
    def _advance(self, samples: Samples, ahead: int) -> list[Turn]:
        """Hears [channels, n], and labels all but the newest `ahead` samples."""
        if not self._trackers:
            if self._count.clamp(len(samples)) < len(samples):
                raise InputError(
                    f"{self._blank.file}: {len(samples)} channels, each of other people, "
                    f"contradict a count of at most {self._count.most}"
                )
            self._trackers = [Tracker(self._preview(), self._method) for _ in samples]
        for tracker, channel in zip(self._trackers, samples, strict=True):
            tracker.preview.push(channel)
        self._heard += samples.shape[1]
        start, stop = len(self._trackers[0].said), frame_count(self._heard - ahead)
        if stop <= start or self._heard < SHORTEST_AUDIO:
            return []
        turns = []
        heard = own_speech([tracker.preview for tracker in self._trackers], start)
        for tracker, evidence in zip(self._trackers, heard, strict=True):
            others = sum(max(1, len(t.people)) for t in self._trackers if t is not tracker)
            most = self._count.most and self._count.most - others
            for begin, end, person, confidence in tracker.step(evidence, stop, most, self._spare()):
                turns.append(Turn(begin, end, self._label(person), confidence))
        return list(join_turns(turns))

    def _spare(self) -> bool:
        """Whether two labels may become one."""
        shown = {p.current.shown for tracker in self._trackers for p in tracker.people}
        return len(shown) > self._count.least

    def _label(self, person: Person) -> str:
        if self._voices and not person.name and person.talk_time >= person.next_lookup:
            person.next_lookup = min(person.talk_time * _MORE_SPEECH, person.talk_time + 30)
            alone = {"": Speaker("", person.seconds, person.voice if person.seconds else None)}
            [name] = self._named(replace(self._blank, speakers=alone)).speakers
            if self._spare() or all(p.name != name for t in self._trackers for p in t.people):
                person.name = name
        if not person.shown:
            person.label = next(self._numbers())
        return person.shown

    def _named(self, result: Diarization) -> Diarization:
        if self._voices is None:
            return result
        return self._voices.name_speakers(result, min_speakers=self._count.least)

    def _as_reported(self, result: Diarization) -> Diarization:
        """Each speaker gets the number under which most of their speech was reported."""
        people = [person for tracker in self._trackers for person in tracker.people]
        channels = [k for k, tracker in enumerate(self._trackers) for _ in tracker.people]
        shared = np.zeros((len(result.speakers), len(people)))
        for row, (name, speaker) in enumerate(result.speakers.items()):
            spans = np.array([(t.start, t.end) for t in result.turns if t.speaker == name])
            frames = np.concatenate([np.arange(*s) for s in (spans / FRAME_SECONDS).astype(int)])
            for k, tracker in enumerate(self._trackers):
                if speaker.channel in (None, k):
                    counts = np.bincount(tracker.owners(frames) + 1, None, len(tracker.people) + 1)
                    shared[row, np.equal(channels, k)] = counts[1:]
        kept = {row: people[column].label for row, column in match(shared).items()}
        spare = self._numbers()
        return result.rename({s: kept.get(k) or next(spare) for k, s in enumerate(result.speakers)})

    def _numbers(self) -> Iterator[str]:
        """The labels that nobody has had."""
        taken = {person.label for tracker in self._trackers for person in tracker.people}
        free = (label for label in map(numbered, itertools.count()) if label not in taken)
        return (label for label in free if label not in (self._voices or ()))
