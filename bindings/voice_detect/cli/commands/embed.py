"""`voice-detect embed` and `dump`."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click

from ...arrays import Float32
from ...audio.guard import Guard
from ...batch.jobs import Embedded, Embedding
from ...batch.run import Run
from ...files import remove_partials
from ...models import dump as stages
from ...models.encoder import Encoder
from ...models.loader import Runtime
from ...scoring.embeddings import ModelIdentity, output_format, save_vectors
from .. import options
from ..batches import Batching, batch_options
from ..console import echo, echo_json, printable


@click.command()
@options.files_argument
@click.option("-o", "--output", metavar="FILE", help="Save the vectors as .npy or .npz.")
@click.option("--raw", is_flag=True, help="The network's own vectors, not ones of unit length.")
@options.json_option
@options.model_option()
@options.reading_options
@batch_options
@options.runtime_options()
def embed(
    files: tuple[str, ...],
    output: str | None,
    raw: bool,
    as_json: bool,
    model: str,
    reading: options.Inputs,
    batching: Batching,
    runtime: Runtime,
) -> None:
    """Turn each clip into a speaker vector.

    FILE may also be a folder, or a list (.txt, .lst) with one path on each line. Results keep the
    order of the inputs. A bad file is reported and the rest go on; the exit status is then 2.
    """
    clips = reading.clips(files, folders=True)
    names = [clip.name for clip in clips]
    if output is not None:
        output_format(output)
        Guard([*files, *names, model]).check(typed=[output])
    encoder = Encoder(model, **runtime)

    def vectors(run: Run[Embedded]) -> Iterator[tuple[int, Float32]]:
        for at, result in run.results():
            if as_json or output is None:
                _echo_vector(names[at], result, encoder.name, as_json)
            yield at, result.vector

    with batching.run(Embedding(encoder, raw), clips, [] if output is None else [output]) as run:
        found = vectors(run)
        if output is None:
            deque(found, maxlen=0)
            return
        recipe = run.recipe() if len(clips) > 1 or run.resume else None
        if run.resume:
            remove_partials([output])
            if not as_json and Guard().holds(Path(output), recipe):
                return
        if first := next(found, None):  # or else all inputs were bad
            is_one_file = len(files) == 1 and names == list(files)
            shape = (encoder.dimensions,) if is_one_file else (len(names), encoder.dimensions)
            origin = ModelIdentity(encoder.name, encoder.network.identity)
            save_vectors(output, names, chain([first], found), shape, origin, raw)
        if not run.errors:
            Guard().vouch(Path(output), recipe, typed=True)


def _echo_vector(file: str, result: Embedded, model: str, as_json: bool) -> None:
    numbers = [f"{value:.9g}" for value in result.vector.tolist()]  # all of a float32
    if as_json:
        vector = list(map(float, numbers))
        echo_json({"file": file, "model": model, "embedding": vector, "notes": result.notes})
    else:
        echo(f"{printable(file)}\t{' '.join(numbers)}")


@click.command()
@click.argument("file")
@click.option("-o", "--output", required=True, metavar="FILE", help="The GGUF file to write.")
@options.json_option
@options.model_option("Any network")
@options.reading_options
@options.runtime_options()
def dump(
    file: str,
    output: str,
    as_json: bool,
    model: str,
    reading: options.Inputs,
    runtime: Runtime,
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
