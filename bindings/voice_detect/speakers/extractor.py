"""From audio to voiceprints, for verification, enrolment, identification and evaluation alike."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..audio import Clip
from ..errors import AudioError
from ..files import StrPath, cause
from ..models.encoder import Encoder
from ..models.loader import Holder, Runtime
from ..models.segmentation import Segmenter
from ..models.vad import Speech
from ..scoring.decision import Voiceprint


class EmbeddingExtractor(Holder):
    """An encoder behind voice activity detection (VAD)."""

    def __init__(
        self,
        model: Encoder | StrPath | None,
        segmentation: Segmenter | StrPath | None,
        runtime: Runtime,
    ) -> None:
        if isinstance(model, Encoder) and not runtime.get("threads"):
            runtime = runtime | {"threads": model.network.threads}
        super().__init__(runtime)
        self.encoder = self._load(Encoder, model)
        self.origin = self.encoder.origin
        self._segmentation = (
            self._load(Segmenter, segmentation)
            if isinstance(segmentation, Segmenter)
            else segmentation
        )

    @cached_property
    def segmenter(self) -> Segmenter:
        """Loaded at first use, since work on ready vectors needs none."""
        return self._load(Segmenter, self._segmentation)

    def embed_each(self, clips: Iterable[Clip]) -> Iterator[Voiceprint | AudioError]:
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
                    notes=tuple(speech.notes),
                    source=speech.name,
                )

    def embed(self, *clips: Clip) -> list[Voiceprint]:
        """The voiceprints of all clips, or the first error."""
        return raise_first(self.embed_each(clips))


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


def raise_first(results: Iterable[Voiceprint | AudioError]) -> list[Voiceprint]:
    prints = []
    for result in results:
        if isinstance(result, AudioError):
            raise result
        prints.append(result)
    return prints
