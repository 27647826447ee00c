"""Grouping unlabelled clips by speaker, and checking the folders of labelled ones."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from ..arguments import checked
from ..arrays import Float32
from ..audio import Audio, Clip, Monitor, Progress
from ..audio.listing import as_clips
from ..errors import AudioError, InputError, warn
from ..files import StrPath
from ..models.encoder import Encoder
from ..models.loader import Options, Runtime, keep, split
from ..models.segmentation import Segmenter
from ..models.vad import Speech
from ..results import numbered
from ..scoring import linkage
from ..scoring.compensation import ChannelModel, sigmoid
from ..scoring.embeddings import Embeddings, read_vectors
from ..scoring.vectors import normalize, require_dimensions
from ..store.catalog import CATALOG
from .extractor import EmbeddingExtractor

Clips = Embeddings | StrPath | Iterable[Audio]

LEAST_ODDS = 10  # for a merge; the most is what `verify` asks of a pair
MISFIT_ODDS = 3  # against a clip's folder, since most clips lie in the right one


class GroupingOptions(Options, total=False):
    """The keywords of `cluster` and `check_labels`."""

    model: Encoder | StrPath | None
    segmentation: Segmenter | StrPath | None
    threshold: float | None  # the mean cosine from which groups merge, in place of the model's rule
    progress: Progress | None  # is given the number of clips
    on_error: Callable[[AudioError], object]  # for a bad clip, in place of a warning


@dataclass(frozen=True)
class Label:
    """A clip's speaker, and the probability that this is its group."""

    file: str
    speaker: str
    confidence: float


@dataclass(frozen=True)
class Misfit:
    """A clip that `fits` another folder than its own, or none."""

    file: str
    speaker: str  # its folder
    fits: str | None
    confidence: float  # that it is misplaced, at even odds beforehand


@dataclass(frozen=True)
class LabelCheck:
    """What is wrong with the folders as labels."""

    misfits: list[Misfit]
    same_person: list[list[str]]  # groups of folders


@checked
def cluster(clips: Clips, **options: Unpack[GroupingOptions]) -> list[Label]:
    """Groups clips by speaker, and numbers the speakers by first appearance.

    `clips` is audio, folders and list files, or vectors: `Embeddings`, or their .npz file.
    """
    files, factors, odds = _scored(_inputs(clips, options), options)
    labels, chances = (each.tolist() for each in linkage.group(factors, odds))
    names = {label: numbered(at) for at, label in enumerate(dict.fromkeys(labels))}
    return [Label(f, names[k], round(p, 3)) for f, k, p in zip(files, labels, chances, strict=True)]


@checked
def check_labels(clips: Clips, **options: Unpack[GroupingOptions]) -> LabelCheck:
    """Like `cluster`, but takes each clip's folder for its speaker, and finds the mistakes."""
    inputs = _inputs(clips, options)
    paths = inputs.files if isinstance(inputs, Embeddings) else [clip.name for clip in inputs]
    folder_of = _folders(paths, clips)
    files, factors, odds = _scored(inputs, options)
    folders, groups = [folder_of[file] for file in files], linkage.group(factors, odds)[0]

    # A folder's voice is the group that most of its clips fall in, so wrong clips have no say.
    counts, sizes = Counter(zip(folders, groups.tolist(), strict=True)), np.bincount(groups)
    voice_of = dict(sorted(counts, key=lambda pair: (counts[pair], -sizes[pair[1]])))
    people = defaultdict(list)
    for folder, voice in sorted(voice_of.items()):
        people[voice].append(folder)
    labels = np.array([voice_of[folder] for folder in folders])
    own, rivals, best = linkage.compare(factors, labels, np.where(labels == groups, labels, -1))
    fitting = best > math.log(np.clip(len(people), *odds))
    against = np.where(fitting, best, 0) - own
    chances = sigmoid(against).round(3).tolist()
    misfits = [
        Misfit(files[at], folders[at], people[rivals[at]][0] if fitting[at] else None, chances[at])
        for at in np.flatnonzero(against > math.log(MISFIT_ODDS))
    ]
    return LabelCheck(misfits, [names for names in people.values() if len(names) > 1])


def _folders(files: list[str], given: Clips) -> dict[str, str]:
    """Each file's first folder below the one given, or else below those that all share."""
    is_root = isinstance(given, str | os.PathLike) and Path(given).is_dir()
    parts = [Path(os.path.abspath(file)).parent.parts for file in files]  # noqa: PTH100
    root = Path(os.path.abspath(str(given))).parts if is_root else os.path.commonprefix(parts)  # noqa: PTH100, RUF071
    if loose := [file for file, its in zip(files, parts, strict=True) if len(its) == len(root)]:
        raise InputError(
            f"{loose[0]}: whose is it? Put each clip in a folder named for its speaker"
        )
    return {file: its[len(root)] for file, its in zip(files, parts, strict=True)}


def _inputs(clips: Clips, options: GroupingOptions) -> Embeddings | list[Clip]:
    if isinstance(clips, str | os.PathLike) and Path(clips).suffix.lower() in (".npz", ".npy"):
        return read_vectors(clips)
    return clips if isinstance(clips, Embeddings) else as_clips(clips, split(options)[0])


def _scored(
    inputs: Embeddings | list[Clip], options: GroupingOptions
) -> tuple[list[str], Float32, linkage.Odds]:
    """The good inputs' names and factors, and the odds that a merge needs."""
    if not abs((threshold := options.get("threshold")) or 0) <= 1:
        raise InputError(f"the threshold is a cosine, from -1 to 1, not {threshold}")
    if isinstance(inputs, Embeddings):
        found, seconds = inputs, np.full(len(inputs), np.inf)
    else:
        found, seconds = _embedded(inputs, options)
    good = np.isfinite(found.vectors).all(axis=1) & found.vectors.any(axis=1)
    for row in np.flatnonzero(~good).tolist():
        error = found.errors.get(row) or AudioError(f"{found.files[row]}: has no usable vector")
        options.get("on_error", lambda error: warn(str(error)))(error)
    if not good.any():
        raise InputError("there are no clips to group")
    files, units = [found.files[row] for row in np.flatnonzero(good)], normalize(found[good])
    if threshold is None and (model := ChannelModel.shipped(found.identity)):
        require_dimensions(units, model.common.shape[1], found.model)
        odds = LEAST_ODDS, math.exp(model.accept)
        return files, linkage.fitted_factors(units, seconds[good], model), odds
    if threshold is None:
        entry = CATALOG.get(found.model)
        threshold = linkage.estimate_threshold(units, entry.threshold if entry else None)
        warn(f"{found.origin.name} is not calibrated; `threshold=` is taken to be {threshold:.2f}")
    return files, linkage.cosine_factors(units, threshold), (1, 1)


def _embedded(clips: list[Clip], options: GroupingOptions) -> tuple[Embeddings, np.ndarray]:
    """The vectors of the clips' speech, and its seconds."""
    models = options.get("model"), options.get("segmentation")
    extractor = keep(EmbeddingExtractor(*models, split(options, Runtime)[0]))
    sources, results = [Speech(clip, extractor.segmenter) for clip in clips], []
    for _, result in extractor.encoder.embed_sources(sources):
        results.append(result)
        Monitor(options.get("progress")).report(len(results), len(sources))
    seconds = np.array([source.seconds for source in sources])
    return extractor.encoder.collect(sources, results, raw=False), seconds
