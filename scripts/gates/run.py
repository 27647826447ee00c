"""Run our library on a baseline's clips."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gates.baseline import Case
from gates.compare import Report, Stages, compare
from voice_detect.errors import AudioError
from voice_detect.native import Network


def run_gates(
    network: Network, cases: Sequence[Case], precision: str, *, seeded: bool = False
) -> Report:
    """Each clip runs alone, as `dump` runs it, and then in one batch, as the other commands do."""
    alone = [network.stages(case.samples) for case in cases]
    batch = [_as_stages(results) for results in network.run([case.samples for case in cases])]
    report = compare(cases, {"alone": alone, "in a batch": batch}, precision, seeded=seeded)
    shortest = min(len(case.samples) for case in cases)
    with suppress(AudioError):
        network.run([cases[0].samples[: shortest - 1]])
        report.failures.append(f"length: accepts {shortest - 1} samples, fewer than any clip has")
    return report


def _as_stages(results: Stages) -> Stages:
    stages = {name: rows[0] if len(rows) == 1 else rows for name, rows in results.items()}
    if "embedding" in stages:
        stages["embedding"] = stages["embedding"] / np.linalg.norm(stages["embedding"])
    return stages
