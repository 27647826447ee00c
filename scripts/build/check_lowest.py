"""Runs the quick tests with the lowest version of each library that pyproject.toml allows.

The package's own dependencies are installed at exactly their bounds, so a bound that names no
release, or that another one rules out, fails. Those of the extras are as low as fits beside them.
Test tools without a bound are current. VOICE_DETECT_MODELS must hold the test models.
"""

import argparse
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
UNTESTED_EXTRAS = {"lint"}
# Together they use every dependency, in about a minute.
QUICK = [
    *("tests/audio", "tests/formats", "tests/released", "tests/speakers", "tests/store"),
    *("tests/convert/test_readers.py", "tests/convert/test_settings.py"),
    *("tests/diarization/test_clustering.py", "tests/scoring/test_methods.py"),
    *("tests/cli/test_diarize.py", "tests/cli/test_faults.py", "tests/test_files.py"),
    "--ignore-glob=*page*",  # the browser's tests
]


def requirements() -> tuple[list[str], list[str], list[str]]:
    """The dependencies as pins; what the extras bound; and what they leave open."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    if unbounded := [line for line in project["dependencies"] if ">=" not in line]:
        sys.exit(f"error: {unbounded[0]} needs a lower bound")
    extras = [
        line
        for extra, lines in project["optional-dependencies"].items()
        for line in lines
        if extra not in UNTESTED_EXTRAS and not line.startswith(f"{project['name']}[")
    ]
    bounded = [line for line in extras if ">=" in line.partition(";")[0]]
    pins = [line.replace(">=", "==", 1) for line in project["dependencies"]]
    return pins, bounded, [line for line in extras if line not in bounded]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the environment is made")
    parser.add_argument("wheel", type=Path)
    parser.add_argument("tests", nargs=argparse.REMAINDER, help="for pytest, not the quick tests")
    options = parser.parse_args()
    python = options.folder.absolute() / ("Scripts" if os.name == "nt" else "bin") / "python"

    def install(*arguments: str | Path) -> None:
        uv = [str(python), "-m", "uv", "pip", "install", "--quiet", "--python", str(python)]
        if subprocess.run([*uv, *arguments]).returncode:
            sys.exit("error: the lowest declared versions cannot be installed together")

    venv.create(options.folder, with_pip=True, clear=(options.folder / "pyvenv.cfg").exists())
    subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
    pins, bounded, others = requirements()
    install("--resolution", "lowest-direct", *pins, *bounded)
    install(*pins, *others)
    install("--no-deps", options.wheel)
    tests = options.tests or QUICK
    return subprocess.run([python, "-m", "pytest", "-q", *tests], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
