"""`voice-detect calibrate`."""

import sys
from dataclasses import asdict
from typing import Any

import click

from voice_detect.cli import evaluate, options, verify
from voice_detect.cli.console import FAILURE, echo, echo_json, printable, progress_bar
from voice_detect.evaluation import calibrating


def _rate(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    try:
        return text if text is None else float(text.removesuffix("%")) / 100 ** text.endswith("%")
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a rate such as 0.001 or 0.1%") from None


@click.command()
@click.argument("source")
@click.option("-o", "--output", metavar="FILE", help="Save the result, for --calibration.")
@click.option(
    "--false-accept-rate",
    "--far",
    callback=_rate,
    metavar="RATE",
    help="Keep to this rate, such as 0.001 or 0.1%.  [default: the minDCF point]",
)
@click.option("--fit-plda", is_flag=True, help="Instead, fit a PLDA on all speakers, for --plda.")
@evaluate.model_option
@evaluate.vectors_option
@evaluate.root_option
@evaluate.seed_option
@verify.cohort_option
@verify.plda_option
@options.json_option
@options.segmentation_option
@options.reading_options
@options.runtime_options()
def calibrate(
    source: str,
    output: str | None,
    fit_plda: bool,
    as_json: bool,
    reading: options.Reading,
    runtime: options.Runtime,
    **settings: Any,
) -> None:
    """Fit a threshold on half of your speakers, and report on the other half.

    SOURCE is a folder of speaker/clip files, the .npz that embed made of one, or a trial list.
    """
    evaluate.refuse_clashes([output], source, settings)
    settings |= {**evaluate.reading_of(reading), **runtime}
    if fit_plda:
        return _fit_plda(source, output, as_json, settings)
    with progress_bar() as progress:
        result = calibrating.calibrate(source, progress=progress, **settings)
    if output is not None:
        result.save(output)
    model, threshold = result.calibration.origin.name, result.calibration.threshold
    if as_json:
        halves = {"fitted": asdict(result.fitted), "held_out": asdict(result.held_out)}
        echo_json({"model": model, "threshold": threshold, **halves, "errors": result.errors})
    else:
        echo(f"threshold {threshold:.4f} for {printable(model)}")
        for title, half in ("fitted on", result.fitted), ("tested on", result.held_out):
            echo(f"{title} {half.speakers} speakers, {evaluate.describe_trials(half.rates)}:")
            echo(f"  {evaluate.describe_point(half.at_threshold)}")
    if result.errors:
        sys.exit(FAILURE)


def _fit_plda(source: str, output: str | None, as_json: bool, settings: dict[str, Any]) -> None:
    del settings["seed"]
    others = [settings.pop(key) for key in ("false_accept_rate", "cohort", "plda")]
    if output is None or any(value is not None for value in others):
        raise click.UsageError("--fit-plda needs -o, and takes no rate, --cohort or --plda")
    with progress_bar() as progress:
        plda = calibrating.fit_plda(source, progress=progress, **settings)
    plda.save(output)
    if as_json:
        echo_json({"model": plda.origin.name, "dimensions": len(plda.psi)})
    else:
        echo(f"PLDA of {len(plda.psi)} dimensions for {printable(plda.origin.name)}")
