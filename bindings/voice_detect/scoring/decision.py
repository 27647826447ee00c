"""The decision policy: which scores and which threshold hold for a trial."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import checked
from ..audio import Band
from ..errors import InputError, NoSpeechError, Note, warn
from ..files import StrPath
from ..store.catalog import Entry
from .calibration import Calibration
from .embeddings import ModelIdentity
from .plda import Plda
from .scorer import Cohort, Scorer

BANDS: tuple[Band, ...] = get_args(Band)


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """`seconds` of speech went into `vector`; left out, it counts as an ordinary utterance."""

    vector: ArrayLike = field(repr=False)  # biometric data stays out of logs
    seconds: float = math.inf
    band: Band = "wide"
    _: KW_ONLY
    mix: Mapping[Band, int] | None = None  # for an average: how many clips were of each band
    several_speakers: bool = False
    notes: tuple[Note, ...] = ()
    source: str = "<vector>"  # for messages

    def __post_init__(self) -> None:
        if not self.seconds >= 0:
            raise InputError(f"{self.source}: {self.seconds} is not a number of seconds")

    @staticmethod
    def of(vector: "Voiceprint | ArrayLike") -> "Voiceprint":
        return vector if isinstance(vector, Voiceprint) else Voiceprint(vector)

    @property
    def clips_by_band(self) -> Mapping[Band, int]:
        return self.mix or {self.band: 1}


Voiceprint.__init__ = checked(Voiceprint.__init__)  # type: ignore[method-assign]

SECONDS = (1.0, 1.5, 2.0, 3.0)  # of speech; from the last on, a clip is an ordinary utterance
GALLERY = 30  # voices
# A published threshold is for one pair, and says nothing of the best of many impostors' scores.
FEW_VOICES = 10
# Impostors who were recorded in one room score as high as the closest of so many others would.
ROOM_VOICES = 1000

# For each pair of bands, in the order of BANDS: the threshold for two clips of each length in
# SECONDS, and last for an ordinary utterance against a GALLERY of voices.
Table = Mapping[tuple[str, str], tuple[float, ...]]


def case_threshold(table: Table, a: Voiceprint, b: Voiceprint, voices: int = 1) -> float:
    """The cosine threshold for `a` against `b`, which is the closest of `voices` voices."""
    rows, weights = [], []
    for first, first_clips in a.clips_by_band.items():
        for second, second_clips in b.clips_by_band.items():
            low, high = sorted((first, second), key=BANDS.index)
            rows.append(table[low, high])
            weights.append(first_clips * second_clips)
    *by_length, gallery = np.average(rows, axis=0, weights=weights)
    pair = np.interp([a.seconds, b.seconds], SECONDS, by_length).mean()
    # On Fisher's scale, impostors' best score is taken to grow with the logarithm of the voices.
    rise = (math.atanh(gallery) - math.atanh(by_length[-1])) * math.log(voices, GALLERY)
    return round(math.tanh(math.atanh(pair) + rise), 3)


class Scoring(TypedDict, total=False):
    """How vectors are scored and judged: objects, or the paths of their files."""

    cohort: Cohort | StrPath | None  # other people's vectors, for AS-norm
    plda: Plda | StrPath | None
    calibration: Calibration | StrPath | None
    threshold: float | None  # overrules the model's, and that of `calibration`


class DecisionPolicy:
    """Scores the vectors of the model `origin`, whose catalog entry is `entry`."""

    def __init__(
        self,
        origin: ModelIdentity,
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
            warn(message)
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
        scores = "" if self.scorer.is_cosine else " with a cohort or a PLDA"
        among = f" among {voices} voices" if voices > 1 else ""
        return (
            f"no verdict: no threshold is known for {self._origin.name}{scores}{among}; "
            "set one with `threshold=`, or fit one with `voice-detect calibrate`"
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
