"""The spoof check of a verification."""

import math

from voice_detect.audio import Clip
from voice_detect.errors import InputError
from voice_detect.files import StrPath
from voice_detect.listener import Listener
from voice_detect.networks.model import load_once
from voice_detect.networks.spoof import SpoofDetector

Scores = tuple[float | None, float | None]


class Screen:
    """Gives each clip the score that `spoof` gives it, and objects to one below `threshold`."""

    def __init__(self, listener: Listener, model: StrPath | None, threshold: float | None) -> None:
        if threshold is not None and not math.isfinite(threshold):
            raise InputError(f"a spoof threshold must be a finite number, not {threshold}")
        self._threshold = threshold
        segmentation = listener.segmenter.network.path
        self._detector = load_once(
            SpoofDetector, model, segmentation=segmentation, **listener.runtime
        )

    def check(self, a: Clip | None, b: Clip | None) -> tuple[Scores, str | None]:
        """A side without audio has no score."""
        first, second = (self._detector.score(clip) if clip else None for clip in (a, b))
        objections = [
            f"{each.file} may be synthetic: its spoof score is below {self._threshold:g}"
            for each in (first, second)
            if each and self._threshold is not None and not each.score >= self._threshold
        ]
        scores = first.score if first else None, second.score if second else None
        return scores, "; ".join(objections) or None
