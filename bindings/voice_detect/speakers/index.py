"""A fast first pass over all voices."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Float64
from ..scoring.decision import DecisionPolicy
from .database import Transaction

# Far more than single precision loses, so the true best is always among the candidates.
_MARGIN = 1e-3
_MAX_UPDATES = 1000  # beyond this, reading everything again is quicker


class Index:
    """A mirror of the database: prepared rows in single precision, with room to grow."""

    def __init__(self, policy: DecisionPolicy) -> None:
        self._policy = policy
        self._revision: int | None = None  # that the rows mirror, but for the `_changed` names
        self._changed: set[str] = set()
        self._clear()

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self._policy,)

    def note(self, write: Transaction, names: Iterable[str]) -> None:
        """Learns of a write in this process, so that it need not read every voice again."""
        if write.first_revision == self._revision:
            self._changed.update(names)
            self._revision = write.revision

    def update(self, view: Transaction) -> None:
        current = view.revision == self._revision and len(self._changed) <= _MAX_UPDATES
        self._revision = None  # in case this is interrupted
        if current:
            for name in self._changed:
                if voice := view.get(name):
                    self._put([name], voice.vector, voice.seconds)
                elif name in self._row_of:
                    self._delete(name)
        else:
            self._clear()
            count = view.count()
            for names, vectors, seconds in view.blocks():
                self._put(names, vectors, seconds, count)
        self._changed.clear()
        self._revision = view.revision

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

    def _clear(self) -> None:
        self._names: list[str] = []
        self._row_of: dict[str, int] = {}
        self._rows = np.empty((0, 0), np.float32)

    def _put(
        self, names: Sequence[str], vectors: ArrayLike, seconds: ArrayLike, expected: int = 0
    ) -> None:
        prepared = self._policy.prepare(vectors, seconds)
        rows = [self._row_of.setdefault(name, len(self._row_of)) for name in names]
        known = len(self._names)
        self._names += [name for name, row in zip(names, rows, strict=True) if row >= known]
        if len(self) > len(self._rows):
            grown = np.empty((2 * max(expected, len(self)), prepared.shape[1]), np.float32)
            grown.ravel()[: self._rows.size] = self._rows.ravel()
            self._rows = grown
        self._rows[rows] = prepared

    def _delete(self, name: str) -> None:
        """The last row takes the place of the deleted one."""
        row, last = self._row_of.pop(name), self._names.pop()
        if last != name:
            self._names[row], self._row_of[last] = last, row
            self._rows[row] = self._rows[len(self)]
