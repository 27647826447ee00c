"""The options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, get_args

import click

from ..audio import Clip, Reading, expand
from ..audio.pcm import ENCODINGS
from ..native import Precision

Command = Callable[..., Any]


class Inputs:
    """How to read the audio: the values of --channel, --track, --sample-rate and --encoding."""

    def __init__(
        self,
        channels: Sequence[int],
        tracks: Sequence[int],
        sample_rate: int | None,
        encoding: str | None,
    ) -> None:
        if (sample_rate is None) != (encoding is None):
            raise click.UsageError("audio with no header needs both --encoding and --sample-rate")
        self._channels, self._tracks = channels, tracks
        self._headerless = Reading(sample_rate=sample_rate, encoding=encoding)

    @property
    def keywords(self) -> Reading:
        return self._readings(1)[0]

    def clips(self, files: Sequence[str], *, folders: bool = False) -> list[Clip]:
        """One clip for each file; with `folders`, for each file in a folder or list file too."""
        if list(files).count("-") > 1:
            raise click.UsageError("standard input (-) can be read only once")
        return [
            Clip(path, **reading)
            for file, reading in zip(files, self._readings(len(files)), strict=True)
            for path in (expand([file]) if folders else [file])
        ]

    def _readings(self, count: int) -> list[Reading]:
        def each(flag: str, given: Sequence[int | None]) -> Sequence[int | None]:
            if len(given) > 1 and len(given) != count:
                raise click.UsageError(f"give {flag} once for all inputs, or once for each")
            return given if len(given) > 1 else list(given or [None]) * count

        pairs = zip(each("--channel", self._channels), each("--track", self._tracks), strict=True)
        return [self._headerless | Reading(channel=c, track=t) for c, t in pairs]


def gathered(name: str, make: Callable[..., object], **options: Command) -> Command:
    """A decorator that adds the options, and passes them on as one argument `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(*args: Any, **values: Any) -> Any:
            value = make(**{key: values.pop(key) for key in options})
            return command(*args, **values, **{name: value})

        return stacked(*options.values())(gather)  # type: ignore[no-any-return]

    return decorate


def stacked(*options: Command) -> Command:
    return lambda command: functools.reduce(lambda f, option: option(f), options[::-1], command)


def runtime_options(precision: Precision | None = None) -> Command:
    """--threads, --precision and --device, as the argument `runtime: Runtime`."""
    return gathered(
        "runtime",
        lambda **values: {key: value for key, value in values.items() if value is not None},
        threads=click.option(
            "--threads",
            type=click.IntRange(1),
            metavar="N",
            help="CPU threads.  [default: all that the process may use]",
        ),
        precision=click.option(
            "--precision",
            type=click.Choice(get_args(Precision)),
            default=precision,
            show_default=True,
            help="exact is float32; fast uses 16-bit products, and int8 8-bit ones."
            + "  [default: the best that the device passes]" * (precision is None),
        ),
        device=click.option(
            "--device",
            default="cpu",
            show_default=True,
            metavar="NAME",
            help="cpu, cuda, metal or vulkan.",
        ),
    )


def _numbered(flag: str, name: str, what: str) -> Command:
    text = f"Use only this {what}, counted from 0. Give it once, or once for each input."
    return click.option(flag, name, type=click.IntRange(0), multiple=True, metavar="N", help=text)


# --channel, --track, --encoding and --sample-rate, as the argument `reading: Inputs`.
reading_options = gathered(
    "reading",
    Inputs,
    channels=_numbered("--channel", "channels", "channel"),
    tracks=_numbered("--track", "tracks", "sound track"),
    encoding=click.option(
        "--encoding",
        type=click.Choice(list(ENCODINGS), case_sensitive=False),
        help="The encoding of mono audio that has no header.",
    ),
    sample_rate=click.option(
        "--sample-rate", type=int, metavar="HZ", help="The rate of audio that has no header."
    ),
)

files_argument = click.argument("files", nargs=-1, required=True, metavar="FILE...")
segmentation_option = click.option(
    "--segmentation",
    default="segmentation",
    show_default=True,
    metavar="MODEL",
    help="The network that finds speech: a catalog name or a GGUF path.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
cohort_option = click.option(
    "--cohort", metavar="FILE", help="Normalise scores (AS-norm) against these vectors from embed."
)
plda_option = click.option(
    "--plda",
    metavar="FILE",
    help="Score with a PLDA: from calibrate --fit-plda, or the folder of pyannote's files.",
)
calibration_option = click.option(
    "--calibration", metavar="FILE", help="Take the threshold and probabilities from calibrate."
)
threshold_option = click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="Accept scores from X up.  [default: the model's, for this case]",
)


def model_option(
    help: str = "The speaker encoder", default: str | None = "campplus", **more: Any
) -> Command:
    text = f"{help}: a catalog name or a GGUF path." + "  [default: campplus]" * (default is None)
    return click.option(
        "-m", "--model", default=default, show_default=True, metavar="MODEL", help=text, **more
    )


def speech_options(model: Command | None = None, precision: Precision | None = None) -> Command:
    """All that a command takes which finds the speech in clips, and runs a model on it."""
    networks = model or model_option(), segmentation_option
    return stacked(json_option, *networks, reading_options, runtime_options(precision))


scoring_options = stacked(calibration_option, cohort_option, plda_option)
