"""What the segmentation windows say about which pieces share a speaker."""

import numpy as np

from ..networks.frames import FRAME_SECONDS, Floats
from .pieces import Pieces

# The most log odds that the windows can give, however many agree: they tend to err together.
SAME, DIFFERENT = 4.0, 2.0
REACH = 1.0  # seconds between two pieces over which "same" fades
HALF = 1.0  # seconds of neighbouring speech that earn half of those odds
_BLOCK = 64


class Context:
    """Two banded matrices over the pieces: heard as one speaker, and heard as two."""

    def __init__(self, pieces: Pieces) -> None:
        self._blocks: list[tuple[slice, slice, Floats, Floats]] = []
        piece, window = pieces.views.T
        seconds = pieces.seconds / pieces.counts
        for start in range(0, len(seconds), _BLOCK):
            rows = slice(start, min(start + _BLOCK, len(seconds)))
            windows = window[slice(*np.searchsorted(piece, [rows.start, rows.stop]))]
            near = np.flatnonzero((window >= windows.min()) & (window <= windows.max()))
            columns = slice(piece[near[0]], piece[near[-1]] + 1)

            # [columns, windows] and [columns, windows * 3]; their products pair pieces up.
            seen = np.zeros((columns.stop - columns.start, np.ptp(windows) + 1), np.float32)
            heard = np.zeros((*seen.shape, 3), np.float32)
            at = piece[near] - columns.start, window[near] - windows.min()
            seen[at] = np.sqrt(pieces.weights[near])
            heard[at] = seen[at][:, None] * pieces.activity[near]
            heard = heard.reshape(len(heard), -1)
            own = np.arange(rows.start, rows.stop) - columns.start
            together = seen[own] @ seen.T + np.float32(1e-9)
            shared = np.minimum(heard[own] @ heard.T / together / pieces.counts[columns], 1)
            trust = together * seconds[columns]
            trust[np.arange(len(own)), own] = 0

            a, b = pieces.spans[rows, None], pieces.spans[None, columns]
            apart = np.maximum(a[..., 0] - b[..., 1], b[..., 0] - a[..., 1]).clip(0) * FRAME_SECONDS
            same = trust * shared * np.exp(-apart / REACH, dtype=np.float32)
            same *= pieces.counts[rows, None] / (same.sum(axis=1, keepdims=True) + HALF)
            self._blocks.append((rows, columns, same, trust * (1 - shared) ** 2))

    def votes(self, beliefs: Floats) -> Floats:
        """[pieces, speakers]: the log odds that follow from who speaks in the pieces around."""
        votes = np.empty_like(beliefs)
        for rows, columns, same, different in self._blocks:
            support, against = same @ beliefs[columns], different @ beliefs[columns]
            votes[rows] = SAME * support - DIFFERENT * against / (against + HALF)
        return votes
