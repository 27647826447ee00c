"""Every fitted constant of diarization, and the file that holds them."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, Self, SupportsIndex, get_args

from ..arguments import checked
from ..errors import InputError
from ..files import StrPath, parse_json, read_text, write_text
from .perceptron import Perceptron, Stage

FORMAT, VERSION = "voice-detect diarization settings", 3
SHIPPED = Path(__file__).with_name("settings.json")  # by scripts/accuracy/fit_diarization.py
STAGES: tuple[Stage, ...] = get_args(Stage)


def _searched(least: float, most: float, step: float = 0.2) -> Any:
    """A number that `tune` looks for between these limits, by steps of about this share."""
    return field(metadata={"least": least, "most": most, "step": step})


@dataclass(frozen=True, kw_only=True)
class DiarizationSettings:
    """The constants that decide who is who, for one encoder. `tune` fits them."""

    model: str  # the encoder's name
    identity: str  # and its identity
    # Two segments of 2.5 s at this cosine distance are as likely two people as one.
    cluster_distance: float = _searched(0.001, 0.999, step=0)
    first_share: float = _searched(0, 1, step=0.05)  # of that distance, to end the first clusters
    noise_seconds: float = _searched(0.01, 100)  # at which half of an embedding is noise
    clarity_power: float = _searched(0, 10)  # how much less a segment with mixed voices counts
    change_probability: float = _searched(0, 1)  # from which a segment is cut in two
    bleed: float = _searched(0, 0.9)  # the share of one part's voice in the other's embedding
    overlap_probability: float = _searched(
        0, 1, step=0.05
    )  # in a segment, to prove a second person
    changes: Perceptron = field(repr=False)
    merging: Perceptron = field(repr=False)
    speakers: Perceptron = field(repr=False)
    nonspeech: tuple[float, ...] = field(repr=False)  # a logistic regression, or none
    # The mean of its embeddings, for an encoder with no channel compensation; or none.
    centre: tuple[float, ...] = field(repr=False)

    def __post_init__(self) -> None:
        for each in fields(self):
            value, limits = getattr(self, each.name), each.metadata
            if limits and not (_is_number(value) and limits["least"] <= value <= limits["most"]):
                allowed = f"from {limits['least']:g} to {limits['most']:g}"
                raise InputError(f"{each.name} must be a number {allowed}, not {value!r:.40}")

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A worker has the shipped ones already."""
        return (shipped, ()) if self is shipped() else super().__reduce_ex__(protocol)

    def _with(self, values: Mapping[Any, Any]) -> Self:
        """With these fields set, by name."""
        return replace(self, **values)

    def require(self, model: str, identity: str, dimensions: int) -> None:
        if identity != self.identity:
            raise InputError(f"these settings were tuned for {self.model}, not for this {model}")
        for name, size in ("nonspeech", dimensions + 2), ("centre", dimensions):
            if len(getattr(self, name)) not in (0, size):
                raise InputError(f"{name} in the settings must hold {size} numbers")
        for stage in STAGES:
            if odd := getattr(self, stage).inputs.keys() - getattr(shipped(), stage).inputs.keys():
                raise InputError(f"{stage} in the settings has no term {min(odd)!r:.40}")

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
        # Each list stays on one line.
        write_text(path, re.sub(r"\n +(?=[-\d\]])", " ", json.dumps(record, indent=2)) + "\n")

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
        record |= {name: _numbers(name, record[name]) for name in ("nonspeech", "centre")}
        record |= {stage: _perceptron(stage, record[stage]) for stage in STAGES}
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


def _perceptron(name: str, record: Any) -> Perceptron:
    inputs = isinstance(record, dict) and record.get("inputs")
    if not (inputs and isinstance(inputs, dict)):
        raise InputError(f"{name} must hold `inputs` and `outputs`")
    outputs = _numbers(name, record.get("outputs"))
    weights = {term: _numbers(name, row) for term, row in inputs.items()}
    if {len(row) for row in weights.values()} != {len(outputs) + 1}:
        raise InputError(f"each term of {name} must hold {len(outputs) + 1} numbers")
    return Perceptron(weights, outputs)


def _numbers(name: str, values: object) -> tuple[float, ...]:
    if not (isinstance(values, list) and all(map(_is_number, values))):
        raise InputError(f"{name} must be a list of numbers")
    return tuple(values)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and -1e4 < value < 1e4
