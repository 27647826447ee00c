"""The default pipeline's pass over the audio: cut it into segments, and embed each once."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Float64, Ints, Samples, unit
from ..audio import SAMPLE_RATE, Bandwidth
from ..models import frames
from ..models.frames import FRAME_OFFSET, FRAME_STEP
from ..models.segmentation import Windows
from ..native import Network
from .resegmentation import MASKS, Subsegments, pack
from .segments import Segments, SpeechRule, StreamSegmenter

SHORTEST_EMBEDDED = SAMPLE_RATE // 4
_BANDWIDTH_SAMPLES = 1024  # from the middle of each segment


@dataclass(frozen=True)
class Evidence:
    """What is kept of a recording: about 8 MB an hour."""

    segments: Segments
    vectors: Float32  # [segments, dimensions]: unit length, or zeros if too short to embed
    subsegments: Subsegments  # empty if the encoder takes no masks
    n_samples: int
    speech_is_given: bool = False  # by the user, so all of it is to be labelled
    overlap: NDArray[np.float16] | None = None  # [frames]: that two people speak, for `split`

    @cached_property
    def spans(self) -> Float64:
        return frames.edge_seconds(self.segments.spans, self.n_samples)

    def take(self, rows: Ints) -> "Evidence":
        kept = self.segments.take(rows), self.vectors[rows], self.subsegments[rows]
        return Evidence(*kept, self.n_samples, self.speech_is_given, self.overlap)


class SegmentEmbedder:
    """Takes one channel's samples as they come, and holds only those that it still needs."""

    def __init__(
        self,
        segmentation: Network,
        encoder: Network,
        bandwidth: Bandwidth,
        cancel: threading.Event | None,
        speech: SpeechRule,
    ) -> None:
        self._bandwidth, self._given = bandwidth, speech.regions is not None
        self._windows, self._segmenter = Windows(segmentation, cancel), StreamSegmenter(speech)
        self._encoder, self._cancel = encoder, cancel
        self._segments: list[Segments] = []
        self._vectors: list[Float32] = []
        self._subsegments: list[Subsegments] = []

    def push(self, block: Samples) -> None:
        for batch in self._windows.push(block):
            self._embed(self._segmenter.push(batch))
            self._windows.forget(self._segmenter.done * FRAME_STEP)

    def finish(self) -> Evidence:
        n_samples = self._windows.buffer.end
        last = [self._segmenter.push(batch) for batch in self._windows.finish()]
        self._embed(Segments.join([*last, self._segmenter.finish(frames.frame_count(n_samples))]))
        vectors, subsegments = np.concatenate(self._vectors), np.concatenate(self._subsegments)
        segments, overlap = Segments.join(self._segments), np.concatenate(self._segmenter.overlap)
        return Evidence(segments, vectors, subsegments, n_samples, self._given, overlap)

    def _embed(self, segments: Segments) -> None:
        spans = segments.spans * FRAME_STEP + FRAME_OFFSET
        usable = np.diff(spans)[:, 0] >= max(SHORTEST_EMBEDDED, self._encoder.min_samples)
        clips = [self._windows.buffer.read(start, end) for start, end in spans[usable].tolist()]
        masks = [MASKS] * len(clips) if self._encoder.takes_masks else None
        shape = len(spans), 1 if masks is None else len(MASKS), self._encoder.results["embedding"]
        embeddings = np.zeros(shape, np.float32)
        if clips:
            results = self._encoder.run(clips, masks=masks, cancel=self._cancel)
            embeddings[usable] = [result["embedding"] for result in results]
            embeddings[~np.isfinite(embeddings).all(axis=2)] = 0
            self._bandwidth.add(
                np.concatenate([c[len(c) // 2 :][:_BANDWIDTH_SAMPLES] for c in clips])
            )
        self._segments.append(segments)
        self._vectors.append(unit(embeddings[:, 0]))
        self._subsegments.append(pack(embeddings[:, 1:]))
