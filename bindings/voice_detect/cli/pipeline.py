"""The options that say how to diarize."""

import click

from ..diarization.diarizer import Diarizer
from ..models.frames import SPEECH_THRESHOLD
from ..speakers.naming import require_threshold
from ..speakers.registry import Registry
from . import options


def open_voices(path: str | None, diarizer: Diarizer, threshold: float | None) -> Registry | None:
    if path is None:
        return None
    voices = Registry.open(path, model=diarizer.encoder, create=False, threshold=threshold)
    require_threshold(diarizer.encoder, threshold, voices=len(voices))
    return voices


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

voices_option = click.option(
    "--voices", metavar="V", help="Name the people who are enrolled in this file."
)
link_option = click.option(
    "--link", is_flag=True, help="Give each person one label across all inputs."
)
match_option = click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="The least score at which --voices and --link match.  [default: fitted to the case]",
)
speech_threshold_option = click.option(
    "--speech-threshold",
    type=float,
    default=SPEECH_THRESHOLD,
    show_default=True,
    metavar="P",
    help="The probability above which a sound is speech; less finds more.",
)
speech_option = click.option(
    "--speech", metavar="PATH", help="Take where speech is from this RTTM or UEM file, or folder."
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
