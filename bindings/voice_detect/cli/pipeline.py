"""The options that say how to diarize, and what to add to the turns: words and names."""

from typing import Any

import click

from ..batch.transcripts import Words
from ..models.frames import SPEECH_THRESHOLD
from . import options


def _count_option(name: str, help: str) -> options.Command:
    return click.option(name, type=click.IntRange(1), metavar="N", help=help)


# As the argument `hints`: keywords of `Diarizer.diarize`.
hint_options = options.gathered(
    "hints",
    dict,
    speakers=_count_option("--speakers", "Exactly this many speakers."),
    min_speakers=_count_option("--min-speakers", "At least this many."),
    max_speakers=_count_option("--max-speakers", "At most this many."),
)

matching_options = options.stacked(
    click.option("--voices", metavar="V", help="Name the people who are enrolled in this file."),
    click.option("--link", is_flag=True, help="Give each person one label across all inputs."),
    click.option(
        "--threshold",
        type=float,
        metavar="X",
        help="The least score at which --voices and --link match.  [default: fitted to the case]",
    ),
)
speech_threshold_option = click.option(
    "--speech-threshold",
    type=float,
    default=SPEECH_THRESHOLD,
    show_default=True,
    metavar="P",
    help="The probability above which a sound is speech; less finds more.",
)
per_channel_option = click.option(
    "--per-channel/--mix-channels",
    default=None,
    help="Whether each channel has people of its own.  [default: in a stereo call]",
)

# As the argument `pipeline`: the keywords of `Diarizer`.
pipeline_options = options.gathered(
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
    settings=click.option("--settings", metavar="FILE", help="The settings that tune fitted."),
    speech_threshold=speech_threshold_option,
    plda=click.option("--plda", metavar="PATH", help="Your own copy of community-1's PLDA."),
)


def _words(transcribe: bool, whisper: str | None, **others: Any) -> Words:
    if transcribe and not whisper:
        from ..transcription import DEFAULT_WHISPER

        whisper = DEFAULT_WHISPER
    return Words(whisper=whisper, **others)


use_names_option = click.option(
    "--use-names", is_flag=True, help="Call the speakers as the transcript's own labels do."
)

# As the argument `words: Words`.
word_options = options.gathered(
    "words",
    _words,
    transcribe=click.option(
        "--transcribe", is_flag=True, help="Write down the words, with the transcribe extra."
    ),
    whisper=click.option(
        "--whisper",
        metavar="MODEL",
        help="Transcribe with this Whisper: a name or a folder.  [default: small]",
    ),
    language=click.option(
        "--language", metavar="CODE", help="What is spoken, such as de.  [default: detected]"
    ),
    transcript=click.option(
        "--transcript",
        metavar="PATH",
        help="Give speakers to Whisper JSON, SRT or VTT; or to a folder of them, matched by stem.",
    ),
    use_names=use_names_option,
)
