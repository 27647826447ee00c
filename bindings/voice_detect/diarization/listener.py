"""The default pipeline's pass over the audio: segment, cut into pieces, embed each piece once."""

import threading
from dataclasses import dataclass

import numpy as np

from ..audio import SAMPLE_RATE, Bandwidth, Samples
from ..native import Network
from ..networks import frames
from ..networks.frames import FRAME_OFFSET, FRAME_STEP, Floats
from ..networks.windows import Windows
from .clustering import unit
from .counts import SpeakerCount
from .labelling import Clustering, choose_clustering, label
from .pieces import Cutter, Pieces
from .timeline import Labels, Seconds

_SHORTEST_EMBEDDED = SAMPLE_RATE // 4
_BANDWIDTH_SAMPLES = 1024  # from the middle of each piece


@dataclass(frozen=True)
class Evidence:
    """What is kept of a recording: about 3 MB an hour."""

    pieces: Pieces
    spans: Seconds
    vectors: Floats  # [pieces, dimensions]: unit length, or zeros for a piece too short to embed

    def label(
        self, count: SpeakerCount, clustering: Clustering | None, cluster_distance: float | None
    ) -> tuple[Seconds, Labels]:
        labels = label(
            self.pieces,
            self.vectors,
            count,
            clustering=choose_clustering(clustering, cluster_distance, count),
            cluster_distance=cluster_distance,
        )
        return self.spans, labels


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

    def push(self, block: Samples) -> None:
        for batch in self._windows.push(block):
            self._embed(self._cutter.push(batch))
            needed = min(self._cutter.done * FRAME_STEP, self._windows.needed_from)
            self._windows.tape.forget_before(needed)

    def finish(self) -> Evidence:
        n_samples = self._windows.tape.end
        last = [self._cutter.push(batch) for batch in self._windows.finish()]
        self._embed(Pieces.join([*last, self._cutter.finish(frames.frame_count(n_samples))]))
        pieces = Pieces.join(self._pieces)
        spans = frames.edge_seconds(pieces.spans, n_samples)
        return Evidence(pieces, spans, np.concatenate(self._vectors))

    def _embed(self, pieces: Pieces) -> None:
        spans = pieces.spans * FRAME_STEP + FRAME_OFFSET
        usable = np.diff(spans)[:, 0] >= max(_SHORTEST_EMBEDDED, self._encoder.min_samples)
        clips = [self._windows.tape.read(start, end) for start, end in spans[usable].tolist()]
        vectors = np.zeros((len(spans), self._encoder.results["embedding"]), np.float32)
        if clips:
            results = self._encoder.run(clips, cancel=self._cancel)
            vectors[usable] = np.concatenate([result["embedding"] for result in results])
            vectors[~np.isfinite(vectors).all(axis=1)] = 0
            self._bandwidth.add(
                np.concatenate([c[len(c) // 2 :][:_BANDWIDTH_SAMPLES] for c in clips])
            )
        self._pieces.append(pieces)
        self._vectors.append(unit(vectors))
