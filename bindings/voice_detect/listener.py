"""From audio to voiceprints, for verification, enrolment, identification and evaluation alike."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from voice_detect.audio import Clip
from voice_detect.errors import AudioError
from voice_detect.files import StrPath, cause
from voice_detect.native import Precision
from voice_detect.networks.encoder import Encoder
from voice_detect.networks.model import load_once
from voice_detect.networks.segmenter import Segmenter
from voice_detect.scoring.origin import Origin
from voice_detect.scoring.voiceprint import Voiceprint
from voice_detect.speech import Speech


class ModelOptions(TypedDict, total=False):
    """How to load the models that are given by name or path."""

    segmentation: Segmenter | StrPath | None
    threads: int | None
    precision: Precision
    device: str


class Reading(TypedDict, total=False):
    """How to read audio; a `Clip` can carry its own."""

    sample_rate: int | None
    channel: int | None
    encoding: str | None


class Listener:
    """An encoder behind the speech finder. Named models are loaded once in each process."""

    def __init__(
        self,
        model: Encoder | StrPath | None = None,
        *,
        segmentation: Segmenter | StrPath | None = None,
        threads: int | None = None,
        precision: Precision = "exact",
        device: str = "cpu",
    ) -> None:
        self.runtime: dict[str, Any] = {
            "threads": threads,
            "precision": precision,
            "device": device,
        }
        if isinstance(model, Encoder):
            self.runtime["threads"] = threads or model.network.threads
        else:
            model = load_once(Encoder, model, **self.runtime)
        self.encoder = model
        self.origin = Origin.of(model)
        self._segmentation = segmentation

    @cached_property
    def segmenter(self) -> Segmenter:
        """Loaded at first use, since work on ready vectors needs none."""
        if isinstance(self._segmentation, Segmenter):
            return self._segmentation
        return load_once(Segmenter, self._segmentation, **self.runtime)

    def hear_each(self, clips: Iterable[Clip]) -> Iterator[Voiceprint | AudioError]:
        """Each clip's voiceprint or error, in order, using all threads."""
        segmenter = self.segmenter
        speeches = (Speech(clip, segmenter) for clip in clips)
        for speech, vector in self.encoder.embed_sources(speeches, raw=True):
            if isinstance(vector, AudioError):
                yield vector
            else:
                yield Voiceprint(
                    vector,
                    speech.seconds,
                    speech.band,
                    several_speakers=speech.several_speakers,
                    source=speech.name,
                )

    def hear(self, *clips: Clip) -> list[Voiceprint]:
        """The voiceprints of all clips, or the first error."""
        return all_heard(self.hear_each(clips))


def rereadable(clip: Clip) -> Clip:
    """For a clip that two networks must read: a stream or a pipe is held in memory."""
    audio = sys.stdin.buffer if isinstance(clip.audio, str) and clip.audio == "-" else clip.audio
    try:
        if isinstance(audio, str | Path) and Path(audio).is_fifo():
            return replace(clip, audio=Path(audio).read_bytes(), label=clip.name)
        return (
            replace(clip, audio=audio.read(), label=clip.name) if hasattr(audio, "read") else clip
        )
    except (OSError, ValueError) as error:
        raise AudioError(f"{clip.name}: {cause(error)}") from None


def all_heard(results: Iterable[Voiceprint | AudioError]) -> list[Voiceprint]:
    prints = []
    for result in results:
        if isinstance(result, AudioError):
            raise result
        prints.append(result)
    return prints
