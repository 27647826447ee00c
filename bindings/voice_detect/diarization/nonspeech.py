"""The music and noise that the segmentation network took for speech, told by their embeddings."""

import numpy as np

from ..arrays import Float32
from .embedding import Evidence
from .segments import Segments
from .settings import DiarizationSettings

_STRETCH_SECONDS = 5  # over which the log odds of music must average 1


def grounds(segments: Segments, vectors: Float32) -> Float32:
    """[segments, dimensions + 2]: what `DiarizationSettings.nonspeech` weighs."""
    return np.column_stack([vectors, 1 - segments.certainty, np.ones_like(segments.certainty)])


def log_odds(segments: Segments, vectors: Float32, settings: DiarizationSettings) -> Float32:
    """That each segment is no speech."""
    if not settings.nonspeech:
        return np.full(len(vectors), -np.inf, np.float32)
    odds = grounds(segments, vectors) @ np.array(settings.nonspeech, np.float32)
    return np.where(vectors.any(axis=1), odds, 0)


def speech_only(evidence: Evidence, settings: DiarizationSettings) -> Evidence:
    """Odd moments of real speech resemble music too, so the odds must add up over a stretch."""
    if not settings.nonspeech or evidence.speech_is_given:
        return evidence
    odds = log_odds(evidence.segments, evidence.vectors, settings)
    totals = np.append(0, np.cumsum(odds * evidence.segments.seconds))
    starts, rows = evidence.spans[:, 0], np.arange(len(odds))
    before = totals[rows + 1] - totals[np.searchsorted(starts, starts - _STRETCH_SECONDS)]
    after = totals[np.searchsorted(starts, starts + _STRETCH_SECONDS)] - totals[rows]
    other = (odds >= 0) & (np.maximum(before, after) > _STRETCH_SECONDS)
    return evidence.take(np.flatnonzero(~other))
