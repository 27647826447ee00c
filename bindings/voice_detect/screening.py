"""The spoof check of a verification."""

import math
import sys
from dataclasses import replace
from pathlib import Path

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

    @staticmethod
    def rereadable(clip: Clip) -> Clip:
        """The encoder and the detector both read the clip, which a stream or a pipe allows once."""
        audio = (
            sys.stdin.buffer if isinstance(clip.audio, str) and clip.audio == "-" else clip.audio
        )
        if isinstance(audio, str | Path) and Path(audio).is_fifo():
            return replace(clip, audio=Path(audio).read_bytes())
        return replace(clip, audio=audio.read()) if hasattr(audio, "read") else clip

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
