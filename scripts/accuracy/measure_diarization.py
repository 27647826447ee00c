"""Diarizes folders of labelled recordings, and prints each folder's pooled error.

    python scripts accuracy.measure_diarization DATA/conversations DATA/meetings

Each recording needs an RTTM file beside it, and may have a UEM file. There is no collar, and
overlap is scored. With --hours, give one recording instead: it is repeated to that length,
to show that time, memory and labels hold up.
"""

import argparse
import io
import math
import pickle
import resource
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import voice_detect as vd
from markdown_tables import Row, Table, add_write_option, duration
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.diarization.labelling import Method
from voice_detect.diarization.settings import shipped
from voice_detect.evaluation.der import DiarizationErrors, score_turns
from voice_detect.evaluation.example import Example
from voice_detect.evaluation.tuning import labelled_files
from voice_detect.formats.rttm import read_rttm, read_uem

SETS = Table(
    "der",
    "Set | DER | Missed | False alarm | Confusion | Counts right | Told the count | Spectral",
    keys=1,
)
RECIPES = Table("der-recipes", "Recipe | Median DER | Range | Counts right")
LONG = Table("der-long", "Minutes | CPU time | Peak memory | Speakers found | DER", keys=1)


def reference(audio: Path) -> list[vd.Turn]:
    [turns] = read_rttm(audio.with_suffix(".rttm")).values()
    return turns


def score(audio: Path, result: vd.Diarization) -> DiarizationErrors:
    uem = audio.with_suffix(".uem")
    return score_turns(
        reference(audio), result, uem=read_uem(uem)[audio.stem] if uem.exists() else None
    )


@dataclass(frozen=True)
class Outcome:
    name: str
    errors: DiarizationErrors
    told: DiarizationErrors  # given the true count
    spectral: DiarizationErrors
    count_is_right: bool


def examples(diarizer: vd.Diarizer, folder: Path, cache: Path | None) -> dict[str, Example]:
    kept = cache and cache / f"{folder.parent.name}-{folder.name}.pickle"
    if kept and kept.exists():
        return dict(pickle.loads(kept.read_bytes()))
    labelled = labelled_files(folder).items()
    found = {Path(file).stem: Example.of(diarizer, file, labels) for file, labels in labelled}
    if kept:
        kept.write_bytes(pickle.dumps(found))
    return found


def measure(name: str, example: Example) -> Outcome:
    method, people = Method(shipped()), len({turn.speaker for turn in example.turns})
    result, spectral = map(example.result, (method, replace(method, clustering="spectral")))
    errors, told, other = map(example.score, (result, result.recluster(speakers=people), spectral))
    print(f"{name}: {errors.der:.2%}, {len(result.speakers)} of {people}", flush=True)
    return Outcome(name, errors, told, other, len(result.speakers) == people)


def counts_right(outcomes: list[Outcome]) -> str:
    return f"{sum(outcome.count_is_right for outcome in outcomes)} of {len(outcomes)}"


def pooled_row(name: str, outcomes: list[Outcome]) -> Row:
    sides = zip(*((each.errors, each.told, each.spectral) for each in outcomes), strict=True)
    errors, told, spectral = (sum(side, DiarizationErrors()) for side in sides)
    parts = (part / errors.speech for part in (errors.missed, errors.false_alarm, errors.confusion))
    cells = [f"{100 * rate:.1f}" for rate in (errors.der, *parts, told.der, spectral.der)]
    return [name, *cells[:4], counts_right(outcomes), *cells[4:]]


def recipe_rows(outcomes: list[Outcome]) -> Iterator[Row]:
    """make_mixes names its files RECIPE_SEED."""
    for recipe, group in groupby(outcomes, lambda outcome: outcome.name.rpartition("_")[0]):
        own = list(group)
        ders = [100 * outcome.errors.der for outcome in own]
        span = f"{min(ders):.1f} to {max(ders):.1f}"
        yield [f"`{recipe}`", f"{statistics.median(ders):.1f}", span, counts_right(own)]


class Repeated(io.RawIOBase):
    """The same bytes over and over, up to a total size, without holding more than one copy."""

    def __init__(self, data: bytes, size: int) -> None:
        self._once, self._left = io.BytesIO(data), size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = memoryview(buffer)[: self._left]
        if not (count := self._once.readinto(wanted)):
            self._once.seek(0)
            count = self._once.readinto(wanted)
        self._left -= count
        return count


def measure_long(diarizer: vd.Diarizer, audio: Path, hours: float) -> Row:
    data = (load(audio).clip(-1, 1) * 32767).astype("<i2").tobytes()
    seconds = len(data) / 2 / SAMPLE_RATE
    started = time.process_time()
    stream = io.BufferedReader(Repeated(data, 2 * round(hours * 3600 * SAMPLE_RATE)))
    result = diarizer.diarize(stream, sample_rate=SAMPLE_RATE, encoding="s16le")
    spent, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    turns = [
        replace(turn, start=turn.start + i * seconds, end=turn.end + i * seconds)
        for turn in reference(audio)
        for i in range(math.ceil(result.duration / seconds))
    ]
    errors = score_turns(turns, result, uem=[(0, result.duration)])
    costs = duration(spent), f"{peak / 1024:.0f} MiB"
    return [f"{hours * 60:.0f}", *costs, str(len(result.speakers)), f"{100 * errors.der:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, nargs="+")
    parser.add_argument("--prefix", default="", help="for the names of the rows")
    parser.add_argument("--hours", type=float)
    parser.add_argument("--recipes", action="store_true", help="also by recipe of make_mixes")
    parser.add_argument("--precision", choices=["exact", "fast", "int8"], default="int8")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cache", type=Path, help="a folder to keep the networks' evidence in")
    add_write_option(parser)
    args = parser.parse_args()
    options = {"precision": args.precision, "threads": args.threads, "device": args.device}
    setup = f"`{args.precision}` on `{args.device}`"
    diarizer = vd.Diarizer(**options)
    if args.hours:
        rows = (measure_long(diarizer, path, args.hours) for path in args.inputs)
        LONG.report(rows, write=args.write, setup=setup)
        return
    for folder in args.inputs:
        outcomes = [measure(*each) for each in examples(diarizer, folder, args.cache).items()]
        SETS.report(
            [pooled_row(args.prefix + folder.name, outcomes)], write=args.write, setup=setup
        )
        if args.recipes:
            RECIPES.report(recipe_rows(outcomes), write=args.write, setup=setup)


if __name__ == "__main__":
    main()
