"""`voice-detect edit`: correct a saved result and write it again, with no model."""

import re
from collections.abc import Sequence
from dataclasses import replace

import click

from ...audio import Clip
from ...batch.transcripts import Words
from ...files import StrPath
from ...formats.render import format_of
from ...formats.saved import load_result, load_results
from ...results import Diarization
from ..outputs import Choice, Outputs, exclusive_option, output_options
from ..pipeline import use_names_option

_TIME = r"\s*((?:\d+:){0,2}(?:\d+[.,]?\d*|\.\d+))\s*"
_ASSIGNMENT = re.compile(rf"{_TIME}[-\u2013]{_TIME}=(.+)")

Assignment = tuple[float, float, str]


def _names(ctx: object, param: object, values: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for value in values:
        old, _, new = (part.strip() for part in value.partition("="))
        if not (old and new):
            raise click.BadParameter(f"expected OLD=NEW, as in SPEAKER_00=Ann, not {value!r}")
        if names.setdefault(old, new) != new:
            raise click.BadParameter(f"{old} is given two names")
    return names


def _assignments(ctx: object, param: object, values: Sequence[str]) -> list[Assignment]:
    def seconds(time: str) -> float:
        parts = reversed(time.replace(",", ".").split(":"))
        return sum(float(part) * 60.0**place for place, part in enumerate(parts))

    found = []
    for value in values:
        if not (match := _ASSIGNMENT.fullmatch(value)):
            raise click.BadParameter(f"expected a form like 12.5-15=Bob, not {value!r}")
        found.append((seconds(match[1]), seconds(match[2]), match[3].strip()))
    return found


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="RESULT...")
@click.option(
    "--rename",
    "names",
    multiple=True,
    callback=_names,
    metavar="OLD=NEW",
    help="Name a speaker. Two who get one name are merged.",
)
@click.option(
    "--assign",
    "assignments",
    multiple=True,
    callback=_assignments,
    metavar="START-END=NAME",
    help="Give the speech and words in a span to NAME. Times are seconds, or as in 1:02.5.",
)
@click.option(
    "--remove", "removed", multiple=True, metavar="NAME", help="Leave out their turns and words."
)
@click.option("--transcript", metavar="PATH", help="Add these words: Whisper JSON, SRT or VTT.")
@use_names_option
@click.option(
    "--recording",
    metavar="FILE",
    help="Take only this recording's result; a page or an ELAN file then links to it.",
)
@output_options
@exclusive_option
def edit(
    files: tuple[str, ...],
    names: dict[str, str],
    assignments: list[Assignment],
    removed: tuple[str, ...],
    transcript: str | None,
    use_names: bool,
    recording: str | None,
    choice: Choice,
    exclusive: bool,
) -> None:
    """Correct a saved result, or convert it. This needs no model.

    RESULT is the JSON that diarize or the page saved, or anyone's RTTM. --rename, --assign and
    --remove may be repeated, and apply in that order.

    \b
      voice-detect edit talk.json --rename SPEAKER_00=Ann --assign 12.5-15=Bob -o talk.docx
      voice-detect edit talk.json --remove SPEAKER_02 -o talk.json
      voice-detect edit results/*.json --format summary -o calls.csv
    """
    paths = ["/dev/fd/0" if file == "-" else file for file in files]
    if recording is None:
        results = [result for path in paths for result in load_results(path)]
    else:
        results = [replace(load_result(path, recording), file=recording) for path in paths]
    if len(results) > 1 and (assignments or transcript is not None):
        raise click.UsageError("--assign and --transcript are for one recording; give --recording")
    words = Words(transcript, use_names)
    keep: list[StrPath] = [*words.open([result.file for result in results])]
    results = [words.added(result, words.of(Clip(result.file))) for result in results]
    labels = dict.fromkeys(label for result in results for label in result.speakers)
    known = {*labels, *names.values(), *(name for *_, name in assignments)}
    if unknown := (names.keys() - labels) | (set(removed) - known):
        listed = ", ".join(labels) or "none"
        raise click.ClickException(f"no speaker is labelled {min(unknown)}; there are: {listed}")

    # JSON may be corrected in place, as long as all that it holds is written again.
    whole = recording is None and not exclusive and not choice.min_gap
    keep += (path for path in paths if not (whole and format_of(path) == "json"))
    recordings = [result.file for result in results]
    with Outputs(choice, recordings, keep=keep, correction=True) as outputs:
        for index, result in enumerate(results):
            corrected = _corrected(result, names, assignments, removed)
            outputs.write(index, corrected, exclusive=exclusive)


def _corrected(
    result: Diarization,
    names: dict[str, str],
    assignments: Sequence[Assignment],
    removed: Sequence[str],
) -> Diarization:
    def current(name: str) -> str:
        """A renamed speaker may be called by either name."""
        return name if name in names.values() else names.get(name, name)

    if own := {old: new for old, new in names.items() if old in result.speakers}:
        result = result.rename(own)
    for start, end, name in assignments:
        result = result.assign(start, end, current(name))
    for name in map(current, removed):
        if name in result.speakers:
            result = result.remove(name)
    return result
