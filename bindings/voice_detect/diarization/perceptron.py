"""The one model behind every decision: a small network that weighs a few named terms.

The terms are similarities, lengths and links, and never a voice's own coordinates. So what is
learnt from some people holds for others.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Float32, Ints, Mask
from .segments import Segments

Stage = Literal["changes", "merging", "speakers"]


@dataclass(frozen=True)
class Choice:
    """Questions, each with a few candidates for an answer, of which perhaps none is right."""

    stage: Stage
    segments: Segments
    labels: Ints  # each segment's cluster, or -1
    candidates: Ints  # [questions, candidates]
    possible: Mask
    terms: Mapping[str, ArrayLike]  # each broadcasts to the candidates, and varies by about 1

    def stacked(self, names: list[str]) -> Float32:
        """[terms, questions, candidates]"""
        stacked = np.empty((len(names), *self.candidates.shape), np.float32)
        for row, name in zip(stacked, names, strict=True):
            row[:] = 1 if name == "bias" else self.terms[name]
        return stacked


# Gives [questions, candidates]: the log odds of each candidate against none of them.
Judge = Callable[[Choice], Float32]


@dataclass(frozen=True)
class Perceptron:
    """One layer of tanh units, beside a linear path."""

    inputs: Mapping[str, tuple[float, ...]]  # for each term: its own weight, then each unit's
    outputs: tuple[float, ...]  # of the units

    @cached_property
    def matrix(self) -> Float32:
        return np.array(list(self.inputs.values()), np.float32)

    def __call__(self, choice: Choice) -> Float32:
        sums = self.matrix.T @ choice.stacked(list(self.inputs)).reshape(len(self.inputs), -1)
        odds = sums[0] + np.array(self.outputs, np.float32) @ np.tanh(sums[1:])
        return np.where(choice.possible, odds.reshape(choice.possible.shape), -np.inf)


def probabilities(odds: Float32) -> Float32:
    """What a question's candidates leave is the probability of none."""
    shares: Float32 = np.exp(odds - np.logaddexp.reduce(odds, axis=1, keepdims=True, initial=0))
    return shares


def level_off(amount: ArrayLike, half: ArrayLike) -> Float32:
    """From -1 to 1, so that hours of speech are nothing new to a perceptron."""
    return np.asarray(np.subtract(amount, half) / np.add(amount, half), np.float32)


def rivals(scores: Float32, among: Float32) -> Float32:
    """For each score, the best other one of its row in `among`, or 0."""
    ranked = np.sort(np.hstack([among, np.zeros((len(among), 2), np.float32)]), axis=1)
    return np.where(scores < ranked[:, -1:], ranked[:, -1:], ranked[:, -2:-1])
