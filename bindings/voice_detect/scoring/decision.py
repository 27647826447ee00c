"""The decision policy: which scores and which threshold hold for a trial."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import checked
from ..arrays import Float64, Mask
from ..audio import Band
from ..errors import InputError, NoSpeechError, Note, warn
from ..files import StrPath
from ..store.catalog import ModelInfo
from .calibration import Calibration
from .compensation import CLEANNESS, ChannelModel, sigmoid
from .embeddings import ModelIdentity
from .plda import Plda
from .scorer import Cohort, Scorer
from .vectors import normalize, require_dimensions

Decision = Literal["same", "different", "inconclusive"]

BLEND = "holds more than one speaker"
DIFFERENT = math.log(0.05 / 0.95)  # the log odds below which a pair is of different speakers
CLEAN = 0.25  # the probability that both vectors are clean, from which a pair counts as that
# A published threshold is for one pair, and says nothing of the best of many impostors' scores.
FEW_VOICES = 10
# Each voice gives an impostor one more chance, so the odds asked grow with the number of voices.
# Up to this many, a search is as strict as a pair.
FREE_VOICES = 5


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """`seconds` of speech went into `vector`; left out, it counts as an ordinary utterance."""

    vector: ArrayLike = field(repr=False)  # biometric data stays out of logs
    seconds: float = math.inf
    band: Band = "wide"
    _: KW_ONLY
    several_speakers: bool = False
    degraded: bool = False  # its audio was noisy or narrowband
    notes: tuple[Note, ...] = ()
    source: str = "<vector>"  # for messages

    def __post_init__(self) -> None:
        if not self.seconds >= 0:
            raise InputError(f"{self.source}: {self.seconds} is not a number of seconds")

    @staticmethod
    def of(vector: "Voiceprint | ArrayLike") -> "Voiceprint":
        return vector if isinstance(vector, Voiceprint) else Voiceprint(vector)

    @property
    def objection(self) -> str | None:
        """Internal. Why it can get no verdict, whatever its score."""
        return f"{self.source}: {BLEND}" if self.several_speakers else None


Voiceprint.__init__ = checked(Voiceprint.__init__)  # type: ignore[method-assign]


class Verdicts(NamedTuple):
    """Arrays of one shape. A pair is accepted if its score is at least its threshold."""

    scores: Float64
    thresholds: Float64  # NaN if none is known
    log_odds: Float64  # of one speaker, at even odds beforehand; NaN if not known
    different: Mask  # what is neither this nor accepted is inconclusive

    @property
    def accepted(self) -> Mask:
        return self.scores >= self.thresholds

    @property
    def probabilities(self) -> Float64:
        return sigmoid(self.log_odds)

    def doubtful(self, odds: float = 1) -> Mask:
        """Over `odds` times as likely two people as one; with no probability, not accepted."""
        return ~(self.accepted | (self.log_odds >= -math.log(odds)))


class Scoring(TypedDict, total=False):
    """How vectors are scored and judged: objects, or the paths of their files."""

    cohort: Cohort | StrPath | None  # other people's vectors, for AS-norm
    plda: Plda | StrPath | None
    calibration: Calibration | StrPath | None
    threshold: float | None  # overrules the model's, and that of `calibration`


class DecisionPolicy:
    """Scores the vectors of the model `origin`, whose catalog entry is `entry`.

    With neither an entry nor a calibration, it knows no threshold.
    """

    def __init__(
        self,
        origin: ModelIdentity,
        entry: ModelInfo | None = None,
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
        # A calibration that knows no channel is guarded by the default.
        self._flat = calibration if calibration and not calibration.channels else None
        self._model = calibration.channels if calibration else None
        if entry and not self._model and (self._flat or self.scorer.is_cosine):
            self._model = ChannelModel.shipped(origin.identity)
        self._needs_cosines = bool(self._flat and self._model and not self.scorer.is_cosine)
        self._published = entry.threshold if entry and self.scorer.is_cosine else None
        self._origin = origin
        self.min_seconds = entry.min_seconds if entry else 0.0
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

    def prepare(
        self, vectors: ArrayLike, seconds: ArrayLike = math.inf, degraded: ArrayLike = False
    ) -> Float64:
        """A row for each vector, for `judge`. The arguments are those of a `Voiceprint`."""
        parts = [self.scorer.prepare(vectors)]
        clean = np.where(degraded, 0, np.ones(len(parts[0])))
        if model := self._model:
            units = np.atleast_2d(normalize(vectors))
            require_dimensions(units, model.common.shape[1], self._origin.name)
            parts += [units] * self._needs_cosines + [model.sides(units, seconds)]
            clean *= parts[-1][:, CLEANNESS]
        return np.column_stack([*parts, clean])

    def _parts(self, rows: NDArray[Any]) -> list[NDArray[Any]]:
        """What `prepare` put together: the scorer's rows, unit vectors, sides, and cleanness."""
        side, units = 0, 0
        if model := self._model:
            side, units = model.side_width, model.common.shape[1] * self._needs_cosines
        return np.split(rows, [-1 - side - units, -1 - side, -1], axis=1)

    def judge(
        self, a: NDArray[Any], b: NDArray[Any], *, threshold: float | None = None, voices: int = 1
    ) -> Verdicts:
        """Prepared rows, each against its counterpart in `b`, or all against a single one.

        `voices` is the size of the gallery that is searched. A `threshold` overrules all others.
        """
        (a, a_units, a_side, a_clean), (b, b_units, b_side, b_clean) = map(self._parts, (a, b))
        scores = self.scorer.table(a, b)[:, 0] if a.dtype == np.float32 else self.scorer.pairs(a, b)
        limits = odds = np.full(len(scores), np.nan)
        if model := self._model:
            modelled = np.vecdot(a_units, b_units) if self._needs_cosines else scores
            slopes, offsets = model.line(a_side, b_side)
            asked = model.accept + math.log(max(1, voices / FREE_VOICES))
            limits = (asked - offsets) / slopes + (scores - modelled)
            odds = slopes * modelled + offsets
        elif self._published and voices <= FEW_VOICES:
            limits = np.full(len(scores), self._published)
        may_differ = ~(odds >= DIFFERENT)
        if flat := self._flat:  # it may be more lenient than the default on clean speech alone
            default = np.where((a_clean * b_clean)[:, 0] < CLEAN, [limits, odds], np.nan)
            limits = np.fmax(default[0], flat.impostors.raised(flat.threshold, voices))
            odds = np.fmin(default[1], flat.logistic.slope * scores + flat.logistic.offset)
        if threshold is not None:
            return Verdicts(scores, np.full(len(scores), threshold), odds, scores < threshold)
        return Verdicts(scores, limits, odds, may_differ & (scores < limits))

    def why_no_threshold(self, voices: int = 1) -> str:
        scores = "" if self.scorer.is_cosine else " with a cohort or a PLDA"
        among = f" among {voices} voices" if voices > 1 else ""
        return (
            f"no verdict: no threshold is known for {self._origin.name}{scores}{among}; "
            "set one with `threshold=`, or fit one with `voice-detect calibrate`"
        )

    def require_speech(self, name: str, seconds: float) -> None:
        """Refuses less speech than the least that the model was measured to be of use on."""
        if seconds < (least := self.min_seconds):
            raise NoSpeechError(
                f"{name}: {math.floor(seconds * 100) / 100} s of speech is too little to judge "
                f"a voice by; the minimum is {least:g} s"
            )
