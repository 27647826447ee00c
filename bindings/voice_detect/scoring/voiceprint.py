"""A voice vector with the facts that its threshold depends on."""

import math
from dataclasses import dataclass, field

from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """`seconds` of speech went into `vector`; left out, it counts as an ordinary utterance."""

    vector: ArrayLike = field(repr=False)  # biometric data stays out of logs
    seconds: float = math.inf
    telephone: bool = False
