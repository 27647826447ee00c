"""Call statistics: one CSV row for each speaker. docs/reference/outputs.md defines the columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..files import csv_text
from ..results import Turn, join_turns
from .document import Document
from .tables import spreadsheet_text

# In seconds.
TURN_PAUSE = 2.0  # a silence this long ends a turn
EARLY_START = 0.2  # an answer may start this early and be no interruption
BACKCHANNEL = 1.0  # a shorter turn, such as "mm-hm", interrupts nobody

_HEADER = (
    "file,speaker,channel,talk_time,talk_share,turns,longest_monologue,overlap,interruptions,"
    "median_response_time,silence,duration\n"
)


def write_summary(document: Document) -> str:
    result = document.result
    speech = join_turns(result.turns)
    overlaps, spoken = _overlaps(speech)
    lengths, responses = defaultdict(list), defaultdict(list)
    interruptions: dict[str, int] = defaultdict(int)
    floor = None  # the turn that reaches furthest so far
    for turn in _conversational(speech):
        lengths[turn.speaker].append(turn.duration)
        if floor and turn.end <= floor.end:
            continue
        if floor and floor.speaker != turn.speaker and floor.start < turn.start:
            if (wait := round(turn.start - floor.end, 3)) >= -EARLY_START:
                responses[turn.speaker].append(wait)
            elif round(turn.duration, 3) >= BACKCHANNEL:
                interruptions[turn.speaker] += 1
        floor = turn

    total = sum(speaker.talk_time for speaker in result.speakers.values()) or 1.0
    rows = [
        [
            spreadsheet_text(name),
            speaker.channel,
            f"{speaker.talk_time:.3f}",
            f"{speaker.talk_time / total:.3f}",
            len(lengths[name]),
            f"{max(lengths[name], default=0):.3f}",
            None if result.overlap_removed else f"{overlaps[name]:.3f}",
            None if result.overlap_removed else interruptions[name],
            f"{np.median(responses[name]):.3f}" if responses[name] else None,
        ]
        for name, speaker in result.speakers.items()
    ]
    file = spreadsheet_text(document.file)
    times = f"{max(0.0, result.duration - spoken):.3f}", f"{result.duration:.3f}"
    return _HEADER + csv_text([file, *row, *times] for row in rows or [[None] * 9])


def _conversational(speech: Sequence[Turn]) -> list[Turn]:
    """Each speaker's speech, joined across short pauses in which nobody else speaks."""
    turns: list[Turn] = []
    last = 0  # the place of the turn that reaches furthest
    for turn in speech:
        held = turns[last] if turns else None
        if held and held.speaker == turn.speaker and round(turn.start - held.end, 3) < TURN_PAUSE:
            turns[last] = replace(held, end=turn.end)
        else:
            if held and turn.end > held.end:
                last = len(turns)
            turns.append(turn)
    return turns


def _overlaps(speech: Sequence[Turn]) -> tuple[dict[str, float], float]:
    """The seconds in which each speaker is not alone, and those in which anyone speaks."""
    spans = np.reshape([(turn.start, turn.end) for turn in speech], (-1, 2))
    times, places = np.unique(spans, return_inverse=True)
    starts, ends = (np.bincount(at, minlength=len(times)) for at in places.reshape(-1, 2).T)
    voices, seconds = np.cumsum(starts - ends)[:-1], np.diff(times)
    shared = np.r_[0, np.cumsum(seconds * (voices > 1))]  # up to each time
    overlaps: dict[str, float] = defaultdict(float)
    for turn, (first, stop) in zip(speech, shared[places.reshape(-1, 2)].tolist(), strict=True):
        overlaps[turn.speaker] += stop - first
    return overlaps, float(seconds[voices > 0].sum())
