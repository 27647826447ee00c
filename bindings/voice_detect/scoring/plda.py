"""Two-covariance PLDA: a score that is a log-likelihood ratio of one speaker against two."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Float64
from ..audio.guard import check_outputs
from ..errors import InputError, ModelError
from ..files import StrPath, atomic_write, read_arrays
from .embeddings import UNKNOWN_MODEL, ModelIdentity
from .vectors import as_floats, as_rows, fingerprint, normalize, require_dimensions

FORMAT_VERSION = 1
PYANNOTE_FILES = ("xvec_transform.npz", "plda.npz")
PYANNOTE_MODELS = ("resnet34", "community-1-embedding")  # catalog names


@dataclass(frozen=True, eq=False, repr=False)
class Plda:
    """A map into a space where each dimension has variance 1 within a speaker, `psi` between.

    The map subtracts `centre`, and then in each step normalises the length and applies
    `x @ matrix + offset`.
    """

    centre: Float64
    steps: tuple[tuple[Float64, Float64], ...]
    psi: Float64
    origin: ModelIdentity = UNKNOWN_MODEL
    pyannote: bool = False
    label: str = "the PLDA"

    def __post_init__(self) -> None:
        shape = self.centre.shape
        for matrix, offset in self.steps:
            if matrix.ndim != 2 or matrix.shape != (*shape, *offset.shape) or len(shape) != 1:
                raise InputError(f"{self.label}: its arrays do not fit each other")
            shape = offset.shape
        if self.psi.shape != shape or not self.psi.size or (self.psi < 0).any():
            raise InputError(f"{self.label}: psi must hold a variance for each dimension")

    @classmethod
    def fit(
        cls,
        vectors: ArrayLike,
        speakers: Sequence[Hashable],
        *,
        origin: ModelIdentity = UNKNOWN_MODEL,
    ) -> Self:
        """Fit on labelled vectors, raw or normalised, of the model `origin`."""
        units = normalize(as_rows(vectors))
        if len(speakers) != len(units):
            raise InputError(
                f"{len(units)} vectors need as many speaker labels, not {len(speakers)}"
            )
        numbers: dict[Hashable, int] = {}
        labels = np.array([numbers.setdefault(speaker, len(numbers)) for speaker in speakers])
        counts = np.bincount(labels)
        means = np.zeros((len(counts), units.shape[1]))
        np.add.at(means, labels, units)
        means /= counts[:, None]
        residuals = (units - means[labels])[counts[labels] > 1]
        if len(counts) < 2 or not np.abs(residuals).max(initial=0) > 1e-9:
            raise InputError("a PLDA needs two or more speakers, and some with several vectors")
        mean = means.mean(axis=0)
        within = _covariance(residuals, len(units) - len(counts))
        # A speaker's mean still holds 1/n of the variance within the speaker.
        between = _covariance(means - mean, len(counts) - 1) - within * np.mean(1 / counts)

        variances, axes = np.linalg.eigh(within)
        whiten = axes / np.sqrt(variances)
        psi, rotation = np.linalg.eigh(whiten.T @ between @ whiten)
        if psi.max() <= 0:
            raise InputError("the speakers differ no more than one speaker's vectors do")
        matrix = (whiten @ rotation)[:, psi > 0]
        return cls(np.zeros_like(mean), ((matrix, -mean @ matrix),), psi[psi > 0], origin)

    @classmethod
    def from_pyannote(cls, transform: StrPath, plda: StrPath) -> Self:
        """Read pyannote's `xvec_transform.npz` and `plda.npz`, made for raw ResNet34-LM vectors."""
        mean1, lda, mean2 = _arrays(transform, "mean1", "lda", "mean2")
        mu, tr, psi = _arrays(plda, "mu", "tr", "psi")
        if lda.ndim != 2 or tr.shape != mu.shape * 2:
            raise InputError(f"{plda}: its arrays do not fit each other")
        first = (np.sqrt(lda.shape[0]) * lda, -mean2)
        second = (np.sqrt(lda.shape[1]) * tr.T, -tr @ mu)
        return cls(mean1, (first, second), psi, pyannote=True, label=str(plda))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that `save` wrote, or pyannote's pair: their folder, or either of the two."""
        path = Path(path)
        arrays = {} if path.is_dir() else read_arrays(path)
        if path.is_dir() or "tr" in arrays or "lda" in arrays:
            folder = path if path.is_dir() else path.parent
            transform, plda = (folder / name for name in PYANNOTE_FILES)
            return cls.from_pyannote(
                path if "lda" in arrays else transform, path if "tr" in arrays else plda
            )
        if "plda_version" not in arrays:
            raise InputError(f"{path}: not a PLDA file")
        if arrays["plda_version"].tolist() != FORMAT_VERSION:
            raise InputError(f"{path}: a PLDA file of another format version than {FORMAT_VERSION}")
        matrix, offset, psi = _arrays(path, "matrix", "offset", "psi")
        name, identity = (str(arrays.get(key, "")) for key in ("model", "identity"))
        origin = ModelIdentity(name, identity) if identity else UNKNOWN_MODEL
        return cls(np.zeros(matrix.shape[:1]), ((matrix, offset),), psi, origin, label=str(path))

    def save(self, path: StrPath) -> None:
        """Write a fitted PLDA, with the identity of its model, as an .npz file."""
        if self.pyannote:
            raise InputError("pyannote's PLDA is kept in pyannote's own files")
        ((matrix, offset),) = self.steps
        check_outputs([path], [])
        with atomic_write(path) as file:
            np.savez(
                file,
                plda_version=FORMAT_VERSION,
                model=self.origin.name,
                identity=self.origin.identity,
                matrix=matrix,
                offset=offset,
                psi=self.psi,
            )

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.centre, self.psi, *(part for step in self.steps for part in step))

    def require(self, origin: ModelIdentity) -> None:
        """Refuse a model whose vectors this PLDA was not made for."""
        if self.pyannote and origin.name not in PYANNOTE_MODELS:
            raise ModelError(
                f"{self.label}: pyannote's PLDA fits only resnet34's vectors, not {origin.name}"
            )
        if UNKNOWN_MODEL not in (self.origin, origin):
            self.origin.require(origin, self.label)

    def transform(self, vectors: ArrayLike) -> Float64:
        """Vectors as points [n, len(psi)] of the PLDA's space."""
        rows = as_rows(vectors)
        require_dimensions(rows, len(self.centre), self.label)
        if self.pyannote and np.allclose(np.linalg.norm(rows, axis=1), 1, rtol=0, atol=1e-6):
            raise InputError(
                f"{self.label}: needs raw vectors (embed with `raw=`), not normalised ones"
            )
        points = rows - self.centre
        for matrix, offset in self.steps:
            points = normalize(points) @ matrix + offset
        return points

    def split(self, vectors: ArrayLike) -> tuple[Float64, Float64]:
        """Points and biases such that the score of i and j is `p[i] @ p[j] + b[i] + b[j]`."""
        points, psi = self.transform(vectors), self.psi
        cross = psi / (2 * psi + 1)
        constant = np.sum(np.log1p(psi) - np.log1p(2 * psi) / 2)
        return points * np.sqrt(cross), (constant - points**2 @ (cross * psi / (1 + psi))) / 2


def _covariance(centred: Float64, freedom: int) -> Float64:
    """Shrunk towards a sphere (Ledoit and Wolf), as speakers are often fewer than dimensions."""
    count, dimensions = centred.shape
    sample = centred.T @ centred / count
    sphere = np.eye(dimensions) * np.trace(sample) / dimensions
    noise = (np.mean(np.vecdot(centred, centred) ** 2) - np.sum(sample**2)) / freedom
    spread = np.sum((sample - sphere) ** 2)
    shrink = np.clip(noise / spread, 1e-3, 1) if spread else 1.0
    covariance: Float64 = ((1 - shrink) * sample + shrink * sphere) * count / freedom
    return covariance


def _arrays(path: StrPath, *names: str) -> list[Float64]:
    arrays = read_arrays(path)
    if missing := [name for name in names if name not in arrays]:
        raise InputError(f"{path}: not a PLDA file: it has no {', '.join(missing)}")
    found = [as_floats(arrays[name], f"{path}: {name}") for name in names]
    if any(np.abs(array).max(initial=0) > 1e15 for array in found):
        raise InputError(f"{path}: holds values so large that scores would overflow")
    return found
