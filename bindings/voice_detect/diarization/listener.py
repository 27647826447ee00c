"""The default pipeline's pass over the audio: segment, cut into pieces, embed each piece once."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..audio import SAMPLE_RATE, Bandwidth, Samples
from ..native import Network
from ..networks import frames
from ..networks.frames import FRAME_OFFSET, FRAME_STEP, Floats
from ..networks.windows import Windows
from .changes import MASKS, Slices, pack
from .clustering import unit
from .counts import SpeakerCount
from .labelling import Clustering, choose_clustering, label
from .pieces import Cutter, Pieces
from .timeline import Labels, Seconds

_SHORTEST_EMBEDDED = SAMPLE_RATE // 4
_BANDWIDTH_SAMPLES = 1024  # from the middle of each piece


@dataclass(frozen=True)
class Evidence:
    """What is kept of a recording: about 8 MB an hour."""

    pieces: Pieces
    vectors: Floats  # [pieces, dimensions]: unit length, or zeros for a piece too short to embed
    slices: Slices  # empty if the encoder takes no masks
    n_samples: int

    @cached_property
    def spans(self) -> Seconds:
        return frames.edge_seconds(self.pieces.spans, self.n_samples)

    def label(
        self, count: SpeakerCount, clustering: Clustering | None, cluster_distance: float | None
    ) -> tuple[Seconds, Labels]:
        pieces, labels = label(
            self.pieces,
            self.vectors,
            self.slices,
            count,
            clustering=choose_clustering(clustering, cluster_distance, count),
            cluster_distance=cluster_distance,
        )
        return frames.edge_seconds(pieces.spans, self.n_samples), labels


class PieceListener:
    """Takes one channel's samples as they come, and holds only those that it still needs."""

    def __init__(
        self,
        segmentation: Network,
        encoder: Network,
        bandwidth: Bandwidth,
        cancel: threading.Event | None,
    ) -> None:
        self._bandwidth = bandwidth
        self._windows, self._cutter = Windows(segmentation, cancel), Cutter()
        self._encoder, self._cancel = encoder, cancel
        self._pieces: list[Pieces] = []
        self._vectors: list[Floats] = []
        self._slices: list[Slices] = []

    def push(self, block: Samples) -> None:
        for batch in self._windows.push(block):
            self._embed(self._cutter.push(batch))
            needed = min(self._cutter.done * FRAME_STEP, self._windows.needed_from)
            self._windows.tape.forget_before(needed)

    def finish(self) -> Evidence:
        n_samples = self._windows.tape.end
        last = [self._cutter.push(batch) for batch in self._windows.finish()]
        self._embed(Pieces.join([*last, self._cutter.finish(frames.frame_count(n_samples))]))
        vectors, slices = np.concatenate(self._vectors), np.concatenate(self._slices)
        return Evidence(Pieces.join(self._pieces), vectors, slices, n_samples)

    def _embed(self, pieces: Pieces) -> None:
        spans = pieces.spans * FRAME_STEP + FRAME_OFFSET
        usable = np.diff(spans)[:, 0] >= max(_SHORTEST_EMBEDDED, self._encoder.min_samples)
        clips = [self._windows.tape.read(start, end) for start, end in spans[usable].tolist()]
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
        self._pieces.append(pieces)
        self._vectors.append(unit(embeddings[:, 0]))
        self._slices.append(pack(embeddings[:, 1:]))
