"""The default pipeline's pass over the audio: cut it into segments, and embed each once."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Float64, Ints, Samples, unit
from ..audio import SAMPLE_RATE, Bandwidth
from ..models import frames
from ..models.frames import FRAME_STEP, edge_samples
from ..models.segmentation import Windows
from ..native import Network
from . import spectra
from .segments import Segments, SpeechRule, StreamSegmenter
from .spectra import SUBSEGMENTS, Spectra

SHORTEST_EMBEDDED = SAMPLE_RATE // 4
_BANDWIDTH_SAMPLES = 1024  # from the middle of each segment

# [segments, SUBSEGMENTS, dimensions], each segment on a scale of its own
Subsegments = NDArray[np.int8]

# Pooling weights: the whole segment, then a triangle around the middle of each sub-segment.
_TIMES = (np.arange(16 * SUBSEGMENTS) + 0.5) / 16
_TRIANGLES = 1 - np.abs(_TIMES - 0.5 - np.arange(SUBSEGMENTS)[:, None])
MASKS = np.vstack([np.ones_like(_TIMES), _TRIANGLES.clip(0)]).astype(np.float32)


def pack(embeddings: Float32) -> Subsegments:
    """A byte for each value, so that many hours of subsegments fit in memory."""
    peaks = np.abs(embeddings).max(axis=(1, 2), keepdims=True, initial=1e-12)
    subsegments: Subsegments = np.rint(embeddings * (127 / peaks)).astype(np.int8)
    return subsegments


@dataclass(frozen=True)
class Evidence:
    """What is kept of a recording: about 11 MB an hour."""

    segments: Segments
    vectors: Float32  # [segments, dimensions]: unit length, or zeros if too short to embed
    subsegments: Subsegments  # empty if the encoder takes no masks
    spectra: Spectra
    n_samples: int
    speech_is_given: bool = False  # by the user, so all of it is to be labelled
    # [frames]: that two people speak, for `split`
    overlap: NDArray[np.float16] = field(default_factory=lambda: np.empty(0, np.float16))

    @cached_property
    def spans(self) -> Float64:
        return frames.edge_seconds(self.segments.spans, self.n_samples)

    def take(self, rows: Ints) -> "Evidence":
        kept = (
            self.segments.take(rows),
            self.vectors[rows],
            self.subsegments[rows],
            self.spectra[rows],
        )
        return Evidence(*kept, self.n_samples, self.speech_is_given, self.overlap)

    @staticmethod
    def join(parts: "Sequence[Evidence]") -> "Evidence":
        """Of parts in the order of time."""
        arrays = "vectors", "subsegments", "spectra", "overlap"
        joined: dict[str, Any] = {k: np.concatenate([getattr(p, k) for p in parts]) for k in arrays}
        return replace(parts[-1], segments=Segments.join([p.segments for p in parts]), **joined)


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
        self._windows, self._segmenter = (
            Windows(segmentation, cancel, sparing=True),
            StreamSegmenter(speech),
        )
        self._encoder, self._cancel = encoder, cancel
        self._parts: list[Evidence] = []

    def push(self, block: Samples) -> None:
        for batch in self._windows.push(block):
            self._settle(self._segmenter.push(batch))
            self._windows.forget(self._segmenter.done * FRAME_STEP)

    def finish(self) -> Evidence:
        last = [self._segmenter.push(batch) for batch in self._windows.finish()]
        n_frames = frames.frame_count(self._windows.buffer.end)
        self._settle(Segments.join([*last, self._segmenter.finish(n_frames)]))
        return Evidence.join(self._parts)

    def _settle(self, segments: Segments) -> None:
        clips = self._clips(segments.spans)
        if usable := [clip for clip in clips if clip is not None]:
            middles = [clip[len(clip) // 2 :][:_BANDWIDTH_SAMPLES] for clip in usable]
            self._bandwidth.add(np.concatenate(middles))
        found = self._evidence(segments, self._embed(clips))
        self._parts.append(replace(found, overlap=np.concatenate(self._segmenter.overlap)))
        self._segmenter.overlap = []

    def _clips(self, spans: Ints) -> list[Samples | None]:
        """None for a span too short to embed."""
        shortest, read = (
            max(SHORTEST_EMBEDDED, self._encoder.min_samples),
            self._windows.buffer.read,
        )
        edges = edge_samples(spans).tolist()
        return [read(start, end) if end - start >= shortest else None for start, end in edges]

    def _embed(self, clips: list[Samples | None]) -> Float32:
        """[clips, 1 or `len(MASKS)`, dimensions]: of each clip, and then of its sub-segments."""
        usable = {row: clip for row, clip in enumerate(clips) if clip is not None}
        masks = [MASKS] * len(usable) if self._encoder.takes_masks else None
        shape = len(clips), 1 if masks is None else len(MASKS), self._encoder.results["embedding"]
        embeddings = np.zeros(shape, np.float32)
        if usable:
            results = self._encoder.run([*usable.values()], masks=masks, cancel=self._cancel)
            embeddings[[*usable]] = np.reshape([r["embedding"] for r in results], (-1, *shape[1:]))
            embeddings[~np.isfinite(embeddings).all(axis=2)] = 0
        return embeddings

    def _evidence(self, segments: Segments, embeddings: Float32) -> Evidence:
        vectors, subsegments = unit(embeddings[:, 0]), pack(embeddings[:, 1:])
        heard, n_samples = self._spectra(segments.spans), self._windows.buffer.end
        return Evidence(segments, vectors, subsegments, heard, n_samples, self._given)

    def _spectra(self, spans: Ints) -> Spectra:
        edges = edge_samples(spans).tolist()
        return spectra.measure([self._windows.buffer.read(*edge) for edge in edges])
