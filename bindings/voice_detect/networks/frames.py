"""The segmentation network's frames: their times, their classes, and their mean over windows."""

import numpy as np
from numpy.typing import NDArray

from ..audio import SAMPLE_RATE

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

WINDOW = 10 * SAMPLE_RATE
WINDOW_FRAMES = 589
FRAME_STEP = 270  # samples
FRAME_SECONDS = FRAME_STEP / SAMPLE_RATE
RECEPTIVE_FIELD = 991
FRAME_OFFSET = (RECEPTIVE_FIELD - FRAME_STEP) // 2  # frame 0 stands for the step in its middle

# Which of a window's three local speakers each class holds, and how many.
CLASS_SPEAKERS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
CLASS_COUNTS = np.eye(3, dtype=np.float32)[[0, 1, 1, 1, 2, 2, 2]]
# A window knows least about its edges.
FRAME_WEIGHTS = np.hamming(WINDOW_FRAMES).astype(np.float32)


def frame_count(n_samples: int) -> int:
    return max(0, (n_samples - RECEPTIVE_FIELD) // FRAME_STEP + 1)


def edge_seconds(edges: Ints, n_frames: int, duration: float) -> NDArray[np.float64]:
    """Where these frames start, in whole milliseconds. The outer frames reach the audio's ends."""
    seconds = np.round((edges * FRAME_STEP + FRAME_OFFSET) / SAMPLE_RATE, 3)
    end = round(duration * SAMPLE_RATE) * 1000 // SAMPLE_RATE / 1000
    return np.select([edges <= 0, edges >= n_frames], [0.0, end], seconds)


def overlap_add(starts: Ints, values: Floats, n_frames: int) -> Floats:
    """Sums [windows, 589, width] over the windows, which begin at frames `starts`."""
    total = np.zeros((max(n_frames, starts.max(initial=0) + WINDOW_FRAMES), values.shape[2]), "f4")
    for start, window in zip(starts.tolist(), values, strict=True):
        total[start : start + WINDOW_FRAMES] += window
    return total[:n_frames]


def count_probabilities(starts: Ints, probabilities: Floats, n_frames: int) -> Floats:
    """[frames, 3]: that nobody, one person or two people speak."""
    total = overlap_add(starts, probabilities @ CLASS_COUNTS * FRAME_WEIGHTS[:, None], n_frames)
    weight = total @ np.ones((3, 1), np.float32)
    total[weight[:, 0] == 0, 0] = 1  # a clip too short for any window
    return total / np.where(weight > 0, weight, np.float32(1))


def speaker_counts(probabilities: Floats) -> NDArray[np.int8]:
    """The median of `count_probabilities`, which makes the fewest errors on average."""
    return (probabilities[:, 0] < 0.5).astype(np.int8) + (probabilities[:, 2] > 0.5)


def runs(mask: NDArray[np.bool_]) -> Ints:
    """[n, 2]: the start and end of each run of True."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def join_spans(spans: Ints, shortest_gap: float) -> Ints:
    """Joins sorted spans [n, 2] that lie closer than `shortest_gap`."""
    if not len(spans):
        return spans
    apart = spans[1:, 0] - spans[:-1, 1] >= shortest_gap
    return np.column_stack([spans[np.r_[True, apart], 0], spans[np.r_[apart, True], 1]])


def tidy_runs(mask: NDArray[np.bool_]) -> Ints:
    """`runs`, without the gaps and blips under 0.1 s that a wavering probability leaves."""
    spans = join_spans(runs(mask), 6)
    return spans[spans[:, 1] - spans[:, 0] >= 6]
