"""What `diarize`, `vad` and `edit` share: the options that choose outputs, and their writing."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import IO, Self

import click

from ..audio.guard import Guard
from ..batch.run import Run
from ..files import StrPath, remove_partials
from ..formats.render import FORMATS, READING_GAP, encoded, format_of, write
from ..results import Diarization
from . import options
from .console import drop_output, echo, is_closed_pipe, printable
from .destinations import Destination, Plan, rttm_files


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
    overwrite=click.option(
        "--overwrite",
        is_flag=True,
        help="In an output folder, also replace files that were corrected, or written by others.",
    ),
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
    ) -> None:
        """A `correction` keeps the vectors that its result has, and later runs leave it alone.

        `roots` are the inputs as they were given: an output folder mirrors those that are folders.
        """
        self._guard = Guard(
            [*files, *roots, *keep], overwrite=choice.overwrite, correction=correction
        )
        self._plan = plan = Plan(files, choice.formats, choice.outputs, self._guard, roots)
        self.are_shared = len(files) > 1 and bool(plan.typed)
        one_rttm = self.are_shared and any(to.format == "rttm" for to in plan.typed)
        self._files = rttm_files(files) if one_rttm else files
        if embeddings and all(to.format != "json" for to in plan.typed + plan.own(0)):
            raise click.UsageError("--embeddings needs the json format")
        for format, path, _ in plan.typed + plan.own(0):  # a missing extra shows before the work
            if isinstance(write(Diarization((), (), {}, 0.0), format), bytes) and not path:
                raise click.UsageError(f"{format} is not text; give a file with -o")
        self._min_gap, self._embeddings, self._correction = choice.min_gap, embeddings, correction
        self._spools: dict[Destination, IO[bytes]] = defaultdict(_spool)
        self._private: set[Destination] = set()
        self._recipe: Callable[[Destination, int], str | None] = lambda to, index: None
        self._resume = False

    def missing(
        self, run: Run[Diarization], *settings: object, linked: bool = False
    ) -> Sequence[int]:
        """The inputs that an output still needs. From now on, each file is marked with its recipe.

        `settings` shape the results after the run. If they are `linked`, each depends on all.
        """
        plan, inputs = self._plan, range(len(run.clips))

        def recipe(to: Destination, index: int) -> str | None:
            at = None if to.typed or linked else index
            return run.recipe(to.format, self._min_gap, self._embeddings, settings, at=at)

        if any(to.path for to in plan.typed + plan.own(0)):
            run.recipe()  # the inputs are stamped before they are read
        self._recipe, self._resume = recipe, run.resume
        if not run.resume:
            return inputs
        remove_partials([*(to.path for to in plan.typed if to.path), *plan.chosen()])
        if not all(self._holds(to, 0) for to in plan.typed):
            return inputs
        plan.typed.clear()
        lacking = [at for at in inputs if not all(self._holds(to, at) for to in plan.own(at))]
        return inputs if linked and lacking else lacking

    def write(self, index: int, result: Diarization, *, exclusive: bool = False) -> None:
        """Writes the result of the input at `index`."""
        has_vectors = any(speaker.vector is not None for speaker in result.speakers.values())
        for to in (destinations := self._plan.typed + self._plan.own(index)):
            format, path, shared = to.format, to.path, to.typed and self.are_shared
            vectors = format == "json" and (self._embeddings or (self._correction and has_vectors))
            if vectors:
                self._private.add(to)
            file = self._files[index] if shared and format == "rttm" else result.file
            options = exclusive, self._min_gap, vectors, path.parent if path else "."
            content = write(replace(result, file=file), format, *options)
            if shared:
                content = _continuing(str(content), format, file, first=to not in self._spools)
                self._spools[to].write(encoded(content) if path else b"")
            if path is None:
                self._print(str(content), alone=len(destinations) == 1)
            elif not shared:
                self._save(to, index, encoded(content))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, stopped: object, *exception: object) -> None:
        for to, spool in self._spools.items():
            with spool:
                if not stopped:
                    self._save(to, 0, spool)

    def _print(self, text: str, *, alone: bool) -> None:
        try:
            if text:
                echo(text.removesuffix("\n"))
        except OSError as error:
            if alone or not is_closed_pipe(error):  # or else `| head` would cost the files
                raise
            drop_output()

    def _save(self, to: Destination, index: int, data: bytes | IO[bytes]) -> None:
        if to.path and not (self._resume and self._holds(to, index)):
            private, recipe = to in self._private, self._recipe(to, index)
            self._guard.write(to.path, data, typed=to.typed, private=private, recipe=recipe)

    def _holds(self, to: Destination, index: int) -> bool:
        return to.path is not None and self._guard.holds(to.path, self._recipe(to, index))


def _spool() -> IO[bytes]:
    import tempfile

    return tempfile.SpooledTemporaryFile(1 << 18)


def _continuing(text: str, format: str, file: str, *, first: bool) -> str:
    """One recording's part of an output that holds several."""
    if format == "text":
        return "\n" * (not first) + f"# {printable(file)}\n{text}"
    return text.partition("\n")[2] if format in ("csv", "summary") and not first else text
