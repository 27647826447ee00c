"""The segmentation network's frames: their times, their classes, and their mean over windows."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32, Float64, Ints, Mask
from ..audio import SAMPLE_RATE
from ..errors import InputError

WINDOW = 10 * SAMPLE_RATE
WINDOW_FRAMES = 589
FRAME_STEP = 270  # samples
FRAME_SECONDS = FRAME_STEP / SAMPLE_RATE
RECEPTIVE_FIELD = 991
FRAME_OFFSET = (RECEPTIVE_FIELD - FRAME_STEP) // 2  # frame 0 stands for the step in its middle
SMOOTHING = 5  # frames on each side
SPEECH_THRESHOLD = 0.5

# Which of a window's three local speakers each class holds, and how many.
CLASS_SPEAKERS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
CLASS_COUNTS = np.eye(3, dtype=np.float32)[[0, 1, 1, 1, 2, 2, 2]]
# A window knows least about its edges.
FRAME_WEIGHTS = np.hamming(WINDOW_FRAMES).astype(np.float32)


def frame_count(n_samples: int) -> int:
    return max(0, (n_samples - RECEPTIVE_FIELD) // FRAME_STEP + 1)


def last_millisecond(n_samples: int) -> float:
    """The duration rounded down, so that no rounded time lies past the end."""
    return n_samples * 1000 // SAMPLE_RATE / 1000


def middle_seconds(numbers: Ints) -> Float64:
    return (numbers * FRAME_STEP + RECEPTIVE_FIELD / 2) / SAMPLE_RATE


def edge_samples(edges: Ints) -> Ints:
    return edges * FRAME_STEP + FRAME_OFFSET


def edge_seconds(edges: Ints, n_samples: int) -> Float64:
    """Where these frames start, in whole milliseconds. The outer frames reach the audio's ends."""
    seconds = np.round(edge_samples(edges) / SAMPLE_RATE, 3)
    outer = [edges <= 0, edges >= frame_count(n_samples)]
    return np.select(outer, [0.0, last_millisecond(n_samples)], seconds)


def overlap_add(starts: Ints, values: Float32, n_frames: int) -> Float32:
    """Sums [windows, 589, width] over the windows, which begin at frames `starts`."""
    total = np.zeros((max(n_frames, starts.max(initial=0) + WINDOW_FRAMES), values.shape[2]), "f4")
    for start, window in zip(starts.tolist(), values, strict=True):
        total[start : start + WINDOW_FRAMES] += window
    return total[:n_frames]


def count_probabilities(starts: Ints, probabilities: Float32, n_frames: int) -> Float32:
    """[frames, 3]: that nobody, one person or two people speak."""
    total = overlap_add(starts, probabilities @ CLASS_COUNTS * FRAME_WEIGHTS[:, None], n_frames)
    for end in starts[:-1] + WINDOW_FRAMES:  # windows that abut leave a few frames between them
        gap = total[end : end + SMOOTHING]
        gap[~gap.any(axis=1)] = total[end - 1 : end].sum(axis=0)
    weight = total[:, :1] + total[:, 1:2] + total[:, 2:]
    total[weight[:, 0] == 0, 0] = 1  # a clip too short for any window
    total /= np.where(weight > 0, weight, 1)
    return total


def check_threshold(speech_threshold: float) -> None:
    if not 0 < speech_threshold < 1:
        raise InputError(f"the speech threshold lies between 0 and 1, not at {speech_threshold}")


def speaker_counts(probabilities: Float32, threshold: float = SPEECH_THRESHOLD) -> NDArray[np.int8]:
    """By default the median of `count_probabilities`, which makes the fewest errors on average.

    A majority vote of nearby frames then removes gaps and blips under 0.1 s.
    """

    def vote(mask: Mask) -> Mask:
        total = np.cumsum(np.pad(mask, (SMOOTHING + 1, SMOOTHING)), dtype=np.int32)
        return total[2 * SMOOTHING + 1 :] - total[: len(mask)] > SMOOTHING

    speech, overlap = vote(probabilities[:, 0] < 1 - threshold), vote(probabilities[:, 2] > 0.5)
    return speech.astype(np.int8) + (speech & overlap)
