"""`voice-detect embed` and `dump`."""

import click

from ...audio import Source
from ...audio.guard import check_outputs
from ...errors import AudioError
from ...models import dump as stages
from ...models.encoder import Encoder
from ...models.loader import Runtime
from ...scoring.embeddings import output_format, save_array
from .. import options
from ..console import Failures, echo, echo_json, printable, progress_bar


@click.command()
@options.files_argument
@click.option("-o", "--output", metavar="FILE", help="Save the vectors as .npy or .npz.")
@click.option("--raw", is_flag=True, help="The network's own vectors, not ones of unit length.")
@options.json_option
@options.model_option()
@options.reading_options
@options.runtime_options()
def embed(
    files: tuple[str, ...],
    output: str | None,
    raw: bool,
    as_json: bool,
    model: str,
    reading: options.Inputs,
    runtime: Runtime,
) -> None:
    """Turn each clip into a speaker vector.

    FILE may also be a folder, or a list (.txt, .lst) with one path on each line. Results keep the
    order of the inputs. A bad file is reported and the rest go on; the exit status is then 2.
    """
    clips = list(map(Source, reading.clips(files, folders=True)))
    names = [clip.name for clip in clips]
    if output is not None:
        suffix = output_format(output)
        check_outputs([output], [*files, *names, model])
    encoder = Encoder(model, **runtime)
    results = []
    with Failures() as failures, progress_bar() as progress:
        for done, (clip, result) in enumerate(encoder.embed_sources(clips, raw=raw), 1):
            progress(done, len(clips))
            if output is not None:
                results.append(result)
            if isinstance(result, AudioError):
                failures.add(result)
            elif as_json or output is None:
                numbers = [f"{value:.9g}" for value in result.tolist()]  # all of a float32
                if as_json:
                    vector = list(map(float, numbers))
                    echo_json(
                        {
                            "file": clip.name,
                            "model": encoder.name,
                            "embedding": vector,
                            "notes": clip.notes,
                        }
                    )
                else:
                    echo(f"{printable(clip.name)}\t{' '.join(numbers)}")
        if output is not None and failures.count < len(clips):
            embeddings = encoder.collect(clips, results, raw=raw)
            if suffix == ".npy" and len(files) == 1 and names == list(files):
                save_array(output, embeddings[0])
            else:
                embeddings.save(output)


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
