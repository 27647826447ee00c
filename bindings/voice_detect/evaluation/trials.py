"""Pairs of clips with the truth about each: read from a list, or drawn from labelled clips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float64, Ints, Mask
from ..audio.formats import is_audio
from ..errors import InputError, warn
from ..files import Row, StrPath, read_rows, split_headings

_LABELS = {
    **dict.fromkeys(["1", "1.0", "target", "tgt", "true", "same"], True),
    **dict.fromkeys(["0", "0.0", "nontarget", "non-target", "imp", "false", "different"], False),
}
_LABEL_HEADINGS = {"label", "labels", "key", "target", "targettype", "is_target", "same", "truth"}
_CLIP_HEADINGS = {
    "enroll",
    "enrol",
    "enrollment",
    "enrolment",
    "test",
    "file1",
    "file2",
    "path1",
    "path2",
}
_BLOCK = 1024  # trials scored at once; their rows stay in the CPU's cache
_FORMS = "expected `1 a.wav b.wav` (VoxCeleb) or `a b target` (Kaldi)"


@dataclass(frozen=True, eq=False)
class Trials:
    """`left` and `right` index the clips of a data set; `same` is true for one speaker."""

    left: Ints
    right: Ints
    same: Mask

    def __len__(self) -> int:
        return len(self.same)

    def __getitem__(self, chosen: Mask) -> "Trials":
        return Trials(self.left[chosen], self.right[chosen], self.same[chosen])

    def apply(self, function: Callable[[Float64, Float64], Any], rows: Float64) -> NDArray[Any]:
        """What `function` gives for the two clips' `rows`, with the trials along the last axis."""
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(self), _BLOCK))
        return np.hstack([function(rows[self.left[at]], rows[self.right[at]]) for at in blocks])

    def within(self, clips: Mask) -> Mask:
        """Which trials have both of their clips among `clips`."""
        both: Mask = clips[self.left] & clips[self.right]
        return both


def read_trials(path: StrPath) -> tuple[list[str], Trials]:
    """The distinct clip names of a trial list, and its trials."""
    rows = _named_columns(read_rows(path, columns=3))
    label = _label_column(path, rows)
    left, right = (column for column in range(3) if column != label)

    def is_trial(row: Row) -> bool:
        return len(row.fields) == 3 and all(row.fields) and row.fields[label].lower() in _LABELS

    headings, rows = split_headings(rows, lambda row: is_trial(row) and not _is_header(row))
    numbers: dict[str, int] = {}
    cells: list[int] = []
    for row in rows:
        if not is_trial(row):
            raise _not_a_trial(path, row, label)
        cells += (
            numbers.setdefault(row.fields[left], len(numbers)),
            numbers.setdefault(row.fields[right], len(numbers)),
            _LABELS[row.fields[label].lower()],
        )
    for row in headings:
        if any(f in numbers or is_audio(f) for f in row.fields):
            raise _not_a_trial(path, row, label)
        if not any(field.lower() in _LABEL_HEADINGS for field in row.fields):
            message = f"{path}, line {row.line}: not a trial; taken as a heading"
            warn(message)
    table = np.array(cells, np.intp).reshape(-1, 3)
    if table[:, 2].all() or not table[:, 2].any():
        raise InputError(f"{path}: both same-speaker and different-speaker trials are needed")
    return list(numbers), Trials(table[:, 0], table[:, 1], table[:, 2] == 1)


def _named_columns(rows: list[Row]) -> list[Row]:
    """A wider table, cut down to the three columns that its header names."""
    for number, header in enumerate(rows[:10]):
        words = [field.lower() for field in header.fields]
        clips = [column for column, word in enumerate(words) if word in _CLIP_HEADINGS]
        labels = [column for column, word in enumerate(words) if word in _LABEL_HEADINGS]
        if len(words) > 3 and (len(clips), len(labels)) == (2, 1):
            columns = clips + labels
            return rows[:number] + [
                Row(line, [fields[c] for c in columns if c < len(fields)])
                for line, fields in rows[number:]
            ]
    return rows


def _label_column(path: StrPath, rows: Sequence[Row]) -> int:
    triples = [row.fields for row in rows[:200] if len(row.fields) == 3]
    counts = [sum(fields[c].lower() in _LABELS for fields in triples) for c in range(3)]
    if not rows:
        raise InputError(f"{path}: holds no trials; {_FORMS}")
    if not any(counts):
        raise _not_a_trial(path, rows[min(1, len(rows) - 1)], 0)
    if counts.count(max(counts)) > 1:
        raise InputError(f"{path}: more than one column could hold the labels; {_FORMS}")
    return counts.index(max(counts))


def _is_header(row: Row) -> bool:
    """A header whose label column is called `target` reads like one of Kaldi's trials."""
    words = {field.lower() for field in row.fields}
    return bool(words & _LABEL_HEADINGS and words & _CLIP_HEADINGS)


def _not_a_trial(path: StrPath, row: Row, label: int) -> InputError:
    if len(row.fields) != 3:
        hint = " (quote names that hold spaces)" if len(row.fields) > 3 else ""
        cause = f"{len(row.fields)} fields where a trial has 3{hint}"
    elif all(row.fields):
        cause = f"{row.fields[label][:40]!r} is not a label"
    else:
        cause = "a field is empty"
    return InputError(f"{path}, line {row.line}: {cause}; {_FORMS}")


def seeded(seed: int) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"a seed must be 0 or more, not {seed}")
    return np.random.default_rng(seed)


def draw_trials(speakers: Ints, limit: int, seed: int, *, balanced: bool = True) -> Trials:
    """Up to `limit` distinct pairs of each kind, drawn evenly from all that there are.

    `speakers` numbers each clip's speaker; a clip with a negative number is left out.
    """
    order = np.argsort(speakers, kind="stable")[np.count_nonzero(speakers < 0) :]
    # In this order, a clip's later partners are first its own speaker's clips, then all others.
    following = np.arange(1, len(order) + 1)
    others = np.searchsorted(speakers[order], speakers[order], side="right")
    kinds = [(following, others - following), (others, len(order) - others)]
    totals = [int(partners.sum()) for _, partners in kinds]
    random = seeded(seed)
    pairs = []
    for (first, partners), total in zip(kinds, totals, strict=True):
        count = min(limit, min(totals) if balanced else total)
        ranks = np.sort(random.choice(total, count, replace=False))
        starts = np.cumsum(partners) - partners
        left = np.searchsorted(starts, ranks, side="right") - 1
        pairs.append(order[np.stack([left, first[left] + ranks - starts[left]])])
    left, right = np.concatenate(pairs, axis=1)
    return Trials(left, right, speakers[left] == speakers[right])
