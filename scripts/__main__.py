"""Runs a script from one of these folders, with the others on the import path:

    python scripts FOLDER.SCRIPT [ARGUMENT...]

build/     the C checks, the lowest versions, the test weights and the reference environment
gates/     parity with the publishers' code, behind gen_baseline.py and parity.py
speed/     benchmarks
accuracy/  error rates, and the fits of the default thresholds
"""

import runpy
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def runnable() -> list[str]:
    files = [path for path in FOLDER.glob("*/*.py") if '"__main__"' in path.read_text("utf-8")]
    return sorted(f"{path.parent.name}.{path.stem}" for path in files)


if __name__ == "__main__":
    del sys.argv[0]
    if not sys.argv or sys.argv[0] not in runnable():
        sys.exit("\n    ".join([f"{__doc__}\nThe scripts:", *runnable()]))
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
