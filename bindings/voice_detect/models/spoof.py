"""The spoofing countermeasure: scoring speech as genuine or synthetic."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Unpack

from ..arguments import checked
from ..audio import Audio, Clip, Monitor, Progress, Reading
from ..audio.listing import as_clips
from ..audio.windows import Windower
from ..errors import AudioError, Note
from ..files import StrPath
from ..native import Network
from .batching import run_sources
from .loader import Model, Options, Runtime, keep, split
from .segmentation import Segmenter
from .vad import Speech


@dataclass(frozen=True)
class SpoofScore:
    file: str
    model: str
    logits: tuple[float, float]  # synthetic, genuine: the mean over the windows
    windows: int
    speech_seconds: float
    notes: tuple[Note, ...] = ()

    @property
    def score(self) -> float:
        """The publishers' score: higher is more like genuine speech. It is no probability."""
        return self.logits[1]

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "model": self.model,
            "score": self.score,
            "logits": list(self.logits),
            "windows": self.windows,
            "speech_seconds": round(self.speech_seconds, 3),
            "notes": list(map(asdict, self.notes)),
        }


class SpoofDetector(Model):
    """A research baseline for synthetic speech. Outside ASVspoof 2019 it mostly measures pauses."""

    default = "aasist"
    role = "a spoof detector"

    @checked
    def __init__(
        self,
        model: Model | StrPath | None = None,
        *,
        segmentation: Segmenter | StrPath | None = None,
        **runtime: Unpack[Runtime],
    ) -> None:
        super().__init__(model, **runtime)
        if segmentation is None and isinstance(model, SpoofDetector):
            segmentation = model.segmenter
        self.segmenter: Segmenter = self._load(Segmenter, segmentation)

    @staticmethod
    def fits(network: Network) -> bool:
        return network.architecture in ("aasist", "rawnet2")

    @checked
    def score(
        self,
        audio: Audio,
        *,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> SpoofScore:
        """The mean over windows of speech.

        Audio without speech is refused, since the networks call silence genuine. Audio that fits
        one window keeps its pauses, and so gets the publisher's own logits.
        """
        [result] = self._scores([Clip(audio, **reading)], Monitor(progress, cancel))
        if isinstance(result, AudioError):
            raise result
        return result

    @checked
    def score_many(
        self,
        clips: Iterable[Audio],
        *,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> Iterator[SpoofScore | AudioError]:
        """Each clip's score, or why it has none, in order."""
        found = as_clips(clips, reading)
        for done, result in enumerate(self._scores(found, Monitor(cancel=cancel)), 1):
            Monitor(progress).report(done, len(found))
            yield result

    def _scores(self, clips: list[Clip], monitor: Monitor) -> Iterator[SpoofScore | AudioError]:
        size = self.network.max_samples
        sources = (Speech(c, self.segmenter, whole=size, progress=monitor.progress) for c in clips)
        for outcome in run_sources(
            self.network, sources, lambda blocks: Windower(size, size).slide(blocks), monitor.cancel
        ):
            if outcome.error:
                yield outcome.error
                continue
            speech, (synthetic, genuine) = outcome.source, outcome.mean("logits").tolist()
            facts = len(outcome.lengths), speech.seconds, tuple(speech.notes)
            yield SpoofScore(speech.name, self.name, (synthetic, genuine), *facts)


@checked
def spoof(
    audio: Audio,
    *,
    model: SpoofDetector | StrPath | None = None,
    segmentation: Segmenter | StrPath | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    **options: Unpack[Options],
) -> SpoofScore:
    """`SpoofDetector.score`, with models that are loaded once in each process."""
    reading, runtime = split(options)
    detector = keep(SpoofDetector(model, segmentation=segmentation, **runtime))
    return detector.score(audio, progress=progress, cancel=cancel, **reading)
