"""Annotation files with a tier for each speaker: Praat's TextGrid and ELAN's EAF."""

import contextlib
import os
from collections import defaultdict
from pathlib import Path, PurePath

from ..errors import from_extra
from .document import UNNAMED, Document, label, one_line

Interval = tuple[int, int, str]  # start and end in milliseconds, and the text


def write_textgrid(document: Document) -> str:
    with from_extra("export", "textgrid"):
        from praatio.utilities.textgrid_io import getTextgridAsStr

    tiers = {
        name: [(start / 1000, end / 1000, text) for start, end, text in intervals]
        for name, intervals in _tiers(document).items()
    }
    ends = (entries[-1][1] for entries in tiers.values() if entries)
    span = {"xmin": 0, "xmax": max(document.result.duration, 0.001, *ends)}
    rows = [{"class": "IntervalTier", "name": k, "entries": v, **span} for k, v in tiers.items()]
    return str(getTextgridAsStr({"tiers": rows, **span}, "long_textgrid", includeBlankSpaces=True))


def write_elan(document: Document) -> str:
    import mimetypes

    with from_extra("export", "elan"):
        from pympi import Elan

    eaf = Elan.Eaf(author="")
    eaf.adocument["DATE"] = "1970-01-01T00:00:00Z"  # one result always gives the same bytes
    eaf.remove_tier("default")
    if document.file not in UNNAMED:
        recording, relative = Path(document.file).absolute(), None
        with contextlib.suppress(ValueError):  # on another drive
            path = PurePath(os.path.relpath(recording, document.folder)).as_posix()
            relative = f"./{one_line(path)}"
        kind = mimetypes.guess_type(recording)[0] or "unknown"
        eaf.add_linked_file(recording.as_uri(), relative, kind)
    for name, intervals in _tiers(document).items():
        eaf.add_tier(name)
        for interval in intervals:
            eaf.add_annotation(name, *interval)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{Elan.to_string(eaf)}'


def _tiers(document: Document) -> dict[str, list[Interval]]:
    """Each speaker's turns; with a transcript, their cues, and their words on a second tier."""
    spans = defaultdict(list)
    if document.transcript is None:
        for turn in document.turns:
            spans[label(turn.speaker)].append((turn.start, turn.end, turn.speaker))
    else:
        for cue in document.transcript.cues:
            spans[label(cue.speaker)].append((cue.start, cue.end, cue.text))
            for word in cue.words:
                spans[f"{label(cue.speaker)} - words"].append((word.start, word.end, word.text))
    # Praat opens no file without a tier.
    return {name: _in_sequence(each) for name, each in spans.items()} or {"speech": []}


def _in_sequence(spans: list[tuple[float, float, str]]) -> list[Interval]:
    """Neither program allows an interval that overlaps the one before, or has no length."""
    intervals, clock = [], 0
    for start, end, text in sorted(spans, key=lambda span: span[0]):
        first = max(round(start * 1000), clock)
        clock = max(round(end * 1000), first + 1)
        intervals.append((first, clock, one_line(text)))
    return intervals
