"""Are two clips of the same person?"""

import math
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

from numpy.typing import ArrayLike

from ..arguments import checked
from ..arrays import Float64
from ..audio import Audio, Band, Clip, Reading
from ..errors import InputError, Note
from ..files import StrPath
from ..models.encoder import Encoder
from ..models.loader import Holder, Runtime, keep, split
from ..models.segmentation import Segmenter
from ..models.spoof import SpoofDetector
from ..scoring.decision import Decision, DecisionPolicy, Scoring, Voiceprint
from ..scoring.vectors import as_vector, require_dimensions
from .extractor import EmbeddingExtractor, raise_first, rereadable


class VerifierOptions(Runtime, Scoring, total=False):
    """The keywords of a `Verifier` and of a `Registry`."""

    segmentation: Segmenter | StrPath | None


class SpoofCheck(TypedDict, total=False):
    """The keywords that add a countermeasure to a verification. Any of them turns it on."""

    spoof_check: bool  # adds each clip's spoof score
    spoof_threshold: float | None  # a score below it keeps the pair from being accepted
    spoof_model: SpoofDetector | StrPath | None


class TrialOptions(Reading, SpoofCheck, total=False):
    """The keywords of `Verifier.verify` and `Registry.verify`."""

    threshold: float | None


class VerifyOptions(VerifierOptions, TrialOptions, total=False):
    """The keywords of `verify`."""


@dataclass(frozen=True)
class Verification:
    """Its truth value is `same_speaker`; with no verdict, asking for it is an error."""

    score: float
    threshold: float | None
    same_speaker: bool | None  # None if no threshold is known; False if inconclusive
    seconds: tuple[float, float]  # of speech on each side
    bands: tuple[Band, Band]
    probability: float | None = None  # of one speaker, at even odds beforehand
    spoof_scores: tuple[float | None, float | None] | None = None  # higher is more genuine
    reason: str | None = None  # why the verdict is not simply score >= threshold
    notes: tuple[Note, ...] = ()
    decision: Decision | None = None  # None if no threshold is known

    def __bool__(self) -> bool:
        if self.same_speaker is None:
            raise InputError(self.reason)
        return self.same_speaker


class Verifier(Holder):
    """An encoder with its way of scoring. Threads may share it, and it pickles by reference."""

    @checked
    def __init__(
        self, model: Encoder | StrPath | None = None, **options: Unpack[VerifierOptions]
    ) -> None:
        scoring, runtime = split(options, Scoring)
        segmentation = runtime.pop("segmentation", None)
        super().__init__(runtime)
        self.extractor = self._hold(EmbeddingExtractor(model, segmentation, runtime))
        self.policy = DecisionPolicy(self.extractor.origin, self.extractor.encoder.entry, **scoring)
        self._detectors: dict[object, SpoofDetector] = {}

    @checked
    def voiceprint(self, audio: Audio, **reading: Unpack[Reading]) -> Voiceprint:
        """The raw vector of the speech in a clip, to use in many comparisons."""
        return raise_first(self.extractor.embed_each([Clip(audio, **reading)]))[0]

    @checked
    def verify(
        self, a: Audio | Voiceprint, b: Audio | Voiceprint, **options: Unpack[TrialOptions]
    ) -> Verification:
        """Finds the speech in both clips and compares it. Refuses a clip with too little."""
        sides = [s if isinstance(s, Voiceprint) else Clip(s, **split(options)[0]) for s in (a, b)]
        model, least = options.get("spoof_model"), options.get("spoof_threshold")
        if screened := options.get("spoof_check") or least is not None or model is not None:
            if isinstance(a, Voiceprint) and isinstance(b, Voiceprint):
                raise InputError("a spoof check needs audio, and both sides are voiceprints")
            if not math.isfinite(least or 0):
                raise InputError(f"a spoof threshold must be a finite number, not {least}")
            detector = self._detector(model)
            sides = [rereadable(s) if isinstance(s, Clip) else s for s in sides]
        prints = raise_first(self.extractor.embed_each(s for s in sides if isinstance(s, Clip)))
        first, second = (prints.pop(0) if isinstance(s, Clip) else s for s in sides)
        result = self.verify_vectors(first, second, threshold=options.get("threshold"))
        if not screened:
            return result
        scores = [detector.score(s).score if isinstance(s, Clip) else None for s in sides]
        result = replace(result, spoof_scores=(scores[0], scores[1]))
        for clip, score in zip((first, second), scores, strict=True):
            if score is not None and least is not None and not score >= least:
                cause = f"may be synthetic: its spoof score is below {least:g}"
                result = _vetoed(result, f"{clip.source} {cause}")
        return result

    def _detector(self, model: SpoofDetector | StrPath | None) -> SpoofDetector:
        if model not in self._detectors:
            detector = SpoofDetector(model, segmentation=self.extractor.segmenter, **self._runtime)
            self._detectors[model] = self._hold(detector)
        return self._detectors[model]

    @checked
    def verify_vectors(
        self,
        a: Voiceprint | ArrayLike,
        b: Voiceprint | ArrayLike,
        *,
        threshold: float | None = None,
    ) -> Verification:
        """Compares two ready vectors of this model."""
        a, b = Voiceprint.of(a), Voiceprint.of(b)
        threshold = self.policy.checked(threshold)
        verdicts = self.policy.judge(self.prepare(a), self.prepare(b), threshold=threshold)
        limit, probability = known(verdicts.thresholds[0]), known(verdicts.probabilities[0])
        decision: Decision | None = "different" if verdicts.different[0] else "inconclusive"
        if reason := "; ".join(filter(None, [a.objection, b.objection])):
            decision, probability = "inconclusive", None
        elif limit is None:
            decision, reason = None, self.policy.why_no_threshold()
        elif verdicts.accepted[0]:
            decision = "same"
        return Verification(
            float(verdicts.scores[0]),
            limit,
            None if decision is None else decision == "same",
            (a.seconds, b.seconds),
            (a.band, b.band),
            probability,
            reason=reason or None,
            notes=a.notes + b.notes,
            decision=decision,
        )

    def prepare(self, voiceprint: Voiceprint) -> Float64:
        """Internal. The policy's row, if the vector can be this model's and has speech enough."""
        self.policy.require_speech(voiceprint.source, voiceprint.seconds)
        vector = as_vector(voiceprint.vector)
        require_dimensions(vector, self.extractor.encoder.dimensions, self.extractor.origin.name)
        return self.policy.prepare(vector, voiceprint.seconds, voiceprint.degraded)


def known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _vetoed(result: Verification, reason: str) -> Verification:
    reason = f"{result.reason}; {reason}" if result.decision and result.reason else reason
    decision: Decision = "different" if result.decision == "different" else "inconclusive"
    return replace(result, same_speaker=False, decision=decision, reason=reason)


@checked
def verify(
    a: Audio, b: Audio, *, model: Encoder | StrPath | None = None, **options: Unpack[VerifyOptions]
) -> Verification:
    """`Verifier.verify` in one call. To pick a channel of one input alone, pass it as a `Clip`."""
    settings, trial = split(options, VerifierOptions)
    return keep(Verifier(model, **settings)).verify(a, b, **trial)
