"""From audio to voiceprints, for verification, enrolment, identification and evaluation alike."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..arrays import Samples
from ..audio import SAMPLE_RATE, Clip
from ..errors import AudioError, Note
from ..files import StrPath, cause
from ..models.encoder import Encoder
from ..models.loader import Holder, Runtime
from ..models.segmentation import Segmenter
from ..models.vad import Speech
from ..scoring.decision import BLEND, DecisionPolicy, Voiceprint

_ONE_WINDOW = 10.0  # seconds that the segmentation network hears at once
_SHORT = 5.0  # seconds of speech, up to which its word that there is one voice is enough
_MOST_DIARIZED = 300 * SAMPLE_RATE
_LEAST_TALK = 1.0  # seconds that make someone a second speaker
_FEW_CHANGES = 3
_ODDS_OF_ONE = 3  # beforehand, that a clip given as one person's is that


class SampledSpeech(Speech):
    """Speech that keeps its blocks, or evenly spread ones if there are too many."""

    def blocks(self) -> Iterator[Samples]:
        self.kept, stride, held = list[Samples](), 1, 0
        for number, block in enumerate(super().blocks()):
            if number % stride == 0:
                self.kept.append(block.copy())
                if (held := held + len(block)) > _MOST_DIARIZED:
                    self.kept, stride = self.kept[::2], 2 * stride
                    held = sum(map(len, self.kept))
            yield block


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
        if isinstance(segmentation, Segmenter):  # its lender may close it before it is needed
            segmentation = self._load(Segmenter, segmentation)
        self._segmentation = segmentation

    @cached_property
    def segmenter(self) -> Segmenter:
        """Loaded at first use, since work on ready vectors needs none."""
        return self._load(Segmenter, self._segmentation)

    def embed_each(self, clips: Iterable[Clip]) -> Iterator[Voiceprint | AudioError]:
        """Each clip's voiceprint or error, in order, using all threads."""
        segmenter = self.segmenter
        speeches = (SampledSpeech(clip, segmenter) for clip in clips)
        for speech, vector in self.encoder.embed_sources(speeches, raw=True):
            if isinstance(vector, AudioError):
                yield vector
                continue
            if blend := self.is_blend(speech):
                speech.notes.append(Note("several_speakers", f"{speech.name}: {BLEND}").warn())
            yield Voiceprint(
                vector,
                speech.seconds,
                speech.band,
                several_speakers=blend,
                degraded=speech.degraded,
                notes=tuple(speech.notes),
                source=speech.name,
            )

    def is_blend(self, speech: SampledSpeech) -> bool:
        """Whether the diarizer finds two people, whose voices bear that out as a pair."""
        if (
            speech.duration <= _ONE_WINDOW
            and speech.seconds <= _SHORT
            and not speech.several_speakers
        ):
            return False
        from ..diarization.diarizer import Diarizer

        with Diarizer(self.encoder, segmentation=self.segmenter) as diarizer:
            found = diarizer.diarize(np.concatenate(speech.kept), sample_rate=SAMPLE_RATE)
        speakers = found.speakers.values()
        people = [s for s in speakers if s.talk_time >= _LEAST_TALK and s.vector is not None]
        if len(people) < 2:
            return False
        policy = DecisionPolicy(self.origin, self.encoder.entry)
        rows = policy.prepare(np.array([s.vector for s in people]), [s.talk_time for s in people])
        verdicts = policy.judge(*(rows[side] for side in np.triu_indices(len(rows), 1)))
        turns = (turn.speaker for turn in found.exclusive if turn.duration >= _LEAST_TALK)
        changes = sum(a != b for a, b in itertools.pairwise(turns))
        # One person's sound may change a few times. Each further change halves the odds of that.
        odds = _ODDS_OF_ONE / 2 ** np.clip(changes - _FEW_CHANGES, 0, 20)
        return bool(verdicts.doubtful(odds).any())


def rereadable(clip: Clip) -> Clip:
    """For a clip that two networks must read: a stream or a pipe is held in memory."""
    audio = sys.stdin.buffer if isinstance(clip.audio, str) and clip.audio == "-" else clip.audio
    try:
        if isinstance(audio, str | Path) and Path(audio).is_fifo():
            audio = Path(audio).read_bytes()
        elif hasattr(audio, "read"):
            audio = audio.read()
        return replace(clip, audio=audio, label=clip.name)
    except (OSError, ValueError) as error:
        raise AudioError(f"{clip.name}: {cause(error)}") from None


def raise_first(results: Iterable[Voiceprint | AudioError]) -> list[Voiceprint]:
    prints = []
    for result in results:
        if isinstance(result, AudioError):
            raise result
        prints.append(result)
    return prints
