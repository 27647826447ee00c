"""`voice-detect diarize` and `vad`."""

from typing import Any

import click

from ...batch.jobs import Detecting, Diarizing
from ...batch.linking import named
from ...batch.names import check_names
from ...batch.stamps import combined, fingerprint, stamp
from ...diarization.diarizer import Diarizer
from ...formats.speech import name_in_labels, read_speech
from ...models.frames import check_threshold
from ...models.loader import Runtime
from ...models.segmentation import Segmenter
from ...results import SpeakerCount
from ...speakers.naming import require_threshold
from .. import options
from ..batches import Batching, batch_options
from ..live import live_options
from ..outputs import Choice, Outputs, exclusive_option, output_options
from ..pipeline import (
    hint_options,
    link_option,
    match_option,
    open_voices,
    per_channel_option,
    pipeline_options,
    speech_option,
    speech_threshold_option,
    voices_option,
)
from ..transcripts import Words, word_options


@click.command()
@output_options
@hint_options
@exclusive_option
@per_channel_option
@speech_option
@word_options
@voices_option
@link_option
@match_option
@click.option("--embeddings", is_flag=True, help="Put speakers' vectors (biometric data) in json.")
@pipeline_options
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
    least = SpeakerCount.from_hints(**hints).least
    if threshold is not None and voices is None and not link:
        raise click.UsageError("--threshold is for --voices and --link; see --cluster-distance")
    clips = reading.clips(files, folders=True)
    if per_channel and any(clip.channel is not None for clip in clips):
        raise click.UsageError("give --per-channel or --channel, not both")
    inputs = (
        *words.files_for(clips),
        voices,
        *map(pipeline.get, ("model", "segmentation", "plda", "settings")),
        speech,
    )
    names = [clip.name for clip in clips]
    if speech is not None:
        check_names(names, list(map(name_in_labels, names)), "regions of speech")
    hints |= {"per_channel": per_channel, "speech": None if speech is None else read_speech(speech)}
    outputs = Outputs(
        choice,
        names,
        keep=filter(None, inputs),
        roots=files,
        embeddings=embeddings,
        resume=batching.resume,
    )

    with Diarizer(**pipeline, **runtime) as diarizer:
        known = open_voices(voices, diarizer, threshold)
        if link:
            require_threshold(diarizer.encoder, threshold)
        vectors = link or embeddings or voices is not None
        job = Diarizing(diarizer, hints, vectors, words.whisper, words.language, known is not None)
        with batching.run(job, clips, choice.outputs, journal=link or outputs.are_shared) as run:
            later = exclusive, link, threshold, stamp(voices), words.use_names
            recipes = [
                key and fingerprint(key, later, stamp(words.file_of(clip)))
                for clip, key in zip(clips, run.keys, strict=True)
            ]
            if link:  # each output depends on all inputs
                recipes = [combined(recipes)] * len(clips)
            wanted = outputs.missing(recipes)
            done = words.added(run, clips, range(len(clips)) if link and wanted else wanted)
            done = named(
                done, known, link=link, model=diarizer.encoder, threshold=threshold, least=least
            )
            with outputs:
                for at, result in done:
                    recipe = None if link and run.errors else recipes[at]
                    outputs.write(at, result, exclusive=exclusive, recipe=recipe)


@click.command()
@options.files_argument
@output_options
@options.segmentation_option
@speech_threshold_option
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
    check_threshold(speech_threshold)
    clips = reading.clips(files, folders=True)
    names = [clip.name for clip in clips]
    outputs = Outputs(choice, names, keep=[segmentation], roots=files, resume=batching.resume)
    with Segmenter(segmentation, **runtime) as segmenter:
        job = Detecting(segmenter, speech_threshold)
        with batching.run(job, clips, choice.outputs, journal=outputs.are_shared) as run, outputs:
            for at, result in run.results(outputs.missing(run.keys)):
                outputs.write(at, result, recipe=run.keys[at])
