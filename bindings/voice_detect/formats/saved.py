"""Our JSON, and opening a saved result again."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..files import StrPath, composed, parse_json, read_text
from ..results import MAX_SECONDS, Speaker, Turn
from ..words import Cue, Word
from .document import UNNAMED, Document, recording_name
from .rttm import read_rttm, rttm_field

JSON_VERSION = 1
_NOT_RESULTS = (".txt", ".json", ".jsonl", ".csv", ".srt", ".vtt", ".html", ".htm")


def write_json(document: Document) -> str:
    result = document.result
    record: dict[str, Any] = {
        "format_version": JSON_VERSION,
        "file": document.file,
        "duration": result.duration,
        **({"model": result.model} if result.model else {}),
        "speakers": [_speaker(s, document.embeddings) for s in result.speakers.values()],
        "turns": [
            {"start": t.start, "end": t.end, "speaker": t.speaker, "confidence": t.confidence}
            for t in document.turns
        ],
    }
    notes = result.notes + (document.transcript.notes if document.transcript else ())
    record["notes"] = list(map(asdict, notes))
    if document.embeddings:
        record["identity"] = result.identity
    if document.transcript is not None:
        record["segments"] = [
            {**_spoken(cue, "text"), "words": [_spoken(word, "word") for word in cue.words]}
            for cue in document.transcript.cues
        ]
    return json.dumps(record, ensure_ascii=False, allow_nan=False) + "\n"


def _speaker(speaker: Speaker, embeddings: bool) -> dict[str, Any]:
    record: dict[str, Any] = {"speaker": speaker.label, "talk_time": speaker.talk_time}
    if speaker.channel is not None:
        record["channel"] = speaker.channel
    if embeddings:
        record["embedding"] = None if speaker.vector is None else speaker.vector.tolist()
    return record


def _spoken(item: Cue | Word, key: str) -> dict[str, Any]:
    return {"start": item.start, "end": item.end, "speaker": item.speaker, key: item.text}


class Saved(NamedTuple):
    turns: list[Turn]
    duration: float | None  # RTTM has none
    channels: dict[str, int | None]  # by speaker


def read_saved(path: StrPath) -> dict[str, Saved]:
    """The results in a file of our JSON, or of RTTM, by the recordings' names in RTTM."""
    text = read_text(path).strip()
    if not text.startswith("{"):
        if Path(path).suffix.lower() in _NOT_RESULTS and not text.startswith("SPEAKER "):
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


def saved_for(path: StrPath, file: str) -> Saved:
    results = {composed(name): each for name, each in read_saved(path).items()}
    if not results:
        raise InputError(f"{path}: holds no turns")
    for name in (recording_name(file), Path(file).name):
        if saved := results.get(composed(rttm_field(name))):
            return saved
    if len(results) == 1 and (file in UNNAMED or results.keys() & set(UNNAMED.values())):
        return results.popitem()[1]
    raise InputError(f"{path}: is of {', '.join(list(results)[:5])}, not of {file}")
