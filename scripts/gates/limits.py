"""The gates' numbers. They are never loosened."""

from collections.abc import Collection

from gates.clips import Clip

MIN_COSINE = 0.9999

# How far from the reference's score the closest thresholds lie, by precision.
VERDICT_MARGINS = {"exact": 0.002, "fast": 0.005}
USUAL_THRESHOLDS = (0.25, 0.5, 0.75)

# The largest absolute difference in each stage. Age is in years, 100 times the network's output.
_LIMITS = {
    "exact": {
        "fbank": 1e-3,
        "encoder_out": 1e-3,
        "embedding": 1e-3,
        "logits": 1e-3,
        "age": 0.01,
        "probabilities": 1e-5,
    },
    "fast": {"logits": 1e-2, "age": 1.0, "probabilities": 1e-2},
}
_NON_SPEECH_PROBABILITIES = 5e-5


def limit(stage: str, stages: Collection[str], clip: Clip, precision: str = "exact") -> float:
    """Infinite for a stage that is only measured. `stages` are all that the model has."""
    if stage == "encoder_out" and "probabilities" in stages:  # judged by its probabilities
        return float("inf")
    if precision == "fast":
        return _LIMITS["fast"].get(stage, float("inf"))
    if stage == "probabilities" and not clip.is_speech:
        return _NON_SPEECH_PROBABILITIES
    return _LIMITS["exact"][stage]
