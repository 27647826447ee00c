"""Thin baselines made from samples/ into tests/goldens/, which the tests read without torch."""

import argparse
from pathlib import Path

from gates import goldens
from gates.baseline import Baseline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baselines", type=Path, nargs="+")
    for path in parser.parse_args().baselines:
        print(goldens.write(Baseline.read(path)))


if __name__ == "__main__":
    main()
