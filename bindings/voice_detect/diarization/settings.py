"""Every fitted constant of diarization, and the file that holds them."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from ..arguments import checked
from ..errors import InputError
from ..files import StrPath, parse_json, read_text, write_text

FORMAT, VERSION = "voice-detect diarization settings", 1
SHIPPED = Path(__file__).with_name("settings.json")  # by scripts/accuracy/fit_diarization.py
_LISTS = "confidence", "nonspeech", "centre"


def _searched(least: float, most: float, step: float = 0.2) -> Any:
    """A number that `tune` looks for between these limits, by steps of about this share."""
    return field(metadata={"least": least, "most": most, "step": step})


@dataclass(frozen=True, kw_only=True)
class DiarizationSettings:
    """The constants that decide who is who, for one encoder. `tune` fits them."""

    model: str  # the encoder's name
    identity: str  # and its identity
    # The PLDA. Two segments of 2.5 s at this cosine distance are as likely two people as one.
    cluster_distance: float = _searched(0, 1, step=0.025)
    noise_seconds: float = _searched(0.01, 100)  # at which half of an embedding is noise
    drift: float = _searched(0.01, 1)  # the share of that noise which no length averages out
    sharpness: float = _searched(0.1, 1000)  # a segment's log odds for each unit of similarity
    clarity_power: float = _searched(0, 10)  # how much less a segment with mixed voices counts
    # Counting. The first clusters stop at this much similarity above the PLDA's threshold.
    first_margin: float = _searched(0, 1)
    cluster_sharpness: float = _searched(0.1, 1000)  # as `sharpness`, between clusters
    adaptation: float = _searched(0, 2)  # how far their cohesion scales that similarity
    cohesion_pairs: float = _searched(0.01, 1000)  # squared seconds, to half trust a cluster's own
    brevity: float = _searched(0, 100)  # prior log odds that a brief cluster is no new person
    brief_seconds: float = _searched(0.01, 100)  # the length that halves those
    clip_seconds: float = _searched(0, 1000)  # of speech in all, at which that length is halved
    turn_taking: float = _searched(0, 100)  # the most log odds against two who take turns
    turn_seconds: float = _searched(0.01, 100)  # of turns whose exchange counts half
    answer_seconds: float = _searched(0.01, 1000)  # the wait over which an answer fades
    exchanges: float = _searched(0.01, 100)  # that earn half of those odds
    exchange_rate: float = _searched(0, 100)  # and as many more, for each second of the briefer
    overlap_seconds: float = _searched(0.01, 100)  # of two voices at once, to prove a second person
    # Log odds from the segmentation network's must-links, between clusters and between segments.
    cluster_must_link: float = _searched(0, 100)
    must_link: float = _searched(0, 100)
    link_seconds: float = _searched(0.01, 100)  # of neighbouring speech, for half of those
    reach_seconds: float = _searched(0.01, 100)  # the pause over which a must-link fades
    size_prior: float = _searched(0, 100)  # how much likelier a segment is a talkative speaker's
    change_gain: float = _searched(0, 100)  # cosine times seconds, to cut a segment in two
    bleed: float = _searched(0, 0.9)  # the share of one part's voice in the other's embedding
    overlap_weight: float = _searched(0, 1)  # of an embedding that holds two voices
    # Weights of two logistic regressions, each with its bias last: see `labelling`.
    confidence: tuple[float, ...]
    nonspeech: tuple[float, ...] = field(repr=False)  # or none
    # What all its embeddings share, for an encoder with no channel compensation; or none.
    centre: tuple[float, ...] = field(repr=False)

    def __post_init__(self) -> None:
        for each in fields(self):
            value, limits = getattr(self, each.name), each.metadata
            if limits and not (_is_number(value) and limits["least"] <= value <= limits["most"]):
                allowed = f"from {limits['least']:g} to {limits['most']:g}"
                raise InputError(f"{each.name} must be a number {allowed}, not {value!r:.40}")
            if each.name in _LISTS and not (
                isinstance(value, tuple) and all(map(_is_number, value))
            ):
                raise InputError(f"{each.name} must be a list of numbers")

    def require(self, model: str, identity: str, dimensions: int) -> None:
        if identity != self.identity:
            raise InputError(f"these settings were tuned for {self.model}, not for this {model}")
        for name, sizes in zip(_LISTS, ([5], [dimensions + 2, 0], [dimensions, 0]), strict=True):
            if len(getattr(self, name)) not in sizes:
                raise InputError(f"{name} in the settings must hold {sizes[0]} numbers")

    @classmethod
    @checked
    def load(cls, path: StrPath) -> "DiarizationSettings":
        text = read_text(path)
        try:
            return cls._parse(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @checked
    def save(self, path: StrPath) -> None:
        record = {"format": FORMAT, "version": VERSION, **asdict(self)}
        lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in record.items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def _parse(cls, text: str) -> Self:
        record = parse_json(text)
        if not isinstance(record, dict) or record.pop("format", None) != FORMAT:
            raise InputError("not a settings file from `tune`")
        if (version := record.pop("version", None)) != VERSION:
            raise InputError(f"has version {version!r:.40}, and this voice-detect reads {VERSION}")
        if odd := record.keys() ^ {each.name for each in fields(cls)}:
            raise InputError(
                f"{min(odd)!r:.40} is {'unknown' if min(odd) in record else 'missing'}"
            )
        record |= {name: tuple(record[name]) for name in _LISTS if isinstance(record[name], list)}
        return cls(**record)


@cache
def shipped() -> DiarizationSettings:
    """Those of the default encoder."""
    return DiarizationSettings._parse(SHIPPED.read_text(encoding="utf-8"))


def default_for(model: str, identity: str) -> DiarizationSettings:
    """Another encoder borrows the shipped settings, less what has no meaning for it."""
    if identity == shipped().identity:
        return shipped()
    return replace(shipped(), model=model, identity=identity, nonspeech=())


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and -1e9 < value < 1e9
