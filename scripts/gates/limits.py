"""The gates' numbers. They are never loosened."""

from collections.abc import Collection

from gates.clips import SECOND, Clip

MIN_COSINES = {"exact": 0.9999, "fast": 0.9999, "int8": 0.995}
# Seeded networks magnify rounding tenfold, at `fast` too: this only catches faults.
SEEDED_INT8_COSINE = 0.98
# Pooling evens out the rounding of `int8`. Embeddings of shorter clips are not held to its gates.
SHORTEST_INT8_CLIP = SECOND

# How far from the reference's score the closest thresholds lie, by precision.
VERDICT_MARGINS = {"exact": 0.002, "fast": 0.005, "int8": 0.03}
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
    "int8": {"logits": 0.2, "age": 2.0, "probabilities": 0.1},
}
_NON_SPEECH_PROBABILITIES = 5e-5


def limit(stage: str, stages: Collection[str], clip: Clip, precision: str = "exact") -> float:
    """Infinite for a stage that is only measured. `stages` are all that the model has."""
    if stage == "encoder_out" and "probabilities" in stages:  # judged by its probabilities
        return float("inf")
    if precision != "exact":
        return _LIMITS[precision].get(stage, float("inf"))
    if stage == "probabilities" and not clip.is_speech:
        return _NON_SPEECH_PROBABILITIES
    return _LIMITS["exact"][stage]
