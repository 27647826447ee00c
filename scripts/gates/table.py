"""PARITY.md's two tables."""

from pathlib import Path

from gates.baseline import Baseline, Origin
from gates.compare import Report
from gates.subjects import SUBJECTS
from markdown_tables import Table

PAGE = Path(__file__).parents[2] / "PARITY.md"

FIGURES = Table(
    "figures",
    "Model | Device | Precision | Weights | 1 - cosine | `fbank` | `encoder_out` | Outputs"
    " | Same verdicts | Score shift | Gates",
    keys=3,
    order=SUBJECTS,
)
REFERENCES = Table(
    "references",
    "Model | Reference | Clips | Seconds | Compared with float64 (float32 rounding)",
    keys=1,
    order=SUBJECTS,
)


def write_row(baseline: Baseline, device: str, precision: str, report: Report) -> None:
    origin = baseline.origin
    figures = [origin.model, device, precision, origin.weights, *cells(origin, report)]
    FIGURES.write(PAGE, [figures])

    seconds = [len(case.samples) / 16000 for case in baseline.cases]
    rounding = ", ".join(f"`{stage}` ({worst:.1e})" for stage, worst in origin.float64.items())
    span = f"{min(seconds):.3g} to {max(seconds):.3g}"
    reference = [origin.model, origin.code, str(len(seconds)), span, rounding or "-"]
    REFERENCES.write(PAGE, [reference])


def cells(origin: Origin, report: Report) -> list[str]:
    differences = {
        measure: f"{worst:.1e}" + "†" * (measure.partition(",")[0] in origin.float64)
        for measure, worst in report.differences.items()
    }
    return [
        "-" if report.cosine is None else f"{max(0, 1 - report.cosine):.1e}",
        differences.pop("fbank", "-"),
        differences.pop("encoder_out", "-"),
        "; ".join(f"{measure} {worst}" for measure, worst in differences.items()),
        f"{report.same_verdicts}/{report.verdicts}" if report.verdicts else "-",
        "-" if report.score_shift is None else f"{report.score_shift:.1e}",
        "**fail**" if report.failures else "pass",
    ]
