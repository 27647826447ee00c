"""Times batches of short files as whole commands: on threads, and on a local Dask cluster."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import distributed
import numpy as np

from markdown_tables import Row, Table, add_write_option
from voice_detect.audio import SAMPLE_RATE, load

SAMPLE = Path(__file__).parents[2] / "samples" / "dialogue.m4a"
OUTPUTS = {"diarize": "all.rttm", "vad": "out/", "embed": "all.npz"}
SCALING = Table("batch-scaling", "Command | Runs on | Files | One | Two | Ratio", keys=2)
GROWTH = Table("batch-growth", "Command | Runs on | Files | Time | Memory | Largest worker", keys=3)
# Prints the command's peak memory. The kernel's own figure for a child counts its parent's.
MEASURED = """
import atexit, re
from voice_detect.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def corpus(folder: Path, count: int, seconds: float) -> Path:
    """WAV files of `seconds` on average, a hundred to a subfolder."""
    speech = (np.tile(load(SAMPLE), 4) * 32767).astype("<i2")
    random = np.random.default_rng(0)
    for at in range(count):
        path = folder / str(count) / str(at // 100) / f"{at}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        length = int(random.uniform(0.5, 1.5) * seconds * SAMPLE_RATE)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(speech[random.integers(len(speech) - length) :][:length].tobytes())
    return folder / str(count)


def timed(command: str, files: Path, flags: list[str]) -> tuple[float, int]:
    """Seconds, and peak KiB."""
    with tempfile.TemporaryDirectory() as scratch:
        line = [sys.executable, "-c", MEASURED, command, str(files), "-o", OUTPUTS[command], *flags]
        start = time.perf_counter()
        peak = int(subprocess.check_output(line, cwd=scratch))
        return time.perf_counter() - start, peak


@contextlib.contextmanager
def cores(on: str, count: int) -> Iterator[tuple[list[str], Any]]:
    """The flags that give a command so many threads or one-thread workers, and the client."""
    if on == "threads":
        yield ["--threads", str(count)], None
        return
    connect: Any = distributed.Client
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with connect(n_workers=count, threads_per_worker=1, **local) as client:
        yield ["--scheduler", client.scheduler.address], client


def scaling(command: str, on: str, scratch: Path, count: int, rounds: int) -> Iterator[Row]:
    files, few = corpus(scratch, count, 10), corpus(scratch, 8, 10)
    times = []
    for number in (1, 2) * rounds:
        with cores(on, number) as (flags, _):
            timed(command, few, flags)  # workers load their models
            times.append(timed(command, files, flags)[0])
    one, two = min(times[::2]), min(times[1::2])
    yield [f"`{command}`", on, f"{count:,}", f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"]


def growth(command: str, on: str, scratch: Path) -> Iterator[Row]:
    for count in (1_000, 10_000):
        with cores(on, 2) as (flags, client):
            seconds, peak = timed(command, corpus(scratch, count, 1.5), flags)
            worker = f"{max(client.run(_peak).values()) >> 10} MiB" if client else ""
        yield [f"`{command}`", on, f"{count:,}", f"{seconds:.1f} s", f"{peak >> 10} MiB", worker]


def _peak() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["scaling", "growth"])
    parser.add_argument("command", choices=OUTPUTS)
    parser.add_argument("on", choices=["threads", "workers"])
    parser.add_argument("--files", type=int, default=1400, help="for scaling")
    parser.add_argument("--rounds", type=int, default=1, help="of which the best counts")
    add_write_option(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        setup = args.command, args.on, Path(scratch)
        if args.measure == "scaling":
            rows = scaling(*setup, args.files, args.rounds)
            SCALING.report(rows, write=args.write, setup="2 cores")
        else:
            GROWTH.report(growth(*setup), write=args.write, setup="2 cores")


if __name__ == "__main__":
    main()
