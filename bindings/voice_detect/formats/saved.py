"""Our JSON, and opening a saved result again."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..arguments import checked
from ..audio import Band
from ..errors import InputError, Note
from ..files import StrPath, composed, is_stream, parse_json, read_text
from ..results import (
    MAX_SECONDS,
    Diarization,
    Region,
    Speaker,
    Turn,
    join_turns,
    one_at_a_time,
    talk_times,
)
from ..words import Cue, Transcript, Word, tidy
from .document import UNNAMED, Document, recording_name
from .rttm import read_rttm, rttm_field
from .transcripts.timing import respell

JSON_VERSION = 1
_NOT_RTTM = (".json", ".jsonl", ".srt", ".vtt", ".html", ".htm", ".md", ".eaf", ".textgrid")
_WORD_FIELDS = {"start", "end", "speaker", "word"}

Record = dict[str, Any]


def write_json(document: Document) -> str:
    result = replace(document.result, turns=document.turns)
    if document.exclusive:
        result = replace(result, exclusive=document.turns, overlap_removed=True)
    fields = record(result, embeddings=document.embeddings)
    return json.dumps(fields, ensure_ascii=False, allow_nan=False) + "\n"


def record(result: Diarization, *, embeddings: bool = False) -> Record:
    """The result as JSON's values."""
    words, times = result.transcript, talk_times(result.turns)
    fields: Record = {
        "format_version": JSON_VERSION,
        "file": result.file,
        "duration": result.duration,
        **({"model": result.model} if result.model else {}),
        "speakers": [_speaker_record(s, embeddings) for s in result.speakers.values()],
        "turns": _turn_records(result.turns),
        "notes": list(map(asdict, result.notes + (words.notes if words else ()))),
        "overlap_removed": result.overlap_removed,
    }
    if result.exclusive != result.turns:
        fields["exclusive_turns"] = _turn_records(result.exclusive)
    if any(times.get(s.label, 0.0) != s.talk_time for s in result.speakers.values()):
        fields["talk_times_differ"] = True  # from the turns, which were joined or cut
    if not result.duration_known:
        fields["duration_known"] = False
    if result.band != "wide":
        fields["band"] = result.band
    if result.gaps:
        fields["gaps"] = [gap._asdict() for gap in result.gaps]
    if embeddings:
        fields["identity"] = result.identity
    if words:
        fields["segments"] = [
            _spoken(cue, "text") | {"words": [_spoken(w, "word") | {**w.extra} for w in cue.words]}
            for cue in words.cues
        ]
    return fields


def _speaker_record(speaker: Speaker, embeddings: bool) -> Record:
    fields: Record = {"speaker": speaker.label, "talk_time": speaker.talk_time}
    if speaker.channel is not None:
        fields["channel"] = speaker.channel
    if embeddings:
        fields["embedding"] = None if speaker.vector is None else speaker.vector.tolist()
    return fields


def _turn_records(turns: Iterable[Turn]) -> list[Record]:
    return [
        {"start": t.start, "end": t.end, "speaker": t.speaker, "confidence": t.confidence}
        for t in turns
    ]


def _spoken(item: Cue | Word, key: str) -> Record:
    return {"start": item.start, "end": item.end, "speaker": item.speaker, key: item.text}


@checked
def load_result(path: StrPath, recording: StrPath | None = None) -> Diarization:
    """Opens a result that was saved as JSON, with its words, or anyone's RTTM.

    `recording` is the audio's path or name. It chooses among several results, by its stem, and a
    result of another recording is refused.
    """
    return result_of(load_results(path), path, recording)


def result_of(results: list[Diarization], path: StrPath, recording: StrPath | None) -> Diarization:
    """The recording's, among the results in the file `path`."""
    names = [composed(rttm_field(recording_name(result.file))) for result in results]
    listed = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
    if recording is None:
        if len(results) > 1:
            raise InputError(f"{path}: holds several recordings ({listed}); give `recording=`")
        return results[0]
    file = os.fspath(recording)
    if len(results) == 1 and (file in UNNAMED or names[0] in UNNAMED.values()):
        return results[0]
    wanted = {composed(rttm_field(name)) for name in (recording_name(file), Path(file).name)}
    found = [result for result, name in zip(results, names, strict=True) if name in wanted]
    found = [result for result in found if Path(result.file) == Path(file)] or found
    if len(found) > 1:
        raise InputError(f"{path}: holds several recordings called {recording_name(file)}")
    if not found:
        raise InputError(f"{path}: is of {listed}, not of {file}")
    return found[0]


@checked
def load_results(path: StrPath) -> list[Diarization]:
    """Every result in a file of JSON or RTTM."""
    text = read_text(path).strip()
    if not text.startswith("{"):
        if Path(path).suffix.lower() in _NOT_RTTM and not text.startswith("SPEAKER "):
            raise InputError(f"{path}: expected what diarize writes as json or rttm")
        if text and is_stream(path):
            raise InputError(f"{path}: only JSON is read from a pipe; give RTTM as a file")
        # An empty file is a recording with no speech.
        recordings = read_rttm(path) or {Path(path).stem: []}
        return [_from_rttm(name, turns) for name, turns in recordings.items()]
    lines = [line for line in text.split("\n") if line.strip()]
    one_a_line = all(line.startswith("{") and line.rstrip().endswith("}") for line in lines)
    try:
        return [_from_record(parse_json(each)) for each in (lines if one_a_line else [text])]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        lack = f': "{error.args[0]}" is missing' if isinstance(error, KeyError) else ""
        raise InputError(f"{path}: not the JSON that diarize writes{lack}") from None


