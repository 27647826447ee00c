"""Cutting speech into short segments in which the speakers do not change."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Float64, Ints
from ..models import frames
from ..models.frames import FRAME_STEP, FRAME_WEIGHTS, WINDOW_FRAMES
from ..models.segmentation import Batch

# Lengths in frames. The network misses changes between similar voices, so long stretches are cut
# anyway; the embeddings of the parts then decide.
LONGEST = 119  # 2 s
SHORTEST_PART = 42  # 0.7 s
SHORTEST = 8
VIEWS = 4  # the most windows that reach one segment, counting that at the recording's end
_LOOKAHEAD = LONGEST + SHORTEST_PART + SHORTEST + frames.SMOOTHING


@dataclass(frozen=True)
class Segments:
    """Segments in order of time, and how each window that covers one of them heard it."""

    spans: Ints  # [segments, 2], in frames
    counts: NDArray[np.int8]  # [segments]: one speaker or two
    certainty: Float32  # [segments]: the mean probability of speech
    # [segments, VIEWS]. A window keeps its column in all segments; an unused one has no weight.
    windows: Ints  # counted from the recording's start
    weights: Float32  # near 1 in the middle of the window, near 0 at its edges
    activity: Float32  # [segments, VIEWS, 3]: how likely each of the window's speakers talks

    @property
    def seconds(self) -> Float32:
        return ((self.spans[:, 1] - self.spans[:, 0]) * frames.FRAME_SECONDS).astype(np.float32)

    @property
    def clarity(self) -> Float32:
        """How surely the windows hear one and the same voice all through each segment."""
        return self._mean(self.activity.max(axis=2)).clip(0.1, 1)

    @property
    def overlap(self) -> Float32:
        """How surely they hear two voices, in a segment that is all speech."""
        return self._mean(self.activity.sum(axis=2)) - 1

    def _mean(self, views: Float32) -> Float32:
        return np.asarray(np.vecdot(self.weights, views) / (self.weights.sum(axis=1) + 1e-6))

    def take(self, rows: Ints) -> "Segments":
        return Segments(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def join(parts: "list[Segments]") -> "Segments":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Segments(*map(np.concatenate, columns))


@dataclass(frozen=True)
class SpeechRule:
    """Where speech is: where the network passes a threshold, or in the user's own regions."""

    threshold: float = frames.SPEECH_THRESHOLD
    regions: Float64 | None = None  # [n, 2] in seconds: in order, and apart

    def apply(self, probabilities: Float32, origin: int) -> tuple[NDArray[np.int8], Float32]:
        """For the frames from `origin` on: how many speak, and the probability that nobody does."""
        counts = frames.speaker_counts(probabilities, self.threshold)
        if self.regions is None:
            return counts, probabilities[:, 0]
        times = frames.middle_seconds(origin + np.arange(len(counts)))
        inside = np.searchsorted(self.regions.ravel(), times) % 2 == 1
        return np.maximum(counts, 1) * inside, np.zeros(len(counts), np.float32)


