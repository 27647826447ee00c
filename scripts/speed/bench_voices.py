"""Times verify, identify and evaluate, as Python calls and as whole processes."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import voice_detect as vd

SAMPLES = Path(__file__).parents[2] / "samples"
A, B = SAMPLES / "a1.flac", SAMPLES / "a2.flac"


def show(title: str, work: Callable[[], object], repeats: int = 3) -> None:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"{title:58}{statistics.median(times) * 1000:9.1f} ms", flush=True)


def command(*args: object) -> Callable[[], object]:
    line = [sys.executable, "-m", "voice_detect.cli", *map(str, args)]
    return lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL)


def verify(scratch: Path) -> None:
    show("vd.verify, two clips of 4 s", lambda: vd.verify(A, B), 9)
    show("verify", command("verify", A, B), 5)


def identify(scratch: Path, count: int = 100_000) -> None:
    vectors = np.random.default_rng(0).standard_normal((count, 192), np.float32)
    people = {f"person {n}": vector for n, vector in enumerate(vectors)}
    memory, file = vd.Registry(), vd.Registry.open(path := scratch / "voices.db")
    show(f"enroll_vectors, {count:,} voices in memory", lambda: memory.enroll_vectors(people), 1)
    file.enroll_vectors(people)
    show("identify_vector, in memory", lambda: memory.identify_vector(vectors[7]), 50)
    show("identify_vector, from a file", lambda: file.identify_vector(vectors[7]), 50)
    show("identify, a clip of 4 s, in memory", lambda: memory.identify(A), 9)
    show("identify", command("identify", A, "--voices", path))
    show("enroll", command("enroll", "x", A, "--replace", "--voices", path))
    show("voices list", command("voices", "list", "--voices", path), 1)
    show("voices remove", command("voices", "remove", "x", "--voices", path), 1)


def evaluate(scratch: Path, trials: int = 500_000, speakers: int = 1250, clips: int = 100) -> None:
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
    show(f"evaluate, {trials:,} trials of {len(names):,} vectors", command(*line), 1)
    show("  with the scores and the plot", command(*line, *outputs), 1)
    show("  against a second model", command(*line, "--vectors", scratch / "b.npz"), 1)
    show("calibrate, on the same list", command("calibrate", *line[2:]), 1)


if __name__ == "__main__":
    jobs: dict[str, Callable[[Path], None]] = {f.__name__: f for f in (verify, identify, evaluate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    with tempfile.TemporaryDirectory() as folder:
        jobs[parser.parse_args().job](Path(folder))
