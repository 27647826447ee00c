"""Mixes recordings of random kinds, with labels, for `fit_diarization` to fit on or be judged by.

    python scripts accuracy.make_scenes SOUNDS OUTPUT SPEAKERS... [--half 1]

Each of SPEAKERS holds one folder of clips per person, and SOUNDS has the folders music, noise and
rooms. The two halves share no person or measured room and, without --interludes, no music or
noise. No speech is used twice in a scene, so a scene ends when its people have no more to say.
"""

import argparse
import math
from functools import cache
from pathlib import Path

import numpy as np
from scipy import signal

from accuracy.make_mixes import Placed, phrases, room_response, vary, write
from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.audio.listing import audio_files
from voice_detect.evaluation.simulation import RandomChannel

Random = np.random.Generator
PEOPLE = [1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8]

sound = cache(load)


@cache
def clips(person: Path) -> list[list[Samples]]:
    return [phrases(load(file)) for file in audio_files(person)]


def converse(people: list[Path], rng: Random) -> list[Placed]:
    """Some people talk far more than others. Turns last 1 to 6 s at the median."""
    unsaid = []
    for said in map(clips, people):
        first = rng.integers(len(said))
        unsaid.append([phrase for clip in said[first:] + said[:first] for phrase in clip])
    shares = rng.dirichlet(np.full(len(people), rng.choice([1, 5])))
    typical, pause = np.exp(rng.uniform(0, 1.8)), rng.uniform(0, 0.7)
    backchannels, length = rng.choice([0, 0.15]), rng.uniform(20, 50 + 25 * len(people))
    lively = rng.random() < 0.4  # read speech is more even than talk, above all in brief remarks
    placed: list[Placed] = []
    free = np.zeros(len(people), int)

    def say(who: int, start: int, seconds: float) -> int:
        start = max(start, free[who])
        end = start + int(seconds * SAMPLE_RATE)
        while unsaid[who] and end - start > SAMPLE_RATE // 4:
            part, rest = np.split(unsaid[who].pop(0), [end - start])
            unsaid[who][:0] = [rest] * (len(rest) > SAMPLE_RATE // 4)
            for _ in range(lively * (1 if seconds > 1 else 4)):
                part = vary(part, rng)
                part *= 0.07 / part.std()
            placed.append((start, part, people[who].name))
            free[who] = start + len(part)
            start = free[who] + int(rng.uniform(0, 0.4) * SAMPLE_RATE)
        return int(free[who])

    now, last = SAMPLE_RATE // 2, -1
    while now < length * SAMPLE_RATE and (able := np.array(list(map(bool, unsaid)))).any():
        odds = able * shares * np.where(np.arange(len(people)) == last, 0.02, 1)
        last = int(rng.choice(len(people), p=odds / odds.sum()))
        seconds = np.clip(
            typical * rng.lognormal(0, 0.7) * np.sqrt(shares[last] * len(people)), 0.4, 20
        )
        end = say(last, now, seconds)
        for moment in range(now + SAMPLE_RATE, end, SAMPLE_RATE):
            if rng.random() < backchannels and (other := int(rng.integers(len(people)))) != last:
                say(other, moment, rng.uniform(0.3, 0.9))
        now = max(now, end + int(rng.normal(pause, 0.4 * pause + 0.15) * SAMPLE_RATE))
    return placed


def tune(n_samples: int, rng: Random) -> Samples:
    """One to three synthetic instruments, each with its own timbre, vibrato and decay."""
    played = np.zeros(n_samples + 2 * SAMPLE_RATE)
    for _ in range(rng.integers(1, 4)):
        low, beat, decay = 55 * 2 ** rng.uniform(0, 3.3), rng.uniform(0.12, 0.5), rng.uniform(0, 5)
        vibrato, rate = rng.choice([0, rng.uniform(0, 0.025)]), rng.uniform(4, 7)
        partials = np.arange(1, rng.integers(2, 14))
        timbre = rng.uniform(0.3, 1, len(partials)) / partials ** rng.uniform(0.5, 2)
        cycle = timbre @ np.sin(np.outer(partials, np.arange(1024) * math.tau / 1024))
        at = 0
        while at < n_samples:
            time = np.arange(int(beat * rng.integers(1, 5) * SAMPLE_RATE)) / SAMPLE_RATE
            pitch = (
                low * 2 ** (rng.integers(13) / 12) * (1 + vibrato * np.sin(math.tau * rate * time))
            )
            note = cycle[(np.cumsum(pitch) * 1024 / SAMPLE_RATE).astype(int) % 1024]
            played[at : at + len(time)] += (
                note * np.exp(-decay * time) * signal.windows.tukey(len(time), 0.15)
            )
            at += len(time)
    return played[:n_samples].astype(np.float32)


def excerpt(files: list[str], n_samples: int, level: float, rng: Random) -> Samples:
    """Of one of the files, or else of a tune."""
    if rng.random() < 0.3:
        part = tune(n_samples, rng)
    else:
        whole = sound(str(rng.choice(files)))
        part = whole.take(rng.integers(len(whole)) + np.arange(n_samples), mode="wrap")
    return part * np.float32(level / (part.std() + 1e-6))


def through_channel(track: Samples, rng: Random) -> Samples:
    """With seeds that the channel compensation was not fitted on."""
    changed = RandomChannel(int(rng.integers(10_000, 1 << 31)))(track)
    return changed * np.float32(track.std() / changed.std())


def render(
    placed: list[Placed], sounds: dict[str, list[str]], n_breaks: int | None, rng: Random
) -> tuple[Samples, list[Placed]]:
    others = sounds["music"] * 2 + sounds["noise"]
    breaks: list[tuple[int, Samples]] = []
    starts = [0, *(at for at, _, _ in placed)]
    for start in sorted(rng.choice(starts, n_breaks or rng.choice([0, 0, 0, 1, 2, 8]))):
        start += sum(len(part) for _, part in breaks)
        start = max([start, *(at + len(said) for at, said, _ in placed if at < start)])
        part = excerpt(others, int(rng.uniform(4, 15) * SAMPLE_RATE), rng.uniform(0.02, 0.08), rng)
        later = max([0, *(start - at for at, _, _ in placed if at >= start)])
        placed = [(at + (len(part) + later) * (at >= start), x, who) for at, x, who in placed]
        breaks.append((start, part))
    sounded = [*breaks, *((at, said) for at, said, _ in placed)]
    length = max(at + len(part) for at, part in sounded) + SAMPLE_RATE

    def reverberant(track: Samples) -> Samples:
        response = sound(str(rng.choice(sounds["rooms"]))) if rng.random() < 0.4 else None
        if response is None:
            response = room_response(rng)
        response = np.r_[rng.uniform(0, 1.5), response[1:SAMPLE_RATE] / np.linalg.norm(response)]
        heard: Samples = signal.oaconvolve(
            track, (response / np.linalg.norm(response)).astype("f4")
        )
        return heard[: len(track)]

    mix = rng.standard_normal(length, np.float32) * 3e-4
    setting = rng.choice(["studio", "room", "remote"], p=[0.5, 0.25, 0.25])
    for name in sorted({name for _, _, name in placed}):
        track = np.zeros(length, np.float32)
        for at, part, _ in (each for each in placed if each[2] == name):
            track[at : at + len(part)] += part
        if setting == "room":
            track = reverberant(track)
        elif setting == "remote" and rng.random() < 0.6:
            track = through_channel(track, rng)
        mix += track * 10 ** rng.uniform(-0.25, 0.25)
    for at, part in breaks:
        mix[at : at + len(part)] += part
    if rng.random() < 0.3:  # a bed, an echo or another level, for a part of the time
        part = mix[slice(*sorted(rng.integers(length // 2, size=2) + np.array([0, length // 2])))]
        part[:] = [
            lambda: part + excerpt(others, len(part), mix.std() * rng.uniform(0.08, 0.4), rng),
            lambda: part + excerpt(others, len(part), mix.std() * rng.uniform(0.08, 0.4), rng),
            lambda: reverberant(part) * rng.uniform(0.2, 1),
        ][rng.integers(3)]()
    mix *= 0.05 / mix.std()
    if rng.random() < (0.7 if setting == "studio" else 0.3):
        mix = through_channel(mix, rng)
    return np.asarray(0.9 * mix / np.abs(mix).max(), np.float32), placed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("speakers", type=Path, nargs="+")
    parser.add_argument("--half", type=int, choices=[0, 1], default=0)
    parser.add_argument("--interludes", action="store_true", help="many, of all music and noise")
    parser.add_argument("--scenes", type=int, default=200)
    args = parser.parse_args()
    corpora = [
        sorted(filter(Path.is_dir, each.iterdir()))[args.half :: 2] for each in args.speakers
    ]
    args.output.mkdir(parents=True, exist_ok=True)
    sounds = {kind: audio_files(args.sounds / kind) for kind in ("music", "noise", "rooms")}
    for kind in ["rooms"] if args.interludes else sounds:
        sounds[kind] = sounds[kind][args.half :: 2]
    for index in range(args.scenes):
        rng = np.random.default_rng([args.half, index])
        corpus = corpora[index % len(corpora)]
        people = [corpus[i] for i in rng.permutation(len(corpus))[: rng.choice(PEOPLE)]]
        scene = render(converse(people, rng), sounds, 12 if args.interludes else None, rng)
        write(args.output / f"scene_{args.half}_{index:03}", *scene)


if __name__ == "__main__":
    main()
