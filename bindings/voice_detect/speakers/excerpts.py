"""Taking one person's voice out of a recording, by its diarization."""

import os
from collections.abc import Iterable
from typing import Unpack

import numpy as np

from ..arguments import checked
from ..arrays import Samples
from ..audio import SAMPLE_RATE, Audio, Clip, Reading
from ..errors import InputError, NoSpeechError
from ..files import StrPath, composed
from ..formats.rttm import Span, rttm_field
from ..formats.saved import load_result
from ..results import Diarization, Turn, join_turns

MOST_SECONDS = 180.0
MARGIN = 0.1  # seconds kept clear of another speaker's turn, whose edges are not exact
LENGTH_TOLERANCE = 1.0  # decoders pad differently


@checked
def speaker_samples(
    audio: Audio,
    turns: Diarization | StrPath,
    speaker: str,
    **reading: Unpack[Reading],
) -> Samples:
    """Up to 3 minutes in which only `speaker` talks, joined, at 16 kHz.

    `turns` is the recording's diarization, or a JSON or RTTM file of it.
    """
    return np.asarray(speaker_clip(Clip(audio, **reading), turns, speaker, force=True).audio)


def speaker_clip(clip: Clip, turns: Diarization | StrPath, speaker: str, *, force: bool) -> Clip:
    """Those samples, to enrol from."""
    if isinstance(turns, Diarization):
        source, saved = "the diarization", turns
    else:
        source, saved = os.fspath(turns), load_result(turns, clip.name)
    if saved.overlap_removed and not force:
        raise InputError(
            "these turns are exclusive, so they hide where others talk at the same time; "
            "diarize again without `exclusive=`, or enrol with `force=`"
        )
    labels = dict.fromkeys(turn.speaker for turn in saved.turns)
    if (name := speaker if speaker in labels else composed(rttm_field(speaker))) not in labels:
        known = ", ".join(labels) or "none"
        raise InputError(f"{source}: no speaker is labelled {speaker}; there are: {known}")

    spans = _longest(_alone(saved.turns, name))
    channel = saved.speakers[name].channel
    samples, duration = _excerpt(Clip(clip, channel=channel), spans)
    end = saved.duration
    if (abs(end - duration) if saved.duration_known else end - duration) > LENGTH_TOLERANCE:
        raise InputError(
            f"{source}: runs to {end:.1f} s, so it is not of {clip.name}, which is {duration:.1f} s"
        )
    if not len(samples):
        raise NoSpeechError(f"{clip.name}: {speaker} never speaks alone")
    return Clip(samples, sample_rate=SAMPLE_RATE, label=f"{speaker} in {clip.name}")


def _alone(turns: Iterable[Turn], speaker: str) -> list[Span]:
    """The spans in which `speaker` talks and nobody else does."""
    changes = []  # (time, change in the speaker's own turns, change in the others')
    for turn in join_turns(turn for turn in turns if turn.duration):
        if turn.speaker == speaker:
            changes += [(turn.start, 1, 0), (turn.end, -1, 0)]
        else:
            changes += [(turn.start - MARGIN, 0, 1), (turn.end + MARGIN, 0, -1)]
    spans, own, others, since = [], 0, 0, 0.0
    for time, own_change, others_change in sorted(changes):
        if own and not others and time > since:
            spans.append((since, time))
        own, others, since = own + own_change, others + others_change, time
    return spans


def _longest(spans: list[Span]) -> list[Span]:
    """Long turns are the likeliest to be labelled right."""
    kept, left = [], MOST_SECONDS
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        if left > 0:
            kept.append((start, min(end, start + left)))
            left -= end - start
    return sorted(kept)


def _excerpt(clip: Clip, spans: list[Span]) -> tuple[Samples, float]:
    """The samples in the spans, and the whole clip's duration."""
    ranges = np.rint(np.reshape(spans, (-1, 2)) * SAMPLE_RATE).astype(np.int64)
    parts, at = [np.empty(0, np.float32)], 0
    with clip.open() as recording:
        for block in recording.blocks():
            inside = ranges[(ranges[:, 1] > at) & (ranges[:, 0] < at + len(block))] - at
            parts += [block[max(0, start) : end].copy() for start, end in inside]
            at += len(block)
    return np.concatenate(parts), at / SAMPLE_RATE
