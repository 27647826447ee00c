"""Must-link and cannot-link constraints: whom the segmentation windows heard as one, or as two."""

import numpy as np

from ..arrays import Float32, Ints
from ..models.frames import FRAME_SECONDS
from .clustering import one_hot
from .segments import Segments
from .settings import DiarizationSettings

_BLOCK = 64


class Constraints:
    """Banded matrices over the segments, in seconds of the neighbours' speech."""

    def __init__(self, segments: Segments, settings: DiarizationSettings) -> None:
        self._settings = settings
        # Rows, columns, and: heard as one; the same for close neighbours alone; heard as two.
        self._blocks: list[tuple[slice, slice, Float32, Float32, Float32]] = []
        segment, window = segments.views.T
        seconds = segments.seconds / segments.counts
        for start in range(0, len(seconds), _BLOCK):
            rows = slice(start, min(start + _BLOCK, len(seconds)))
            windows = window[slice(*np.searchsorted(segment, [rows.start, rows.stop]))]
            near = np.flatnonzero((window >= windows.min()) & (window <= windows.max()))
            columns = slice(segment[near[0]], segment[near[-1]] + 1)

            # [columns, windows] and [columns, windows * 3]; their products pair segments up.
            seen = np.zeros((columns.stop - columns.start, np.ptp(windows) + 1), np.float32)
            heard = np.zeros((*seen.shape, 3), np.float32)
            at = segment[near] - columns.start, window[near] - windows.min()
            seen[at] = np.sqrt(segments.weights[near])
            heard[at] = seen[at][:, None] * segments.activity[near]
            heard = heard.reshape(len(heard), -1)
            own = np.arange(rows.start, rows.stop) - columns.start
            together = seen[own] @ seen.T + np.float32(1e-9)
            shared = np.minimum(heard[own] @ heard.T / together / segments.counts[columns], 1)
            trust = together * seconds[columns]
            trust[np.arange(len(own)), own] = 0

            a, b = segments.spans[rows, None], segments.spans[None, columns]
            apart = np.maximum(a[..., 0] - b[..., 1], b[..., 0] - a[..., 1]).clip(0) * FRAME_SECONDS
            same = trust * shared
            close = same * np.exp(-apart / settings.reach_seconds, dtype=np.float32)
            total = close.sum(axis=1, keepdims=True) + settings.link_seconds
            close *= segments.counts[rows, None] / total
            self._blocks.append((rows, columns, same, close, trust * (1 - shared) ** 2))

    def log_odds(self, posteriors: Float32) -> Float32:
        """[segments, speakers]: the log odds that follow from who speaks in the segments around.

        They level off however many windows agree, since those tend to err together.
        """
        odds = np.empty_like(posteriors)
        for rows, columns, _, close, _ in self._blocks:
            odds[rows] = self._settings.must_link * (close @ posteriors[columns])
        return odds

    def between(self, labels: Ints) -> Float32:
        """[2, clusters, clusters]: how much was heard as one speaker, and as two."""
        width = labels.max(initial=-1) + 1
        totals = np.zeros((2, width + 1, width + 1), np.float32)  # label -1 goes last
        for rows, columns, same, _, different in self._blocks:
            present, local = np.unique(labels[columns], return_inverse=True)
            members = one_hot(local, len(present))
            own = members[rows.start - columns.start : rows.stop - columns.start]
            totals[:, present[:, None], present] += own.T @ np.stack([same, different]) @ members
        return np.asarray((totals + totals.mT)[:, :-1, :-1] / 2, np.float32)
