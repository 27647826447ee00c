"""Times every command, as a whole process and as its Python call, on a small and a large input.

Words after DATA select the rows that start with them. A job that cannot run here, for want of a
model or an extra, gets a dash, and its error is printed.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import voice_detect as vd
from markdown_tables import Row, Table, add_write_option, duration
from speed.inputs import SAMPLES, Inputs
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.native import default_threads

A = SAMPLES / "a2.flac"
_CHECKPOINTS = (
    "build/models/checkpoints/campplus/campplus_cn_en_common.pt",
    "build/gates/age-gender-reduced/model.safetensors",
)
_PATIENCE = 0.5  # seconds, for which a quick job is repeated


@dataclass(frozen=True)
class Job:
    title: str
    sizes: str
    line: str | None  # formatted with the inputs as i, the clip A as a, and the options as o
    call: Callable[[Inputs], object]


def live(inputs: Inputs) -> None:
    stream, samples = vd.Diarizer().stream(), load(inputs.talk)
    for block in np.array_split(samples, 10 * len(samples) // SAMPLE_RATE):
        stream.feed(block)
    stream.finish()


def voices(inputs: Inputs, act: Callable[[vd.Registry], object]) -> None:
    with vd.Registry.open(inputs.gallery) as registry:
        act(registry)


def enroll_and_remove(registry: vd.Registry) -> None:
    registry.enroll("y", A, force=True)
    registry.remove("y")


def edit(inputs: Inputs, suffix: str) -> None:
    vd.save(vd.load_result(inputs.result).assign(60, 90, "Ann"), f"out.{suffix}")


def jobs(options: argparse.Namespace) -> Iterator[Job]:
    clip, passage, talk, recording = "4 s; 5 min", "30 s; 2 min", "30 s; 5 min", "30 s; 1 h"
    folder, gallery = "16 clips; 320", "10 voices; 100,000"
    trials, hours = "2,000 trials; 500,000", "6 min; 10 h"
    yield Job("embed", clip, "embed {i.clip}", lambda i: vd.embed(i.clip))
    yield Job(
        "embed FOLDER",
        folder,
        "embed {i.speakers} -o out.npz",
        lambda i: vd.Batch(i.speakers).embed(),
    )
    yield Job("verify", clip, "verify {a} {i.clip}", lambda i: vd.verify(A, i.clip))
    yield Job("vad", recording, "vad {i.recording}", lambda i: vd.vad(i.recording))
    yield Job("diarize", recording, "diarize {i.recording}", lambda i: vd.diarize(i.recording))
    yield Job("diarize --live", talk, "diarize {i.talk} --live", live)
    yield Job(
        "diarize --transcribe",
        passage,
        "diarize {i.passage} --transcribe --whisper {o.whisper} --language en",
        lambda i: vd.Transcriber(options.whisper, language="en").transcribe(i.passage),
    )
    yield Job(
        "split",
        recording,
        "split {i.recording} -o {fresh}",
        lambda i: list(vd.split(i.recording, tempfile.mkdtemp(dir="."))),
    )
    yield Job("cluster", folder, "cluster {i.speakers}", lambda i: vd.cluster(i.speakers))
    for suffix in "json", "srt", "html", "docx":
        line = "edit {i.result} --assign 60-90=Ann -o out." + suffix
        yield Job(f"edit -o X.{suffix}", hours, line, partial(edit, suffix=suffix))
    yield Job(
        "vd.assign_speakers",
        hours,
        None,
        lambda i: vd.assign_speakers(vd.load_result(i.rttms[0]), i.transcript),
    )
    yield Job(
        "Registry.enroll_vectors", gallery, None, lambda i: vd.Registry().enroll_vectors(i.people)
    )
    yield Job(
        "enroll",
        gallery,
        "enroll x {a} --replace --voices {i.gallery}",
        partial(voices, act=lambda registry: registry.enroll("x", A, existing="replace")),
    )
    yield Job(
        "identify",
        gallery,
        "identify {a} --voices {i.gallery}",
        partial(voices, act=lambda registry: registry.identify(A)),
    )
    yield Job(
        "Registry.identify_vector",
        gallery,
        None,
        lambda i: i.registry.identify_vector(i.people["person 7"]),
    )
    yield Job(
        "voices list",
        gallery,
        "voices list --voices {i.gallery}",
        lambda i: vd.Roster(i.gallery).voices,
    )
    yield Job("Registry.enroll, .remove", gallery, None, partial(voices, act=enroll_and_remove))
    yield Job(
        "analyze",
        passage,
        "analyze {i.passage} -m {o.emotion}",
        lambda i: vd.analyze(i.passage, model=options.emotion),
    )
    yield Job(
        "spoof",
        passage,
        "spoof {i.passage} -m {o.spoof}",
        lambda i: vd.spoof(i.passage, model=options.spoof),
    )
    yield Job(
        "evaluate verification",
        trials,
        "evaluate verification {i.trials} --vectors {i.vectors[0]}",
        lambda i: vd.evaluate_verification(i.trials, vectors=i.vectors[0]),
    )
    yield Job(
        "evaluate verification, two models",
        trials,
        "evaluate verification {i.trials} --vectors {i.vectors[0]} --vectors {i.vectors[1]}",
        lambda i: vd.evaluate_verification(i.trials, vectors=i.vectors),
    )
    yield Job(
        "evaluate diarization",
        hours,
        "evaluate diarization {i.rttms[0]} {i.rttms[1]} --collar 0.5",
        lambda i: vd.evaluate_diarization(i.rttms[0], i.rttms[1], collar=0.5),
    )
    yield Job(
        "calibrate",
        trials,
        "calibrate {i.trials} --vectors {i.vectors[0]}",
        lambda i: vd.calibrate(i.trials, vectors=i.vectors[0]),
    )
    yield Job(
        "tune", "5 min; 20 min", "tune {i.labelled} -o out.json", lambda i: vd.tune(i.labelled)
    )
    yield Job("models list", "-", "models list", lambda i: vd.list_models())
    yield Job(
        "convert",
        "28 MB; 162 MB",
        "convert {i.checkpoint} -o out.gguf",
        lambda i: vd.convert_checkpoint(i.checkpoint, "out.gguf"),
    )
    yield Job(
        "dump",
        passage,
        "dump {i.passage} -o out.gguf",
        lambda i: vd.dump(i.passage, "out.gguf"),
    )


def command(line: str, inputs: Inputs, options: argparse.Namespace) -> None:
    fields = {"i": inputs, "a": A, "o": options, "fresh": tempfile.mkdtemp(dir=".")}
    words = [word.format(**fields) for word in shlex.split(line)]
    done = subprocess.run([sys.executable, "-m", "voice_detect.cli", *words], capture_output=True)
    if done.returncode > 1:  # 1 is a verdict
        raise vd.VoiceDetectError(done.stderr.decode().strip())


def timed(work: Callable[[], object], inputs: Inputs, *, cold: bool = False) -> str:
    """The best run. One that made an input does not count, nor the first if it is `cold`."""
    times: list[float] = []
    try:
        while sum(times) < _PATIENCE and len(times) < 9:
            made, start = len(vars(inputs)), time.perf_counter()
            work()
            if len(vars(inputs)) == made and not cold:
                times.append(time.perf_counter() - start)
            cold = False
    except vd.VoiceDetectError as error:
        print(error, file=sys.stderr)
        return "-"
    return duration(min(times))


def row(job: Job, sizes: list[Inputs], options: argparse.Namespace) -> Row:
    cells = []
    for inputs in sizes[: 1 + (";" in job.sizes)]:
        if job.line:
            job.line.format(i=inputs, a=A, o=options, fresh="")  # makes the inputs
        cells.append(
            timed(partial(command, job.line, inputs, options), inputs) if job.line else "-"
        )
        cells.append(timed(partial(job.call, inputs), inputs, cold=not inputs.large))
    return [f"`{job.title}`", job.sizes, *cells, *["-"] * (4 - len(cells))]


def main() -> None:
    def absolute(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=absolute, help="with speakers, conversations and meetings")
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--whisper", type=absolute, default="build/models/checkpoints/whisper-tiny")
    parser.add_argument(
        "--checkpoints", type=absolute, nargs=2, default=list(map(absolute, _CHECKPOINTS))
    )
    parser.add_argument("--emotion", type=absolute, default="build/weights/emotion.gguf")
    parser.add_argument("--spoof", type=absolute, default="build/weights/aasist.gguf")
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    add_write_option(parser)
    options = parser.parse_intermixed_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
    warnings.simplefilter("ignore")
    every = list(jobs(options))
    table = Table(
        "commands",
        "Command | Small; large | Small, command | Python | Large, command | Python",
        keys=1,
        order=[f"`{job.title}`" for job in every],
    )
    with (
        tempfile.TemporaryDirectory() as small,
        tempfile.TemporaryDirectory() as large,
        chdir(small),
    ):
        each = zip((small, large), options.checkpoints, strict=True)
        sizes = [Inputs(options.data, Path(at), at == large, file) for at, file in each]
        chosen = (job for job in every if job.title.startswith(tuple(options.names)))
        rows = (row(job, sizes[: 2 - options.small], options) for job in chosen)
        table.report(rows, write=options.write, setup=f"{default_threads()} threads")


if __name__ == "__main__":
    main()
