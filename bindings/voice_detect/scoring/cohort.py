"""Other people's voices, against which scores are normalised (AS-norm)."""

from numpy.typing import ArrayLike

from voice_detect.errors import InputError
from voice_detect.scoring.archive import fingerprint
from voice_detect.scoring.origin import Origin
from voice_detect.scoring.vectors import as_rows

TOP = 100
MIN_DEVIATION = 1e-6


class Cohort:
    """Vectors of the model `origin`. Each side of a trial is set against its `top` closest ones."""

    def __init__(
        self,
        vectors: ArrayLike,
        *,
        top: int = TOP,
        origin: Origin | None = None,
        label: str = "the cohort",
    ) -> None:
        try:
            self.vectors = as_rows(vectors).copy()
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        self.top = min(top, len(self.vectors))
        self.origin = origin
        self.label = label
        if self.top < 2:
            raise InputError(f"{label}: AS-norm needs at least 2 cohort vectors on each side")

    @property
    def fingerprint(self) -> str:
        return f"{fingerprint(self.vectors)}/{self.top}"
