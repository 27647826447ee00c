"""Finding each person's clips, and checking that they are of one person."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..audio import SAMPLE_RATE, Clip
from ..errors import InputError, Note
from ..files import StrPath
from ..formats.saved import load_result
from ..results import Diarization
from ..scoring.decision import Voiceprint
from .database import Voice
from .excerpts import speaker_samples
from .verification import Verifier


def speaker_clip(
    clips: Sequence[Clip], turns: Diarization | StrPath | None, speaker: str | None, force: bool
) -> Clip:
    """What one speaker of a diarized recording says alone."""
    if len(clips) != 1 or turns is None or speaker is None:
        raise InputError("`turns=` and `speaker=` go together, with exactly one recording")
    result = turns if isinstance(turns, Diarization) else load_result(turns, clips[0].name)
    if result.overlap_removed and not force:
        raise InputError(
            "these turns are exclusive, so they hide where others talk at the same time; "
            "diarize again without `exclusive=`, or enrol with `force=`"
        )
    samples = speaker_samples(clips[0], turns, speaker)
    return Clip(samples, sample_rate=SAMPLE_RATE, label=f"{speaker} in {clips[0].name}")


def mismatches(
    verifier: Verifier, name: str, prints: Sequence[Voiceprint], earlier: Voice | None
) -> Iterator[Note]:
    """A note for each clip that is unlike the `earlier` voice, or most of the other clips."""
    everyone = [*prints, earlier.voiceprint] if earlier else prints
    rows = np.vstack(list(map(verifier.prepare, everyone)))
    for number, clip in enumerate(prints):
        verdicts = verifier.policy.judge(rows, rows[number : number + 1])
        unlike = np.delete(verdicts.doubtful & np.isfinite(verdicts.thresholds), number)
        if unlike[-1] if earlier else 2 * unlike.sum() > len(unlike):
            source = f"clip {number + 1}" if clip.source.startswith("<") else clip.source
            yield Note("mismatch", f"{source}: disagrees with the other clips of {name}")
