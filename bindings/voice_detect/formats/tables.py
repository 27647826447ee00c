"""Plain text and CSV."""

import re

from ..files import csv_text
from .document import Document, clock, label, one_line, short_clock

_FORMULA = re.compile(r"\s*[-+=@]")


def write_plain(document: Document) -> str:
    if document.transcript is not None:
        return "\n".join(
            f"[{short_clock(cue.start)}] {label(cue.speaker)}: {one_line(cue.text)}\n"
            for cue in document.transcript.dialogue
        )
    return "".join(
        f"{clock(turn.start)}  {clock(turn.end)}  {label(turn.speaker)}\n"
        for turn in document.turns
    )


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
    file = spreadsheet_text(document.file)
    cells = ([file, f"{a:.3f}", f"{b:.3f}", spreadsheet_text(who), x] for a, b, who, x in rows)
    return csv_text([["file", "start", "end", "speaker", last], *cells])


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    text = one_line(text)
    return f"'{text}" if _FORMULA.match(text) else text
