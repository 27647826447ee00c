"""Other people's voices, against which scores are normalised (AS-norm)."""

from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from voice_detect.errors import InputError
from voice_detect.files import StrPath
from voice_detect.networks.embeddings import Embeddings
from voice_detect.scoring.archive import fingerprint, read_vectors
from voice_detect.scoring.origin import UNKNOWN, Origin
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
        origin: Origin = UNKNOWN,
        label: str = "the cohort",
    ) -> None:
        try:
            self.vectors = as_rows(vectors).copy()
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        self.top = min(top, len(self.vectors))
        self.origin = Origin.recorded_in(vectors) if isinstance(vectors, Embeddings) else origin
        self.label = label
        if self.top < 2:
            raise InputError(f"{label}: AS-norm needs at least 2 cohort vectors on each side")

    @classmethod
    def load(cls, path: StrPath, *, top: int = TOP) -> Self:
        """Read the .npz or .npy file that `embed -o` wrote."""
        if Path(path).is_dir():
            raise InputError(f"{path}: a cohort is a file of vectors: embed {path} -o cohort.npz")
        return cls(read_vectors(path), top=top, label=str(path))

    @property
    def fingerprint(self) -> str:
        return f"{fingerprint(self.vectors)}/{self.top}"
