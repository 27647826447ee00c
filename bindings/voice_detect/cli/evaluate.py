"""`voice-detect evaluate`, and the data options that it shares with `calibrate`."""

import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import click

from voice_detect.cli import options, verify
from voice_detect.cli.console import FAILURE, echo, echo_json, printable, progress_bar, report
from voice_detect.cli.evaluate_diarization import diarization
from voice_detect.evaluation.metrics import ErrorRates, OperatingPoint
from voice_detect.evaluation.verification import (
    DRAWN_TRIALS,
    Evaluation,
    evaluate_verification,
    require_svg,
)
from voice_detect.files import check_outputs

_ERRORS_SHOWN = 20

root_option = click.option(
    "--root",
    metavar="FOLDER",
    help="Where the clips of a trial list are.  [default: the list's folder]",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For the random choices."
)
model_option = click.option(
    "-m",
    "--model",
    multiple=True,
    metavar="MODEL",
    help="The speaker encoder: a catalog name or a GGUF path.  [default: campplus]",
)
vectors_option = click.option(
    "--vectors", multiple=True, metavar="FILE", help="Ready .npz vectors, in place of a model."
)


@click.group()
def evaluate() -> None:
    """Measure error rates on your own data."""


evaluate.add_command(diarization)


@evaluate.command()
@click.argument("source")
@model_option
@vectors_option
@root_option
@click.option("--speech", is_flag=True, help="Embed as verify does: without long pauses.")
@click.option(
    "--trials",
    type=int,
    default=DRAWN_TRIALS,
    show_default=True,
    metavar="N",
    help="The most trials to draw from a folder.",
)
@seed_option
@click.option("-o", "--scores", metavar="FILE", help="Write every trial's score, as .tsv or .csv.")
@click.option("--det", metavar="FILE", help="Write the DET plot, as .svg.")
@click.option("--threshold", type=float, metavar="X", help="Also give the error rates at X.")
@verify.calibration_option
@verify.cohort_option
@verify.plda_option
@options.json_option
@options.segmentation_option
@options.reading_options
@options.runtime_options()
def verification(
    source: str,
    scores: str | None,
    det: str | None,
    as_json: bool,
    reading: options.Reading,
    runtime: options.Runtime,
    **settings: Any,
) -> None:
    """Measure EER and minDCF.

    SOURCE is a trial list (VoxCeleb's or Kaldi's form), a folder of speaker/clip files, or the
    .npz that embed made of such a folder. Two of -m and --vectors are compared with each other.
    If a trial fails, the rest are reported and the exit status is 2.
    """
    refuse_clashes([scores, det], source, settings)
    if det is not None:
        require_svg(det)
    with progress_bar() as progress:
        result = evaluate_verification(
            source, progress=progress, **settings, **reading_of(reading), **runtime
        )
    for error in list(result.errors.values())[:_ERRORS_SHOWN]:
        report(error)
    if len(result.errors) > _ERRORS_SHOWN:
        report(f"and {len(result.errors) - _ERRORS_SHOWN} more clips; --scores lists them all")
    (_print_json if as_json else _print_text)(result)
    if scores is not None:
        result.save_scores(scores)
    if det is not None:
        result.save_det(det)
    if result.errors:
        sys.exit(FAILURE)


def refuse_clashes(outputs: Iterable[str | None], source: str, settings: dict[str, Any]) -> None:
    named = [settings.get(key) for key in ("cohort", "plda", "calibration", "segmentation")]
    inputs = [source, *settings["model"], *settings["vectors"], *filter(None, named)]
    for output in (outputs := [output for output in outputs if output is not None]):
        if output == "-":
            raise click.UsageError("the report takes standard output; name a file in place of -")
    check_outputs(outputs, inputs)


def reading_of(reading: options.Reading) -> dict[str, Any]:
    """The reading options as keywords."""
    [clip] = reading.clips([""])
    return {"sample_rate": clip.sample_rate, "channel": clip.channel, "encoding": clip.encoding}


def describe_point(point: OperatingPoint) -> str:
    return f"{point.false_accept_rate:.3%} false accepts, {point.miss_rate:.2%} misses"


def describe_trials(rates: ErrorRates) -> str:
    return f"{rates.true_pairs:,} true and {rates.false_pairs:,} false pairs"


def _print_json(result: Evaluation) -> None:
    for each in result.models:
        line = {"model": each.model, **asdict(each.rates), "failed_trials": result.failed_trials}
        if each.at_threshold:
            line |= asdict(each.at_threshold)
        if result.comparison and each is result.models[1]:
            line["minus_first"] = asdict(result.comparison)
        echo_json(line)


def _print_text(result: Evaluation) -> None:
    failed = f"; {result.failed_trials:,} more failed" if result.failed_trials else ""
    echo(f"{describe_trials(result.rates)}{failed}")
    for each in result.models:
        rates = each.rates
        echo(printable(each.model))
        echo(f"  EER     {rates.eer:.3%} at threshold {rates.eer_threshold:.4f}")
        echo(f"  minDCF  {rates.min_dcf:.4f} at threshold {rates.min_dcf_threshold:.4f}")
        if point := each.at_threshold:
            echo(f"  threshold {point.threshold:.4f} gives {describe_point(point)}")
    if result.comparison:
        eer, cost = result.comparison.eer, result.comparison.min_dcf
        echo("second minus first, with the 95% interval of a paired bootstrap")
        echo(f"  EER     {eer.value:+.3%} ({eer.low:+.3%} to {eer.high:+.3%})")
        echo(f"  minDCF  {cost.value:+.4f} ({cost.low:+.4f} to {cost.high:+.4f})")
