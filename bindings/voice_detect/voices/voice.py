"""One enrolled person."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from voice_detect.audio import Band
from voice_detect.errors import VoicesError
from voice_detect.files import composed
from voice_detect.scoring.vectors import as_rows, as_vector, normalize, require_direction
from voice_detect.scoring.voiceprint import Voiceprint

MAX_NAME_LENGTH = 200
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}  # controls, undecodable bytes and line breaks


def clean_name(name: str) -> str:
    """One spelling per name, however a keyboard or a file system composed its accents."""
    if not isinstance(name, str):
        raise VoicesError(f"a name must be text, not {type(name).__name__}")
    name = composed(name).strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise VoicesError(f"a name must have 1 to {MAX_NAME_LENGTH} characters")
    if not name.isprintable() and any(unicodedata.category(c) in _UNPRINTABLE for c in name):
        raise VoicesError(f"{name!r}: a name must be one line of valid text")
    return name


@dataclass(frozen=True, eq=False)
class Voice:
    """The average of a person's clips. The clips' own vectors are not kept.

    `vector` points along the sum of the clips' unit vectors, and `weight` is the length of that
    sum, which lets a later clip count as much as each earlier one. The length of `vector` is the
    clips' mean raw length, which pyannote's PLDA needs.
    """

    name: str
    clips_by_band: dict[Band, int]
    seconds: float
    weight: float
    vector: NDArray[np.float32] = field(repr=False)

    @classmethod
    def of(cls, name: str, prints: Sequence[Voiceprint], earlier: "Voice | None" = None) -> Self:
        """The voice of these clips, together with those of `earlier`."""
        if not prints:
            raise VoicesError(f"{name}: no clips to enrol from")
        rows = as_rows([as_vector(clip.vector) for clip in prints])
        if not 1e-30 < np.abs(rows).max(axis=1).min() <= np.abs(rows).max() < 1e30:
            raise VoicesError(f"{name}: the vectors' lengths are beyond single precision")
        lengths = np.sqrt(np.vecdot(rows, rows))
        total, length = (1 / lengths) @ rows, sum(lengths.tolist())
        bands, seconds = Counter(clip.band for clip in prints), sum(clip.seconds for clip in prints)
        if earlier:
            total += normalize(earlier.vector) * earlier.weight
            length += float(np.linalg.norm(earlier.vector)) * earlier.clips
            bands.update(earlier.clips_by_band)
            seconds += earlier.seconds
        weight, clips = math.sqrt(total @ total), bands.total()
        require_direction(weight / clips)
        vector = (total * (length / clips / weight)).astype(np.float32)
        return cls(name, dict(bands), float(seconds), weight, vector)

    @property
    def clips(self) -> int:
        return sum(self.clips_by_band.values())

    @property
    def voiceprint(self) -> Voiceprint:
        mix = self.clips_by_band
        commonest = max(mix, key=mix.__getitem__)
        return Voiceprint(self.vector, self.seconds, commonest, mix=mix, source=self.name)
