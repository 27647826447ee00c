"""What `diarize` and `vad` share: the options that choose outputs, and the writing of them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import click

from ..files import StrPath, write_text
from ..formats.render import FORMATS, READING_GAP, render
from ..models.segmentation import Segmentation
from ..results import Diarization
from . import options
from .console import echo, printable
from .destinations import Destination, plan


@dataclass
class Choice:
    """The values of --format, --json, --output and --min-gap."""

    formats: Sequence[str]
    as_json: bool
    outputs: Sequence[str]
    min_gap: float | None

    def __post_init__(self) -> None:
        names = [name.strip().lower() for given in self.formats for name in given.split(",")]
        self.formats = list(dict.fromkeys(names + ["json"] * self.as_json))
        if unknown := [name for name in names if name not in FORMATS]:
            raise click.UsageError(f"--format takes {', '.join(FORMATS)}, not {unknown[0]!r}")
        if self.min_gap is not None and not 0 <= self.min_gap < math.inf:
            raise click.UsageError(f"--min-gap takes zero or more seconds, not {self.min_gap}")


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
    min_gap=click.option(
        "--min-gap",
        type=float,
        metavar="SECONDS",
        help="Join turns across shorter pauses.  "
        f"[default: 0 in rttm, json and csv; else {READING_GAP:g}]",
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
        embeddings: bool = False,
    ) -> None:
        self._plan = plan(files, choice.formats, choice.outputs, keep=keep)
        if embeddings and all(each.format != "json" for each in self._plan[0]):
            raise click.UsageError("--embeddings needs the json format")
        self._min_gap, self._embeddings = choice.min_gap, embeddings
        self._shared: dict[Destination, list[str]] = defaultdict(list)

    def write(self, index: int, result: Diarization | Segmentation, **view: Any) -> None:
        """Writes the result of the input at `index`."""
        for destination in self._plan[index]:
            format, path, shared = destination
            view |= {"min_gap": self._min_gap, "embeddings": self._embeddings and format == "json"}
            text = render(result, format, folder=path.parent if path else ".", **view)
            if shared:
                text = _continuing(text, format, result.file, first=not self._shared[destination])
                self._shared[destination].append(text if path else "")
            if path is None:
                if text:
                    echo(text.removesuffix("\n"))
            elif not shared:
                self._save(path, format, text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        for (format, path, _), texts in self._shared.items():
            if kind is None and path:
                self._save(path, format, "".join(texts))

    def _save(self, path: Path, format: str, text: str) -> None:
        write_text(path, text, private=self._embeddings and format == "json")


def _continuing(text: str, format: str, file: str, *, first: bool) -> str:
    """One recording's part of an output that holds several."""
    if format == "text":
        return "\n" * (not first) + f"# {printable(file)}\n{text}"
    return text.partition("\n")[2] if format == "csv" and not first else text
