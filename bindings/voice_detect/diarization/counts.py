"""What the user says about the number of speakers."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

from ..errors import InputError


@dataclass(frozen=True)
class SpeakerCount:
    """Inclusive bounds on the number of labels."""

    least: int = 1
    most: int | None = None

    @classmethod
    def from_hints(
        cls, speakers: int | None, min_speakers: int | None, max_speakers: int | None
    ) -> SpeakerCount:
        """Refuses hints that are not counts, or that contradict each other."""
        hints = {"speakers": speakers, "min_speakers": min_speakers, "max_speakers": max_speakers}
        given = {name: hint for name, hint in hints.items() if hint is not None}
        for name, hint in given.items():
            if not isinstance(hint, Integral) or hint < 1:
                raise InputError(f"{name} must be a whole number from 1 up, not {hint!r}")
        least = max(speakers or 1, min_speakers or 1)
        most = min(filter(None, (speakers, max_speakers)), default=None)
        if most is not None and least > most:
            stated = ", ".join(f"{name}={hint}" for name, hint in given.items())
            raise InputError(f"the speaker counts contradict each other: {stated}")
        return cls(least, most)

    @property
    def is_exact(self) -> bool:
        return self.least == self.most

    def clamp(self, count: int) -> int:
        count = max(count, self.least)
        return count if self.most is None else min(count, self.most)
