"""Goldens: baselines thinned until they can be committed. Their clips are cut from samples/."""

from pathlib import Path

import numpy as np

from gates.baseline import Baseline, Case
from gates.clips import Array, Clip, read_recordings
from gates.compare import Stages

FOLDER = Path(__file__).parents[2] / "tests" / "goldens"
VERSION = 1

_KEPT = 512


def thin(stages: Stages) -> dict[str, Array]:
    """Vectors stay whole; a matrix becomes one row of values spread from its first to its last."""
    return {
        name: values.ravel()[np.linspace(0, values.size - 1, _KEPT, dtype=int)[None]]
        if values.ndim > 1
        else values
        for name, values in stages.items()
    }


def write(baseline: Baseline) -> Path:
    thinned = [thin(case.stages) for case in baseline.cases]
    arrays = {name: np.stack([stages[name] for stages in thinned]) for name in thinned[0]}
    path, clips = FOLDER / f"{baseline.origin.model}.npz", [c.clip.name for c in baseline.cases]
    np.savez_compressed(path, allow_pickle=False, version=VERSION, clips=clips, **arrays)
    return path


def read(model: str) -> list[Case]:
    with np.load(FOLDER / f"{model}.npz") as file:
        arrays = dict(file)
    if arrays.pop("version") != VERSION:
        raise ValueError(f"{model}.npz: not version {VERSION}; run gen_goldens.py")
    recordings = read_recordings()
    return [
        Case(clip, clip.render(recordings), {name: rows[i] for name, rows in arrays.items()})
        for i, clip in enumerate(map(Clip.named, arrays.pop("clips")))
    ]
