"""`voice-detect vad`."""

import click

from ..networks.segmenter import Segmenter
from . import options
from .console import Failures, progress_bar
from .outputs import Choice, Outputs, output_options


@click.command()
@options.files_argument
@output_options
@options.segmentation_option
@options.reading_options
@options.runtime_options()
def vad(
    files: tuple[str, ...],
    choice: Choice,
    segmentation: str,
    reading: options.Reading,
    runtime: options.Runtime,
) -> None:
    """Find where speech is.

    FILE may also be a folder or a list. A recording without speech gives no turns.
    """
    clips = reading.clips(files, folders=True)
    outputs = Outputs(choice, [clip.name for clip in clips], keep=[*files, segmentation])
    with Segmenter(segmentation, **runtime) as segmenter, Failures() as failures, outputs:
        for index, clip in enumerate(clips):
            with failures.caught():
                with progress_bar(clip.name, unit="s") as progress:
                    found = segmenter.segment(clip, progress=progress)
                outputs.write(index, found)
