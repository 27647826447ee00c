"""`voice-detect diarize` and `vad`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ...diarization.diarizer import Diarizer
from ...formats.speech import read_speech
from ...models.frames import check_threshold
from ...models.loader import Runtime
from ...models.segmentation import Segmenter
from ...results import Diarization, SpeakerCount
from ...speakers.naming import link_speakers, name_speakers, require_threshold
from ...speakers.registry import Registry
from .. import options
from ..console import Failures, progress_bar
from ..outputs import Choice, Outputs, exclusive_option, output_options
from ..pipeline import (
    hint_options,
    per_channel_option,
    pipeline_options,
    speech_option,
    speech_threshold_option,
)
from ..transcripts import Words, word_options


@click.command()
@options.files_argument
@output_options
@hint_options
@exclusive_option
@per_channel_option
@speech_option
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
@pipeline_options
@options.reading_options
@options.runtime_options(precision="fast")
def diarize(
    files: tuple[str, ...],
    choice: Choice,
    hints: dict[str, Any],
    exclusive: bool,
    per_channel: bool | None,
    speech: str | None,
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
        *map(pipeline.get, ("model", "segmentation", "plda", "settings")),
        speech,
    )
    hints |= {"per_channel": per_channel, "speech": None if speech is None else read_speech(speech)}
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
                        result = run(clip, progress=progress, **hints)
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
@speech_threshold_option
@options.reading_options
@options.runtime_options()
def vad(
    files: tuple[str, ...],
    choice: Choice,
    segmentation: str,
    speech_threshold: float,
    reading: options.Inputs,
    runtime: Runtime,
) -> None:
    """Find where speech is.

    FILE may also be a folder or a list. A recording without speech gives no turns.
    """
    check_threshold(speech_threshold)
    clips = reading.clips(files, folders=True)
    outputs = Outputs(choice, [clip.name for clip in clips], keep=[*files, segmentation])
    with Segmenter(segmentation, **runtime) as segmenter, Failures() as failures, outputs:
        for index, clip in enumerate(clips):
            with failures.caught():
                with progress_bar(clip.name, unit="s") as progress:
                    found = segmenter.segment(
                        clip, speech_threshold=speech_threshold, progress=progress
                    )
                outputs.write(index, found)
