"""--resume and --scheduler, and running a command's batch with one bar and one exit status."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from ..audio import Clip, Monitor
from ..batch.jobs import Job, R
from ..batch.run import Run
from ..files import is_stream
from . import options
from .console import Failures, progress_bar


@dataclass
class Batching:
    resume: bool
    scheduler: str | None

    def __post_init__(self) -> None:
        if self.scheduler is not None:
            if not self.scheduler.strip():
                raise click.UsageError("--scheduler takes an address, such as tcp://host:8786")
            import logging

            logging.getLogger("distributed.client").disabled = True  # it would repeat our error

    @contextlib.contextmanager
    def run(
        self, job: Job[R], clips: Sequence[Clip], outputs: Sequence[str], *, journal: bool = True
    ) -> Iterator[Run[R]]:
        """Write the results inside the block. `outputs` are those of -o, with their folders made.

        A `journal` is kept also without --resume, since nobody plans to be stopped.
        """
        paths = (Path(output) for output in outputs if output != "-")
        path = next((path for path in paths if path.is_dir() or not is_stream(path)), None)
        if self.resume and path is None:
            raise click.UsageError("--resume needs a file or a folder as -o")
        place = None
        if journal and path and len(clips) > 1:
            name = os.fsdecode(os.fsencode(path.name)[:240])  # a name has at most 255 bytes
            place = path / ".resume" if path.is_dir() else path.with_name(f".{name}.resume")
        label, unit = ("", "h") if len(clips) > 1 else (Path(clips[0].name).name, "s")
        with Failures() as failures, progress_bar(label, unit=unit) as progress:
            monitor = Monitor(progress)
            with Run(job, clips, self.scheduler, monitor, failures.add, place, self.resume) as run:
                yield run


# As the argument `batching: Batching`.
batch_options = options.gathered(
    "batching",
    Batching,
    resume=click.option(
        "--resume", is_flag=True, help="Skip what an earlier run has done, unless it has changed."
    ),
    scheduler=click.option(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, with the dask extra."
    ),
)
