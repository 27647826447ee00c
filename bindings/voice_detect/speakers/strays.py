"""Turns that the diarizer gave to the nearest speaker, though someone else said them."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

import numpy as np

from ..results import Diarization, Turn
from ..scoring.decision import DIFFERENT, DecisionPolicy, Voiceprint
from ..words import Word


def strays(result: Diarization, policy: DecisionPolicy) -> Iterator[tuple[Turn, Voiceprint]]:
    """The turns whose voice is not that of their speaker's other turns.

    That is so if the two are of different people, or not accepted while the diarizer doubts too.
    """
    for label, speaker in result.speakers.items():
        if speaker.vector is None or not result._segments:
            continue
        turns = [turn for turn in result.turns if turn.speaker == label]
        spans, vectors = result._segments[speaker.channel or 0]
        spans, vectors = spans.reshape(-1, 2), vectors.reshape(-1, len(speaker.vector))
        weighted = np.diff(spans) * np.pad(vectors, [(0, 0), (0, 1)], constant_values=1)
        first = np.searchsorted(spans[:, 0], [turn.start for turn in turns])
        last = np.searchsorted(spans[:, 1], [turn.end for turn in turns], "right")
        if len(heard := np.flatnonzero(first < last)) < 2:
            continue
        own = np.array([weighted[first[n] : last[n]].sum(axis=0) for n in heard])  # seconds last
        sides = (policy.prepare(x[:, :-1], x[:, -1]) for x in (own, own.sum(axis=0) - own))
        verdicts = policy.judge(*sides, threshold=policy.given)
        doubted = np.array([turns[n].doubtful for n in heard]) & ~verdicts.accepted
        for row in np.flatnonzero(doubted | (verdicts.log_odds < DIFFERENT)):
            yield turns[heard[row]], Voiceprint(own[row, :-1], own[row, -1], result.band)


def relabelled(result: Diarization, moves: Mapping[Turn, Turn]) -> Diarization:
    """With some turns replaced, each of which takes its words along."""
    moved = sorted(moves, key=lambda turn: (turn.speaker, turn.end))

    def choose(word: Word) -> str | None:
        at = bisect_left(moved, (word.speaker or "", word.start), key=lambda t: (t.speaker, t.end))
        near = (t for t in moved[at : at + 1] if t.speaker == word.speaker and t.start < word.end)
        return next((moves[turn].speaker for turn in near), word.speaker)

    words = result.transcript and result.transcript.reassign(choose)
    return result._with_turns([moves.get(turn, turn) for turn in result.turns], words)