class StreamSegmenter:
    """Turns windows into segments as they come. The size of the batches changes nothing."""

    def __init__(self, speech: SpeechRule) -> None:
        self._speech = speech
        self.done = 0  # frames before this one are dealt with
        self.overlap: list[NDArray[np.float16]] = []  # for those frames: that two people speak
        self._starts = np.empty(0, np.int64)
        self._probabilities = np.empty((0, WINDOW_FRAMES, 7), np.float32)
        self._past_windows = 0

    def push(self, batch: Batch) -> Segments:
        """The segments that no later window can change."""
        self._starts = np.concatenate([self._starts, batch.starts // FRAME_STEP])
        self._probabilities = np.concatenate([self._probabilities, batch.probabilities])
        return self._cut(int(self._starts[-1]), _LOOKAHEAD)

    def finish(self, n_frames: int) -> Segments:
        return self._cut(n_frames if len(self._starts) else 0, 0)

    def _cut(self, end: int, lookahead: int) -> Segments:
        origin = int(self._starts[0]) if len(self._starts) else 0
        starts, n_frames = self._starts - origin, end - origin
        activity = self._probabilities @ frames.CLASS_SPEAKERS
        probabilities = frames.count_probabilities(starts, self._probabilities, n_frames)
        counts, silent = self._speech.apply(probabilities, origin)
        changes, sureness = _cues(starts, self._probabilities, counts)
        spans, done = _split(counts, changes, sureness, self.done - origin, n_frames - lookahead)

        views = _views(spans, starts, activity, self._past_windows)
        silence = np.r_[0, np.cumsum(silent, dtype=np.float64)][spans]
        certainty = (1 - np.diff(silence)[:, 0] / np.diff(spans)[:, 0]).astype(np.float32)
        segments = Segments(spans + origin, counts[spans[:, 0]], certainty, *views)

        self.overlap.append(probabilities[self.done - origin : done, 2].astype(np.float16))
        self.done = done + origin
        past = int(np.sum(self._starts + WINDOW_FRAMES + frames.SMOOTHING < self.done))
        self._starts, self._probabilities = self._starts[past:], self._probabilities[past:]
        self._past_windows += past
        return segments


def _cues(starts: Ints, probabilities: Float32, counts: NDArray[np.int8]) -> tuple[Ints, Float32]:
    """The frames where a window hears the speakers change, and how sure each frame's class is."""
    covered = np.minimum(starts[:, None] + np.arange(WINDOW_FRAMES), len(counts))
    overlapped = np.append(counts, 0)[covered] == 2
    fitting = np.where(overlapped[..., None], probabilities[..., 4:], probabilities[..., 1:4])
    best = fitting.argmax(axis=2)
    cues = np.ones((*best.shape, 3), np.float32)
    cues[..., 0] = np.diff(best, prepend=best[:, :1]) != 0
    cues[..., 1] = np.take_along_axis(fitting, best[..., None], axis=2)[..., 0]
    changed, sure, weight = frames.overlap_add(starts, cues * FRAME_WEIGHTS[:, None], len(counts)).T
    return np.flatnonzero(changed > 0.1 * weight), sure / np.maximum(weight, 1e-6)


def _split(
    counts: NDArray[np.int8], changes: Ints, sureness: Float32, start: int, stop: int
) -> tuple[Ints, int]:
    """The segments that begin from `start` until `stop`, and the frame after them."""
    steps = [*(np.flatnonzero(np.diff(counts)) + 1).tolist(), len(counts)]
    turns = [*changes.tolist(), len(counts)]
    spans = []
    while start < stop:
        end = steps[bisect_right(steps, start)]
        if not counts[start]:
            start = min(end, stop)
            continue
        turn = turns[min(bisect_left(turns, start + SHORTEST), len(turns) - 1)]
        if turn <= end - SHORTEST:
            end = turn
        if end - start > LONGEST:  # a missed change is likeliest where the network wavers
            first, last = start + SHORTEST_PART, min(start + LONGEST, end - SHORTEST_PART)
            end = first + int(sureness[first:last].argmin())
        spans.append((start, end))
        start = end
    return np.array(spans, np.int64).reshape(-1, 2), start


def _views(
    spans: Ints, starts: Ints, activity: Float32, past: int
) -> tuple[Ints, Float32, Float32]:
    """`windows`, `weights` and `activity` for these spans, from activity [windows, 589, 3]."""
    segment, window = np.nonzero((spans[:, :1] < starts + WINDOW_FRAMES) & (spans[:, 1:] > starts))
    first, last = np.clip(spans[segment] - starts[window, None], 0, WINDOW_FRAMES).T
    totals = np.zeros((len(starts), WINDOW_FRAMES + 1, 3), np.float32)
    np.cumsum(activity, axis=1, out=totals[:, 1:])
    weight = np.r_[0, np.cumsum(FRAME_WEIGHTS)]

    at, shape = (segment, (past + window) % VIEWS), (len(spans), VIEWS)
    windows, weights = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    heard = np.zeros((*shape, 3), np.float32)
    windows[at] = past + window
    weights[at] = (weight[last] - weight[first]) / np.diff(spans[segment])[:, 0]
    heard[at] = (totals[window, last] - totals[window, first]) / (last - first)[:, None]
    return windows, weights, heard
