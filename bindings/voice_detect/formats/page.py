"""One self-contained web page: a timeline, talk-time shares and the transcript."""

import base64
import hashlib
import html
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath
from string import Template
from urllib.parse import quote

from .document import Document, label, one_line, short_clock

_ASSETS = Path(__file__).parent
_HUES = (255, 45, 160, 335, 90, 205, 300, 20, 130, 230, 70, 185)  # neighbours differ most


def write_page(document: Document) -> str:
    page, style, script = (
        (_ASSETS / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    result = document.result
    colours = {name: f"--hue:{_HUES[at % len(_HUES)]}" for at, name in enumerate(result.speakers)}
    count = len(result.speakers)
    speakers = {0: "no speech", 1: "1 speaker"}.get(count, f"{count} speakers")
    return Template(page).substitute(
        title=_text(PurePath(document.file).name),
        summary=f"{short_clock(result.duration)} · {speakers}",
        duration=f"{result.duration:.3f}",
        sources="".join(f'<source src="{url}">' for url in _urls(document)),
        people="\n".join(_people(document, colours)),
        lanes="\n".join(_lanes(document, colours)),
        transcript="\n".join(_paragraphs(document, colours)),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _people(document: Document, colours: dict[str, str]) -> Iterator[str]:
    speakers = document.result.speakers
    total = sum(speaker.talk_time for speaker in speakers.values()) or 1.0
    for name, speaker in speakers.items():
        share = speaker.talk_time / total
        yield (
            f'<li style="{colours[name]};--share:{share:.2%}"><b>{_text(name)}</b>'
            f"<span>{short_clock(speaker.talk_time + 0.5)} · {share:.0%}</span></li>"
        )


def _lanes(document: Document, colours: dict[str, str]) -> Iterator[str]:
    duration = document.result.duration
    buttons = defaultdict(list)
    for turn in document.turns:
        title = f"{_text(turn.speaker)}, {short_clock(turn.start)} to {short_clock(turn.end)}"
        buttons[turn.speaker].append(
            f'<button class="turn" data-start="{turn.start:.3f}" data-end="{turn.end:.3f}" '
            f'style="left:{turn.start / duration:.4%};width:{turn.duration / duration:.4%}" '
            f'title="{title}"></button>'
        )
    for name, colour in colours.items():
        yield f'<div class="lane" style="{colour}">{"".join(buttons[name])}</div>'


def _paragraphs(document: Document, colours: dict[str, str]) -> Iterator[str]:
    for cue in document.transcript.dialogue if document.transcript else ():
        yield (
            f'<article data-start="{cue.start:.3f}" data-end="{cue.end:.3f}" '
            f'style="{colours.get(cue.speaker or "", "")}">'
            f'<button title="Play from here">{short_clock(cue.start)}</button>'
            f"<b>{_text(label(cue.speaker))}</b>"
            f'<p dir="auto">{_text(cue.text)}</p></article>'
        )


def _urls(document: Document) -> list[str]:
    """The recording where it is now, and then beside the page, in case the two are moved."""
    paths = [PurePath(document.file).name]
    recording = Path(document.file).absolute()
    folder = Path(document.folder).resolve()
    if recording.drive == folder.drive:
        paths.insert(0, os.path.relpath(recording.parent.resolve() / recording.name, folder))
    # Quoted and led by "./", no name can be taken for a scheme, a query or a fragment.
    urls = ("./" + quote(os.fsencode(PurePath(path).as_posix())) for path in paths)
    return list(dict.fromkeys(urls))


def _text(text: str) -> str:
    return html.escape(one_line(text))
