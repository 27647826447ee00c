"""The jobs of `vad` and `diarize`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..audio import Clip, Monitor
from ..diarization.diarizer import Diarizer
from ..formats.speech import Speech
from ..models.encoder import Encoder
from ..models.frames import check_threshold
from ..models.loader import Model
from ..models.segmentation import Segmenter
from ..results import Diarization, SpeakerCount
from .jobs import Job, Work, one_by_one
from .transcripts import Words


def _lanes(model: Model) -> int:
    return 1 if model.network.on_gpu else model.network.threads  # a GPU's memory is for one run


@dataclass
class Detecting(Job[Diarization]):
    segmenter: Segmenter
    speech_threshold: float

    def __post_init__(self) -> None:
        check_threshold(self.speech_threshold)

    @property
    def lanes(self) -> int:
        return _lanes(self.segmenter)

    def start(self, threads: int | None) -> Work[Diarization]:
        segmenter = Segmenter(self.segmenter, threads=threads)

        def detect(clip: Clip, monitor: Monitor) -> Diarization:
            found = segmenter.segment(clip, speech_threshold=self.speech_threshold, **vars(monitor))
            return found.as_diarization()

        return one_by_one(detect)


@dataclass
class Diarizing(Job[Diarization]):
    diarizer: Diarizer
    count: SpeakerCount
    per_channel: bool | None
    speech: Speech | None
    words: Words
    vectors: bool = True  # whether the speakers keep theirs
    segments: bool = True  # whether the segments keep theirs, which only naming needs

    @property
    def lanes(self) -> int:
        return 1 if self.words.whisper else _lanes(self.diarizer.encoder)

    def reads(self, clip: Clip) -> list[Path | None]:
        return [self.words.file_of(clip)]

    def start(self, threads: int | None) -> Work[Diarization]:
        diarize = self.pipeline(threads)
        return one_by_one(lambda clip, monitor: self.trimmed(diarize(clip, monitor)))

    def pipeline(self, threads: int | None) -> Callable[[Clip, Monitor], Diarization]:
        diarizer, words = copy.copy(self.diarizer), self.words
        diarizer.encoder = Encoder(diarizer.encoder, threads=threads)
        diarizer.segmenter = type(diarizer.segmenter)(diarizer.segmenter, threads=threads)
        run: Callable[..., Diarization] = diarizer.diarize
        if words.whisper:
            from ..transcription import Transcriber

            threads = diarizer.encoder.network.threads
            run = Transcriber(
                words.whisper, language=words.language, diarizer=diarizer, threads=threads
            ).transcribe

        def diarize(clip: Clip, monitor: Monitor) -> Diarization:
            said = words.of(clip)  # a recording that lacks its transcript is not diarized
            hints = {"min_speakers": self.count.least, "max_speakers": self.count.most}
            options = {"per_channel": self.per_channel, "speech": self.speech, **hints}
            return words.added(run(clip, **options, **vars(monitor)), said)

        return diarize

    def trimmed(self, result: Diarization) -> Diarization:
        """Without the voice data that nothing will use: it would travel, and go to the journal."""
        speakers, segments = result.speakers, result._segments if self.segments else ()
        if not self.vectors:
            speakers = {label: replace(each, vector=None) for label, each in speakers.items()}
        return replace(result, speakers=speakers, _segments=segments, _relabel=None)
