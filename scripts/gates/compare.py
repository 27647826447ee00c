"""Hold our stages against a baseline's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, compress

import numpy as np

from gates.baseline import Case
from gates.clips import Array
from gates.limits import (
    MIN_COSINES,
    SEEDED_INT8_COSINE,
    SHORTEST_INT8_CLIP,
    USUAL_THRESHOLDS,
    VERDICT_MARGINS,
    limit,
)

Stages = Mapping[str, Array]


@dataclass
class Report:
    """The worst of each measure, and the failures: the earliest stage's come first."""

    differences: dict[str, float] = field(default_factory=dict)
    cosine: float | None = None
    score_shift: float | None = None
    verdicts: int = 0
    same_verdicts: int = 0
    failures: list[str] = field(default_factory=list)


def compare(
    cases: Sequence[Case],
    runs: Mapping[str, Sequence[Stages]],
    precision: str,
    *,
    seeded: bool = False,
) -> Report:
    """`runs` holds each way of running the cases. The first has every stage; others may not."""
    report = Report()
    for stage in cases[0].stages:
        for position, (way, outputs) in enumerate(runs.items()):
            if position == 0 or stage in outputs[0]:
                for case, ours in zip(cases, outputs, strict=True):
                    if fault := _stage_fault(report, stage, case, ours, precision):
                        report.failures.append(f"{stage}: {fault} ({case.clip.name}, {way})")
    if "embedding" in report.differences:
        int8 = precision == "int8"
        least = SEEDED_INT8_COSINE if int8 and seeded else MIN_COSINES[precision]
        held = [not int8 or case.clip.samples >= SHORTEST_INT8_CLIP for case in cases]
        for outputs in runs.values():
            judged = list(compress(cases, held)), list(compress(outputs, held))
            _check_embeddings(report, *judged, least, VERDICT_MARGINS[precision])
    return report


def _stage_fault(report: Report, stage: str, case: Case, ours: Stages, precision: str) -> str:
    expected, actual = case.stages[stage], ours.get(stage)
    if actual is None:
        return "missing"
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, not {expected.shape}"
    differences = np.abs(actual.astype(np.float64) - expected)
    worst, allowed = float(differences.max()), limit(stage, case.stages, case.clip, precision)
    measure = stage if case.clip.is_speech or stage != "probabilities" else f"{stage}, no speech"
    report.differences[measure] = float(np.maximum(report.differences.get(measure, 0), worst))
    if not np.isfinite(worst):
        return "not finite"
    if worst > allowed:
        index = [int(i) for i in np.unravel_index(differences.argmax(), differences.shape)]
        return f"max|d| {worst:.2e} > {allowed:g} at {index}"
    classifies = stage in ("probabilities", "logits") and expected.ndim == 1
    if classifies and precision == "exact" and actual.argmax() != expected.argmax():
        return f"top class {actual.argmax()}, not {expected.argmax()}"
    return ""


def _check_embeddings(
    report: Report, cases: Sequence[Case], outputs: Sequence[Stages], least: float, margin: float
) -> None:
    pairs = [(c.stages["embedding"], o["embedding"]) for c, o in zip(cases, outputs, strict=True)]
    for case, (expected, actual) in zip(cases, pairs, strict=True):
        cosine = _cosine(expected, actual)
        report.cosine = min(cosine, 1 if report.cosine is None else report.cosine)
        if not cosine >= least:
            report.failures.append(f"cosine: {cosine:.6f} < {least} ({case.clip.name})")

    for a, b in combinations(range(len(cases)), 2):
        reference, ours = (_cosine(*vectors) for vectors in zip(pairs[a], pairs[b], strict=True))
        report.score_shift = max(report.score_shift or 0, abs(ours - reference))
        usual = [t for t in USUAL_THRESHOLDS if abs(t - reference) >= margin]
        for threshold in (reference - margin, reference + margin, *usual):
            report.verdicts += 1
            if (ours >= threshold) == (reference >= threshold):
                report.same_verdicts += 1
            else:
                report.failures.append(
                    f"verdict: score {ours:.4f}, not {reference:.4f}, at threshold {threshold:.4f}"
                    f" ({cases[a].clip.name} and {cases[b].clip.name})"
                )


def _cosine(a: Array, b: Array) -> float:
    x, y = a.astype(np.float64), b.astype(np.float64)
    return float(x @ y / np.sqrt((x @ x) * (y @ y)))
