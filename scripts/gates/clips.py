"""The audio that the gates run on, cut and mixed from a few recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

SECOND = 16000
SAMPLES = [Path(__file__).parents[2] / "samples" / f"{name}.flac" for name in ("a1", "a2", "b1")]
SYNTHETIC = ("silence", "tone", "chirp")


def read_recordings(paths: Sequence[Path] = SAMPLES) -> list[Array]:
    from voice_detect.audio import load

    return [load(path) for path in paths]


@dataclass(frozen=True)
class Clip:
    """A recipe. `kind` is speech, soft, quiet, paused, overlap, or one of SYNTHETIC."""

    kind: str
    samples: int
    first: int = 0  # the recording that it starts with

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.samples}_{self.first}"

    @classmethod
    def named(cls, name: str) -> Self:
        kind, samples, first = name.split("_")
        return cls(kind, int(samples), int(first))

    @property
    def is_speech(self) -> bool:
        return self.kind not in SYNTHETIC

    def render(self, recordings: Sequence[Array]) -> Array:
        speech = _chain(recordings, self.first, self.samples)
        time = np.arange(self.samples) / SECOND
        match self.kind:
            case "speech":
                return speech
            case "soft":
                return speech / np.float32(16)
            # A filterbank's scale and floor show only in these two.
            case "quiet":
                return speech / np.float32(1024)
            case "paused":
                speech[self.samples // 3 : self.samples // 2] = 0
                return speech
            case "overlap":
                return (speech + _chain(recordings, self.first - 1, self.samples)) / np.float32(2)
            case "silence":
                return np.zeros_like(speech)
            case "tone":
                return (0.1 * np.sin(2 * np.pi * 440 * time)).astype(np.float32)
            case "chirp":  # 100 to 7000 Hz
                phase = 100 * time + 6900 * time**2 / (2 * time[-1])
                return np.asarray(0.1 * np.sin(2 * np.pi * phase), np.float32)
        raise ValueError(f"no clip is of kind {self.kind!r}")


def _chain(recordings: Sequence[Array], first: int, samples: int) -> Array:
    """The recordings end to end, each round of them softer than the last."""
    order = [recordings[(first + i) % len(recordings)] for i in range(len(recordings))]
    chain = np.concatenate(order)
    if samples < min(SECOND, len(order[0])):  # a recording opens with silence: take its middle
        chain = chain[(len(order[0]) - samples) // 2 :]
    rounds = (1 + np.arange(samples) // len(chain)).astype(np.float32)
    return np.asarray(np.resize(chain, samples) / np.sqrt(rounds), np.float32)
