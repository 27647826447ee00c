"""`voice-detect diarize` and `vad`."""

from typing import Any

import click

from ...batch.diarizing import Detecting, Diarizing
from ...batch.linking import named, open_voices
from ...batch.names import check_names
from ...batch.stamps import stamp
from ...batch.transcripts import Words
from ...diarization.diarizer import Diarizer
from ...formats.speech import name_in_labels, read_speech
from ...models.loader import Runtime
from ...models.segmentation import Segmenter
from ...results import SpeakerCount
from .. import options, pipeline
from ..batches import Batching, batch_options
from ..live import live_options
from ..outputs import Choice, Outputs, exclusive_option, output_options


@click.command()
@output_options
@pipeline.hint_options
@exclusive_option
@pipeline.per_channel_option
@click.option(
    "--speech", metavar="PATH", help="Take where speech is from this RTTM or UEM file, or folder."
)
@pipeline.word_options
@pipeline.matching_options
@click.option("--embeddings", is_flag=True, help="Put speakers' vectors (biometric data) in json.")
@pipeline.pipeline_options
@options.reading_options
@batch_options
@options.runtime_options(precision="int8")
@live_options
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
    batching: Batching,
    runtime: Runtime,
) -> None:
    """Find who spoke when.

    FILE may also be a folder or a list. A bad recording is reported, and the rest go on.

    \b
      voice-detect diarize meeting.m4a
      voice-detect diarize meeting.m4a --transcribe -o meeting.html
      voice-detect diarize calls/ --format rttm,srt -o results/
      ffmpeg -f pulse -i default -f wav - | voice-detect diarize - --live
    """
    count = SpeakerCount.from_hints(**hints)
    if threshold is not None and voices is None and not link:
        raise click.UsageError("--threshold is for --voices and --link; see --cluster-distance")
    clips = reading.clips(files, folders=True)
    if per_channel and any(clip.channel is not None for clip in clips):
        raise click.UsageError("give --per-channel or --channel, not both")
    names = [clip.name for clip in clips]
    if speech is not None:
        check_names(names, list(map(name_in_labels, names)), "regions of speech")
    regions = None if speech is None else read_speech(speech)
    models = map(pipeline.get, ("model", "segmentation", "plda", "settings"))
    keep = filter(None, (*words.open(names), voices, speech, *models))
    outputs = Outputs(choice, names, keep=keep, roots=files, embeddings=embeddings)

    with Diarizer(**pipeline, **runtime) as diarizer:
        known = open_voices(voices, diarizer, threshold, link)
        vectors = link or embeddings or bool(known)
        job = Diarizing(diarizer, count, per_channel, regions, words, vectors, bool(known))
        journal = link or outputs.are_shared
        with batching.run(job, clips, choice.outputs, journal=journal) as run, outputs:
            wanted = outputs.missing(run, exclusive, link, threshold, stamp(voices), linked=link)
            done = named(run.results(wanted), known, diarizer, threshold, link, count.least)
            for at, result in done:
                outputs.write(at, result, exclusive=exclusive)


@click.command()
@options.files_argument
@output_options
@options.segmentation_option
@pipeline.speech_threshold_option
@options.reading_options
@batch_options
@options.runtime_options()
def vad(
    files: tuple[str, ...],
    choice: Choice,
    segmentation: str,
    speech_threshold: float,
    reading: options.Inputs,
    batching: Batching,
    runtime: Runtime,
) -> None:
    """Find where speech is.

    FILE may also be a folder or a list. A recording without speech gives no turns.
    """
    clips = reading.clips(files, folders=True)
    names = [clip.name for clip in clips]
    outputs = Outputs(choice, names, keep=[segmentation], roots=files)
    with Segmenter(segmentation, **runtime) as segmenter:
        job = Detecting(segmenter, speech_threshold)
        with batching.run(job, clips, choice.outputs, journal=outputs.are_shared) as run, outputs:
            for at, result in run.results(outputs.missing(run)):
                outputs.write(at, result)
