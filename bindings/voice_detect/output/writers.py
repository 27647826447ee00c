"""The plain formats. Each writer returns whole lines."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..diarization.result import Speaker
from ..transcripts.transcript import Cue, Word
from .document import Document, clock, label, one_line, recording_name, rttm_field, short_clock

JSON_VERSION = 1

_FORMULA = re.compile(r"\s*[-+=@]")


def write_text(document: Document) -> str:
    if document.transcript is not None:
        return "\n".join(
            f"[{short_clock(cue.start)}] {label(cue.speaker)}: {one_line(cue.text)}\n"
            for cue in document.transcript.dialogue
        )
    return "".join(
        f"{clock(turn.start)}  {clock(turn.end)}  {label(turn.speaker)}\n"
        for turn in document.turns
    )


def write_rttm(document: Document) -> str:
    recording = rttm_field(recording_name(document.file))
    fields: dict[str, str] = {}
    for speaker in dict.fromkeys(turn.speaker for turn in document.turns):
        field = rttm_field(speaker)
        # "Ann Lee" and "Ann_Lee" are two people.
        while field != speaker and (field in document.result.speakers or field in fields.values()):
            field += "_"
        fields[speaker] = field
    return "".join(
        f"SPEAKER {recording} 1 {turn.start:.3f} {turn.duration:.3f} "
        f"<NA> <NA> {fields[turn.speaker]} <NA> <NA>\n"
        for turn in document.turns
    )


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
    if document.embeddings:
        record["identity"] = result.identity
    if document.transcript is not None:
        record["segments"] = [
            {**_spoken(cue, "text"), "words": [_spoken(word, "word") for word in cue.words]}
            for cue in document.transcript.cues
        ]
    return json.dumps(record, ensure_ascii=False, allow_nan=False) + "\n"


def write_csv(document: Document) -> str:
    if document.transcript is None:
        last = "confidence"
        rows = [(t.start, t.end, t.speaker, f"{t.confidence:.3f}") for t in document.turns]
    else:
        last = "text"
        rows = [
            (c.start, c.end, label(c.speaker), spreadsheet_text(c.text))
            for c in document.transcript.cues
        ]
    file, table = spreadsheet_text(document.file), io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["file", "start", "end", "speaker", last])
    writer.writerows(
        [file, f"{a:.3f}", f"{b:.3f}", spreadsheet_text(who), x] for a, b, who, x in rows
    )
    return table.getvalue()


def write_srt(document: Document) -> str:
    def line(speaker: str, text: str) -> str:
        return f"{speaker}: {text}" if text else speaker

    cues = enumerate(_subtitles(document, line, decimal=","), 1)
    return "".join(f"{number}\n{cue}" for number, cue in cues)


def write_vtt(document: Document) -> str:
    def line(speaker: str, text: str) -> str:
        # Players do not show the voice tag, so the name is in the text as well.
        speaker, text = html.escape(speaker, quote=False), html.escape(text, quote=False)
        return f"<v {speaker}>{speaker}" + (f": {text}" if text else "")

    return "WEBVTT\n\n" + "".join(_subtitles(document, line, decimal="."))


def _subtitles(document: Document, line: Callable[[str, str], str], decimal: str) -> Iterator[str]:
    if document.transcript is None:
        cues = [Cue("", turn.start, turn.end, turn.speaker) for turn in document.turns]
    else:
        cues = sorted(document.transcript.cues, key=lambda cue: cue.start)
    for cue in cues:
        end = max(cue.end, cue.start + 0.001)  # players drop a cue that has no length
        times = f"{clock(cue.start)} --> {clock(end)}".replace(".", decimal)
        yield f"{times}\n{line(label(cue.speaker), one_line(cue.text))}\n\n"


def _speaker(speaker: Speaker, embeddings: bool) -> dict[str, Any]:
    record: dict[str, Any] = {"speaker": speaker.label, "talk_time": speaker.talk_time}
    if speaker.channel is not None:
        record["channel"] = speaker.channel
    if embeddings:
        record["embedding"] = None if speaker.vector is None else speaker.vector.tolist()
    return record


def _spoken(item: Cue | Word, key: str) -> dict[str, Any]:
    return {"start": item.start, "end": item.end, "speaker": item.speaker, key: item.text}


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    text = one_line(text)
    return f"'{text}" if _FORMULA.match(text) else text
