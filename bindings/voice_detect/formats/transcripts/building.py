"""From the segments of any format to a transcript."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...errors import Note
from ...words import Cue, Transcript, bare, join_texts, letters
from .labels import Label, find_labels
from .mending import mend_times
from .timing import LETTERS_PER_SECOND, Timed, make_cue, respell, shares, spelled


def build_transcript(segments: Sequence[Timed], *, counts_samples: bool) -> Transcript:
    """A segment's text has a subtitle's lines, and its `speaker` is the format's own label."""
    segments = [s._replace(text=s.text.strip() or spelled(s.words)) for s in segments]
    segments, wrong = mend_times([segment for segment in segments if segment.text])
    lines = [[line.strip() for line in s.text.split("\n") if line.strip()] for s in segments]
    cues: list[Cue] = []
    for cue, own, labels in zip(_timed(segments), lines, find_labels(lines), strict=True):
        if cue.label is not None:  # the text may say it again, but names nobody else
            shown = own[0].startswith((f"{cue.label}:", f"{cue.label}?:"))
            labels = [Label(cue.label, own[0].index(":", len(cue.label)) + 1)] if shown else []
        cues += _without_labels(cue, own, labels) if any(labels) else [cue]
    notes = []
    if wrong:
        message = (
            f"the transcript's times cannot be right at {wrong[0].strip()[:30]!r} ({len(wrong)} in "
            "all); that text is placed between its neighbours"
        )
        notes.append(Note("damaged", message).warn())
    return Transcript(tuple(cues), tuple(notes), counts_samples=counts_samples)


def _timed(segments: Sequence[Timed]) -> Iterator[Cue]:
    """A segment that lacks times has those of its words, or else the room that is left."""
    clock = 0.0
    for at, segment in enumerate(segments):
        text, start, end = segment[:3]
        known = [t for word in segment.words for t in (word.start, word.end) if t is not None]
        start = min(known, default=clock) if start is None else start
        if end is None:
            nearby = (s.start for s in segments[at + 1 : at + 4] if s.start is not None)
            usual = start + letters(text) / LETTERS_PER_SECOND
            end = max(known, default=next((time for time in nearby if time > start), usual))
        cue = make_cue(join_texts(text.split("\n")), start, end, segment.words)
        clock = cue.end
        yield replace(cue, label=segment.speaker)


def _without_labels(cue: Cue, lines: list[str], labels: Sequence[Label | None]) -> Iterator[Cue]:
    """One cue for each label, with the lines under it."""
    named = {at: label for at, label in enumerate(labels) if label}
    bounds = list(itertools.pairwise([*sorted({0, *named}), len(lines)]))
    texts = [join_texts(lines[first:stop]) for first, stop in bounds]
    times = (cue.start + shares(texts) * (cue.end - cue.start)).round(3).tolist()
    for (first, _), text, (start, end) in zip(bounds, texts, times, strict=True):
        name, length = named.get(first, (None, 0))
        words = list(cue.words) if len(texts) == 1 else []
        written = len(bare(text[:length]))
        while words and written >= (size := letters(words[0].text)) and written:
            written -= size
            del words[0]
        if spoken := " ".join(text[length:].split()):
            yield respell(Cue(spoken, start, end, words=tuple(words), label=name or None))
