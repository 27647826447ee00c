"""Times the writers, transcripts and DER on a made-up meeting of 1 hour and of 10 hours."""

import argparse
import json
import random
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import voice_detect as vd
from markdown_tables import Table, add_write_option, duration
from voice_detect.formats.render import FORMATS, prepare, write
from voice_detect.results import numbered, talk_times

TABLE = Table("outputs", "Job | 1 hour | 10 hours")
TURNS_AN_HOUR, WORDS_A_TURN = 1000, 10


def meeting(hours: int, seed: int) -> vd.Diarization:
    rng, step = random.Random(seed), 3600 / TURNS_AN_HOUR
    starts = (round(n * step + rng.uniform(0, 0.5), 3) for n in range(hours * TURNS_AN_HOUR))
    turns = tuple(vd.Turn(start, start + 3, numbered(rng.randrange(8))) for start in starts)
    speakers = {name: vd.Speaker(name, seconds) for name, seconds in talk_times(turns).items()}
    return vd.Diarization(turns, turns, speakers, hours * 3600.0, file="meeting.wav")


def jobs(hours: int, folder: Path) -> dict[str, list[Callable[[], object]]]:
    """Each row's tasks, of which the slowest is reported."""
    result, segments = meeting(hours, 0), []
    for turn in result.turns:  # each segment runs into the next turn
        starts = [round(turn.start + 1 + 0.3 * n, 2) for n in range(WORDS_A_TURN)]
        words = [{"word": " word", "start": start, "end": start + 0.25} for start in starts]
        times = {"start": starts[0], "end": starts[-1] + 0.25}
        segments.append({**times, "text": " word" * WORDS_A_TURN, "words": words})
    (folder / "a.json").write_text(json.dumps({"segments": segments}))
    spoken = vd.assign_speakers(result, folder / "a.json")
    vd.save(result, folder / "a.srt", transcript=spoken)
    vd.save(result, folder / "a.rttm")
    vd.save(meeting(hours, 1), folder / "b.rttm")
    vd.save(result, folder / "b.json", transcript=spoken)
    worded = prepare(result, spoken)
    assign = partial(vd.assign_speakers, result)
    return {
        "Write the slowest format": [partial(write, result, name) for name in FORMATS],
        "Write JSON with every word": [partial(write, worded, "json")],
        "Write the slowest other format with the transcript": [
            partial(write, worded, name) for name in FORMATS if name != "json"
        ],
        "Open that JSON again": [partial(vd.load_result, folder / "b.json")],
        "Give a span to another speaker": [partial(worded.assign, 60, 90, "Ann")],
        "Read Whisper's JSON and give each word its speaker": [partial(assign, folder / "a.json")],
        "The same for SRT": [partial(assign, folder / "a.srt")],
        "Read two RTTM files and score them": [
            partial(vd.evaluate_diarization, folder / "a.rttm", folder / "b.rttm", collar=0.5)
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_write_option(parser)
    args = parser.parse_args()
    rows: dict[str, list[str]] = {}
    for hours in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            for name, tasks in jobs(hours, Path(folder)).items():
                times = [min(timeit.repeat(t, "gc.enable()", number=1, repeat=2)) for t in tasks]
                rows.setdefault(name, [name]).append(duration(max(times)))
    TABLE.report(rows.values(), write=args.write, setup="1 thread")


if __name__ == "__main__":
    main()
