"""`voice-detect cluster`."""

from typing import Any

import click

from ...models.loader import Runtime
from ...speakers import grouping
from .. import options
from ..console import Failures, echo, echo_json, printable, progress_bar


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FOLDER|VECTORS.npz")
@click.option("--check", is_flag=True, help="Take the folders as labels, and list the mistakes.")
@click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="Merge groups from this mean cosine up.  [default: fitted to the case]",
)
@options.speech_options()
def cluster(
    files: tuple[str, ...],
    check: bool,
    as_json: bool,
    reading: options.Inputs,
    runtime: Runtime,
    **keywords: Any,
) -> None:
    """Group unlabelled clips by speaker.

    It also takes several files or folders, or a list. VECTORS.npz is what embed wrote. A bad clip
    is reported and left out; the exit status is then 2.
    """

    def show(record: dict[str, Any], *cells: object) -> None:
        echo_json(record) if as_json else echo("\t".join(map(printable, cells)))

    clips = files[0] if len(files) == 1 else files
    with Failures() as failures, progress_bar() as progress:
        keywords |= {**reading.keywords, **runtime, "progress": progress, "on_error": failures.add}
        if not check:
            for label in grouping.cluster(clips, **keywords):
                show(vars(label), label.file, label.speaker, f"{label.confidence:.3f}")
            return
        found = grouping.check_labels(clips, **keywords)
        for clip in found.misfits:
            show(vars(clip), clip.file, f"fits {clip.fits or 'no folder'}", clip.confidence)
        for folders in found.same_person:
            show({"same_person": folders}, "one person:", *folders)
