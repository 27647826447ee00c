"""Which scores and which threshold hold, from the model and the user's options."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, TypedDict

from voice_detect.errors import InputError, NoSpeechError, VoiceDetectWarning
from voice_detect.files import StrPath
from voice_detect.scoring.calibration import Calibration
from voice_detect.scoring.cohort import Cohort
from voice_detect.scoring.origin import Origin
from voice_detect.scoring.plda import Plda
from voice_detect.scoring.scorer import Scorer
from voice_detect.scoring.thresholds import FEW_VOICES, ROOM_VOICES, case_threshold
from voice_detect.scoring.voiceprint import Voiceprint
from voice_detect.store.catalog import Entry


class ScoringOptions(TypedDict, total=False):
    """Objects, or the paths of their files. `threshold` overrules that of `calibration`."""

    cohort: Cohort | StrPath | None
    plda: Plda | StrPath | None
    calibration: Calibration | StrPath | None
    threshold: float | None


def split_options(options: Mapping[str, Any], kind: type) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that the TypedDict `kind` names, and all others."""
    named = {key: value for key, value in options.items() if key in kind.__annotations__}
    return named, {key: value for key, value in options.items() if key not in named}


class Judge:
    """Scores the vectors of the model `origin`, whose catalog entry is `entry`."""

    def __init__(
        self,
        origin: Origin,
        entry: Entry | None = None,
        *,
        cohort: Cohort | StrPath | None = None,
        plda: Plda | StrPath | None = None,
        calibration: Calibration | StrPath | None = None,
        threshold: float | None = None,
    ) -> None:
        self.scorer = Scorer(
            cohort=cohort if isinstance(cohort, Cohort | None) else Cohort.load(cohort),
            plda=plda if isinstance(plda, Plda | None) else Plda.load(plda),
        )
        self.scorer.require(origin)
        if not isinstance(calibration, Calibration | None):
            calibration = Calibration.load(calibration)
        if calibration:
            calibration.require(origin, self.scorer)
        self.calibration = calibration
        self._origin, self._entry = origin, entry
        self.given: float | None = None if threshold is None else self.checked(threshold)

    def checked(self, threshold: float | None) -> float | None:
        """A threshold given for one call, or else the one given for all."""
        if threshold is None:
            return self.given
        if not math.isfinite(threshold):
            raise InputError(f"a threshold must be a finite number, not {threshold}")
        if self.scorer.is_cosine and abs(threshold) > 1:
            outcome = "nothing" if threshold > 0 else "everything"
            message = f"scores lie between -1 and 1, so {outcome} passes a threshold of {threshold}"
            warnings.warn(message, VoiceDetectWarning, stacklevel=3)
        return float(threshold)

    def threshold(
        self, a: Voiceprint, b: Voiceprint, *, voices: int = 1, shared_room: bool = False
    ) -> float | None:
        """For `a` against `b`, which is the closest of `voices` voices; None if none is known.

        `shared_room` allows for the two having been recorded in one place.
        """
        if self.given is not None:
            return self.given
        if self.calibration:
            return self.calibration.impostors.raised(self.calibration.threshold, voices)
        if not (self._entry and self.scorer.is_cosine):
            return None
        if self._entry.case_thresholds:
            if shared_room and a.band == b.band:
                voices = max(voices, ROOM_VOICES)
            return case_threshold(self._entry.case_thresholds, a, b, voices)
        return self._entry.threshold if voices <= FEW_VOICES else None

    def why_no_threshold(self, voices: int = 1) -> str:
        scores = "" if self.scorer.is_cosine else " with --cohort or --plda"
        among = f" among {voices} voices" if voices > 1 else ""
        return (
            f"no verdict: no threshold is known for {self._origin.name}{scores}{among}; "
            "set one with --threshold, or fit one with `voice-detect calibrate`"
        )

    def probability(self, score: float) -> float | None:
        return self.calibration.logistic.probability(score) if self.calibration else None

    def require_speech(self, name: str, seconds: float) -> None:
        """Refuses less speech than the least that the model was measured to be of use on."""
        if self._entry and seconds < (least := self._entry.min_seconds):
            raise NoSpeechError(
                f"{name}: {math.floor(seconds * 100) / 100} s of speech is too little to judge "
                f"a voice by; the minimum is {least:g} s"
            )
