"""`voice-detect convert`: a checkpoint to GGUF."""

from dataclasses import asdict

import click

from ...convert.settings import show
from ...store.checkpoints import convert_checkpoint, inspect_checkpoint
from .. import options
from ..console import echo, echo_json, printable


@click.command()
@click.argument("checkpoint")
@click.option("-o", "--output", metavar="X.gguf", help="The file to write.")
@click.option(
    "--set",
    "pairs",
    multiple=True,
    metavar="KEY=VALUE",
    help="State what the tensors do not show, as in dilations=1,2,3,4,1. May be repeated.",
)
@click.option("--inspect", is_flag=True, help="List the tensors, and write nothing.")
@options.json_option
def convert(
    checkpoint: str, output: str | None, pairs: tuple[str, ...], inspect: bool, as_json: bool
) -> None:
    """Convert a torch, safetensors or NeMo checkpoint to GGUF. Nothing in it is executed.

    The tensors give the architecture and its sizes. The rest comes from --set, then from the
    toolkit's files beside the checkpoint, such as config.json or hyperparams.yaml.
    Whatever was assumed is printed, under the keys that --set takes.
    """
    if inspect and not (output or pairs):
        _list_tensors(checkpoint, as_json)
        return
    if inspect or not output:
        raise click.UsageError("give either -o X.gguf, or --inspect without -o and --set")
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise click.UsageError(f"--set takes KEY=VALUE, not {malformed[0]!r}")
    settings = {key.strip(): value.strip() for key, value in (p.split("=", 1) for p in pairs)}
    result = convert_checkpoint(checkpoint, output, settings=settings)
    if as_json:
        fields = asdict(result)
        echo_json({"file": checkpoint, "output": str(fields.pop("path")), **fields})
        return
    echo(f"{printable(output)}: {result.architecture}, {result.parameters:,} parameters")
    for label, values in (("configured", result.configured), ("assumed", result.assumed)):
        if values:
            echo(printable(f"{label}: " + " ".join(f"{k}={show(v)}" for k, v in values.items())))


def _list_tensors(checkpoint: str, as_json: bool) -> None:
    tensors = inspect_checkpoint(checkpoint)
    if as_json:
        echo_json({"file": checkpoint, "tensors": [asdict(tensor) for tensor in tensors]})
        return
    width = min(max((len(tensor.name) for tensor in tensors), default=0), 80)
    for tensor in tensors:
        echo(f"{printable(tensor.name):{width}}  {tensor.dtype:8}  {list(tensor.shape)}")
