"""Times default `diarize` against another installation of voice-detect, and against sherpa-onnx.

Each folder holds one kind of recording. The contenders take turns on each file.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import voice_detect as vd
from markdown_tables import Row, Table, add_write_option, duration
from speed.inputs import write_wav
from speed.timing import Task, race
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.audio.listing import audio_files

OTHER = Table("diarize-other", "Recordings | Threads | Before | Now | Lead", keys=2)
SHERPA = Table(
    "diarize-sherpa", "Recordings | Threads | sherpa-onnx | voice-detect | Lead | By file", keys=2
)

# Diarizes each file that it is told of, and answers with an empty line.
_SERVER = """
import sys, voice_detect as vd
diarizer = vd.Diarizer(threads=int(sys.argv[1]))
for line in sys.stdin:
    diarizer.diarize(line.rstrip("\\n"))
    print(flush=True)
"""


@contextmanager
def serve(python: str, threads: int, environment: dict[str, str]) -> Iterator["partial[None]"]:
    line, pipe = [python, "-P", "-c", _SERVER, str(threads)], subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, env=environment) as server:
        yield partial(_ask, server)


def _ask(server: "subprocess.Popen[str]", file: str) -> None:
    assert server.stdin and server.stdout
    print(file, file=server.stdin, flush=True)
    if not server.stdout.readline():
        raise RuntimeError(f"{server.args!r} stopped at {file}")


def some_files(folder: Path, minutes: float) -> dict[str, float]:
    """Files from all over the folder until they last that long, each with its seconds."""
    files, chosen = audio_files(folder), dict[str, float]()
    for index in np.random.default_rng(0).permutation(len(files)):
        if sum(chosen.values()) < 60 * minutes:
            chosen[files[index]] = len(load(files[index])) / SAMPLE_RATE
    return chosen


def totals(races: Sequence[dict[str, Task]], seconds: float, rounds: int) -> list[str]:
    """Both speeds, the second's lead, and its range over the races."""
    times = np.array([list(race(tasks, seconds=0, rounds=rounds).values()) for tasks in races])
    total, leads = times.sum(axis=0), times[:, 0] / times[:, 1]
    speeds = [f"{seconds / each:.0f}x real time" for each in total]
    return [*speeds, f"{total[0] / total[1]:.2f}x", f"{leads.min():.0f} to {leads.max():.0f}x"]


def against_other(python: str, sets: dict[str, dict[str, float]], threads: int) -> Iterator[Row]:
    """With the models loaded, from the files."""
    own = dict(os.environ)
    theirs = {name: value for name, value in own.items() if name != "PYTHONPATH"}
    with serve(python, threads, theirs) as before, serve(sys.executable, threads, own) as now:
        for name, files in sets.items():
            races: list[dict[str, Task]] = [
                {"before": partial(before, file), "now": partial(now, file)} for file in files
            ]
            yield [name, str(threads), *totals(races, sum(files.values()), rounds=3)[:3]]


def against_sherpa(weights: Path, sets: dict[str, dict[str, float]], threads: int) -> Iterator[Row]:
    """With the models loaded and the audio decoded, and then as whole processes."""
    from speed import networks, sherpa_diarize
    from speed.export import exported

    segmentation, encoder = (
        str(exported(name, weights, [], networks.fixed_samples(name)).onnx)
        for name in ("segmentation", "campplus")
    )
    sherpa, diarizer = (
        sherpa_diarize.load(segmentation, encoder, threads),
        vd.Diarizer(threads=threads),
    )
    ours = partial(diarizer.diarize, sample_rate=SAMPLE_RATE)
    for name, files in sets.items():
        races: list[dict[str, Task]] = [
            {"sherpa": partial(sherpa.process, samples), "ours": partial(ours, samples)}
            for samples in map(load, files)
        ]
        yield [name, str(threads), *totals(races, sum(files.values()), rounds=2)]

    for name, files in sets.items():
        slow, quick = whole_processes(segmentation, encoder, list(files), threads)
        times = duration(slow), duration(quick)
        yield [f"{name}, 30 s as a process", str(threads), *times, f"{slow / quick:.2f}x", "-"]


def whole_processes(segmentation: str, encoder: str, files: list[str], threads: int) -> list[float]:
    """Seconds from start to exit on a WAV of the first 30 s: sherpa-onnx's, then ours."""
    from speed import sherpa_diarize

    with tempfile.TemporaryDirectory() as folder:
        speech = np.concatenate([load(file) for file in files])
        clip = write_wav(Path(folder, "clip.wav"), np.resize(speech, 30 * SAMPLE_RATE))
        lines = {
            "sherpa": ["-P", sherpa_diarize.__file__, segmentation, encoder, clip, threads],
            "ours": ["-m", "voice_detect.cli", "diarize", clip, "--threads", threads],
        }
        run = partial(subprocess.run, check=True, capture_output=True)
        tasks = {k: partial(run, [sys.executable, *map(str, line)]) for k, line in lines.items()}
        return list(race(tasks, seconds=0, rounds=5).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--other", metavar="PYTHON", help="the other installation's interpreter")
    parser.add_argument("--sherpa", type=Path, metavar="FOLDER", help="as for speed.bench")
    parser.add_argument("--minutes", type=float, default=3, help="of audio from each folder")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    add_write_option(parser)
    args = parser.parse_args()
    if not (args.other or args.sherpa):
        parser.error("give --other, --sherpa or both")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
    sets = {folder.name: some_files(folder, args.minutes) for folder in args.folders}
    if args.other:
        rows = (row for count in args.threads for row in against_other(args.other, sets, count))
        OTHER.report(rows, write=args.write)
    if args.sherpa:
        rows = (row for count in args.threads for row in against_sherpa(args.sherpa, sets, count))
        SHERPA.report(rows, write=args.write)


if __name__ == "__main__":
    main()
