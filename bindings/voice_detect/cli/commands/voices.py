"""`voice-detect enroll`, `identify` and `voices`."""

import os
from pathlib import Path
from typing import Any

import click

from ...audio.formats import is_audio
from ...audio.listing import files_by_speaker
from ...errors import AudioError
from ...models.loader import Runtime
from ...speakers.database import Voice
from ...speakers.registry import TOP, Existing, Identification, Registry
from ...speakers.roster import Roster
from .. import console, options
from ..console import Failures, echo, echo_json, json_seconds, printable, progress_bar

voices_option = click.option(
    "--voices", "path", required=True, metavar="V", help="The file that holds the voices."
)


@click.command()
@click.argument("name", metavar="NAME")
@click.argument("files", nargs=-1, metavar="FILE...")
@voices_option
@click.option("--add", is_flag=True, help="Add the clips to those of a name that is known.")
@click.option("--replace", is_flag=True, help="Replace the voice of a name that is known.")
@click.option("--turns", metavar="RESULT", help="What diarize wrote for FILE; needs --speaker.")
@click.option("--speaker", metavar="LABEL", help="Enrol this speaker of --turns.")
@click.option(
    "--force", is_flag=True, help="Enrol what would be refused as a blend or as someone else."
)
@options.speech_options()
def enroll(
    name: str,
    files: tuple[str, ...],
    path: str,
    add: bool,
    replace: bool,
    turns: str | None,
    speaker: str | None,
    force: bool,
    as_json: bool,
    reading: options.Inputs,
    runtime: Runtime,
    **models: Any,
) -> None:
    """Add a known voice, best from three or more clean clips.

    Given a folder of name/clip files in place of NAME and FILE, it enrols everyone in it.
    A voice is biometric data: enrol only people who have agreed.
    """
    if add and replace:
        raise click.UsageError("give --add or --replace, not both")
    if not files and not (name and Path(name).is_dir()):
        raise click.UsageError("give NAME and FILE..., or one folder of name/clip files")
    if files:
        _require_name(name, files)
    existing: Existing = "add" if add else "replace" if replace else "refuse"
    clips, registry = reading.clips(files, folders=True), Registry.open(path, **models, **runtime)
    if files or turns is not None or speaker is not None:
        how: dict[str, Any] = {"turns": turns, "speaker": speaker, "force": force}
        return _show(registry.enroll(name, clips, existing=existing, **how), as_json)
    people = {person: reading.clips(own) for person, own in files_by_speaker(name).items()}
    with Failures() as failures, progress_bar(unit="voice") as progress:
        results = registry.enroll_each(people, existing=existing, force=force)
        for done, (name, result) in enumerate(results, 1):
            if isinstance(result, Voice):
                _show(result, as_json)
            else:
                failures.add(f"{result}; {name} was not enrolled")
            progress(done, len(people))


@click.command()
@options.files_argument
@voices_option
@click.option(
    "--top",
    type=click.IntRange(0),
    default=TOP,
    show_default=True,
    metavar="N",
    help="How many of the closest voices to list.",
)
@options.threshold_option
@options.scoring_options
@options.speech_options()
def identify(
    files: tuple[str, ...],
    path: str,
    top: int,
    as_json: bool,
    reading: options.Inputs,
    runtime: Runtime,
    **settings: Any,
) -> None:
    """Name the known voice in each clip.

    FILE may also be a folder or a list. A stranger is no error: the exit status is still 0.
    """
    clips = reading.clips(files, folders=True)
    registry = Registry.open(path, create=False, **settings, **runtime)
    with Failures() as failures, progress_bar() as progress:
        results = zip(clips, registry.identify_each(clips, top=top), strict=True)
        for done, (clip, result) in enumerate(results, 1):
            if isinstance(result, AudioError):
                failures.add(result)
            elif as_json:
                seconds = json_seconds(result.seconds)
                echo_json({"file": clip.name, **vars(result), "seconds": seconds})
            else:
                echo(f"{printable(clip.name)}\t{_describe(result)}")
            progress(done, len(clips))


@click.group()
def voices() -> None:
    """List, rename or remove known voices."""


@voices.command("list")
@voices_option
@options.json_option
def list_voices(path: str, as_json: bool) -> None:
    """List the names, with the clips and speech behind each."""
    for voice in Roster(path).voices:
        _show(voice, as_json)


@voices.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@voices_option
def remove(names: tuple[str, ...], path: str) -> None:
    """Remove names, leaving none of their bytes in the file."""
    Roster(path).remove(*names)


@voices.command()
@click.argument("name")
@click.argument("new_name")
@voices_option
def rename(name: str, new_name: str, path: str) -> None:
    """Give a voice another name."""
    Roster(path).rename(name, new_name)


def _require_name(name: str, files: tuple[str, ...]) -> None:
    """After `enroll *.wav` or `enroll people/*`, the first path stands where the name should."""
    paths = [os.path.abspath(path) for path in (name, *files)]  # noqa: PTH100 (takes any text)
    siblings = len({Path(path).parent for path in paths}) == 1 and paths[0] not in paths[1:]
    if is_audio(name) or (siblings and all(map(os.path.isdir, paths))):
        raise click.UsageError(
            f"{name} is a path: give NAME before the clips, or one folder of name/clip files"
        )


def _show(voice: Voice, as_json: bool) -> None:
    band = voice.voiceprint.band
    if as_json:
        facts = {"seconds": json_seconds(voice.seconds), "band": band, "notes": voice.notes}
        echo_json({"name": voice.name, "clips": voice.clips, **facts})
    else:
        clips = f"{voice.clips} clip{'s' * (voice.clips != 1)}"
        speech = console.describe_speech(voice.seconds, band)
        echo(f"{printable(voice.name)}\t{clips}, speech {speech}")


def _describe(result: Identification) -> str:
    if result.score is None:
        return "(unknown)\tno voices are enrolled"
    figures = console.describe_score(result.score, result.threshold, result.probability)
    speech = console.describe_speech(result.seconds, result.band)
    line = f"{printable(result.name or '(unknown)')}\t{figures}, speech {speech}"
    closest = ", ".join(f"{each.name} {each.score:.3f}" for each in result.closest)
    remarks = filter(None, [closest and f"closest: {closest}", result.reason])
    return "; ".join([line, *map(printable, remarks)])
