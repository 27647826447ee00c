"""Naming and linking the speakers of a run's results."""

from collections.abc import Iterator

from ..models.encoder import Encoder
from ..results import Diarization
from ..speakers.naming import link_speakers, name_speakers
from ..speakers.registry import Registry


def named(
    done: Iterator[tuple[int, Diarization]],
    voices: Registry | None,
    *,
    link: bool,
    model: Encoder,
    threshold: float | None,
    least: int,
) -> Iterator[tuple[int, Diarization]]:
    """To `link`, it waits for all results; otherwise each is passed on as it comes."""
    if link:
        held = dict(done)
        linked = link_speakers(
            held.values(), voices=voices, model=model, threshold=threshold, min_speakers=least
        )
        return zip(held, linked, strict=True)
    if voices is None:
        return done
    return ((at, name_speakers(result, voices, min_speakers=least)) for at, result in done)
