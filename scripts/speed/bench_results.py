"""Times the writers, transcripts and DER on a made-up meeting of 1 hour and of 10 hours."""

import json
import random
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import voice_detect as vd
from voice_detect.diarization.result import numbered, talk_times
from voice_detect.output.formats import FORMATS

TURNS_AN_HOUR, WORDS_A_TURN = 1000, 10


def meeting(hours: int, seed: int) -> vd.Diarization:
    rng, step = random.Random(seed), 3600 / TURNS_AN_HOUR
    starts = (round(n * step + rng.uniform(0, 0.5), 3) for n in range(hours * TURNS_AN_HOUR))
    turns = tuple(vd.Turn(start, start + 3, numbered(rng.randrange(8))) for start in starts)
    speakers = {name: vd.Speaker(name, seconds) for name, seconds in talk_times(turns).items()}
    return vd.Diarization(turns, turns, speakers, hours * 3600.0, file="meeting.wav")


def jobs(hours: int, folder: Path) -> dict[str, Callable[[], object]]:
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
    return {
        **{f"write {name}": partial(vd.render, result, name) for name in FORMATS},
        **{
            f"write {name}, with words": partial(vd.render, result, name, transcript=spoken)
            for name in FORMATS
        },
        "read and assign Whisper JSON": partial(vd.assign_speakers, result, folder / "a.json"),
        "read and assign SRT": partial(vd.assign_speakers, result, folder / "a.srt"),
        "read two RTTMs and score": partial(
            vd.evaluate_diarization, folder / "a.rttm", folder / "b.rttm", collar=0.5
        ),
    }


def main() -> None:
    seconds: dict[str, list[float]] = {}
    for hours in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            for name, job in jobs(hours, Path(folder)).items():
                best = min(timeit.repeat(job, "gc.enable()", number=1, repeat=2))
                seconds.setdefault(name, []).append(best)
    for name, (short, long) in seconds.items():
        print(f"{name:32}{short * 1000:8.0f} ms{long * 1000:8.0f} ms")


if __name__ == "__main__":
    main()
