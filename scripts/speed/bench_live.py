"""Measures live diarization, on one thread.

    python scripts speed.bench_live errors FOLDER...     DER at each latency, against offline
    python scripts speed.bench_live fit FOLDER...        the DER at other values of its constant
    python scripts speed.bench_live streams FOLDER       many streams in real time, on one core
    python scripts speed.bench_live long FOLDER          the cost and memory of each hour
    python scripts speed.bench_live diart FOLDER... --fit-on FOLDER... --checkpoints SEG CAM

Each recording needs an RTTM file beside it. The last job needs the reference environment, and
`pip install --no-deps diart==0.9.2 rx`.
"""

import argparse
import os
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import voice_detect as vd
from accuracy.measure_diarization import reference
from markdown_tables import Row, Table, add_write_option
from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.audio.listing import audio_files
from voice_detect.diarization import tracking
from voice_detect.results import join_turns

ERRORS = Table("live", "Set | Recordings | Offline | `result()` | Live, 2 s | Live, 1 s", keys=1)
STREAMS = Table(
    "live-streams", "Latency | Streams | Core in use | Delay, 99th percentile | Longest", keys=2
)
LONG = Table("live-long", "Hour | CPU time for each second | Peak memory | Labels in use")
DIART = Table(
    "live-diart",
    "Set | Latency | Minutes | Our DER | diart's | Our CPU time for each second | diart's | Ratio",
    keys=2,
)
BLOCK = SAMPLE_RATE // 50

Labelled = Iterable[vd.Turn] | vd.Diarization


def recordings(folder: Path, every: int) -> dict[Path, Samples]:
    return {Path(file): load(file) for file in audio_files(folder)[::every]}


def der(audio: dict[Path, Samples], diarize: Callable[[Samples], Labelled]) -> float:
    errors = (vd.score_turns(reference(path), diarize(samples)) for path, samples in audio.items())
    return 100 * sum(errors, vd.DiarizationErrors()).der


def live(diarizer: vd.Diarizer, latency: float, samples: Samples) -> Labelled:
    """As first reported: later merges mend nothing."""
    stream = diarizer.stream(latency=latency)
    return join_turns(stream.feed(samples) + stream.finish())


def errors(diarizer: vd.Diarizer, name: str, audio: dict[Path, Samples]) -> Row:
    totals = [vd.DiarizationErrors()] * 4
    for path, samples in audio.items():
        stream = diarizer.stream(latency=2)
        turns = join_turns(stream.feed(samples) + stream.finish())
        offline = diarizer.diarize(samples, sample_rate=SAMPLE_RATE)
        ways = offline, stream.result(), turns, live(diarizer, 1, samples)
        scores = [vd.score_turns(reference(path), way) for way in ways]
        print(path.stem, *(f"{100 * score.der:.1f}" for score in scores), flush=True)
        totals = [total + score for total, score in zip(totals, scores, strict=True)]
    return [name, str(len(audio)), *(f"{100 * total.der:.1f}" for total in totals)]


def fit(diarizer: vd.Diarizer, audio: dict[Path, Samples]) -> Iterator[Row]:
    for value in 0.6, 0.8, 1, 1.5:
        with patch.object(tracking, "NEW_SECONDS", value):
            ders = [f"{der(audio, partial(live, diarizer, s)):.1f}" for s in (2, 1)]
        yield [str(value), *ders]


