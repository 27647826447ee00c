"""Labelled recordings, mixed at test time from the eight readers in samples/readers/.

No sound is used twice in a mix, so each reader speaks for about 10 s, from two chapters. The labels
follow from the construction, with the edges of speech found by an energy rule.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import soxr
from scipy import ndimage, signal

import voice_detect as vd
from voice_detect.audio import load

RATE = 16000
FRAME = RATE // 100
READERS = Path(__file__).parent.parent / "samples" / "readers"


@dataclass(frozen=True)
class Mix:
    samples: np.ndarray  # at RATE
    turns: tuple[vd.Turn, ...]  # labelled with the readers' numbers

    @property
    def speakers(self):
        return {turn.speaker for turn in self.turns}


@cache
def utterances():
    """Each reader's two utterances, by the reader's number."""
    folders = sorted(READERS.iterdir())
    return {folder.name: tuple(map(load, sorted(folder.iterdir()))) for folder in folders}


def conversation(people, seed, *, gap=(0.1, 0.8)):
    """So many readers take turns, a phrase at a time. A negative gap, in seconds, is overlap."""
    rng = np.random.default_rng([people, seed])
    readers = rng.choice(list(utterances()), people, replace=False).tolist()
    unsaid = {who: [p for clip in utterances()[who] for p in _phrases(clip)] for who in readers}
    gains = dict(zip(readers, 10 ** (rng.uniform(-3, 3, people) / 20), strict=True))
    samples, turns, end, last = np.zeros(20 * people * RATE, np.float32), [], RATE, None
    while waiting := [who for who in readers if unsaid[who]]:
        who = str(rng.choice([other for other in waiting if other != last] or waiting))
        phrase = unsaid[who].pop(0)
        pause = round(rng.uniform(*gap) * RATE)
        start = max(0, end + (abs(pause) if who == last else pause))
        samples[start : start + len(phrase)] += gains[who] * phrase
        turns += [vd.Turn((start + a) / RATE, (start + b) / RATE, who) for a, b in _speech(phrase)]
        end, last = max(end, start + len(phrase)), who
    samples = samples[: end + RATE // 2]
    samples += 3e-4 * rng.standard_normal(len(samples), np.float32)  # no digital silence
    return Mix(samples, tuple(sorted(turns, key=lambda turn: turn.start)))


def telephone(samples):
    """Through a line: 300 to 3400 Hz, sampled at 8 kHz, in 8-bit mu-law. It returns at RATE."""
    band = signal.butter(6, [300, 3400], "bandpass", fs=RATE, output="sos")
    line = soxr.resample(signal.sosfilt(band, samples), RATE, 8000)
    codes = np.round(127 * np.log1p(255 * np.abs(line)) / np.log(256))
    line = np.sign(line) * (256 ** (codes / 127) - 1) / 255
    return soxr.resample(line, 8000, RATE)[: len(samples)].astype(np.float32)


def telephone_call(seed):
    call = conversation(2, seed)
    return Mix(telephone(call.samples), call.turns)


# Each makes a mix from a seed.
SCENES = {
    "monologue": lambda seed: conversation(1, seed),
    "call": lambda seed: conversation(2, seed),
    "telephone": telephone_call,
    "overlap": lambda seed: conversation(3, seed, gap=(-1, 0)),
    "meeting": lambda seed: conversation(5, seed, gap=(-0.2, 0.8)),
}


def _speech(samples):
    """[spans, 2] in samples: within 30 dB of the loud frames, across pauses of up to 0.25 s."""
    power = np.square(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)
    loud = np.pad(power > np.quantile(power, 0.95) / 1000, 25)
    active = ndimage.binary_closing(loud, np.ones(25))[25:-25]
    return FRAME * np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)


def _phrases(utterance):
    """The two parts on either side of the quietest 0.1 s of its middle third, at one level."""
    spans = _speech(utterance)
    speech = utterance[spans[0, 0] : spans[-1, 1]]
    power, third = ndimage.uniform_filter1d(np.square(speech), RATE // 10), len(speech) // 3
    edges = 0, third + power[third : 2 * third].argmin(), len(speech)
    return [0.05 / speech.std() * speech[start:end] for start, end in pairwise(edges)]
