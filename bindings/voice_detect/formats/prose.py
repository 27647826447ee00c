"""Documents for reading: Markdown and Word."""

import io
import re
from collections.abc import Iterator

from ..errors import from_extra
from .document import Document, one_line, recording_name, short_clock

# An underscore inside a word, as in SPEAKER_00, is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>&~|$#]|(?<![^\W_])_|_(?![^\W_])")


def write_markdown(document: Document) -> str:
    def plain(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", text)

    paragraphs = (f"\n**{plain(name)}** {plain(rest)}\n" for name, rest in _paragraphs(document))
    return f"# {plain(_title(document))}\n{''.join(paragraphs)}"


def write_word(document: Document) -> bytes:
    import zipfile

    with from_extra("export", "docx"):
        import docx

    def valid(text: str) -> str:
        return text.encode(errors="backslashreplace").decode()

    word = docx.Document()
    word.core_properties.author = word.core_properties.comments = ""
    word.add_heading(valid(_title(document)))
    end = word.add_paragraph()  # appending would search the whole body each time
    for name, rest in _paragraphs(document):
        paragraph = end.insert_paragraph_before()
        paragraph.add_run(valid(name)).bold = True
        paragraph.add_run(f" {valid(rest)}")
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
