"""A voice vector with the facts that its threshold depends on."""

import math
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from voice_detect.errors import InputError


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """`seconds` of speech went into `vector`; left out, it counts as an ordinary utterance."""

    vector: ArrayLike = field(repr=False)  # biometric data stays out of logs
    seconds: float = math.inf
    telephone: bool = False  # nothing above 4 kHz
    several_speakers: bool = False
    source: str = "<vector>"  # for messages

    def __post_init__(self) -> None:
        if not self.seconds >= 0:
            raise InputError(f"{self.source}: {self.seconds} is not a number of seconds")

    @staticmethod
    def of(vector: "Voiceprint | ArrayLike") -> "Voiceprint":
        return vector if isinstance(vector, Voiceprint) else Voiceprint(vector)
