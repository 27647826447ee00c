"""Constraints on who is who: whom the segmentation windows heard as one, and who answers whom."""

import numpy as np

from ..arrays import Float32, Ints, Mask
from ..models.frames import FRAME_SECONDS
from .clustering import one_hot
from .segments import Segments
from .settings import DiarizationSettings

_BLOCK = 64


class Constraints:
    """Banded matrices over the segments, in seconds of the neighbours' speech."""

    def __init__(self, segments: Segments, settings: DiarizationSettings) -> None:
        self._settings, self._spans, self._seconds = settings, segments.spans, segments.seconds
        # Rows, columns, and: heard as one; the same for close neighbours alone.
        self._blocks: list[tuple[slice, slice, Float32, Float32]] = []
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
            same = together * seconds[columns] * shared
            same[np.arange(len(own)), own] = 0

            a, b = segments.spans[rows, None], segments.spans[None, columns]
            apart = np.maximum(a[..., 0] - b[..., 1], b[..., 0] - a[..., 1]).clip(0) * FRAME_SECONDS
            close = same * np.exp(-apart / settings.reach_seconds, dtype=np.float32)
            total = close.sum(axis=1, keepdims=True) + settings.link_seconds
            close *= segments.counts[rows, None] / total
            self._blocks.append((rows, columns, same, close))

    def log_odds(self, posteriors: Float32) -> Float32:
        """[segments, speakers]: the log odds that follow from who speaks in the segments around.

        They level off however many windows agree, since those tend to err together.
        """
        odds = np.empty_like(posteriors)
        for rows, columns, _, close in self._blocks:
            odds[rows] = self._settings.must_link * (close @ posteriors[columns])
        return odds

    def between(self, labels: Ints) -> Float32:
        """[clusters, clusters]: how much was heard as one speaker."""
        width = labels.max(initial=-1) + 1
        totals = np.zeros((width + 1, width + 1), np.float32)  # label -1 goes last
        for rows, columns, same, _ in self._blocks:
            present, local = np.unique(labels[columns], return_inverse=True)
            members = one_hot(local, len(present))
            own = members[rows.start - columns.start : rows.stop - columns.start]
            totals[present[:, None], present] += own.T @ same @ members
        return np.asarray((totals + totals.T)[:-1, :-1] / 2, np.float32)

    def turn_taking(self, a: Mask, b: Mask) -> float:
        """The log odds that two sets of segments are two people, as they answer each other.

        An answer has some length and comes soon, but after a pause or an overlap. One person's
        voice drifts within a turn, or from one turn to a much later one.
        """
        settings, rows = self._settings, np.flatnonzero(a | b)
        changes = np.diff(a[rows])
        turns = np.bincount(np.append(0, np.cumsum(changes)), self._seconds[rows])
        shorter = np.square(np.minimum(turns[1:], turns[:-1]))
        gaps = (self._spans[rows[1:], 0] - self._spans[rows[:-1], 1])[changes] * FRAME_SECONDS
        prompt = (gaps > 0) * np.exp(-gaps / settings.answer_seconds)
        exchanges = float(prompt @ (shorter / (shorter + settings.turn_seconds**2)))
        by_chance = settings.exchange_rate * float(min(self._seconds @ a, self._seconds @ b))
        return settings.turn_taking * exchanges / (exchanges + settings.exchanges + by_chance)