def _from_rttm(name: str, turns: Iterable[Turn]) -> Diarization:
    turns = join_turns(Turn(round(t.start, 3), round(t.end, 3), t.speaker) for t in turns)
    return Diarization(
        turns,
        one_at_a_time(turns),
        {label: Speaker(label, seconds) for label, seconds in talk_times(turns).items()},
        max((turn.end for turn in turns), default=0.0),
        file=f"{name}.wav" if "." in name else name,  # or its last part would pass for a suffix
        duration_known=False,
    )


def _from_record(fields: Record) -> Diarization:
    """The turns have the last word: what follows from them is mended if they were edited."""
    if fields.get("format_version", JSON_VERSION) != JSON_VERSION:
        raise InputError(f"this release reads only format_version {JSON_VERSION}")
    turns = join_turns(map(_turn, fields["turns"]))
    duration = _number(fields, "duration")
    if late := [turn for turn in turns if turn.end > duration + 0.001]:
        raise InputError(f"every turn must lie within the duration, but one ends at {late[0].end}")
    words = _transcript(fields["segments"]) if "segments" in fields else None
    times = talk_times(turns)
    for label in words.speakers if words else ():
        times.setdefault(label, 0.0)
    stated = {entry["speaker"]: entry for entry in fields.get("speakers", ())}
    if fields.get("talk_times_differ", "overlap_removed" not in fields):
        measured = {k: _number(s, "talk_time") for k, s in stated.items() if "talk_time" in s}
    else:
        measured = {}
    speakers = {k: _speaker(k, measured.get(k, times[k]), stated.get(k, {})) for k in times}
    exclusive = one_at_a_time(turns, list(map(_turn, fields.get("exclusive_turns", ()))))
    # Files without the flag show it by talk time that their turns lack.
    lacking = sum(s.talk_time - times[label] for label, s in speakers.items()) > 0.01
    if (band := fields.get("band", "wide")) not in get_args(Band):
        raise InputError(f"there is no band {band!r}")
    return Diarization(
        turns,
        exclusive,
        speakers,
        duration,
        file=_text(fields, "file"),
        model=str(fields.get("model", "")),
        identity=str(fields.get("identity", "")),
        band=band,
        notes=tuple(Note(_text(n, "kind"), _text(n, "message")) for n in fields.get("notes", ())),
        gaps=tuple(map(_span, fields.get("gaps", ()))),
        transcript=words,
        overlap_removed=bool(fields.get("overlap_removed", lacking and exclusive == turns)),
        duration_known=bool(fields.get("duration_known", True)),
    )


def _speaker(label: str, seconds: float, fields: Record) -> Speaker:
    vector = fields.get("embedding")
    if vector is not None:
        if not (vector and all(abs(value) <= 1 for value in vector)):
            raise InputError(f"the embedding of {label} is not a unit vector")
        vector = np.array(vector, np.float32)
    channel = None if fields.get("channel") is None else int(_number(fields, "channel"))
    return Speaker(label, seconds, vector, channel)


def _turn(fields: Record) -> Turn:
    confidence = _number({"confidence": 1} | fields, "confidence", most=1)
    return Turn(*_span(fields), _text(fields, "speaker"), confidence)


def _transcript(segments: Iterable[Record]) -> Transcript:
    cues: list[Cue] = []
    for segment in segments:
        speaker = _speaker_of(segment)
        words = tuple(_word(word, speaker) for word in segment.get("words", ()))
        if len({word.speaker for word in words}) == 1 and words[0].speaker != speaker:
            words = tuple(replace(word, speaker=speaker) for word in words)
        if text := tidy(_text(segment, "text")):
            cues.append(respell(Cue(text, *_span(segment), speaker, words)))
    return Transcript(tuple(cues)).reassign(lambda word: word.speaker)


def _word(fields: Record, speaker: str | None) -> Word:
    extra = {key: value for key, value in fields.items() if key not in _WORD_FIELDS}
    if extra:
        json.dumps(extra, allow_nan=False)  # what is read can be written
    return Word(_text(fields, "word"), *_span(fields), _speaker_of(fields) or speaker, extra)


def _speaker_of(fields: Record) -> str | None:
    return _text(fields, "speaker") if fields.get("speaker") else None


def _span(fields: Record) -> Region:
    start, end = _number(fields, "start"), _number(fields, "end")
    if end < start:
        raise InputError(f"what starts at {start} s ends before that, at {end} s")
    return Region(round(start, 3), round(end, 3))


def _number(fields: Record, key: str, most: float = MAX_SECONDS) -> float:
    if not (isinstance(value := fields[key], int | float) and 0 <= value <= most):
        raise InputError(f'"{key}" must be a number from 0 to {most:g}, not {value!r:.40}')
    return float(value)


def _text(fields: Record, key: str) -> Any:
    if not isinstance(value := fields[key], str):
        raise InputError(f'"{key}" must be text, not {value!r:.40}')
    return value
