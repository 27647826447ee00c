"""`voice-detect spoof`."""

import click

from ..errors import AudioError
from ..networks.spoof import SpoofDetector
from . import options
from .console import Failures, echo, echo_json, printable, progress_bar


@click.command()
@options.files_argument
@options.json_option
@click.option(
    "-m",
    "--model",
    default=SpoofDetector.default,
    show_default=True,
    metavar="MODEL",
    help="aasist, aasist-l, rawnet2 or a GGUF path.",
)
@options.segmentation_option
@options.reading_options
@options.runtime_options()
def spoof(
    files: tuple[str, ...],
    as_json: bool,
    model: str,
    segmentation: str,
    reading: options.Reading,
    runtime: options.Runtime,
) -> None:
    """Score the speech in each clip: higher is more like a genuine voice than a synthetic one.

    The models learned the synthetic voices of 2019, and miss newer ones. They do not detect a
    replayed recording. No threshold is published: measure one on your own audio.
    """
    clips = reading.clips(files, folders=True)
    detector = SpoofDetector(model, segmentation=segmentation, **runtime)
    with Failures() as failures, progress_bar(unit="s") as progress:
        for result in detector.score_many(clips, progress=progress):
            if isinstance(result, AudioError):
                failures.add(result)
            elif as_json:
                echo_json(result.to_dict())
            else:
                echo(f"{printable(result.file)}\t{result.score:.3f}")
