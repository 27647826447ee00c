"""Side-by-side timing, and the machine's limit."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

Task = Callable[[], object]

_SETTLE_SECONDS = 0.003  # lets the last contender's threads stop spinning


def race(tasks: Mapping[str, Task], *, seconds: float, rounds: int = 3) -> dict[str, float]:
    """Each contender's best time, from taking turns for `rounds` rounds and at least `seconds`.

    So no contender pays for its first sight of a shape, or for a noisy moment.
    """
    best = dict.fromkeys(tasks, float("inf"))
    deadline = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < deadline:
        rounds -= 1
        for name, task in tasks.items():
            time.sleep(_SETTLE_SECONDS)
            start = time.perf_counter()
            task()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def peak_flops(device: str) -> float:
    """One core's float32 operations per second, at the vector width of `device`'s kernels."""
    width = {"cpu:avx512": 64, "cpu:avx2": 32}.get(device, 16)
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("peak.c"), Path(folder, "peak")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", f"-DBYTES={width}"]
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]).split()[0]) * 1e9
