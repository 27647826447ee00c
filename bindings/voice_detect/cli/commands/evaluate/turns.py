"""`voice-detect evaluate diarization`."""

import click

from ...console import echo, echo_json, printable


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
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def diarization(
    reference: str,
    hypothesis: str,
    uem: str | None,
    collar: float,
    skip_overlap: bool,
    as_json: bool,
) -> None:
    """Give the diarization error rate (DER) and its parts.

    REFERENCE and HYPOTHESIS are RTTM files, or folders of them.
    """
    from ....evaluation.der import evaluate_diarization

    report = evaluate_diarization(
        reference, hypothesis, uem=uem, collar=collar, skip_overlap=skip_overlap
    )
    if as_json:
        recordings = {name: errors.to_dict() for name, errors in report.recordings.items()}
        settings = {"collar": collar, "skip_overlap": skip_overlap}
        echo_json({**report.total.to_dict(), **settings, "recordings": recordings})
        return
    rows = [*report.recordings.items(), ("total", report.total)]
    width = max(len("recording"), *(len(printable(name)) for name, _ in rows))

    def echo_row(name: str, *cells: str) -> None:
        echo(printable(name).ljust(width) + "".join(cell.rjust(13) for cell in cells))

    echo_row("recording", "DER", "missed", "false alarm", "confusion", "speech")
    for name, errors in rows:
        parts = errors.missed, errors.false_alarm, errors.confusion
        shares = (f"{part / errors.speech:.2%}" if errors.speech else "-" for part in parts)
        echo_row(name, f"{errors.der:.2%}", *shares, f"{errors.speech:.1f} s")
