"""Times verify, identify and evaluate, as Python calls and as whole processes."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import voice_detect as vd
from markdown_tables import Row, Table, add_write_option, duration
from voice_detect.native import default_threads

SAMPLES = Path(__file__).parents[2] / "samples"
A, B = SAMPLES / "a1.flac", SAMPLES / "a2.flac"
TABLE = Table("voice-jobs", "Job | Time", keys=1)


def timed(title: str, work: Callable[[], object], repeats: int = 3) -> Row:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return [title, duration(statistics.median(times))]


def command(*args: object) -> Callable[[], object]:
    line = [sys.executable, "-m", "voice_detect.cli", *map(str, args)]
    return lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL)


def verify(scratch: Path) -> Iterator[Row]:
    yield timed("`vd.verify`", lambda: vd.verify(A, B), 9)
    yield timed("`voice-detect verify`", command("verify", A, B), 5)


def identify(scratch: Path, count: int = 100_000) -> Iterator[Row]:
    vectors = np.random.default_rng(0).standard_normal((count, 192), np.float32)
    people = {f"person {n}": vector for n, vector in enumerate(vectors)}
    memory, file = vd.Registry(), vd.Registry.open(path := scratch / "voices.db")
    yield timed("`enroll_vectors` of the whole gallery", lambda: memory.enroll_vectors(people), 1)
    file.enroll_vectors(people)
    yield timed("`identify_vector`, in memory", lambda: memory.identify_vector(vectors[7]), 50)
    yield timed("`identify_vector`, from a file", lambda: file.identify_vector(vectors[7]), 50)
    yield timed("`identify`, in memory", lambda: memory.identify(A), 9)
    yield timed("`voice-detect identify`", command("identify", A, "--voices", path))
    yield timed("`voice-detect enroll`", command("enroll", "x", A, "--replace", "--voices", path))
    yield timed("`voice-detect voices list`", command("voices", "list", "--voices", path), 1)
    yield timed(
        "`voice-detect voices remove`", command("voices", "remove", "x", "--voices", path), 1
    )


def evaluate(
    scratch: Path, trials: int = 500_000, speakers: int = 1250, clips: int = 100
) -> Iterator[Row]:
    """About the size of VoxCeleb1-E, with an EER near 1%."""
    random = np.random.default_rng(0)
    names = [f"id{10000 + s}/video/{c:05}.wav" for s in range(speakers) for c in range(clips)]
    centres = random.standard_normal((speakers, 192), np.float32).repeat(clips, axis=0)
    for model, noise in ("a", 1.45), ("b", 1.5):
        rows = centres + noise * random.standard_normal(centres.shape, np.float32)
        vd.Embeddings(names, rows, model, model, raw=True).save(scratch / f"{model}.npz")
    drawn = vd.evaluate_verification(scratch / "a.npz", trials=trials).trials
    pairs = zip(drawn.same, drawn.left, drawn.right, strict=True)
    (path := scratch / "trials.txt").write_text(
        "".join(f"{int(same)} {names[a]} {names[b]}\n" for same, a, b in pairs)
    )
    line = ["evaluate", "verification", path, "--vectors", scratch / "a.npz"]
    outputs = ["-o", scratch / "scores.tsv", "--det", scratch / "det.svg"]
    second = ["--vectors", scratch / "b.npz"]
    yield timed("`voice-detect evaluate verification`", command(*line), 1)
    yield timed("the same, with the scores and the plot", command(*line, *outputs), 1)
    yield timed("the same, for two models with the bootstrap", command(*line, *second), 1)
    yield timed("`voice-detect calibrate`", command("calibrate", *line[2:]), 1)


def main() -> None:
    jobs: dict[str, Callable[[Path], Iterator[Row]]] = {
        job.__name__: job for job in (verify, identify, evaluate)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    add_write_option(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = jobs[args.job](Path(folder))
        TABLE.report(rows, write=args.write, setup=f"{default_threads()} threads")


if __name__ == "__main__":
    main()
