"""Hold our library against baselines from gen_baseline.py, and name the first stage that fails.

Needs no torch. Exits 0 if every gate holds, 1 if one fails or a model does not load, and
otherwise 77 if a baseline or its weights are absent.
"""

import argparse
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from gates import table
from gates.baseline import SUFFIX, Baseline
from gates.compare import Report
from gates.run import run_gates
from voice_detect.errors import VoiceDetectError
from voice_detect.native import Network

PASSED, FAILED, ABSENT = 0, 1, 77
STOCK = "cpu:stock"


def add_options(parser: argparse.ArgumentParser, *, devices: list[str]) -> None:
    parser.add_argument(
        "--device", nargs="+", default=devices, help=f"default: {' '.join(devices)}"
    )
    precisions = ["exact", "fast", "int8"]
    parser.add_argument("--precision", nargs="+", choices=precisions, default=precisions)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--write", action="store_true", help="put the figures in PARITY.md")
    parser.add_argument("--verbose", action="store_true", help="list every failure")


def check(path: Path, model: Path, options: argparse.Namespace) -> int:
    """Run the gates of one baseline on each device and precision, and print a line for each."""
    for needed in (path, model):
        if not needed.exists():
            print(f"ABSENT {needed}")
            return ABSENT
    try:
        baseline = Baseline.read(path)
    except (OSError, ValueError, LookupError) as error:
        print(f"FAIL {path}: cannot be read: {error}")
        return FAILED

    status, seeded = PASSED, baseline.origin.weights == "seeded"
    for device, precision in product(options.device, options.precision):
        if device == STOCK and precision != "exact" and "exact" in options.precision:
            continue  # the same arithmetic
        label = f"{baseline.origin.model} ({baseline.origin.weights} weights) {device} {precision}"
        try:
            network = Network(model, threads=options.threads, precision=precision, device=device)
            report = run_gates(network, baseline.cases, precision, seeded=seeded)
            network.close()
        except VoiceDetectError as error:
            print(f"FAIL {label}: {error}", flush=True)
            status = FAILED
            continue
        if options.write:
            table.write_row(baseline, network.device, precision, report)
        print(f"{'FAIL' if report.failures else 'PASS'} {label}: {_summary(report)}", flush=True)
        for failure in report.failures[: None if options.verbose else 1]:
            print(f"     fails at {failure}", flush=True)
            status = FAILED
    return status


def overall(statuses: Sequence[int]) -> int:
    return FAILED if FAILED in statuses else max(statuses)


def _summary(report: Report) -> str:
    parts = [f"{measure} {worst:.1e}" for measure, worst in report.differences.items()]
    if report.cosine is not None:
        parts += [
            f"cosine {report.cosine:.8f}",
            f"verdicts {report.same_verdicts}/{report.verdicts}",
        ]
    return "; ".join(parts)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baselines", type=Path, nargs="+", metavar=f"NAME{SUFFIX}")
    parser.add_argument("-m", "--model", type=Path, help="by default NAME.gguf beside the baseline")
    add_options(parser, devices=["cpu"])
    options = parser.parse_args(arguments)
    if not options.model and not all(path.name.endswith(SUFFIX) for path in options.baselines):
        parser.error(f"give --model, or name the baseline NAME{SUFFIX}")
    beside = [
        path.with_name(path.name.removesuffix(SUFFIX) + ".gguf") for path in options.baselines
    ]
    pairs = zip(options.baselines, beside, strict=True)
    return overall([check(path, options.model or model, options) for path, model in pairs])


if __name__ == "__main__":
    sys.exit(main())
