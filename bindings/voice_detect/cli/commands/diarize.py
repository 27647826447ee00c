"""`voice-detect diarize` and `vad`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ...diarization.diarizer import Diarizer
from ...models.loader import Runtime
from ...models.segmentation import Segmenter
from ...results import Diarization, SpeakerCount
from ...speakers.naming import link_speakers, name_speakers, require_threshold
from ...speakers.registry import Registry
from .. import options
from ..console import Failures, progress_bar
from ..outputs import Choice, Outputs, exclusive_option, output_options
from ..transcripts import Words, word_options


def _count_option(name: str, help: str) -> options.Command:
    return click.option(name, type=click.IntRange(1), metavar="N", help=help)


_hint_options = options.gathered(
    "hints",
    dict,
    speakers=_count_option("--speakers", "Exactly this many speakers."),
    min_speakers=_count_option("--min-speakers", "At least this many."),
    max_speakers=_count_option("--max-speakers", "At most this many."),
)

_pipeline_options = options.gathered(
    "pipeline",
    dict,
    pipeline=click.option(
        "--pipeline",
        type=click.Choice(["default", "community-1"]),
        default="default",
        help="community-1 is pyannote's pipeline, with its own gated models.",
    ),
    model=options.model_option(default=None),
    segmentation=click.option(
        "--segmentation",
        metavar="MODEL",
        help="The network that finds speech, named likewise.  [default: segmentation]",
    ),
    clustering=click.option(
        "--clustering",
        type=click.Choice(["agglomerative", "spectral"]),
        help="How voices are grouped.  [default: the better one for the encoder]",
    ),
    cluster_distance=click.option(
        "--cluster-distance",
        type=float,
        metavar="X",
        help="Voices further apart are two speakers; less finds more.  [default: the encoder's]",
    ),
    plda=click.option("--plda", metavar="PATH", help="Your own copy of community-1's PLDA."),
)


@click.command()
@options.files_argument
@output_options
@_hint_options
@exclusive_option
@click.option("--per-channel", is_flag=True, help="For calls with one party on each channel.")
@word_options
@click.option("--voices", metavar="V", help="Name the people who are enrolled in this file.")
@click.option("--link", is_flag=True, help="Give each person one label across all inputs.")
@click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="The least score at which --voices and --link match.  [default: fitted to the case]",
)
@click.option("--embeddings", is_flag=True, help="Put speakers' vectors (biometric data) in json.")
@_pipeline_options
@options.reading_options
@options.runtime_options(precision="fast")
def diarize(
    files: tuple[str, ...],
    choice: Choice,
    hints: dict[str, Any],
    exclusive: bool,
    per_channel: bool,
    words: Words,
    voices: str | None,
    link: bool,
    threshold: float | None,
    embeddings: bool,
    pipeline: dict[str, Any],
    reading: options.Inputs,
    runtime: Runtime,
) -> None:
    """Find who spoke when.

    FILE may also be a folder or a list. A bad recording is reported, and the rest go on.

    \b
      voice-detect diarize meeting.m4a
      voice-detect diarize meeting.m4a --transcribe -o meeting.html
      voice-detect diarize calls/ --format rttm,srt -o results/
    """
    least = SpeakerCount.from_hints(**hints).least
    if threshold is not None and voices is None and not link:
        raise click.UsageError("--threshold is for --voices and --link; see --cluster-distance")
    clips = reading.clips(files, folders=True)
    if per_channel and any(clip.channel is not None for clip in clips):
        raise click.UsageError("give --per-channel or --channel, not both")
    inputs = (
        *files,
        *words.files_for(clips),
        voices,
        *map(pipeline.get, ("model", "segmentation", "plda")),
    )
    names = [clip.name for clip in clips]
    outputs = Outputs(choice, names, keep=filter(None, inputs), embeddings=embeddings)

    with Diarizer(**pipeline, **runtime) as diarizer, Failures() as failures, outputs:
        known = _open_voices(voices, diarizer, threshold)
        if link:
            require_threshold(diarizer.encoder, threshold)

        run = words.diarize_with(diarizer, runtime.get("threads"))

        def diarized() -> Iterator[tuple[int, Diarization]]:
            for index, clip in enumerate(clips):
                place = f"{index + 1}/{len(clips)} " * (len(clips) > 1)
                with failures.caught():
                    with progress_bar(place + Path(clip.name).name, unit="s") as progress:
                        result = run(clip, per_channel=per_channel, progress=progress, **hints)
                    if known is not None and not link:
                        result = name_speakers(result, known, min_speakers=least)
                    yield index, result

        done = diarized()
        if link and (held := list(done)):
            indices, results = zip(*held, strict=True)
            linked = link_speakers(
                results,
                voices=known,
                model=diarizer.encoder,
                threshold=threshold,
                min_speakers=least,
            )
            done = zip(indices, linked, strict=True)
        for index, result in done:
            outputs.write(index, result, exclusive=exclusive)


def _open_voices(path: str | None, diarizer: Diarizer, threshold: float | None) -> Registry | None:
    if path is None:
        return None
    voices = Registry.open(path, model=diarizer.encoder, create=False, threshold=threshold)
    require_threshold(diarizer.encoder, threshold, voices=len(voices))
    return voices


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
    reading: options.Inputs,
    runtime: Runtime,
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
