"""A fast first pass over all voices."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Float64
from ..scoring.decision import DecisionPolicy
from .database import Transaction

# Far more than single precision loses, so the true best is always among the candidates.
_MARGIN = 1e-3


class Index:
    """A mirror of one `revision` of the voices: prepared rows in single precision."""

    def __init__(self, policy: DecisionPolicy, view: Transaction) -> None:
        self._policy, self._row_of, self._names = policy, dict[str, int](), list[str]()
        self._rows = np.empty((view.count(), 0), np.float32)  # with room to grow
        for block in view.blocks():
            self.put(*block)
        self.revision = view.revision

    def __len__(self) -> int:
        return len(self._names)

    def put(self, names: Sequence[str], vectors: ArrayLike, seconds: ArrayLike) -> None:
        prepared = self._policy.prepare(vectors, seconds)
        self._names += [name for name in names if name not in self._row_of]
        rows = [self._row_of.setdefault(name, len(self._row_of)) for name in names]
        if len(self) > len(self._rows) or not self._rows.size:
            grown = np.empty((2 * max(len(self), len(self._rows)), prepared.shape[1]), np.float32)
            grown.ravel()[: self._rows.size] = self._rows.ravel()
            self._rows = grown
        self._rows[rows] = prepared

    def candidates(self, probe: Float64, exclude: Iterable[str], top: int) -> list[str]:
        """In name order, those that may have one of the `top` scores against the prepared `probe`,
        or reach their threshold."""
        excluded = [self._row_of[name] for name in set(exclude) if name in self._row_of]
        if not (top := min(top, len(self) - len(excluded))):
            return []
        rows = self._rows[: len(self)]
        scores, limits, *_ = self._policy.judge(rows, probe.astype(np.float32), voices=len(self))
        scores[excluded] = -np.inf
        least = np.fmin(limits, np.partition(scores, -top)[-top])
        close = scores >= least - _MARGIN * np.maximum(1, abs(least))
        return sorted(self._names[row] for row in np.flatnonzero(close))
