"""`voice-detect split`."""

from typing import Any

import click

from ...batch import splitting
from ...batch.transcripts import Words
from ...diarization.diarizer import Diarizer
from ...models.loader import Runtime
from .. import options, pipeline
from ..batches import Batching, batch_options
from ..console import Failures, echo, printable, progress_bar


@click.command()
@options.files_argument
@click.option("-o", "--output", "folder", required=True, metavar="FOLDER", help="For the clips.")
@click.option("--min-seconds", default=1.0, show_default=True, help="Leave out shorter clips.")
@click.option("--max-seconds", default=15.0, show_default=True, help="Cut longer ones in parts.")
@click.option("--speaker", multiple=True, metavar="NAME", help="Only this one. May be repeated.")
@click.option("--join", is_flag=True, help="Write one file for each speaker.")
@click.option("--turns", metavar="PATH", help="Cut by this JSON or RTTM, or a folder of them.")
@click.option(
    "--overwrite",
    is_flag=True,
    help="Also replace other recordings' clips, and manifests that were changed.",
)
@pipeline.matching_options
@pipeline.hint_options
@pipeline.per_channel_option
@pipeline.word_options
@batch_options
@pipeline.pipeline_options
@options.reading_options
@options.runtime_options(precision="int8")
def split(
    files: tuple[str, ...],
    hints: dict[str, Any],
    words: Words,
    batching: Batching,
    pipeline: dict[str, Any],
    reading: options.Inputs,
    runtime: Runtime,
    **keywords: Any,
) -> None:
    """Cut recordings into clips of one speaker.

    FILE may also be a folder or a list. FOLDER gets manifest.csv, and WAV files at the source's
    sample rate. Speech near another voice is left out.

    \b
      voice-detect split podcast.mp3 --transcribe -o clips/
      voice-detect split archive/ --voices voices.db --speaker Ann -o ann/
    """
    clips = reading.clips(files, folders=True)
    keywords |= {k: getattr(words, k) for k in ("transcript", "use_names", "whisper", "language")}
    keywords |= {"resume": batching.resume, "client": batching.scheduler, **hints}
    with Diarizer(**pipeline, **runtime) as diarizer, Failures() as failures:
        with progress_bar(unit="h" if len(clips) > 1 else "s") as progress:
            rows = splitting.split(
                clips, diarizer=diarizer, progress=progress, on_error=failures.add, **keywords
            )
        by_speaker: dict[str, list[float]] = {}
        for row in rows:
            by_speaker.setdefault(row.speaker, []).append(row.end - row.start)
        for name, seconds in by_speaker.items():
            echo(f"{printable(name)}\tclips: {len(seconds)}\tseconds: {sum(seconds):.1f}")
