"""`voice-detect verify`, and the scoring options that it shares with other commands."""

import math
import sys
from typing import Any

import click

from voice_detect.audio import Band
from voice_detect.cli import options
from voice_detect.cli.console import echo, echo_json, printable
from voice_detect.errors import InputError
from voice_detect.scoring.judge import split_options
from voice_detect.verification import SpoofOptions, Verification, Verifier

DIFFERENT = 1

cohort_option = click.option(
    "--cohort", metavar="FILE", help="Normalise scores (AS-norm) against these vectors from embed."
)
plda_option = click.option(
    "--plda",
    metavar="FILE",
    help="Score with a PLDA: from calibrate --fit-plda, or the folder of pyannote's files.",
)
calibration_option = click.option(
    "--calibration", metavar="FILE", help="Take the threshold and probabilities from calibrate."
)
threshold_option = click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="Accept scores from X up.  [default: the model's, for this case]",
)


@click.command()
@click.argument("a")
@click.argument("b")
@threshold_option
@calibration_option
@cohort_option
@plda_option
@click.option("--voices", metavar="V", help="A is the name of a voice in this file, not a clip.")
@click.option("--spoof-check", is_flag=True, help="Also score each clip as genuine or synthetic.")
@click.option(
    "--spoof-threshold", type=float, metavar="X", help="Reject if a clip's spoof score is below X."
)
@click.option("--spoof-model", metavar="MODEL", help="The spoof detector.  [default: aasist]")
@options.json_option
@options.model_option
@options.segmentation_option
@options.reading_options
@options.runtime_options()
def verify(
    a: str,
    b: str,
    voices: str | None,
    as_json: bool,
    reading: options.Reading,
    runtime: options.Runtime,
    **settings: Any,
) -> None:
    """Say whether two clips are of the same person.

    Exits with 0 for the same speaker, 1 for different ones, and 2 for an error or no verdict.
    """
    spoof, settings = split_options(settings, SpoofOptions)
    if voices is None:
        first, second = reading.clips([a, b])
        result = Verifier(**settings, **runtime).verify(first, second, **spoof)
    else:
        from voice_detect.voices.registry import Registry

        [clip] = reading.clips([b])
        result = Registry.open(voices, create=False, **settings, **runtime).verify(a, clip, **spoof)
    if as_json:
        seconds = [json_seconds(each) for each in result.seconds]
        echo_json({"a": a, "b": b, "model": settings["model"], **vars(result), "seconds": seconds})
    else:
        echo(_describe(result))
    if result.same_speaker is None:
        raise InputError(result.reason)
    if not result:
        sys.exit(DIFFERENT)


def _describe(result: Verification) -> str:
    verdict = {True: "same speaker", False: "different speakers", None: "no verdict"}
    speech = " and ".join(map(describe_speech, result.seconds, result.bands))
    figures = describe_score(result.score, result.threshold, result.probability)
    line = f"{figures}, speech {speech}"
    if result.spoof_scores:
        scores = (f"{score:.2f}" for score in result.spoof_scores if score is not None)
        line += f", spoof score {' and '.join(scores)}"
    if result.same_speaker is False and result.reason:
        return f"rejected: {line}; {printable(result.reason)}"
    return f"{verdict[result.same_speaker]}: {line}"


def describe_score(score: float, threshold: float | None, probability: float | None) -> str:
    digits = 3
    while threshold not in (None, score) and f"{score:.{digits}f}" == f"{threshold:.{digits}f}":
        digits += 1  # until it shows on which side the score lies
    figures = {"score": score, "threshold": threshold, "probability": probability}
    return ", ".join(f"{k} {value:.{digits}f}" for k, value in figures.items() if value is not None)


def describe_speech(seconds: float, band: Band) -> str:
    length = f"{seconds:.1f} s" if math.isfinite(seconds) else "of unknown length"
    return length + {"wide": "", "narrow": " (8 kHz)", "line": " (phone line)"}[band]


def json_seconds(seconds: float) -> float | None:
    return round(seconds, 3) if math.isfinite(seconds) else None
