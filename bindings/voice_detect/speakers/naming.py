"""Names for known voices, and one label for each person across recordings."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arguments import checked
from ..errors import InputError, NoSpeechError
from ..files import StrPath
from ..models.encoder import Encoder
from ..models.loader import keep
from ..results import Diarization, numbered
from ..scoring.decision import FEW_VOICES, DecisionPolicy, Voiceprint
from ..scoring.embeddings import ModelIdentity
from .registry import Identification, Registry
from .strays import relabelled, strays


@checked
def name_speakers(result: Diarization, voices: Registry, *, min_speakers: int = 1) -> Diarization:
    """Gives known people their names; strangers keep their numbers.

    Speakers who match one voice become one, unless they ever talk at once or fewer than
    `min_speakers` would be left. Then the better match gets the name. A turn in another voice than
    its speaker's gets that voice's name, or none.
    """
    result, names = _names(result, voices, min_speakers)
    given = set(names.values())
    spare = _numbers(given | result.speakers.keys())
    # A voice may have been enrolled under a name such as SPEAKER_01.
    clashing = [label for label in result.speakers if label in given and label not in names]
    return result.rename(names | dict(zip(clashing, spare, strict=False)))


@checked
def link_speakers(
    results: Iterable[Diarization],
    *,
    voices: Registry | None = None,
    model: Encoder | StrPath | None = None,
    threshold: float | None = None,
    min_speakers: int = 1,
) -> list[Diarization]:
    """Relabels the results so that a person has one label in all of them.

    Known `voices` are named first; the rest are numbered by first appearance. Strangers whom one
    recording tells apart stay apart. `model` is the results' encoder, found by name if left out.
    """
    results = list(results)
    if not results:
        return []
    people = keep(Registry(model or results[0].model, threshold=threshold))
    for result in results:
        _require_model(result, people)
    names: list[dict[str, str]] = [{} for _ in results]
    if voices is not None:
        for at, result in enumerate(results):
            results[at], names[at] = _names(result, voices, min_speakers)
    given = {name for each in names for name in each.values()}

    # Until the end a stranger goes by a spare number. Those who talk most, and so have the surest
    # vectors, are placed first; the order of the recordings plays no part.
    spare = _numbers(given)
    speakers = [(at, label) for at, result in enumerate(results) for label in result.speakers]
    speakers.sort(key=lambda s: (s[1] not in names[s[0]], -results[s[0]].speakers[s[1]].talk_time))
    for at, label in speakers:
        result, labels = results[at], names[at]
        match = _identify(result, label, people, exclude=labels.values())
        if label not in labels:
            labels[label] = (match and match.name) or next(spare)
        if match is not None:
            people.enroll_vectors({labels[label]: _voiceprint(result, label)}, existing="add")

    appearing = (labels[s] for r, labels in zip(results, names, strict=True) for s in r.speakers)
    strangers = dict.fromkeys(name for name in appearing if name not in given)
    final = dict(zip(strangers, _numbers(given), strict=False))
    return [
        result.rename({label: final.get(name, name) for label, name in labels.items()})
        for result, labels in zip(results, names, strict=True)
    ]


def require_threshold(
    encoder: Encoder, threshold: float | None, *, voices: int = FEW_VOICES + 1
) -> None:
    """Refuses, before any work, an encoder whose matches among so many voices have no verdict."""
    policy = DecisionPolicy(encoder.origin, encoder.entry, threshold=threshold)
    anyone = policy.prepare(np.ones(encoder.dimensions))
    if not policy.judge(anyone, anyone, threshold=threshold, voices=voices).thresholds[0] < np.inf:
        raise InputError(
            f"no threshold is known for matching voices with {encoder.name}; give `threshold=` "
            "(`voice-detect calibrate` fits one)"
        )


def _names(
    result: Diarization, voices: Registry, min_speakers: int
) -> tuple[Diarization, dict[str, str]]:
    """The result with its stray turns set apart, and the name of each label that gets one."""
    _require_model(result, voices)
    matches = {label: _identify(result, label, voices) for label in result.speakers}
    ranked = sorted(
        (-(m.score or 0), label, m.name) for label, m in matches.items() if m and m.name
    )
    names: dict[str, str] = {}
    joins_left = len(result.speakers) - min_speakers
    for _, label, name in ranked:
        holders = [holder for holder, held in names.items() if held == name]
        if not holders or (joins_left > 0 and not _overlap(result, [label, *holders])):
            names[label] = name
            joins_left -= bool(holders)
    return _without_strays(result, names, voices)


def _without_strays(
    result: Diarization, names: dict[str, str], voices: Registry
) -> tuple[Diarization, dict[str, str]]:
    """A stray is identified alone. The nameless ones of a named speaker share a new label."""
    spare, policy = _numbers(set(result.speakers)), voices.verifier.policy
    labels = {name: label for label, name in names.items()}
    people = {names.get(label, label) for label in result.speakers}
    room = (result._max_speakers or np.inf) - len(people)
    moves, unknown, channels = {}, dict[str, str](), {}
    for turn, voice in strays(result, policy):
        match = voice.seconds >= policy.min_seconds and voices.identify_vector(voice, top=0)
        if (name := match.name if match else None) == names.get(turn.speaker):
            continue
        places, key = (labels, name) if name else (unknown, turn.speaker)
        if key not in places and room > 0:
            places[key], room = next(spare), room - 1
            channels[places[key]] = result.speakers[turn.speaker].channel
        if key in places:
            confidence = (match and match.probability) or turn.confidence
            moves[turn] = replace(turn, speaker=places[key], confidence=confidence)
    if not moves:
        return result, names
    result = relabelled(result, moves)
    speakers = {
        k: replace(s, channel=channels.get(k, s.channel)) for k, s in result.speakers.items()
    }
    names = names | {label: name for name, label in labels.items()}
    return replace(result, speakers=speakers), {k: names[k] for k in names if k in speakers}


def _identify(
    result: Diarization, label: str, voices: Registry, exclude: Iterable[str] = ()
) -> Identification | None:
    """None if the speaker said too little for a verdict."""
    try:
        return voices.identify_vector(_voiceprint(result, label), exclude=exclude, top=0)
    except NoSpeechError:
        return None


def _voiceprint(result: Diarization, label: str) -> Voiceprint:
    speaker = result.speakers[label]
    if speaker.vector is None:
        raise NoSpeechError(f"{label} said too little to embed")
    return Voiceprint(speaker.vector, speaker.talk_time, result.band)


def _overlap(result: Diarization, labels: Sequence[str]) -> bool:
    """Whether any two of these speakers ever talk at once."""
    spans = np.array([(turn.start, turn.end) for turn in result.turns if turn.speaker in labels])
    return bool((spans[1:, 0] < spans[:-1, 1]).any())


def _require_model(result: Diarization, voices: Registry) -> None:
    if not isinstance(result, Diarization):
        raise InputError(f"expected the result of diarize, not {type(result).__name__}")
    if not result.identity:
        raise InputError(
            f"{result.file or 'the diarization'}: this result has no vectors of its speakers; "
            "save it as JSON with `embeddings=`, or give names with rename"
        )
    ModelIdentity(result.model, result.identity).require(
        voices.origin, result.file or "the diarization"
    )


def _numbers(taken: set[str]) -> Iterator[str]:
    return (label for label in map(numbered, itertools.count()) if label not in taken)
