"""Mixes recordings of random kinds, with labels, for `fit_diarization` to fit on or be judged by.

    python scripts accuracy.make_scenes SOUNDS OUTPUT SPEAKERS... --turns LABELS... [--half 1]

Each of SPEAKERS holds one folder of clips per person, and SOUNDS has the folders music, noise and
rooms. Two scenes in five take their turns from an RTTM file in LABELS. The two halves share no
person, measured room or labels and, without --interludes, no music or noise.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soxr
from scipy import signal

from accuracy.make_mixes import Placed, phrases, room_response, vary, write
from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.audio.listing import audio_files
from voice_detect.evaluation.simulation import RandomChannel
from voice_detect.formats.rttm import read_rttm

Random = np.random.Generator
PEOPLE = [1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6, 8]

sound = cache(load)


@cache
def clips(person: Path) -> list[list[Samples]]:
    return [phrases(load(file)) for file in audio_files(person)]


class Person:
    """Says their phrases in order, and then again in another voice."""

    def __init__(self, folder: Path, lively: bool, rng: Random) -> None:
        self.name, self.free = folder.name, 0  # the sample at which they fall silent
        self._lively, self._rng = lively, rng
        said = clips(folder)
        # Clips in order keep one sitting's voice for a while; shuffled ones change it often.
        order = np.roll(np.arange(len(said)), rng.integers(len(said)))
        order = rng.permutation(order) if rng.random() < 0.25 else order
        self._phrases = [phrase for clip in order for phrase in said[clip]]
        if rng.random() < 0.4:  # a smaller or larger body: someone else, to the encoder
            size = rng.integers(17, 24)
            self._phrases = [soxr.resample(each, 20, size) for each in self._phrases]
        self._unsaid = list(self._phrases)

    def say(self, start: int, seconds: float) -> Iterator[Placed]:
        start, rng = max(start, self.free), self._rng
        end = start + int(seconds * SAMPLE_RATE)
        while end - start > SAMPLE_RATE // 5:
            if not self._unsaid:
                self._unsaid = [vary(each, rng) for each in self._phrases]
                rng.shuffle(self._unsaid)
            part, rest = np.split(self._unsaid.pop(0), [end - start])
            self._unsaid[:0] = [rest] * (len(rest) > SAMPLE_RATE // 4)
            # Read speech is more even than talk, above all in brief remarks.
            for _ in range(self._lively * (1 if seconds > 1 else 4)):
                part = vary(part, rng)
            yield start, part * (0.07 / (part.std() + 1e-3)), self.name
            self.free = start + len(part)
            start = self.free + int(rng.uniform(0, 0.35) * SAMPLE_RATE)


def converse(people: list[Person], longer: float, rng: Random) -> list[Placed]:
    """Some people talk far more than others. Turns last 0.8 to 7 s at the median."""
    shares = rng.dirichlet(np.full(len(people), rng.choice([1, 5, 20])))
    typical, pause = np.exp(rng.uniform(-0.2, 2)), rng.uniform(0, 0.7)
    backchannels, length = rng.choice([0, 0.15]), rng.uniform(20, 60 + 25 * len(people))
    if rng.random() < 0.3:  # a round in which everyone says a little
        shares, length = np.full(len(people), 1 / len(people)), rng.uniform(5, 14) * len(people)
    placed: list[Placed] = []
    now, last = SAMPLE_RATE // 2, -1
    while now < longer * length * SAMPLE_RATE:
        odds = shares * np.where(np.arange(len(people)) == last, 0.02, 1)
        last = int(rng.choice(len(people), p=odds / odds.sum()))
        seconds = typical * rng.lognormal(0, 0.7) * np.sqrt(shares[last] * len(people))
        placed += people[last].say(now, np.clip(seconds, 0.4, 20))
        end = people[last].free
        for moment in range(now + SAMPLE_RATE, end, SAMPLE_RATE):
            if rng.random() < backchannels and (other := int(rng.integers(len(people)))) != last:
                placed += people[other].say(moment, rng.uniform(0.3, 0.9))
        now = max(now, end + int(rng.normal(pause, 0.4 * pause + 0.15) * SAMPLE_RATE))
    return placed


def reenact(labels: Path, cast: Iterator[Person], longer: float, rng: Random) -> list[Placed]:
    """With the turn-taking of half a minute to six minutes of a real recording."""
    [turns] = read_rttm(labels).values()
    seconds, roles = longer * 30 * 12 ** rng.random(), defaultdict[str, Person](lambda: next(cast))
    first = rng.choice([turn.start for turn in turns if turn.end - turn.start > 0.5])
    first = max(0, min(first, turns[-1].end - seconds))
    placed: list[Placed] = []
    for turn in sorted(turns, key=lambda turn: turn.start):
        start, end = max(turn.start - first, 0), min(turn.end - first, seconds)
        if start < end:
            placed += roles[turn.speaker].say(int(start * SAMPLE_RATE), end - start)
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
    return changed * np.float32(track.std() / (changed.std() + 1e-9))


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


def changing(people: list[Person], rng: Random) -> tuple[Samples, list[Placed]]:
    """A short talk in a quiet place, on which noise, an echo or another line falls midway."""
    placed = converse(people, rng.uniform(0.2, 0.7), rng)
    mix = (
        rng.standard_normal(max(person.free for person in people) + SAMPLE_RATE, np.float32) * 3e-4
    )
    for at, part, _ in placed:
        mix[at : at + len(part)] += part
    part = np.split(mix, [int(len(mix) * rng.uniform(0.25, 0.75))])[rng.integers(2)]
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.95)], rng.standard_normal(len(part)))
    changes: list[Callable[[], Samples]] = [
        lambda: part + noise * part.std() / noise.std() * rng.uniform(0.1, 0.6),
        lambda: signal.oaconvolve(part, room_response(rng))[: len(part)],
        lambda: through_channel(part, rng),
    ]
    part[:] = changes[rng.integers(3)]() * 10 ** rng.uniform(-1, 0.2)
    return np.asarray(0.9 * mix / np.abs(mix).max(), np.float32), placed


def dialling_in(people: list[Person], rng: Random) -> tuple[Samples, list[Placed]]:
    """A short talk in which all but one or two share a poor channel."""
    placed = converse(people, rng.uniform(0.3, 0.8), rng)
    length, near = max(person.free for person in people) + SAMPLE_RATE, rng.integers(1, 3)
    tracks = rng.standard_normal((2, length), np.float32) * 3e-4
    for at, part, name in placed:
        tracks[int(name in [person.name for person in people[near:]]), at : at + len(part)] += part
    mix = tracks[0] + through_channel(tracks[1], rng) * 10 ** rng.uniform(-0.25, 0.25)
    return np.asarray(0.9 * mix / np.abs(mix).max(), np.float32), placed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("speakers", type=Path, nargs="+")
    parser.add_argument("--turns", type=Path, nargs="+", required=True)
    parser.add_argument("--half", type=int, choices=[0, 1], default=0)
    parser.add_argument("--interludes", action="store_true", help="many, of all music and noise")
    parser.add_argument("--longer", type=float, default=1, help="so many times as long")
    parser.add_argument("--changing", action="store_true", help="the sound changes midway")
    parser.add_argument("--dialling", action="store_true", help="some people share a channel")
    parser.add_argument("--scenes", type=int, default=200)
    args = parser.parse_args()
    corpora = [
        sorted(filter(Path.is_dir, each.iterdir()))[args.half :: 2] for each in args.speakers
    ]
    labels = [sorted(folder.glob("*.rttm"))[args.half :: 2] for folder in args.turns]
    args.output.mkdir(parents=True, exist_ok=True)
    sounds = {kind: audio_files(args.sounds / kind) for kind in ("music", "noise", "rooms")}
    for kind in ["rooms"] if args.interludes else sounds:
        sounds[kind] = sounds[kind][args.half :: 2]
    for index in range(args.scenes):
        rng = np.random.default_rng([args.half, index + 10_000 * round(args.longer - 1)])
        corpus = corpora[index % len(corpora)]
        lively = rng.random() < 0.4
        cast = (Person(corpus[i], lively, rng) for i in cycle(rng.permutation(len(corpus))))
        stem = args.output / f"scene_{args.half}_{index:03}"
        if args.changing:
            write(stem, *changing(list(islice(cast, rng.choice([1, 1, 1, 2]))), rng))
            continue
        if args.dialling:
            write(stem, *dialling_in(list(islice(cast, int(rng.integers(4, 7)))), rng))
            continue
        if rng.random() < 0.4:
            placed = reenact(rng.choice(labels[rng.integers(len(labels))]), cast, args.longer, rng)
        else:
            placed = converse(list(islice(cast, rng.choice(PEOPLE))), args.longer, rng)
        scene = render(placed, sounds, 12 if args.interludes else None, rng)
        write(stem, *scene)


if __name__ == "__main__":
    main()
