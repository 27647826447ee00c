"""Regions of speech that come from outside: from labels, or from another VAD."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..arrays import Float64
from ..errors import InputError
from ..files import StrPath, composed
from ..results import join_spans
from .document import UNNAMED, recording_name
from .rttm import Span, read_rttm, read_uem, rttm_field

Speech: TypeAlias = StrPath | Iterable[Span] | Mapping[str, Iterable[Span]]


def read_speech(path: StrPath) -> dict[str, list[Span]]:
    """Each recording's regions. In a folder, RTTM files go before UEM files."""
    files = Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]
    if {file.suffix.lower() for file in files} & {".rttm", ".uem"} == {".uem"}:
        return read_uem(path)
    return {name: [(t.start, t.end) for t in turns] for name, turns in read_rttm(path).items()}


def name_in_labels(file: str) -> str:
    return composed(rttm_field(recording_name(file)))


def speech_in(speech: Speech, file: str) -> Float64:
    """[n, 2]: one recording's regions in seconds, in order and apart."""
    if isinstance(speech, str | os.PathLike):
        speech = read_speech(speech)
    if isinstance(speech, Mapping):
        name = next(iter(speech)) if len(speech) == 1 and file in UNNAMED else name_in_labels(file)
        if name not in speech:
            others = ", ".join(list(speech)[:5]) or "no recording"
            raise InputError(f"{file}: the regions of speech are of {others}, and none of {name}")
        speech = speech[name]
    try:
        spans = np.array(sorted((float(start), float(end)) for start, end in speech)).reshape(-1, 2)
    except (TypeError, ValueError):
        raise InputError("`speech=` takes a path, or (start, end) pairs in seconds") from None
    if not (np.isfinite(spans).all() and (np.diff(spans, prepend=0) >= 0).all()):
        raise InputError("times in `speech=` must be from 0 up, with no end before its start")
    return join_spans(spans)[0]
