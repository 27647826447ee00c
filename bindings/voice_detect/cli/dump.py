"""`voice-detect dump`."""

import click

from ..networks import stages
from . import options
from .console import echo, echo_json


@click.command()
@click.argument("file")
@click.option("-o", "--output", required=True, metavar="FILE", help="The GGUF file to write.")
@options.json_option
@click.option(
    "-m",
    "--model",
    default="campplus",
    show_default=True,
    metavar="MODEL",
    help="Any network: a catalog name or a GGUF path.",
)
@options.reading_options
@options.runtime_options()
def dump(
    file: str,
    output: str,
    as_json: bool,
    model: str,
    reading: options.Reading,
    runtime: options.Runtime,
) -> None:
    """Write the stages of one run, to compare with a reference."""
    [clip] = reading.clips([file])
    written = stages.dump(clip, output, model=model, **runtime)
    shapes = {name: list(values.shape) for name, values in written.items()}
    if as_json:
        echo_json({"file": file, "model": model, "output": output, "stages": shapes})
    else:
        for name, shape in shapes.items():
            echo(f"{name}\t{shape}")
