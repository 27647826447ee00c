"""`voice-detect evaluate diarization` and `tune`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ....audio.guard import check_outputs
from ....models.loader import Runtime
from ... import options
from ...console import echo, echo_json, printable, progress_bar, report

if TYPE_CHECKING:
    from ....evaluation.der import DiarizationErrors, DiarizationReport

Row = tuple[str, "DiarizationErrors", str]  # the last is about the speaker counts


@click.command()
@click.argument("reference")
@click.argument("hypothesis")
@click.option("--uem", metavar="PATH", help="Score only the spans in this UEM file or folder.")
@click.option(
    "--collar",
    type=click.FloatRange(0),
    default=0.0,
    show_default=True,
    metavar="SECONDS",
    help="The whole width left unscored around each reference boundary, as in pyannote.metrics. "
    "NIST's 0.25 s on each side is 0.5.",
)
@click.option("--skip-overlap", is_flag=True, help="Leave out where several people speak at once.")
@options.json_option
def diarization(
    reference: str,
    hypothesis: str,
    uem: str | None,
    collar: float,
    skip_overlap: bool,
    as_json: bool,
) -> None:
    """Give the diarization error rate (DER), its parts, the JER and the speaker counts.

    REFERENCE and HYPOTHESIS are RTTM files, or folders of them.
    """
    from ....evaluation.der import evaluate_diarization

    scored = evaluate_diarization(
        reference, hypothesis, uem=uem, collar=collar, skip_overlap=skip_overlap
    )
    if as_json:
        echo_json({**_record(scored), "collar": collar, "skip_overlap": skip_overlap})
        return
    rows = [
        (name, errors, f"{errors.hypothesis_speakers} of {errors.reference_speakers}")
        for name, errors in scored.recordings.items()
    ]
    _echo_table("recording", [*rows, _total("total", scored)])


def _record(report: "DiarizationReport") -> dict[str, object]:
    recordings = {name: errors.to_dict() for name, errors in report.recordings.items()}
    return {**report.total.to_dict(), "counts_right": report.counts_right, "recordings": recordings}


def _total(name: str, report: "DiarizationReport") -> Row:
    return name, report.total, f"{report.counts_right}/{len(report.recordings)} right"


def _echo_table(title: str, rows: list[Row]) -> None:
    width = max(len(title), *(len(printable(name)) for name, _, _ in rows))

    def echo_row(name: str, *cells: str) -> None:
        echo(printable(name).ljust(width) + "".join(f" {cell:>12}" for cell in cells))

    echo_row(title, "DER", "missed", "false alarm", "confusion", "speech", "JER", "speakers")
    for name, errors, speakers in rows:
        parts = errors.missed, errors.false_alarm, errors.confusion
        shares = (f"{part / errors.speech:.2%}" if errors.speech else "-" for part in parts)
        speech = f"{errors.speech:.1f} s"
        echo_row(name, f"{errors.der:.2%}", *shares, speech, f"{errors.jer:.2%}", speakers)


@click.command()
@click.argument("folder")
@click.option("-o", "--output", required=True, metavar="FILE", help="The settings file to write.")
@options.speech_options(precision="int8")
def tune(
    folder: str,
    output: str,
    model: str,
    segmentation: str,
    as_json: bool,
    reading: options.Inputs,
    runtime: Runtime,
) -> None:
    """Fit diarization to your own labelled recordings.

    FOLDER holds the recordings, their RTTM files and perhaps UEM files. The errors are
    cross-validated: each recording is scored with settings that were fitted on the others.

    \b
      voice-detect tune labelled/ -o settings.json
      voice-detect diarize meeting.m4a --settings settings.json
    """
    from ....evaluation import tuning

    if output == "-":
        raise click.UsageError("the report takes standard output; name a file in place of -")
    labels = (file for file in Path(folder).rglob("*") if file.suffix.lower() in (".rttm", ".uem"))
    check_outputs([output], [*labels, model, segmentation])
    with progress_bar("tuning", unit="step") as progress:
        found = tuning.tune(
            folder,
            model=model,
            segmentation=segmentation,
            progress=progress,
            **reading.keywords,
            **runtime,
        )
    found.settings.save(output)
    if as_json:
        sides = {"default": found.default, "cross_validated": found.cross_validated}
        echo_json({"settings": output, **{name: _record(side) for name, side in sides.items()}})
        return
    _echo_table(
        "settings",
        [_total("default", found.default), _total("cross-validated", found.cross_validated)],
    )
    if found.cross_validated.der >= found.default.der:
        report("on these recordings, tuning does no better than the defaults", kind="note")
