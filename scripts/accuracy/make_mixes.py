"""Mixes hard conversations, with labels, from a folder of single-speaker clips.

    python scripts accuracy.make_mixes SPEAKERS OUTPUT

SPEAKERS holds one folder of clips per person, 20 or more. OUTPUT gets a WAV and an RTTM file per
mix. The labels follow from the construction, with phrase edges found by an energy rule.
With --hours it gets one long meeting instead, in which no phrase sounds the same twice.
"""

import argparse
import itertools
import wave
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soxr
from scipy import ndimage, signal

from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE, load

HOP = SAMPLE_RATE // 100
Placed = tuple[int, Samples, str]  # first sample, sound, speaker


@dataclass(frozen=True)
class Recipe:
    speakers: int
    seconds: float = 120
    turn: tuple[float, float] = (2, 8)  # shortest and longest turn, seconds
    gap: tuple[float, float] = (-0.2, 0.8)  # between turns; negative is overlap
    backchannels: float = 0  # brief sounds from listeners, per second
    cameo: bool = False  # one more person, who says one sentence
    room: bool = False
    telephone: bool = False
    music: bool = False
    restless: bool = False  # voices and seats change with every phrase


RECIPES = {
    "rapid": Recipe(4, turn=(0.5, 2), gap=(-0.1, 0.2)),
    "backchannels": Recipe(3, turn=(5, 12), backchannels=0.25),
    "overlap": Recipe(4, turn=(3, 7), gap=(-1.8, 0)),
    "one-sentence": Recipe(3, cameo=True),
    "twenty": Recipe(20, seconds=300, turn=(2, 6)),
    "telephone": Recipe(2, seconds=100, turn=(1, 6), backchannels=0.1, telephone=True),
    "music": Recipe(3, gap=(0, 4), music=True),
    "meeting": Recipe(5, turn=(0.7, 6), gap=(-1.2, 0.6), backchannels=0.15, room=True),
}


