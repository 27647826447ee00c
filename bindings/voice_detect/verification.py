"""Are two clips of the same person?"""

import warnings
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

from numpy.typing import ArrayLike

from voice_detect.audio import Audio, Band, Clip
from voice_detect.errors import InputError, VoiceDetectWarning
from voice_detect.files import StrPath
from voice_detect.listener import Listener, ModelOptions, Reading, rereadable
from voice_detect.networks.encoder import Encoder
from voice_detect.scoring.judge import Judge, ScoringOptions, split_options
from voice_detect.scoring.vectors import Floats, as_vector, require_dimensions
from voice_detect.scoring.voiceprint import Voiceprint


class VerifierOptions(ModelOptions, ScoringOptions, total=False):
    pass


class SpoofOptions(TypedDict, total=False):
    spoof_check: bool  # score each clip as genuine or synthetic
    spoof_threshold: float | None  # also reject if a clip scores below this
    spoof_model: StrPath | None


class CallOptions(Reading, SpoofOptions, total=False):
    threshold: float | None


class VerifyOptions(VerifierOptions, Reading, SpoofOptions, total=False):
    pass


@dataclass(frozen=True)
class Verification:
    """Its truth value is `same_speaker`; with no verdict, asking for it is an error."""

    score: float
    threshold: float | None
    same_speaker: bool | None  # None if no threshold is known
    seconds: tuple[float, float]  # of speech on each side
    bands: tuple[Band, Band]
    probability: float | None = None  # with a calibration
    spoof_scores: tuple[float | None, float | None] | None = None  # higher is more genuine
    reason: str | None = None  # why the verdict is not simply score >= threshold

    def __bool__(self) -> bool:
        if self.same_speaker is None:
            raise InputError(self.reason)
        return self.same_speaker


class Verifier:
    """An encoder with its way of scoring. Threads may share it, and it pickles by reference."""

    def __init__(
        self, model: Encoder | StrPath | None = None, **options: Unpack[VerifierOptions]
    ) -> None:
        scoring, loading = split_options(options, ScoringOptions)
        self.listener = Listener(model, **loading)
        self.judge = Judge(self.listener.origin, self.listener.encoder.entry, **scoring)

    def voiceprint(self, audio: Audio, **reading: Unpack[Reading]) -> Voiceprint:
        """The raw vector of the speech in a clip, to use in many comparisons."""
        return self.listener.hear(Clip(audio, **reading))[0]

    def verify(
        self,
        a: Audio | Voiceprint,
        b: Audio | Voiceprint,
        *,
        threshold: float | None = None,
        spoof_check: bool = False,
        spoof_threshold: float | None = None,
        spoof_model: StrPath | None = None,
        **reading: Unpack[Reading],
    ) -> Verification:
        """Finds the speech in both clips and compares it. Refuses a clip with too little."""
        screen = None
        if spoof_check or spoof_threshold is not None or spoof_model is not None:
            from voice_detect.screening import Screen

            if isinstance(a, Voiceprint) and isinstance(b, Voiceprint):
                raise InputError("a spoof check needs audio, and both sides are voiceprints")
            screen = Screen(self.listener, spoof_model, spoof_threshold)
        sides = [s if isinstance(s, Voiceprint) else Clip(s, **reading) for s in (a, b)]
        if screen:
            sides = [rereadable(s) if isinstance(s, Clip) else s for s in sides]
        heard = iter(self.listener.hear(*(s for s in sides if isinstance(s, Clip))))
        first, second = (next(heard) if isinstance(s, Clip) else s for s in sides)
        result = self.verify_vectors(first, second, threshold=threshold)
        if not screen:
            return result
        scores, objection = screen.check(*(s if isinstance(s, Clip) else None for s in sides))
        result = replace(result, spoof_scores=scores)
        return replace(result, same_speaker=False, reason=objection) if objection else result

    def verify_vectors(
        self,
        a: Voiceprint | ArrayLike,
        b: Voiceprint | ArrayLike,
        *,
        threshold: float | None = None,
    ) -> Verification:
        a, b = Voiceprint.of(a), Voiceprint.of(b)
        score = self.judge.scorer.score(self.admit(a), self.admit(b))
        if (threshold := self.judge.checked(threshold)) is None:
            threshold = self.judge.threshold(a, b)
        return Verification(
            score,
            threshold,
            None if threshold is None else score >= threshold,
            (a.seconds, b.seconds),
            (a.band, b.band),
            self.judge.probability(score),
            reason=self.judge.why_no_threshold() if threshold is None else None,
        )

    def admit(self, voiceprint: Voiceprint) -> Floats:
        """The vector, if it can be this model's and a verdict may rest on it."""
        self.judge.require_speech(voiceprint.source, voiceprint.seconds)
        vector = as_vector(voiceprint.vector)
        require_dimensions(vector, self.listener.encoder.dimensions, self.listener.origin.name)
        if voiceprint.several_speakers:
            message = "seems to hold more than one speaker, whose voices are judged as one"
            warnings.warn(f"{voiceprint.source}: {message}", VoiceDetectWarning, stacklevel=3)
        return vector


def verify(
    a: Audio, b: Audio, *, model: Encoder | StrPath | None = None, **options: Unpack[VerifyOptions]
) -> Verification:
    """`Verifier.verify` in one call. To pick a channel of one input alone, pass it as a `Clip`."""
    call, others = split_options(options, CallOptions)
    return Verifier(model, **others).verify(a, b, **call)
