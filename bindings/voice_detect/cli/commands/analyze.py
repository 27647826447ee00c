"""`voice-detect analyze` and `spoof`."""

from typing import Any

import click

from ...errors import AudioError
from ...models.loader import Runtime
from ...models.spoof import SpoofDetector
from ...speakers.analysis import Analysis, Analyzer, Estimate
from .. import options
from ..console import Failures, echo, echo_json, printable, progress_bar

model_option = click.option(
    "-m",
    "--model",
    multiple=True,
    metavar="MODEL",
    help="emotion, age-gender or a GGUF path; may be given twice. The age-gender weights are "
    "for non-commercial use, and are downloaded only when named here.",
)


@click.command()
@options.files_argument
@click.option("--emotion", is_flag=True, help="Neutral, happy, angry or sad. The default.")
@click.option("--age", is_flag=True, help="Age in years.")
@click.option("--gender", is_flag=True, help="Female, male or child.")
@options.speech_options(model_option)
def analyze(
    files: tuple[str, ...], as_json: bool, reading: options.Inputs, runtime: Runtime, **asked: Any
) -> None:
    """Estimate emotion, age and gender from the speech in each clip.

    These are guesses from how a voice sounds, unfit for decisions about a person.
    """
    clips, analyzer = reading.clips(files, folders=True), Analyzer(**asked, **runtime)
    with Failures() as failures:
        for clip in clips:
            with failures.caught(), progress_bar(clip.name, unit="s") as progress:
                result = analyzer.analyze(clip, progress=progress)
                if as_json:
                    echo_json(result.to_dict())
                else:
                    echo(_line(result))


def _line(result: Analysis) -> str:
    parts = [result.file]
    if result.emotion:
        parts.append(f"emotion: {_ranked(result.emotion)}")
    if result.age is not None:
        parts.append(f"age: {result.age:.0f}")
    if result.gender:
        parts.append(f"gender: {_ranked(result.gender)}")
    return "\t".join(map(printable, parts))


def _ranked(estimate: Estimate) -> str:
    ranked = sorted(estimate.probabilities.items(), key=lambda item: -item[1])
    return ", ".join(f"{label} {probability:.2f}" for label, probability in ranked)


@click.command()
@options.files_argument
@options.speech_options(options.model_option("aasist, aasist-l or rawnet2", SpoofDetector.default))
def spoof(
    files: tuple[str, ...], as_json: bool, reading: options.Inputs, runtime: Runtime, **models: Any
) -> None:
    """Score each clip with a research baseline for synthetic speech; higher is "genuine".

    Do not judge a recording by it. On audio unlike ASVspoof 2019, which the models learnt from,
    the score mostly measures pauses: real speech with its silence trimmed scores as synthetic, and
    a synthetic voice with a pause of faint hiss as genuine. It does not detect a replay either.
    """
    clips, detector = reading.clips(files, folders=True), SpoofDetector(**models, **runtime)
    with Failures() as failures, progress_bar() as progress:
        for result in detector.score_many(clips, progress=progress):
            if isinstance(result, AudioError):
                failures.add(result)
            elif as_json:
                echo_json(result.to_dict())
            else:
                echo(f"{printable(result.file)}\t{result.score:.3f}")
