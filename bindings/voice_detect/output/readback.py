"""Taking one person's voice out of a recording, by a diarization that was saved earlier."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..audio import SAMPLE_RATE, Audio, Clip, Samples
from ..diarization.result import Diarization, Turn, join_turns
from ..errors import InputError, NoSpeechError
from ..evaluation.rttm import MAX_SECONDS, Span, read_rttm
from ..files import StrPath, composed, parse_json, read_text
from .document import UNNAMED, recording_name, rttm_field
from .formats import format_of
from .writers import JSON_VERSION

MOST_SECONDS = 180.0
MARGIN = 0.1  # seconds kept clear of another speaker's turn, whose edges are not exact
LENGTH_TOLERANCE = 1.0  # decoders pad differently


class Saved(NamedTuple):
    turns: list[Turn]
    duration: float | None  # RTTM has none
    channels: dict[str, int | None]  # by speaker


def speaker_samples(
    audio: Audio,
    turns: Diarization | StrPath,
    speaker: str,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
) -> Samples:
    """Up to 3 minutes in which only `speaker` talks, joined, at 16 kHz.

    `turns` is the recording's diarization, or a JSON or RTTM file of it.
    """
    clip = Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
    if isinstance(turns, Diarization):
        source = "the diarization"
        channels = {name: person.channel for name, person in turns.speakers.items()}
        saved = Saved(list(turns.turns), turns.duration, channels)
    else:
        source, saved = os.fspath(turns), _of_recording(turns, clip.name)
    labels = dict.fromkeys(turn.speaker for turn in saved.turns)
    if (name := speaker if speaker in labels else composed(rttm_field(speaker))) not in labels:
        known = ", ".join(labels) or "none"
        raise InputError(f"{source}: no speaker is labelled {speaker}; there are: {known}")

    spans = _longest(_alone(saved.turns, name))
    samples, duration = _excerpt(Clip(clip, channel=saved.channels.get(name)), spans)
    end = max(turn.end for turn in saved.turns) if saved.duration is None else saved.duration
    if (end - duration if saved.duration is None else abs(end - duration)) > LENGTH_TOLERANCE:
        raise InputError(
            f"{source}: runs to {end:.1f} s, so it is not of {clip.name}, which is {duration:.1f} s"
        )
    if not len(samples):
        raise NoSpeechError(f"{clip.name}: {speaker} never speaks alone")
    return samples


def read_saved(path: StrPath) -> dict[str, Saved]:
    """The results in a file of our JSON, or of RTTM, by the recordings' names in RTTM."""
    text = read_text(path).strip()
    if not text.startswith("{"):
        if format_of(path) not in (None, "rttm") and not text.startswith("SPEAKER "):
            raise InputError(f"{path}: expected what diarize writes as json or rttm")
        return {name: Saved(turns, None, {}) for name, turns in read_rttm(path).items()}
    found = defaultdict(list)
    try:
        lines = [line for line in text.split("\n") if line.strip()]
        one_a_line = all(line.startswith("{") for line in lines)  # or one, laid out by an editor
        for record in map(parse_json, lines if one_a_line else [text]):
            if record.get("format_version", JSON_VERSION) != JSON_VERSION:
                raise InputError(f"this release reads only format_version {JSON_VERSION}")
            found[rttm_field(recording_name(record["file"]))].append(_saved(record))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(f"{path}: not the JSON that diarize writes") from None
    if repeated := [name for name, results in found.items() if len(results) > 1]:
        raise InputError(f"{path}: holds several recordings called {repeated[0]}")
    return {name: saved for name, [saved] in found.items()}


def _saved(record: dict[str, Any]) -> Saved:
    turns = [Turn(float(t["start"]), float(t["end"]), str(t["speaker"])) for t in record["turns"]]
    duration = float(record["duration"])
    if not all(0 <= turn.start <= turn.end <= duration + 0.001 <= MAX_SECONDS for turn in turns):
        raise InputError("every turn must lie within the duration, with its start first")
    channels: dict[str, int | None] = {
        s["speaker"]: int(s["channel"]) for s in record.get("speakers", ()) if "channel" in s
    }
    return Saved(turns, duration, channels)


def _of_recording(path: StrPath, file: str) -> Saved:
    results = {composed(name): each for name, each in read_saved(path).items()}
    if not results:
        raise InputError(f"{path}: holds no turns")
    for name in (recording_name(file), Path(file).name):
        if saved := results.get(composed(rttm_field(name))):
            return saved
    if len(results) == 1 and (file in UNNAMED or results.keys() & set(UNNAMED.values())):
        return results.popitem()[1]
    raise InputError(f"{path}: is of {', '.join(list(results)[:5])}, not of {file}")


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
    for block in clip.blocks():
        inside = ranges[(ranges[:, 1] > at) & (ranges[:, 0] < at + len(block))] - at
        parts += [block[max(0, start) : end].copy() for start, end in inside]
        at += len(block)
    return np.concatenate(parts), at / SAMPLE_RATE
