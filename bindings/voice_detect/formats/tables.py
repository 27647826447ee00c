"""Plain text, CSV and Audacity's labels."""

import re

from ..files import csv_text
from .document import Document, clock, label, one_line, short_clock

# A spreadsheet that separates cells by semicolons starts one after each, quoted or not.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-+=@])')


def write_plain(document: Document) -> str:
    if document.transcript is None:
        return "".join(f"{clock(c.start)}  {clock(c.end)}  {c.speaker}\n" for c in document.cues)
    return "\n".join(
        f"[{short_clock(cue.start)}] {cue.speaker}: {one_line(cue.text)}\n"
        for cue in document.paragraphs
    )


def write_audacity(document: Document) -> str:
    return "".join(
        f"{cue.start:.6f}\t{cue.end:.6f}\t{cue.speaker}{cue.text and ': '}{one_line(cue.text)}\n"
        for cue in document.cues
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
    return _FORMULA.sub(r"\1'", one_line(text))
