"""The offline pass over a live channel, with a look at the seconds that it has yet to settle."""

import copy
import os
import pickle
import weakref
from collections.abc import Iterator
from dataclasses import replace
from tempfile import SpooledTemporaryFile

import numpy as np

from ..arrays import Float32, Float64, Ints, unit
from ..audio import SAMPLE_RATE, Bandwidth
from ..models.frames import FRAME_OFFSET, FRAME_STEP, WINDOW, frame_count
from ..models.segmentation import Windows
from ..native import Network
from .channels import LEVEL, ChannelEmbedder, Side, find_echoes, same_sound
from .embedding import MASKS, Evidence
from .segments import Segments, SpeechRule
from .spectra import BANDS, SUBSEGMENTS, Spectra

_CONTEXT = 6 * SAMPLE_RATE  # of the window that ends with the newest sample
_SEAM = SAMPLE_RATE  # by which it overlaps the last settled window, if that needs more
_ECHO_CONTEXT = 60 * SAMPLE_RATE
_SAME_SPAN = 0.8  # intersection over union, from which an embedding is used again
_ARCHIVE_BYTES = 4 << 20
# The start and end of what each of the masks covers, as shares of a segment.
_PARTS = np.vstack([[0, 1], (np.arange(SUBSEGMENTS)[:, None] + [0, 1]) / SUBSEGMENTS])


class Preview(ChannelEmbedder):
    """Remembers some of the settled segments, and guesses at those that follow."""

    def __init__(
        self, segmentation: Network, encoder: Network, bandwidth: Bandwidth, speech: SpeechRule
    ) -> None:
        super().__init__(segmentation, encoder, bandwidth, None, speech)
        self._windows = Windows(segmentation, None, sparing=True, batch=1)
        self._kept: list[Evidence] = []
        self.archive = _Archive()
        # What was embedded before it settled: whole segments and their sub-segments alike.
        self._guess_spans = np.empty((0, 2))
        self._guesses = np.empty((0, encoder.results["embedding"]), np.float32)
        self._measured: dict[tuple[int, int], Spectra] = {}  # by span, at the last look

    def look(self, start: int) -> Evidence:
        """What is remembered and what is guessed, with the frames from `start` on embedded."""
        n_samples, segmenter = self._windows.buffer.end, copy.copy(self._segmenter)
        segmenter.overlap = []  # or else the copy would add to the original's
        context = max(_CONTEXT, self._windows.unheard + _SEAM) if n_samples > WINDOW else WINDOW
        latest = segmenter.push(self._windows.latest(min(context, WINDOW)))
        tail = Segments.join([latest, segmenter.finish(frame_count(n_samples))])
        self._kept += self._parts
        self.archive.add(self._parts)
        self._parts = []
        return Evidence.join([*self._kept, self._evidence(tail, self._guess(tail.spans, start))])

    def keep(self, evidence: Evidence) -> None:
        """Forgets the settled segments that are not in this evidence."""
        settled = np.flatnonzero(evidence.segments.spans[:, 1] <= self._segmenter.done)
        self._kept = [evidence.take(settled)]

    def finish(self) -> Evidence:
        return Evidence.join([*self.archive, super().finish()])

    def recently(self, evidence: Evidence) -> Side:
        """The last minute of what `look` gave, as if it were the whole recording."""
        energy = np.concatenate(self.energy[-2 - _ECHO_CONTEXT // LEVEL // len(self.energy[1]) :])
        skipped = evidence.n_samples // LEVEL * LEVEL - len(energy) * LEVEL
        recent = evidence.take(np.flatnonzero(evidence.segments.spans[:, 1] * FRAME_STEP > skipped))
        recent.segments.spans[:] -= skipped // FRAME_STEP
        return Side(replace(recent, n_samples=recent.n_samples - skipped), energy)

    def _guess(self, spans: Ints, start: int) -> Float32:
        """As `_embed`. The cuts move from one look to the next, so each is a blend of others."""
        n_parts = len(MASKS) if self._encoder.takes_masks else 1
        parts = spans[:, :1, None] + np.diff(spans)[..., None] * _PARTS[:n_parts]
        clips = self._clips(spans)
        usable = np.array([clip is not None for clip in clips], bool)
        due = usable & (spans[:, 1] > start)
        due &= _overlaps(spans, self._guess_spans[::n_parts]).max(axis=1, initial=0) < _SAME_SPAN
        fresh = unit(self._embed([clips[row] for row in np.flatnonzero(due)]))
        recent = np.repeat(self._guess_spans[::n_parts, 1] > self._segmenter.done, n_parts)
        self._guess_spans = np.vstack([self._guess_spans[recent], *parts[due]])
        self._guesses = np.vstack([self._guesses[recent], *fresh])
        overlaps = _overlaps(parts.reshape(-1, 2), self._guess_spans)
        blends = unit(np.square(overlaps) * overlaps @ self._guesses)
        return np.where(usable[:, None, None], blends.reshape(len(spans), *fresh.shape[1:]), 0)

    def _spectra(self, spans: Ints) -> Spectra:
        """Most cuts stay from one look to the next, and those segments are not measured again."""
        keys = [(start, end) for start, end in spans.tolist()]
        new = [row for row, key in enumerate(keys) if key not in self._measured]
        fresh = zip(new, super()._spectra(spans[new]), strict=True)
        known = self._measured | {keys[row]: spectrum for row, spectrum in fresh}
        # A segment that reaches past the newest sample has more of them next time.
        last = (self._windows.buffer.end - FRAME_OFFSET) // FRAME_STEP
        self._measured = {key: known[key] for key in keys if key[1] <= last}
        return np.array([known[key] for key in keys], np.int8).reshape(-1, SUBSEGMENTS, BANDS)


class _Archive:
    """The settled evidence, which only a result needs: past 20 minutes, in a nameless file."""

    def __init__(self) -> None:
        self._file, self._count = SpooledTemporaryFile(_ARCHIVE_BYTES), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, parts: list[Evidence]) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(b"".join(map(pickle.dumps, parts)))
        self._count += len(parts)

    def __iter__(self) -> Iterator[Evidence]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


def own_speech(previews: list[Preview], start: int) -> list[Evidence]:
    """A look at each channel, without the echoes of the others."""
    looks = [preview.look(start) for preview in previews]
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


def _overlaps(a: Ints | Float64, b: Float64) -> Float32:
    """[a, b]: intersection over union."""
    shared = (np.minimum(a[:, 1:], b[:, 1]) - np.maximum(a[:, :1], b[:, 0])).clip(0)
    return np.asarray(shared / (np.diff(a) + np.diff(b).T - shared), np.float32)
