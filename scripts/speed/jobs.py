"""Whole jobs against sherpa-onnx, with the same two networks."""

import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gates.clips import SAMPLES, SECOND, read_recordings
from markdown_tables import Table
from speed.export import Export

TABLE = Table("jobs", "Job | Threads | sherpa-onnx | voice-detect | Lead", keys=2)

# A child's peak memory starts from its parent's, so a small parent stands between.
_MEASURE = """
import os, sys, time
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)
"""


def embed_process(encoder: Export, thread_counts: Sequence[int]) -> Iterator[list[str]]:
    """From the interpreter's start to its exit, on the first sample as a WAV."""
    (samples,) = read_recordings(SAMPLES[:1])
    command = Path(sys.executable).with_name("voice-detect")
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.wav")
        with wave.open(str(clip), "wb") as file:
            file.setparams((1, 2, SECOND, 0, "NONE", ""))
            file.writeframes((samples * 32768).astype("<i2").tobytes())
        for threads in map(str, thread_counts):
            script = Path(__file__).with_name("sherpa_embed.py")
            commands = [
                [sys.executable, "-P", script, encoder.onnx, clip, threads],
                [command, "embed", clip, "--threads", threads],
            ]
            runs = np.array([[_process(words) for words in commands] for _ in range(7)])
            (sherpa, ours), megabytes = runs[..., 0].min(0), np.median(runs[..., 1], axis=0) / 1e6
            yield [
                "`embed clip.wav`, whole process",
                threads,
                f"{sherpa:.3f} s, {megabytes[0]:.0f} MB",
                f"{ours:.3f} s, {megabytes[1]:.0f} MB",
                f"{sherpa / ours:.1f}x",
            ]


def _process(words: Sequence[object]) -> list[float]:
    """Seconds and peak bytes."""
    output = subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *map(str, words)])
    return [float(figure) for figure in output.split()]
