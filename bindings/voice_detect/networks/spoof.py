"""Scoring speech as genuine or synthetic."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..audio import SAMPLE_RATE, Audio, Clip, Samples
from ..errors import AudioError
from ..files import StrPath
from ..native import Network, Precision
from ..speech import Speech
from .batching import run_sources
from .model import Model, load_once
from .segmenter import Segmenter


@dataclass(frozen=True)
class SpoofScore:
    file: str
    model: str
    logits: tuple[float, float]  # synthetic, genuine: the mean over the windows
    windows: int
    speech_seconds: float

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
        }


class SpoofDetector(Model):
    """A network that tells synthetic speech from genuine speech. It does not detect replay."""

    default = "aasist"
    role = "a spoof detector"

    def __init__(
        self,
        model: StrPath | None = None,
        *,
        segmentation: StrPath | None = None,
        threads: int | None = None,
        precision: Precision = "exact",
        device: str = "cpu",
        token: str | None = None,
    ) -> None:
        super().__init__(model, threads=threads, precision=precision, device=device, token=token)
        self.segmenter = Segmenter(
            segmentation, threads=threads, precision=precision, device=device, token=token
        )
        self._reference[2]["segmentation"] = self.segmenter._reference[1]

    @staticmethod
    def fits(network: Network) -> bool:
        return network.architecture in ("aasist", "rawnet2")

    def score(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        encoding: str | None = None,
        progress: Callable[[float, None], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> SpoofScore:
        """The mean over windows of speech. `progress` is told the seconds read so far.

        Audio without speech is refused, since the networks call silence genuine. Audio that fits
        one window keeps its pauses, and so gets the publisher's own logits.
        """
        clip = Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
        [result] = self.score_many([clip], progress=progress, cancel=cancel)
        if isinstance(result, AudioError):
            raise result
        return result

    def score_many(
        self,
        clips: Iterable[Audio],
        *,
        progress: Callable[[float, None], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> Iterator[SpoofScore | AudioError]:
        """Each clip's score, or why it has none, in order. Give an array as a `Clip`."""
        size, count = self.network.max_samples, itertools.count(1)

        def cut(blocks: Iterable[Samples]) -> Iterator[Samples]:
            for window in _windows(blocks, size):
                yield window
                if progress:
                    progress(next(count) * size / SAMPLE_RATE, None)

        sources = (Speech(clip, self.segmenter, whole=size) for clip in clips)
        for outcome in run_sources(self.network, sources, cut, cancel):
            if outcome.error:
                yield outcome.error
                continue
            speech, (synthetic, genuine) = outcome.source, outcome.mean("logits").tolist()
            windows = len(outcome.lengths)
            yield SpoofScore(speech.name, self.name, (synthetic, genuine), windows, speech.seconds)

    def close(self) -> None:
        super().close()
        if hasattr(self, "segmenter"):  # not yet, if the network is of another kind
            self.segmenter.close()


def _windows(blocks: Iterable[Samples], size: int) -> Iterator[Samples]:
    """Adjacent windows, the last moved back to end with the speech. Less than one is repeated."""
    held, start = np.empty(0, np.float32), 0
    for block in blocks:
        dropped = max(start - size, 0)
        held, start = np.concatenate([held[dropped:], block]), start - dropped
        while start + size <= len(held):
            yield held[start : start + size]
            start += size
    if start < len(held):
        yield np.resize(held[-size:], size)


def spoof(
    audio: Audio,
    *,
    model: StrPath = SpoofDetector.default,
    segmentation: StrPath | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    precision: Precision = "exact",
    device: str = "cpu",
) -> SpoofScore:
    """`SpoofDetector.score`, with models that are loaded once in each process."""
    runtime = {"threads": threads, "precision": precision, "device": device}
    detector = load_once(SpoofDetector, model, segmentation=segmentation, **runtime)
    return detector.score(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
