"""Measures what each precision costs the default models in DER and EER."""

import argparse
import typing
from collections.abc import Callable
from pathlib import Path

import voice_detect as vd
from accuracy.measure_diarization import score
from markdown_tables import Row, Table, add_write_option
from voice_detect.evaluation.der import DiarizationErrors
from voice_detect.evaluation.tuning import labelled_files
from voice_detect.native import Precision

TABLE = Table("precisions", "Error, % | Set | `exact` | `fast` | `int8`", keys=2)


def der(folder: Path, precision: Precision) -> float:
    diarize = vd.Diarizer(precision=precision).diarize
    errors = (score(Path(file), diarize(file)) for file in labelled_files(folder))
    return sum(errors, DiarizationErrors()).der


def eer(folder: Path, precision: Precision) -> float:
    return vd.evaluate_verification(folder, precision=precision).rates.eer


def row(measure: Callable[[Path, Precision], float], folder: Path) -> Row:
    rates = (measure(folder, precision) for precision in typing.get_args(Precision))
    return [measure.__name__.upper(), folder.name, *(f"{100 * rate:.2f}" for rate in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--der", type=Path, nargs="+", default=[], help="labelled recordings")
    parser.add_argument("--eer", type=Path, nargs="+", default=[], help="a subfolder per speaker")
    add_write_option(parser)
    args = parser.parse_args()
    jobs = [(der, folder) for folder in args.der] + [(eer, folder) for folder in args.eer]
    TABLE.report((row(*job) for job in jobs), write=args.write)


if __name__ == "__main__":
    main()
