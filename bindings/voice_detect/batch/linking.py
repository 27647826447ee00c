"""Naming and linking the speakers of a batch. The registry is imported late, for a quick start."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..diarization.diarizer import Diarizer
from ..files import StrPath
from ..results import Diarization

if TYPE_CHECKING:
    from ..speakers.registry import Registry

Done = Iterator[tuple[int, Diarization]]  # each with its input's index


def open_voices(
    voices: "Registry | StrPath | None",
    diarizer: Diarizer,
    threshold: float | None,
    link: bool = False,
) -> "Registry | None":
    """Also refuses, before any work, an encoder that cannot match voices or link speakers."""
    if voices is None and not link:
        return None
    from ..speakers.naming import require_threshold
    from ..speakers.registry import Registry

    if isinstance(voices, str | os.PathLike):
        voices = Registry.open(voices, model=diarizer.encoder, create=False, threshold=threshold)
    if voices is not None:
        require_threshold(diarizer.encoder, threshold, voices=len(voices))
    if link:
        require_threshold(diarizer.encoder, threshold)
    return voices


def named(
    done: Done,
    voices: "Registry | None",
    diarizer: Diarizer,
    threshold: float | None,
    link: bool,
    least: int,
) -> Done:
    """To `link`, it waits for all results; otherwise each is passed on as it comes."""
    if voices is None and not link:
        return done
    from ..speakers.naming import link_speakers, name_speakers

    if voices is not None and not link:
        return ((at, name_speakers(result, voices, min_speakers=least)) for at, result in done)
    held, model = dict(done), diarizer.encoder
    linked = link_speakers(
        held.values(), voices=voices, model=model, threshold=threshold, min_speakers=least
    )
    return zip(held, linked, strict=True)
