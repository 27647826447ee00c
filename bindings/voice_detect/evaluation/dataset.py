"""Labelled clips: a trial list, a folder of speakers, or the vectors made from such a folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ..arrays import Ints, Mask
from ..audio.formats import is_audio
from ..audio.listing import audio_files, files_by_speaker
from ..errors import InputError
from ..files import StrPath, composed
from ..scoring.embeddings import Embeddings, read_vectors
from .trials import Trials, draw_trials, read_trials

MAX_DRAWN = 10_000_000  # trials

_exists = os.path.exists  # unlike Path.exists, it takes any text


@dataclass(frozen=True, eq=False)
class Dataset:
    label: str
    names: list[str]  # of the clips
    root: Path  # that the names are relative to
    listed: Trials | None = None
    vectors: Embeddings | None = None  # when the source itself holds them

    @classmethod
    def open(cls, source: StrPath, root: StrPath | None = None) -> Self:
        path = Path(source)
        if path.is_dir():
            files = (file for files in files_by_speaker(path).values() for file in files)
            return cls(str(source), [Path(f).relative_to(path).as_posix() for f in files], path)
        if path.suffix.lower() == ".npz":
            vectors = read_vectors(path)
            return cls(str(source), vectors.files, path.parent, vectors=vectors)
        names, trials = read_trials(path)
        if root is not None and not Path(root).is_dir():
            raise InputError(f"{root}: no such folder")
        if root is None:
            root = (
                Path() if _exists(names[0]) and not _exists(path.parent / names[0]) else path.parent
            )
        return cls(str(source), names, Path(root), trials)

    @cached_property
    def speakers(self) -> Ints:
        """A number for each clip's speaker: by its folder, or else by a list's target trials."""
        folders = [_posix(name).split("/")[:-1] for name in self.names]
        levels = enumerate(zip(*folders, strict=False))
        depth = next((depth for depth, level in levels if len(set(level)) > 1), None)
        if depth is not None:
            found = np.unique([folder[depth] for folder in folders], return_inverse=True)[1]
            trials = self.listed
            if trials is None or ((found[trials.left] == found[trials.right]) == trials.same).all():
                return found
        if self.listed is None:
            advice = "; give a trial list, and this file as `vectors=`" if self.vectors else ""
            raise InputError(f"{self.label}: holds no speaker/clip of two or more speakers{advice}")
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        true = self.listed[self.listed.same]
        links = coo_array(
            (np.ones(len(true)), (true.left, true.right)), shape=(len(self.names),) * 2
        )
        return np.asarray(connected_components(links, directed=False)[1], np.intp)

    def trials(
        self, count: int, seed: int, *, among: Mask | None = None, balanced: bool = True
    ) -> Trials:
        """The listed trials, or up to `count` drawn ones; `among` limits them to some clips."""
        if self.listed is not None:
            return self.listed if among is None else self.listed[self.listed.within(among)]
        if not 2 <= count <= MAX_DRAWN:
            raise InputError(f"draw 2 to {MAX_DRAWN:,} trials, not {count:,}")
        speakers = self.speakers if among is None else np.where(among, self.speakers, -1)
        return draw_trials(speakers, count // 2, seed, balanced=balanced)

    @cached_property
    def files(self) -> list[str]:
        """Each clip's path. A name that is no path, as in Kaldi's lists, is looked for below."""
        files = [os.path.join(self.root, name) for name in self.names]  # noqa: PTH118 (speed)
        if missing := [row for row, file in enumerate(files) if not _exists(file)]:
            try:
                found = audio_files(self.root)
            except InputError as error:
                raise InputError(f"{error}; say with `root=` where the clips are") from None
            wanted = [self.names[row] for row in missing]
            for row, match in zip(missing, match_names(wanted, found, self.root), strict=True):
                files[row] = files[row] if match is None else found[match]
        return files


def match_names(wanted: Sequence[str], known: Sequence[str], label: StrPath) -> list[int | None]:
    """Where in `known` each wanted name is: as it stands, or as the end of a path."""
    exact = {name: row for row, name in enumerate(known)}
    endings: dict[str, list[int]] = {}
    if any(name not in exact for name in wanted):
        for row, name in enumerate(known):
            parts = _posix(name).split("/")
            for start in range(len(parts)):
                ending = "-".join(parts[start:])
                for spelling in {ending, _without_suffix(ending)}:
                    endings.setdefault(spelling, []).append(row)

    def match(name: str) -> int | None:
        if name in exact:
            return exact[name]
        # Kaldi's recipes make an id of a path by writing dashes for its slashes.
        key = _posix(name).removeprefix("./").replace("/", "-")
        rows = endings.get(key) or [r for r in [exact.get(_without_suffix(name))] if r is not None]
        if len(rows) > 1:
            raise InputError(f"{label}: {name} could be {known[rows[0]]} or {known[rows[1]]}")
        return rows[0] if rows else None

    return [match(name) for name in wanted]


def _posix(name: str) -> str:
    """One spelling of a path, from Windows or macOS too."""
    return composed(name).replace("\\", "/")


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if is_audio(name) else name