def streams(diarizer: vd.Diarizer, samples: Samples, count: int, latency: float) -> Row:
    """Blocks of 20 ms come by the clock. A delay runs from a stretch's start to its report."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    length, random = 45 * SAMPLE_RATE, np.random.default_rng(0)
    sources = [samples[start:] for start in random.integers(len(samples) - length, size=count)]
    opened = [diarizer.stream(latency=latency) for _ in sources]
    offsets = random.uniform(0, 5, count)  # callers do not ring in step
    arrivals = sorted(
        (offset + (start + BLOCK) / SAMPLE_RATE, k, start)
        for k, offset in enumerate(offsets.tolist())
        for start in range(0, length, BLOCK)
    )
    delays, began, spent = [], time.monotonic(), time.process_time()
    for due, k, start in arrivals:
        if (early := began + due - time.monotonic()) > 0:
            time.sleep(early)
        turns = opened[k].feed(sources[k][start : start + BLOCK])
        delays += [time.monotonic() - began - offsets[k] - turn.start for turn in turns]
    busy = (time.process_time() - spent) * SAMPLE_RATE / length
    waits = (f"{delay:.2f} s" for delay in np.percentile(delays, [99, 100]))
    return [f"{latency:g} s", str(count), f"{busy:.0%}", *waits]


def long(diarizer: vd.Diarizer, samples: Samples, hours: int, latency: float) -> Iterator[Row]:
    stream = diarizer.stream(latency=latency)
    seconds = samples[: len(samples) // SAMPLE_RATE * SAMPLE_RATE].reshape(-1, SAMPLE_RATE)
    for hour in range(hours):
        spent, blocks = time.process_time(), range(3600 * hour, 3600 * (hour + 1))
        labels = {turn.speaker for at in blocks for turn in stream.feed(seconds[at % len(seconds)])}
        cost = f"{(time.process_time() - spent) / 3.6:.0f} ms"
        peak = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB"
        yield [str(hour + 1), cost, peak, str(len(labels - stream.aliases.keys()))]


def against_diart(diarizer: vd.Diarizer, args: argparse.Namespace) -> Iterator[Row]:
    from speed.diart_peer import GRID, Diart

    peer = Diart(*args.checkpoints)
    tuning = {k: v for folder in args.fit_on for k, v in recordings(folder, args.every).items()}
    peer.shares_pass, began = True, time.process_time()
    der(tuning, partial(peer.diarize, latency=2, settings=GRID[0]))
    cost = 1000 * (time.process_time() - began) * SAMPLE_RATE / sum(map(len, tuning.values()))
    best = min(GRID, key=lambda each: der(tuning, partial(peer.diarize, latency=2, settings=each)))
    print(f"diart's best settings: {best}; with one encoder pass, {cost:.0f} ms a second")
    peer.shares_pass = False
    for folder in args.folders:
        audio, theirs = recordings(folder, args.every), 0.0
        seconds = sum(map(len, audio.values())) / SAMPLE_RATE
        for latency in (2, 1):
            began = time.process_time()
            our_der = der(audio, partial(live, diarizer, latency))
            ours = time.process_time() - began
            their_der = der(audio, partial(peer.diarize, latency=latency, settings=best))
            # Its work is the same at any latency, and the second run remembers the networks'.
            theirs = theirs or time.process_time() - began - ours
            costs = (f"{1000 * spent / seconds:.0f} ms" for spent in (ours, theirs))
            figures = f"{seconds / 60:.0f}", f"{our_der:.1f}", f"{their_der:.1f}", *costs
            yield [folder.name, f"{latency} s", *figures, f"{theirs / ours:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["errors", "fit", "streams", "long", "diart"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="take every Nth recording")
    parser.add_argument("--streams", type=int, default=20)
    parser.add_argument("--latency", type=float, default=2)
    parser.add_argument("--hours", type=int, default=8)
    parser.add_argument("--fit-on", type=Path, nargs="+")
    parser.add_argument("--checkpoints", type=Path, nargs=2)
    add_write_option(parser)
    args = parser.parse_args()
    diarizer = vd.Diarizer(threads=1)
    report = partial(Table.report, write=args.write, setup="one thread")
    if args.job == "diart":
        report(DIART, against_diart(diarizer, args))
        return
    sets = {folder.name: recordings(folder, args.every) for folder in args.folders}
    pooled = {path: samples for audio in sets.values() for path, samples in audio.items()}
    if args.job == "errors":
        report(ERRORS, (errors(diarizer, name, audio) for name, audio in sets.items()))
    elif args.job == "fit":
        for value, at_2, at_1 in fit(diarizer, pooled):
            print(f"NEW_SECONDS = {value}: DER {at_2} at 2 s, {at_1} at 1 s", flush=True)
    elif args.job == "streams":
        report(
            STREAMS, [streams(diarizer, np.hstack([*pooled.values()]), args.streams, args.latency)]
        )
    else:
        report(LONG, long(diarizer, np.hstack([*pooled.values()]), args.hours, args.latency))


if __name__ == "__main__":
    main()
