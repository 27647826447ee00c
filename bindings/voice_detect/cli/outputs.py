"""What `diarize`, `vad` and `edit` share: the options that choose outputs, and their writing."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from tempfile import SpooledTemporaryFile as Spool
from typing import IO, Self

import click

from ..audio.guard import Guard
from ..batch.stamps import fingerprint
from ..files import StrPath, remove_partials
from ..formats.render import FORMATS, READING_GAP, encoded, format_of, prepare, write
from ..models.segmentation import Segmentation
from ..results import Diarization
from . import options
from .console import drop_output, echo, is_closed_pipe, printable
from .destinations import Destination, plan, rttm_files


@dataclass
class Choice:
    """The values of --format, --json, --output, --overwrite and --min-gap."""

    formats: Sequence[str]
    as_json: bool
    outputs: Sequence[str]
    overwrite: bool
    min_gap: float | None

    def __post_init__(self) -> None:
        names = [name.strip().lower() for given in self.formats for name in given.split(",")]
        names = [name if name in FORMATS else format_of(f"x.{name}") or name for name in names]
        self.formats = list(dict.fromkeys(names + ["json"] * self.as_json))
        if unknown := [name for name in names if name not in FORMATS]:
            raise click.UsageError(f"--format takes {', '.join(FORMATS)}, not {unknown[0]!r}")
        if self.min_gap is not None and not 0 <= self.min_gap < math.inf:
            raise click.UsageError(f"--min-gap takes zero or more seconds, not {self.min_gap}")


overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="In an output folder, also replace files that were corrected, or written by others.",
)
exclusive_option = click.option(
    "--exclusive", is_flag=True, help="One speaker at a time: no overlapping turns."
)
output_options = options.gathered(
    "choice",
    Choice,
    formats=click.option(
        "-f",
        "--format",
        "formats",
        multiple=True,
        metavar="FORMAT",
        help=f"{', '.join(FORMATS)}; for several, repeat it or use commas.  "
        "[default: by the output's suffix, else text]",
    ),
    as_json=options.json_option,
    outputs=click.option(
        "-o",
        "--output",
        "outputs",
        multiple=True,
        metavar="PATH",
        help="A file, or a folder for several inputs or formats. May be repeated.",
    ),
    overwrite=overwrite_option,
    min_gap=click.option(
        "--min-gap",
        type=float,
        metavar="SECONDS",
        help="Join turns across shorter pauses.  "
        f"[default: {READING_GAP:g} in the formats for reading, else 0]",
    ),
)


class Outputs:
    """Writes each result as it comes; a file that recordings share, when the block ends well."""

    def __init__(
        self,
        choice: Choice,
        files: Sequence[str],
        *,
        keep: Iterable[StrPath],
        roots: Sequence[StrPath] = (),
        embeddings: bool = False,
        correction: bool = False,
        resume: bool = False,
    ) -> None:
        """A `correction` keeps the vectors that its result has, and later runs leave it alone.

        `roots` are the inputs as they were given: an output folder mirrors those that are folders.
        """
        self._guard = Guard(
            [*files, *roots, *keep], overwrite=choice.overwrite, correction=correction
        )
        self._plan = plan(files, choice.formats, choice.outputs, self._guard, roots)
        one_rttm = any(each.shared and each.format == "rttm" for each in self._plan(0))
        self._rttm_files = rttm_files(files) if one_rttm else files
        if embeddings and all(each.format != "json" for each in self._plan(0)):
            raise click.UsageError("--embeddings needs the json format")
        for format, path, *_ in self._plan(0):  # a missing extra shows before the work
            if isinstance(write(Diarization((), (), {}, 0.0), format), bytes) and not path:
                raise click.UsageError(f"{format} is not text; give a file with -o")
        self._min_gap, self._embeddings, self._correction = choice.min_gap, embeddings, correction
        self._shared: dict[Destination, IO[bytes]] = defaultdict(partial(Spool, 1 << 20))
        self._private: set[Destination] = set()
        self._resume = resume
        self._done: set[Destination] = set()  # shared files that an earlier run completed
        self._recipes: list[str | None] = []  # of the results so far
        self.are_shared = any(each.shared for each in self._plan(0))
        if resume:
            groups = map(self._plan, range(len(files)))
            remove_partials(each.path for group in groups for each in group if each.path)

    def missing(self, recipes: Sequence[str | None]) -> list[int]:
        """The inputs that an output still needs. A recipe is a hash of all that makes a result."""
        whole = [each for each in self._plan(0) if each.shared]
        self._done = {each for each in whole if self._holds(each, recipes)}
        if len(self._done) < len(whole):
            return list(range(len(recipes)))
        return [
            index
            for index, recipe in enumerate(recipes)
            if not all(self._holds(each, [recipe]) for each in self._plan(index)[len(whole) :])
        ]

    def write(
        self,
        index: int,
        result: Diarization | Segmentation,
        *,
        exclusive: bool = False,
        recipe: str | None = None,
    ) -> None:
        """Writes the result of the input at `index`."""
        self._recipes.append(recipe)
        result = prepare(result)
        has_vectors = any(speaker.vector is not None for speaker in result.speakers.values())
        for destination in (destinations := self._plan(index)):
            if destination in self._done:
                continue
            format, path, shared, _ = destination
            vectors = format == "json" and (self._embeddings or (self._correction and has_vectors))
            if vectors:
                self._private.add(destination)
            folder = path.parent if path else "."
            named = result
            if shared and format == "rttm":
                named = replace(result, file=self._rttm_files[index])
            content = write(named, format, exclusive, self._min_gap, vectors, folder)
            if shared:
                first = destination not in self._shared
                content = _continuing(str(content), format, result.file, first=first)
                self._shared[destination].write(encoded(content) if path else b"")
            if path is None:
                self._print(str(content), alone=len(destinations) == 1)
            elif not shared:
                self._save(destination, encoded(content), [recipe])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        for destination, spool in self._shared.items():
            with spool:
                if kind is None:
                    self._save(destination, spool, self._recipes)

    def _print(self, text: str, *, alone: bool) -> None:
        try:
            if text:
                echo(text.removesuffix("\n"))
        except OSError as error:
            if alone or not is_closed_pipe(error):  # or else `| head` would cost the files
                raise
            drop_output()

    def _save(
        self, to: Destination, data: bytes | IO[bytes], recipes: Sequence[str | None]
    ) -> None:
        if to.path and not self._holds(to, recipes):
            self._guard.write(to.path, data, typed=to.typed, private=to in self._private)
            if all(recipes):
                self._guard.vouch(to.path, self._recipe(to, recipes), typed=to.typed)

    def _holds(self, to: Destination, recipes: Sequence[str | None]) -> bool:
        known = self._resume and all(recipes)
        return bool(known and to.path and self._guard.holds(to.path, self._recipe(to, recipes)))

    def _recipe(self, to: Destination, recipes: Sequence[str | None]) -> str:
        return fingerprint(to.format, self._min_gap, self._embeddings, *recipes)


def _continuing(text: str, format: str, file: str, *, first: bool) -> str:
    """One recording's part of an output that holds several."""
    if format == "text":
        return "\n" * (not first) + f"# {printable(file)}\n{text}"
    return text.partition("\n")[2] if format in ("csv", "summary") and not first else text
