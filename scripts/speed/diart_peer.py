"""diart 0.9.2, on the publishers' code and weights for our two networks."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchaudio
from pyannote.audio.models.blocks.pooling import StatsPool
from pyannote.audio.utils.powerset import Powerset
from pyannote.core import SlidingWindow, SlidingWindowFeature

import voice_detect as vd
from gates import references
from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE
from voice_detect.results import join_turns

# diart calls this as it is imported, and torchaudio no longer has it. No audio is read through it.
torchaudio.set_audio_backend = lambda name: None
import diart  # noqa: E402

WINDOW, STEP = 5 * SAMPLE_RATE, SAMPLE_RATE // 2  # its defaults
Settings = dict[str, float]
GRID: list[Settings] = [
    {"delta_new": delta, "rho_update": rho}
    for delta, rho in product((0.5, 0.6, 0.7, 0.8, 0.9, 1.0), (0.1, 0.3))
]


class Remembered(torch.nn.Module):
    """A network that hears each window once, so that further settings cost little."""

    def __init__(self, run: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.run, self.outputs = run, dict[int, torch.Tensor]()

    def forward(self, waveform: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
        if (key := hash(waveform[0].numpy().tobytes())) not in self.outputs:
            self.outputs[key] = self.run(waveform, *weights)
        return self.outputs[key].clone()


class Diart:
    def __init__(self, segmentation: Path, encoder: Path) -> None:
        torch.set_num_threads(1)
        pyannet, powerset = references.load(segmentation), Powerset(3, 2)
        self._campplus: Any = references.load(encoder)
        self._segment = Remembered(lambda waveform: powerset.to_multilabel(pyannet(waveform)))
        self._embed = Remembered(self._embedded)
        # diart embeds one copy of the window for each of three speakers. One pass could serve all.
        self.shares_pass = False

    def _embedded(self, waveforms: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        network = self._campplus.network
        copies = waveforms[:1] if self.shares_pass else waveforms
        features = torch.cat([self._campplus.front_end(copy) for copy in copies]).mT
        frames = network.xvector[:-2](network.head(features)).expand(len(weights), -1, -1)
        embeddings: torch.Tensor = network.xvector.dense(StatsPool()(frames, weights))
        return embeddings

    def diarize(self, samples: Samples, latency: float, settings: Settings) -> tuple[vd.Turn, ...]:
        pipeline = diart.SpeakerDiarization(
            diart.SpeakerDiarizationConfig(
                diart.models.SegmentationModel(lambda: self._segment),
                diart.models.EmbeddingModel(lambda: self._embed),
                latency=latency,
                **settings,
            )
        )
        seconds = len(samples) / SAMPLE_RATE
        return join_turns(
            vd.Turn(round(span.start, 3), round(min(span.end, seconds), 3), label)
            for window in _windows(np.pad(samples, (0, int(latency * SAMPLE_RATE))))
            for span, _, label in pipeline([window])[0][0].itertracks(yield_label=True)
            if span.start < seconds
        )


def _windows(samples: Samples) -> Iterator[Any]:
    for start in range(0, len(samples) - WINDOW + 1, STEP):
        times = SlidingWindow(1 / SAMPLE_RATE, 1 / SAMPLE_RATE, start / SAMPLE_RATE)
        yield SlidingWindowFeature(samples[start : start + WINDOW, None], times)
