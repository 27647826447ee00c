"""Are two clips of the same person?"""

from dataclasses import dataclass
from typing import Unpack

from numpy.typing import ArrayLike

from voice_detect.audio import Audio, Clip
from voice_detect.errors import InputError
from voice_detect.files import StrPath
from voice_detect.listener import Listener, ModelOptions, Reading
from voice_detect.networks.encoder import Encoder
from voice_detect.scoring.judge import Judge, ScoringOptions, split_options
from voice_detect.scoring.voiceprint import Voiceprint


class VerifierOptions(ModelOptions, ScoringOptions, total=False):
    pass


@dataclass(frozen=True)
class Verification:
    """Its truth value is `same_speaker`; with no verdict, asking for it is an error."""

    score: float
    threshold: float | None
    same_speaker: bool | None  # None if no threshold is known
    seconds: tuple[float, float]  # of speech on each side
    telephone: tuple[bool, bool]
    probability: float | None = None  # with a calibration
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
        scoring, loading = split_options(options)
        self.listener = Listener(model, **loading)
        self.judge = Judge(self.listener.origin, self.listener.encoder.entry, **scoring)

    def voiceprint(self, audio: Audio, **reading: Unpack[Reading]) -> Voiceprint:
        """The raw vector of the speech in a clip, to use in many comparisons."""
        return self.listener.hear(Clip(audio, **reading))[0]

    def verify(
        self, a: Audio, b: Audio, *, threshold: float | None = None, **reading: Unpack[Reading]
    ) -> Verification:
        """Finds the speech in both clips and compares it. Refuses a clip with too little."""
        threshold = self.judge.checked(threshold)
        first, second = self.listener.hear(Clip(a, **reading), Clip(b, **reading))
        return self.verify_vectors(first, second, threshold=threshold)

    def verify_vectors(
        self,
        a: Voiceprint | ArrayLike,
        b: Voiceprint | ArrayLike,
        *,
        threshold: float | None = None,
    ) -> Verification:
        a, b = Voiceprint.of(a), Voiceprint.of(b)
        for side in a, b:
            self.judge.require_speech(side.source, side.seconds)
        score = self.judge.scorer.score(a.vector, b.vector)
        threshold = self.judge.threshold(a, b, given=threshold)
        return Verification(
            score,
            threshold,
            None if threshold is None else score >= threshold,
            (a.seconds, b.seconds),
            (a.telephone, b.telephone),
            self.judge.probability(score),
            self.judge.why_no_threshold() if threshold is None else None,
        )


def verify(
    a: Audio,
    b: Audio,
    *,
    model: Encoder | StrPath | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    **options: Unpack[VerifierOptions],
) -> Verification:
    """`Verifier.verify` in one call. To pick a channel of one input alone, pass it as a `Clip`."""
    verifier = Verifier(model, **options)
    return verifier.verify(a, b, sample_rate=sample_rate, channel=channel, encoding=encoding)
