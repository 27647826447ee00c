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
from ..results import MAX_SECONDS, Diarization, Region, Speaker, Turn, join_turns, talk_times
from ..words import Cue, Transcript, Word, tidy
from .document import UNNAMED, Document, recording_name
from .rttm import read_rttm, rttm_field
from .speech import name_in_labels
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
    speakers, overlap = result.speakers.values(), result.exclusive != result.turns
    fields = {
        "format_version": JSON_VERSION,
        "file": result.file,
        "duration": result.duration,
        "model": result.model or None,
        "speakers": [_speaker_record(speaker, embeddings) for speaker in speakers],
        "turns": _turn_records(result.turns),
        "notes": list(map(asdict, result.notes + (words.notes if words else ()))),
        "overlap_removed": result.overlap_removed,
        "exclusive_turns": _turn_records(result.exclusive) if overlap else None,
        # From the turns, which were joined or cut.
        "talk_times_differ": any(times.get(s.label, 0.0) != s.talk_time for s in speakers) or None,
        "duration_known": None if result.duration_known else False,
        "band": None if result.band == "wide" else result.band,
        "gaps": [gap._asdict() for gap in result.gaps] or None,
        "identity": result.identity if embeddings else None,
        "segments": words and list(map(_segment_record, words.cues)),
    }
    return {key: value for key, value in fields.items() if value is not None}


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


def _segment_record(cue: Cue) -> Record:
    def spoken(item: Cue | Word, key: str) -> Record:
        return {"start": item.start, "end": item.end, "speaker": item.speaker, key: item.text}

    return spoken(cue, "text") | {"words": [spoken(w, "word") | {**w.extra} for w in cue.words]}


@checked
def load_result(path: StrPath, recording: StrPath | None = None) -> Diarization:
    """Opens a result that was saved as JSON, with its words, or anyone's RTTM.

    `recording` is the audio's path or name. It chooses among several results, by its stem, and a
    result of another recording is refused.
    """
    return result_of(load_results(path), path, recording)


def result_of(results: list[Diarization], path: StrPath, recording: StrPath | None) -> Diarization:
    """The recording's, among the results in the file `path`."""
    names = [name_in_labels(result.file) for result in results]
    listed = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
    if recording is None:
        if len(results) > 1:
            raise InputError(f"{path}: holds several recordings ({listed}); give `recording=`")
        return results[0]
    file = os.fspath(recording)
    if len(results) == 1 and (file in UNNAMED or names[0] in UNNAMED.values()):
        return results[0]
    wanted = name_in_labels(file), composed(rttm_field(Path(file).name))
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
    file = f"{name}.wav" if "." in name else name  # or its last part would pass for a suffix
    rounded = (Turn(round(t.start, 3), round(t.end, 3), t.speaker) for t in turns)
    return Diarization((), (), {}, 0.0, file, duration_known=False)._with_turns(rounded, None)


def _from_record(fields: Record) -> Diarization:
    """The turns have the last word: what follows from them is mended if they were edited."""
    if fields.get("format_version", JSON_VERSION) != JSON_VERSION:
        raise InputError(f"this release reads only format_version {JSON_VERSION}")
    turns = join_turns(map(_turn, fields["turns"]))
    duration = _number(fields, "duration")
    if late := [turn for turn in turns if turn.end > duration + 0.001]:
        raise InputError(f"every turn must lie within the duration, but one ends at {late[0].end}")
    if (band := fields.get("band", "wide")) not in get_args(Band):
        raise InputError(f"there is no band {band!r}")
    times_stand = fields.get("talk_times_differ", "overlap_removed" not in fields)
    result = Diarization(
        turns if times_stand else (),
        tuple(map(_turn, fields.get("exclusive_turns", ()))),
        {speaker.label: speaker for speaker in map(_speaker, fields.get("speakers", ()))},
        duration,
        file=_text(fields, "file"),
        model=str(fields.get("model", "")),
        identity=str(fields.get("identity", "")),
        band=band,
        notes=tuple(Note(_text(n, "kind"), _text(n, "message")) for n in fields.get("notes", ())),
        gaps=tuple(map(_span, fields.get("gaps", ()))),
        duration_known=bool(fields.get("duration_known", True)),
    )._with_turns(turns, _transcript(fields["segments"]) if "segments" in fields else None)
    # Files without the flag show it by talk time that their turns lack.
    lacking = sum(s.talk_time for s in result.speakers.values()) - sum(t.duration for t in turns)
    removed = fields.get("overlap_removed", lacking > 0.01 and result.exclusive == turns)
    return replace(result, overlap_removed=bool(removed))


def _speaker(fields: Record) -> Speaker:
    label, vector = _text(fields, "speaker"), fields.get("embedding")
    if vector is not None:
        if not (vector and all(abs(value) <= 1 for value in vector)):
            raise InputError(f"the embedding of {label} is not a unit vector")
        vector = np.array(vector, np.float32)
    channel = None if fields.get("channel") is None else int(_number(fields, "channel"))
    return Speaker(label, _number({"talk_time": 0} | fields, "talk_time"), vector, channel)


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
