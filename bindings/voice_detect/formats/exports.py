"""Files for other programs: Markdown and Word to read, and Praat's and ELAN's tiers to annotate."""

import io
import mimetypes
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..errors import from_extra
from .document import UNNAMED, Document, label, one_line, recording_name, short_clock

Interval = tuple[int, int, str]  # start and end in milliseconds, and the text

# An underscore inside a word, as in SPEAKER_00, is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>&~|$#]|(?<![^\W_])_|_(?![^\W_])")


def write_markdown(document: Document) -> str:
    def plain(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", text)

    paragraphs = (f"\n**{plain(name)}** {plain(rest)}\n" for name, rest in _paragraphs(document))
    return f"# {plain(_title(document))}\n{''.join(paragraphs)}"


def write_word(document: Document) -> bytes:
    with from_extra("export", "docx"):
        import docx

    word = docx.Document()
    word.core_properties.author = word.core_properties.comments = ""
    word.add_heading(_title(document))
    end = word.add_paragraph()  # appending would search the whole body each time
    for name, rest in _paragraphs(document):
        paragraph = end.insert_paragraph_before()
        paragraph.add_run(name).bold = True
        paragraph.add_run(f" {rest}")
    word.save(dated := io.BytesIO())
    # Packed again without the time of day, so that one result always gives the same bytes.
    with zipfile.ZipFile(dated) as parts, zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        for name in parts.namelist():
            packed.writestr(zipfile.ZipInfo(name), parts.read(name), zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _title(document: Document) -> str:
    return one_line(recording_name(document.file))


def _paragraphs(document: Document) -> Iterator[tuple[str, str]]:
    """Each one's speaker, and what follows the name."""
    for cue in document.paragraphs:
        start, end = short_clock(cue.start), short_clock(cue.end)
        rest = f"({start}): {one_line(cue.text)}" if cue.text else f"({start} to {end})"
        yield str(cue.speaker).strip(), rest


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
    with from_extra("export", "elan"):
        from pympi import Elan

    eaf = Elan.Eaf(author="")
    eaf.adocument["DATE"] = "1970-01-01T00:00:00Z"  # one result always gives the same bytes
    eaf.remove_tier("default")
    if document.file not in UNNAMED:
        recording, path = Path(document.file).absolute(), document.relative_path
        relative = path and f"./{one_line(path)}"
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
