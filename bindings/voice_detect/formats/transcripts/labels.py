"""Speaker labels that a transcript already has, and the names that they suggest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...words import Cue, bare, letters

_NUMBERED = r"(?:speaker|spk|sprecher|locuteur|hablante)(?:[ _-]?\d+|[ _-][a-z])"
_GENERIC = re.compile(rf"{_NUMBERED}|(unknown ?)?(speaker ?)?|s?\d+", re.I)
# A number on a line of its own, or the mark of a change to someone who is not named.
_NAMELESS = re.compile(rf"{_NUMBERED}$|>> ", re.I)
_SOUND = re.compile(r"m[uú]si|appl?au|laugh|silen|noise|audi(o|ble)|cough|sigh|cheer|talk", re.I)
# "Ann:" or "[Ann]:", and "[Ann]" or "(Ann)" before more text; perhaps after "-" or ">>".
_LABEL = re.compile(
    r"(?:>>|-)? ?(?:\[?(?P<name>[^\[\]:\uff1a]{1,42}?)\]? ?(?::(?: |$)|\uff1a ?)"
    r"|[\[(](?P<aside>[^\[\]()]{1,42})[\])] (?=\S))"
)
_MOST_WORDS = 5


class Label(NamedTuple):
    name: str
    length: int  # characters at the start of its line


def possible_label(line: str) -> Label | None:
    if not (match := _LABEL.match(line)):
        return Label("", match.end()) if (match := _NAMELESS.match(line)) else None
    name = (match["name"] or match["aside"]).strip().removesuffix("?")  # our mark of doubt
    if match["aside"] and not _is_generic(name) and (match[0][-2] == ")" or _SOUND.search(name)):
        return None
    is_name = any(map(str.isalpha, name)) and len(name.split()) <= _MOST_WORDS
    return Label(name, match.end()) if is_name else None


def find_labels(cues: Sequence[Sequence[str]]) -> list[list[Label | None]]:
    """The label of each line of each cue.

    Speech has colons too, so the whole transcript decides: one with labels opens with one, or has
    them on many cues.
    """
    found = [list(map(possible_label, lines)) for lines in cues]
    counts = Counter(label.name for own in found for label in own if label and label.name)
    spoken = [own for own, lines in zip(found, cues, strict=True) if not _is_sound(lines[0])]
    opening = [own[0].name for own in spoken if own[0] and own[0].name]
    labelled = counts.total() > 1 and bool(opening)
    labelled = labelled and (bool(spoken[0][0]) or len(opening) >= max(3, len(spoken) / 4))
    everywhere, openers = len(opening) == len(spoken), set(opening)
    lower_case = labelled and opening[0].islower()

    def stands(name: str, lines: Sequence[str], at: int) -> bool:
        repeated, words = counts[name] > 1, name.split()
        if _is_generic(name) or (repeated and name.isupper()):
            return True
        proper = not (words[0][0].islower() or words[-1][0].islower())
        placed = not at or name in openers or lines[at][0] in "->"
        placed = placed or (everywhere and not lines[at - 1].endswith(":"))
        return labelled and placed and (proper or repeated or (lower_case and len(words) == 1))

    return [
        [label if label and stands(label.name, lines, at) else None for at, label in enumerate(own)]
        for own, lines in zip(found, cues, strict=True)
    ]


def suggested_names(cues: Iterable[Cue]) -> dict[str, str]:
    """The real name of each speaker who says most of that label's words, and mostly those."""
    pairs: Counter[tuple[str, str]] = Counter()
    speakers: Counter[str] = Counter()
    labels: Counter[str] = Counter()
    for cue in cues:
        if cue.speaker is not None and cue.label is not None:
            size = letters(cue.text)
            pairs[cue.speaker, cue.label] += size
            speakers[cue.speaker] += size
            labels[cue.label] += size
    return {
        speaker: name
        for (speaker, name), size in pairs.items()
        if 2 * size > max(speakers[speaker], labels[name]) and not _is_generic(name)
    }


def _is_generic(name: str) -> bool:
    return _GENERIC.fullmatch(name) is not None


def _is_sound(line: str) -> bool:
    return not bare(line) or line[0] + line[-1] in ("[]", "()")
