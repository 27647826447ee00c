"""The offline pass over a live channel, with a look at the seconds that it has yet to settle."""

import copy
from dataclasses import replace

import numpy as np

from ..arrays import Float32, Ints, unit
from ..audio import SAMPLE_RATE, Bandwidth
from ..models.frames import FRAME_OFFSET, FRAME_STEP, WINDOW, frame_count
from ..models.segmentation import Windows
from ..native import Network
from .channels import LEVEL, ChannelEmbedder, Side, find_echoes, same_sound
from .embedding import SHORTEST_EMBEDDED, Evidence
from .segments import Segments, SpeechRule

_CONTEXT = 6 * SAMPLE_RATE  # of the window that ends with the newest sample
_ECHO_CONTEXT = 60 * SAMPLE_RATE
_SAME_SPAN = 0.8  # intersection over union, from which an embedding is used again


class Preview(ChannelEmbedder):
    """Remembers some of the settled segments, and guesses at those that follow."""

    def __init__(
        self, segmentation: Network, encoder: Network, bandwidth: Bandwidth, speech: SpeechRule
    ) -> None:
        super().__init__(segmentation, encoder, bandwidth, None, speech)
        self._windows = Windows(segmentation, None, batch=1)
        self._kept: list[tuple[Segments, Float32]] = []
        self._taken = 0  # of the parts that the offline pass has settled
        self._guess_spans = np.empty((0, 2), np.int64)
        self._guesses = np.empty((0, encoder.results["embedding"]), np.float32)

    def look(self, start: int, stop: int) -> Evidence:
        """What is remembered and what is guessed, with the frames `start` to `stop` embedded."""
        n_samples, segmenter = self._windows.buffer.end, copy.copy(self._segmenter)
        context = _CONTEXT if n_samples > WINDOW else WINDOW
        latest = segmenter.push(self._windows.latest(context))
        tail = Segments.join([latest, segmenter.finish(frame_count(n_samples))])
        self._kept += zip(self._segments[self._taken :], self._vectors[self._taken :], strict=True)
        self._taken = len(self._segments)
        return _joined([*self._kept, (tail, self._guess(tail.spans, start, stop))], n_samples)

    def keep(self, evidence: Evidence, rows: Ints) -> None:
        """Forgets the settled segments other than these rows of what `look` gave."""
        kept = evidence.take(rows[evidence.segments.spans[rows, 1] <= self._segmenter.done])
        self._kept = [(kept.segments, kept.vectors)]

    def recently(self, evidence: Evidence) -> Side:
        """The last minute of what `look` gave, as if it were the whole recording."""
        energy = np.concatenate(self.energy[-2 - _ECHO_CONTEXT // LEVEL // len(self.energy[1]) :])
        skipped = evidence.n_samples // LEVEL * LEVEL - len(energy) * LEVEL
        recent = evidence.take(np.flatnonzero(evidence.segments.spans[:, 1] * FRAME_STEP > skipped))
        recent.segments.spans[:] -= skipped // FRAME_STEP
        return Side(replace(recent, n_samples=recent.n_samples - skipped), energy)

    def _guess(self, spans: Ints, start: int, stop: int) -> Float32:
        """The cuts move from one look to the next, so a vector is a blend of earlier ones."""
        clips = spans * FRAME_STEP + FRAME_OFFSET
        usable = np.diff(clips)[:, 0] >= max(SHORTEST_EMBEDDED, self._encoder.min_samples)
        due = usable & (spans[:, 1] > start) & (spans[:, 0] < stop)
        due &= _overlaps(spans, self._guess_spans).max(axis=1, initial=0) < _SAME_SPAN
        results = self._encoder.run([self._windows.buffer.read(*clip) for clip in clips[due]])
        recent = self._guess_spans[:, 1] > self._segmenter.done
        fresh = (unit(np.nan_to_num(result["embedding"], posinf=0, neginf=0)) for result in results)
        self._guess_spans = np.vstack([self._guess_spans[recent], spans[due]])
        self._guesses = np.vstack([self._guesses[recent], *fresh])
        return unit(_overlaps(spans, self._guess_spans) ** 3 @ self._guesses) * usable[:, None]


def own_speech(previews: list[Preview], start: int, stop: int) -> list[Evidence]:
    """A look at each channel, without the echoes of the others."""
    looks = [preview.look(start, stop) for preview in previews]
    if len(looks) == 1:
        return looks
    sides = [preview.recently(look) for preview, look in zip(previews, looks, strict=True)]
    if same_sound(sides):
        echoes = [np.full(len(side.evidence.spans), k > 0) for k, side in enumerate(sides)]
    else:
        echoes = find_echoes(sides)
    return [
        look.take(np.flatnonzero(~np.pad(echo, (len(look.vectors) - len(echo), 0))))
        for look, echo in zip(looks, echoes, strict=True)
    ]


def _overlaps(a: Ints, b: Ints) -> Float32:
    """[a, b]: intersection over union."""
    inner, outer = np.minimum(a[:, None], b), np.maximum(a[:, None], b)
    shared = np.maximum(inner[..., 1] - outer[..., 0], 0)
    return np.asarray(shared / (outer[..., 1] - inner[..., 0]), np.float32)


def _joined(parts: list[tuple[Segments, Float32]], n_samples: int) -> Evidence:
    """With segments and windows counted afresh, so that no table grows with the stream's age."""
    segments = Segments.join([part for part, _ in parts])
    firsts = [np.diff(part.views[:, 0], prepend=-1) > 0 for part, _ in parts]
    windows = np.unique(segments.views[:, 1], return_inverse=True)[1]
    views = np.column_stack([np.concatenate(firsts).cumsum() - 1, windows])
    vectors = np.vstack([vectors for _, vectors in parts])
    no_subsegments = np.empty((len(vectors), 0, vectors.shape[1]), np.int8)
    return Evidence(replace(segments, views=views), vectors, no_subsegments, n_samples)
