"""`voice-detect evaluate verification` and `calibrate`."""

import sys
from typing import Any

import click

from ....audio.guard import check_outputs
from ....evaluation import calibration as fitting
from ....evaluation.metrics import DecisionRates, ErrorRates, OperatingPoint
from ....evaluation.verification import DRAWN_TRIALS, Evaluation, evaluate_verification, require_svg
from ....models.loader import Runtime
from ... import options
from ...console import FAILURE, echo, echo_json, printable, progress_bar, report

_ERRORS_SHOWN = 20
_PIPELINES = {
    "whole": "whole clips, unlike verify; --speech measures verify's own decisions",
    "verify": "the speech in each clip, as verify does",
    "vectors": "ready vectors, so not verify's own decisions",
}

data_options = options.stacked(
    click.argument("source"),
    click.option(
        "--vectors", multiple=True, metavar="FILE", help="Ready .npz vectors, in place of a model."
    ),
    click.option(
        "--root",
        metavar="FOLDER",
        help="Where the clips of a trial list are.  [default: the list's folder]",
    ),
    click.option(
        "--seed", type=click.IntRange(0), default=0, metavar="N", help="For the random choices."
    ),
    options.speech_options(options.model_option(default=None, multiple=True)),
)


@click.command()
@click.option("--speech", is_flag=True, help="Embed as verify does, and rate its decisions.")
@click.option(
    "--trials",
    type=int,
    default=DRAWN_TRIALS,
    show_default=True,
    metavar="N",
    help="The most trials to draw from a folder.",
)
@click.option("-o", "--scores", metavar="FILE", help="Write every trial's score, as .tsv or .csv.")
@click.option("--det", metavar="FILE", help="Write the DET plot, as .svg.")
@click.option("--threshold", type=float, metavar="X", help="Also give the error rates at X.")
@options.scoring_options
@data_options
def verification(
    source: str,
    scores: str | None,
    det: str | None,
    as_json: bool,
    reading: options.Inputs,
    runtime: Runtime,
    **settings: Any,
) -> None:
    """Measure EER and minDCF.

    SOURCE is a trial list (VoxCeleb's or Kaldi's form), a folder of speaker/clip files, or the
    .npz that embed made of such a folder. Two of -m and --vectors are compared with each other.
    If a trial fails, the rest are reported and the exit status is 2.
    """
    _refuse_clashes([scores, det], source, settings)
    if det is not None:
        require_svg(det)
    with progress_bar() as progress:
        result = evaluate_verification(
            source, progress=progress, **settings, **reading.keywords, **runtime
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


def _refuse_clashes(outputs: list[str | None], source: str, settings: dict[str, Any]) -> None:
    named = [settings.get(key) for key in ("cohort", "plda", "calibration", "segmentation")]
    inputs = [source, *settings["model"], *settings["vectors"], *filter(None, named)]
    if "-" in outputs:
        raise click.UsageError("the report takes standard output; name a file in place of -")
    check_outputs([output for output in outputs if output is not None], inputs)


def _describe_point(point: OperatingPoint | DecisionRates) -> str:
    return f"{point.false_accept_rate:.3%} false accepts, {point.miss_rate:.2%} misses"


def _describe_trials(rates: ErrorRates) -> str:
    return f"{rates.true_pairs:,} true and {rates.false_pairs:,} false pairs"


def _print_json(result: Evaluation) -> None:
    for each in result.models:
        line = {"model": each.model, **vars(each.rates), "failed_trials": result.failed_trials}
        line |= {"pipeline": each.pipeline, "decisions": each.decisions, "notes": result.notes}
        if each.at_threshold:
            line |= vars(each.at_threshold)
        if result.comparison and each is result.models[1]:
            line["minus_first"] = result.comparison
        echo_json(line)


def _print_text(result: Evaluation) -> None:
    failed = f"; {result.failed_trials:,} more failed" if result.failed_trials else ""
    echo(f"{_describe_trials(result.rates)}{failed}")
    for each in result.models:
        rates = each.rates
        echo(printable(each.model))
        echo(f"  scored  {_PIPELINES[each.pipeline]}")
        echo(f"  EER     {rates.eer:.3%} at threshold {rates.eer_threshold:.4f}")
        echo(f"  minDCF  {rates.min_dcf:.4f} at threshold {rates.min_dcf_threshold:.4f}")
        if point := each.at_threshold:
            echo(f"  threshold {point.threshold:.4f} gives {_describe_point(point)}")
        if made := each.decisions:
            echo(f"  verify  {_describe_point(made)}, {made.inconclusive_rate:.2%} inconclusive")
            echo(f"          {made.false_reject_rate:.2%} of the true pairs called different")
    if result.comparison:
        eer, cost = result.comparison.eer, result.comparison.min_dcf
        echo("second minus first, with the 95% interval of a paired bootstrap")
        echo(f"  EER     {eer.value:+.3%} ({eer.low:+.3%} to {eer.high:+.3%})")
        echo(f"  minDCF  {cost.value:+.4f} ({cost.low:+.4f} to {cost.high:+.4f})")


def _rate(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    try:
        return text if text is None else float(text.removesuffix("%")) / 100 ** text.endswith("%")
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a rate such as 0.001 or 0.1%") from None


@click.command()
@click.option("-o", "--output", metavar="FILE", help="Save the result, for --calibration.")
@click.option(
    "--false-accept-rate",
    "--far",
    callback=_rate,
    metavar="RATE",
    help="Keep to this rate, such as 0.001 or 0.1%.  [default: the minDCF point]",
)
@click.option("--fit-plda", is_flag=True, help="Instead, fit a PLDA on all speakers, for --plda.")
@options.cohort_option
@options.plda_option
@data_options
def calibrate(
    source: str,
    output: str | None,
    fit_plda: bool,
    as_json: bool,
    reading: options.Inputs,
    runtime: Runtime,
    **settings: Any,
) -> None:
    """Fit a threshold on half of your speakers, and report on the other half.

    SOURCE is a folder of speaker/clip files, the .npz that embed made of one, or a trial list.
    Audio is also sent through random channels, so that the result holds on other microphones,
    telephones and codecs.
    """
    _refuse_clashes([output], source, settings)
    settings |= {**reading.keywords, **runtime}
    if fit_plda:
        return _fit_plda(source, output, as_json, settings)
    with progress_bar() as progress:
        result = fitting.calibrate(source, progress=progress, **settings)
    if output is not None:
        result.save(output)
    model, threshold = result.calibration.origin.name, result.calibration.threshold
    if as_json:
        figures = {key: value for key, value in vars(result).items() if key != "calibration"}
        echo_json({"model": model, "threshold": threshold, **figures})
    else:
        moved = ", moved for each pair's channel and length" * bool(result.calibration.channels)
        echo(f"threshold {threshold:.4f} for {printable(model)}{moved}")
        for title, half in ("fitted on", result.fitted), ("tested on", result.held_out):
            echo(f"{title} {half.speakers} speakers, {_describe_trials(half.rates)}:")
            echo(f"  {_describe_point(half.at_threshold)}")
    if result.errors:
        sys.exit(FAILURE)


def _fit_plda(source: str, output: str | None, as_json: bool, settings: dict[str, Any]) -> None:
    del settings["seed"]
    others = [settings.pop(key) for key in ("false_accept_rate", "cohort", "plda")]
    if output is None or any(value is not None for value in others):
        raise click.UsageError("--fit-plda needs -o, and takes no rate, --cohort or --plda")
    with progress_bar() as progress:
        plda = fitting.fit_plda(source, progress=progress, **settings)
    plda.save(output)
    if as_json:
        echo_json({"model": plda.origin.name, "dimensions": len(plda.psi)})
    else:
        echo(f"PLDA of {len(plda.psi)} dimensions for {printable(plda.origin.name)}")
