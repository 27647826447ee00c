"""Diarizes folders of labelled recordings, and prints each folder's pooled error.

    python scripts accuracy.measure_diarization DATA/conversations DATA/meetings

Each recording needs an RTTM file beside it, and may have a UEM file. There is no collar, and
overlap is scored. With --hours, give one recording instead: it is repeated to that length,
to show that time, memory and labels hold up.
"""

import argparse
import io
import math
import resource
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import voice_detect as vd
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.audio.listing import audio_files
from voice_detect.evaluation.diarization import DiarizationErrors, score_turns
from voice_detect.evaluation.rttm import read_rttm, read_uem


def reference(audio: Path) -> list[vd.Turn]:
    [turns] = read_rttm(audio.with_suffix(".rttm")).values()
    return turns


def score(audio: Path, result: vd.Diarization) -> DiarizationErrors:
    uem = audio.with_suffix(".uem")
    return score_turns(
        reference(audio), result, uem=read_uem(uem)[audio.stem] if uem.exists() else None
    )


def row(name: str, errors: DiarizationErrors, note: str) -> str:
    parts = (errors.missed, errors.false_alarm, errors.confusion)
    missed, false, confused = (100 * seconds / errors.speech for seconds in parts)
    return (
        f"{name:<18} DER {100 * errors.der:6.2f}  missed {missed:6.2f}  false alarm {false:5.2f}  "
        f"confusion {confused:5.2f}  {note}"
    )


def measure(diarizer: vd.Diarizer, folder: Path) -> None:
    free, told, right = DiarizationErrors(), DiarizationErrors(), 0
    files = [Path(file) for file in audio_files(folder)]
    for audio in files:
        result, people = diarizer.diarize(audio), len({turn.speaker for turn in reference(audio)})
        errors = score(audio, result)
        print(row(audio.stem, errors, f"{len(result.speakers)} of {people} speakers"), flush=True)
        free += errors
        told += score(audio, result.recluster(speakers=people))
        right += len(result.speakers) == people
    print(row(folder.name, free, f"{right} of {len(files)} counts right"))
    print(row("  told the count", told, ""))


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


def measure_long(diarizer: vd.Diarizer, audio: Path, hours: float) -> None:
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
    note = f"{len(result.speakers)} speakers, {spent:.1f} s of CPU, {peak / 1024:.0f} MiB"
    print(row(f"{result.duration / 60:.1f} minutes", errors, note))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, nargs="+")
    parser.add_argument("--hours", type=float)
    parser.add_argument("--clustering", choices=["agglomerative", "spectral"])
    parser.add_argument("--precision", choices=["exact", "fast"], default="fast")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--device", default="cpu")
    options = vars(parser.parse_args())
    inputs, hours = options.pop("inputs"), options.pop("hours")
    with vd.Diarizer(**options) as diarizer:
        for path in inputs:
            if hours:
                measure_long(diarizer, path, hours)
            else:
                measure(diarizer, path)


if __name__ == "__main__":
    main()
