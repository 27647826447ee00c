"""A voice vector with the facts that its threshold depends on."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import get_args

from numpy.typing import ArrayLike

from voice_detect.audio import Band
from voice_detect.errors import InputError

BANDS: tuple[Band, ...] = get_args(Band)


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """`seconds` of speech went into `vector`; left out, it counts as an ordinary utterance."""

    vector: ArrayLike = field(repr=False)  # biometric data stays out of logs
    seconds: float = math.inf
    band: Band = "wide"
    _: KW_ONLY
    mix: Mapping[Band, int] | None = None  # for an average: how many clips were of each band
    several_speakers: bool = False
    source: str = "<vector>"  # for messages

    def __post_init__(self) -> None:
        if not self.seconds >= 0:
            raise InputError(f"{self.source}: {self.seconds} is not a number of seconds")
        if self.band not in BANDS:
            raise InputError(f"{self.source}: the band is one of {BANDS}, not {self.band!r}")

    @staticmethod
    def of(vector: "Voiceprint | ArrayLike") -> "Voiceprint":
        return vector if isinstance(vector, Voiceprint) else Voiceprint(vector)

    @property
    def clips_by_band(self) -> Mapping[Band, int]:
        return self.mix or {self.band: 1}
