"""`voice-detect verify`."""

import sys
from typing import Any

import click

from ...errors import InputError
from ...models.loader import Runtime, split
from ...speakers.verification import SpoofCheck, Verification, Verifier
from .. import options
from ..console import describe_score, describe_speech, echo, echo_json, json_seconds, printable

NOT_ACCEPTED = 1


@click.command()
@click.argument("a")
@click.argument("b")
@options.threshold_option
@options.scoring_options
@click.option("--voices", metavar="V", help="A is the name of a voice in this file, not a clip.")
@click.option("--spoof-check", is_flag=True, help="Add the scores of `spoof`, a research baseline.")
@click.option(
    "--spoof-threshold", type=float, metavar="X", help="Reject if a clip's spoof score is below X."
)
@click.option("--spoof-model", metavar="MODEL", help="The spoof detector.  [default: aasist]")
@options.speech_options()
def verify(
    a: str,
    b: str,
    voices: str | None,
    as_json: bool,
    reading: options.Inputs,
    runtime: Runtime,
    **settings: Any,
) -> None:
    """Say whether two clips are of the same person.

    Exits with 0 for the same speaker, 1 for different ones or an inconclusive pair, and 2 for an
    error or if no threshold is known.
    """
    spoof, settings = split(settings, SpoofCheck)
    if voices is None:
        first, second = reading.clips([a, b])
        result = Verifier(**settings, **runtime).verify(first, second, **spoof)
    else:
        from ...speakers.registry import Registry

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
        sys.exit(NOT_ACCEPTED)


def _describe(result: Verification) -> str:
    verdict = {"same": "same speaker", "different": "different speakers", None: "no verdict"}
    speech = " and ".join(map(describe_speech, result.seconds, result.bands))
    figures = describe_score(result.score, result.threshold, result.probability)
    line = f"{figures}, speech {speech}"
    if result.spoof_scores:
        scores = (f"{score:.2f}" for score in result.spoof_scores if score is not None)
        line += f", spoof score {' and '.join(scores)}"
    if result.decision and result.reason:
        line += f"; {printable(result.reason)}"
    return f"{verdict.get(result.decision, result.decision)}: {line}"
