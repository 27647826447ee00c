"""`voice-detect embed` and `dump`."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from ...audio.guard import Guard
from ...batch.jobs import Embedded, Embedding
from ...batch.stamps import combined
from ...files import remove_partials
from ...models import dump as stages
from ...models.encoder import Encoder
from ...models.loader import Runtime
from ...scoring.embeddings import output_format, save_array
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
        suffix, guard = output_format(output), Guard([*files, *names, model])
        guard.check(typed=[output])
    job = Embedding(Encoder(model, **runtime), raw)

    def printed(found: Iterable[tuple[int, Embedded]]) -> Iterator[tuple[int, Embedded]]:
        for at, result in found:
            numbers = [f"{value:.9g}" for value in result.vector.tolist()]  # all of a float32
            if as_json:
                vector = {"embedding": list(map(float, numbers)), "notes": result.notes}
                echo_json({"file": names[at], "model": job.encoder.name} | vector)
            else:
                echo(f"{printable(names[at])}\t{' '.join(numbers)}")
            yield at, result

    with batching.run(job, clips, [] if output is None else [output]) as run:
        found = printed(run.results()) if as_json or output is None else run.results()
        if output is None:
            deque(found, maxlen=0)
            return
        recipe = combined(run.keys) if len(clips) > 1 or batching.resume else None
        if batching.resume:
            remove_partials([output])
            if recipe and not as_json and guard.holds(Path(output), recipe):
                return
        embeddings = job.collect(clips, found, run.errors)
        if len(run.errors) == len(clips):
            return
        if suffix == ".npy" and len(files) == 1 and names == list(files):
            save_array(output, embeddings[0])
        else:
            embeddings.save(output)
        if recipe and not run.errors:
            guard.vouch(Path(output), recipe, typed=True)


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