def phrases(clip: Samples) -> list[Samples]:
    """The stretches within 30 dB of the loud frames, split at pauses of 0.25 s."""
    power = np.square(clip[: len(clip) // HOP * HOP]).reshape(-1, HOP).mean(axis=1)
    loud = np.percentile(power, 95)
    voiced = ndimage.binary_closing(power > loud / 1000, np.ones(25, bool))
    level = np.float32(0.1 / np.sqrt(loud))
    spans = [span for (span,) in ndimage.find_objects(ndimage.label(voiced)[0])]
    return [level * clip[s.start * HOP : s.stop * HOP] for s in spans if s.stop - s.start >= 30]


def vary(phrase: Samples, rng: np.random.Generator) -> Samples:
    """Another pitch and pace (standard deviation 2.5%), brightness and level (4 dB)."""
    paced = soxr.resample(phrase, 200, round(rng.normal(200, 5)), "LQ")
    tilted = np.convolve(paced, [1, rng.uniform(-0.5, 0.5)])[:-1]
    return np.asarray(tilted * 10 ** rng.normal(0, 0.2), np.float32)


class Reader:
    """One person's speech, handed out in order and repeated when it runs out."""

    def __init__(self, folder: Path, variety: np.random.Generator | None) -> None:
        self.name = folder.name
        said = itertools.cycle(p for f in sorted(folder.iterdir()) for p in phrases(load(f)))
        self._phrases = (vary(phrase, variety) if variety else phrase for phrase in said)
        self._rest = next(self._phrases)

    def say(self, start: int, seconds: float) -> Iterator[Placed]:
        end = start + int(seconds * SAMPLE_RATE)
        shortest = SAMPLE_RATE // 4
        while end - start >= shortest:
            if len(self._rest) < shortest:
                self._rest = next(self._phrases)
            sound, self._rest = self._rest[: end - start], self._rest[end - start :]
            yield start, sound, self.name
            start += len(sound) + SAMPLE_RATE // 10


def converse(recipe: Recipe, readers: list[Reader], rng: np.random.Generator) -> list[Placed]:
    cameo = readers.pop() if recipe.cameo else None
    placed: list[Placed] = []
    queue: list[Reader] = []
    now = 0.5
    while now < recipe.seconds:
        if len(queue) < 2:  # everyone speaks in each round, and nobody twice in a row
            others = [reader for reader in readers if reader not in queue]
            queue += [others[i] for i in rng.permutation(len(others))]
        seconds = rng.uniform(*recipe.turn)
        if cameo and now > recipe.seconds / 2:
            reader, seconds, cameo = cameo, rng.uniform(2, 4), None
        else:
            reader = queue.pop(0)
        placed += reader.say(int(now * SAMPLE_RATE), seconds)
        listeners = [other for other in readers if other is not reader]
        for second in range(1, int(seconds)):
            if rng.random() < recipe.backchannels:
                listener = listeners[rng.integers(len(listeners))]
                placed += listener.say(int((now + second) * SAMPLE_RATE), rng.uniform(0.3, 0.7))
        now += seconds + rng.uniform(*recipe.gap)
    return placed


def room_response(rng: np.random.Generator) -> Samples:
    """A direct path and a tail of equal energy that falls by 60 dB in 0.4 s."""
    tail = rng.standard_normal(int(0.4 * SAMPLE_RATE)) * np.logspace(0, -3, int(0.4 * SAMPLE_RATE))
    return np.asarray(np.r_[1, tail / np.linalg.norm(tail)] / np.sqrt(2), np.float32)


def music(n_samples: int, rng: np.random.Generator) -> Samples:
    """Plucked triads over a drum, two a second."""
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    beats = []
    for root in rng.integers(-12, 12, n_samples // len(time) + 1):
        pitches = 220 * 2 ** ((root + np.array([0, 4, 7])) / 12)
        chord = sum(np.sin(2 * np.pi * k * f * time) / k for f in pitches for k in range(1, 7))
        drum = rng.standard_normal(len(time)) * np.exp(-40 * time)
        beats.append(chord * np.exp(-3 * time) + 2 * drum)
    return np.asarray(0.02 * np.concatenate(beats)[:n_samples], np.float32)


def render(recipe: Recipe, placed: list[Placed], rng: np.random.Generator) -> Samples:
    length = max(start + len(sound) for start, sound, _ in placed) + SAMPLE_RATE
    mix = rng.standard_normal(length) * (5e-3 if recipe.room else 3e-4)
    seats = {name: room_response(rng) for name in sorted({name for _, _, name in placed})}
    for start, sound, name in placed:
        seat = room_response(rng) if recipe.restless else seats[name]
        arriving = signal.fftconvolve(sound, seat) if recipe.room else sound
        mix[start : start + len(arriving)] += arriving
    if recipe.music:
        mix += music(length, rng)
    if recipe.telephone:
        band = signal.butter(8, [300, 3400], "bandpass", fs=SAMPLE_RATE, output="sos")
        mix = signal.sosfilt(band, mix)
    return np.asarray(0.9 * mix / np.abs(mix).max(), np.float32)


def write(stem: Path, mix: Samples, placed: list[Placed]) -> None:
    with wave.open(f"{stem}.wav", "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((mix * 32767).astype("<i2").tobytes())
    lines = [
        f"SPEAKER {stem.name} 1 {start / SAMPLE_RATE:.3f} {len(sound) / SAMPLE_RATE:.3f} "
        f"<NA> <NA> {name} <NA> <NA>\n"
        for start, sound, name in placed
    ]
    Path(f"{stem}.rttm").write_text("".join(lines), encoding="utf-8")


def make(recipe: Recipe, speakers: Path, seed: list[int]) -> tuple[Samples, list[Placed]]:
    rng = np.random.default_rng(seed)
    folders = sorted(folder for folder in speakers.iterdir() if folder.is_dir())
    chosen = rng.permutation(len(folders))[: recipe.speakers + recipe.cameo]
    readers = [Reader(folders[i], rng if recipe.restless else None) for i in chosen]
    placed = converse(recipe, readers, rng)
    return render(recipe, placed, rng), placed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speakers", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[200, 201, 202, 203, 204])
    parser.add_argument("--hours", type=float)
    args = parser.parse_args()
    recipes = RECIPES
    if args.hours:
        recipes = {"long": replace(RECIPES["meeting"], seconds=args.hours * 3600, restless=True)}
    args.output.mkdir(parents=True, exist_ok=True)
    for seed in args.seeds:
        for index, (name, recipe) in enumerate(recipes.items()):
            write(args.output / f"{name}_{seed}", *make(recipe, args.speakers, [seed, index]))


if __name__ == "__main__":
    main()
