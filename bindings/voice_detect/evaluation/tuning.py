"""`tune`: fits diarization to a folder, on one run of the networks, and cross-validates that."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack

from ..arguments import checked
from ..audio import Monitor, Progress
from ..audio.listing import audio_files
from ..diarization.diarizer import Diarizer
from ..diarization.labelling import Method
from ..diarization.settings import DiarizationSettings, default_for, shipped
from ..errors import InputError, warn
from ..files import StrPath
from ..formats.rttm import read_rttm, read_uem
from ..formats.speech import name_in_labels
from ..models.encoder import Encoder
from ..models.loader import Options, split
from ..models.segmentation import Segmenter
from .der import DiarizationReport
from .example import Example, Reference
from .fitting import fit

FOLDS = 3


@dataclass(frozen=True)
class Tuning:
    """Settings fitted on all recordings, and what such a fit is worth."""

    settings: DiarizationSettings
    default: DiarizationReport  # without them
    cross_validated: DiarizationReport  # each recording with settings fitted on the others


@checked
def tune(
    folder: StrPath,
    *,
    model: Encoder | StrPath | None = None,
    segmentation: Segmenter | StrPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Tuning:
    """Fits diarization to the recordings in a folder, from the RTTM and UEM files beside them.

    `progress` counts the recordings, and then the fits.
    """
    reading, runtime = split(options)
    labelled = labelled_files(folder)
    if len(labelled) < 2:
        raise InputError(f"{folder}: tuning needs two labelled recordings or more")
    folds, examples = min(FOLDS, len(labelled)), {}
    report = partial(Monitor(progress).report, total=len(labelled) + folds + 1)
    with Diarizer(model, segmentation=segmentation, **runtime) as diarizer:
        start = default_for(diarizer.encoder.name, diarizer.encoder.network.identity)
        for file, labels in labelled.items():
            examples[file] = Example.of(diarizer, file, labels, **reading)
            report(len(examples))

    default, validated = {}, {}
    untuned = Method(start, knows_distance=start is shipped())
    for fold in range(folds):
        held = list(examples)[fold::folds]
        fitted = fit([example for file, example in examples.items() if file not in held], start)
        for file in held:
            example = examples[file]
            default[file] = example.score(example.result(untuned))
            validated[file] = example.score(example.result(Method(fitted)))
        report(len(examples) + fold + 1)
    settings = fit(list(examples.values()), start)
    report(len(examples) + folds + 1)
    return Tuning(settings, DiarizationReport(default), DiarizationReport(validated))


def labelled_files(folder: StrPath) -> dict[str, Reference]:
    """Each recording's turns and scored spans, by its name in the labels of its own folder."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is not a folder")

    @cache
    def labels(parent: Path, suffix: str, read: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        return read(parent) if suffix in {f.suffix.lower() for f in parent.iterdir()} else {}

    found = {}
    for file in audio_files(Path(folder)):
        name, parent = name_in_labels(file), Path(file).parent
        turns, uem = labels(parent, ".rttm", read_rttm), labels(parent, ".uem", read_uem)
        if name in turns or (turns and name in uem):
            found[file] = turns.get(name, []), uem.get(name)
        else:
            warn(f"{file}: no RTTM file beside it has rows for {name}; left out")
    return found
