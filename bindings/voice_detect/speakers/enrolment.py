"""Finding each person's clips, and checking that they are of one person."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..audio import SAMPLE_RATE, Clip
from ..diarization.diarizer import Diarizer
from ..errors import InputError, Note
from ..files import StrPath
from ..results import Diarization
from ..scoring.decision import DecisionPolicy, Voiceprint
from ..scoring.vectors import as_vector
from .database import Voice
from .excerpts import speaker_samples
from .extractor import EmbeddingExtractor


def speaker_clip(
    clips: Sequence[Clip], turns: Diarization | StrPath | None, speaker: str | None
) -> Clip:
    """What one speaker of a diarized recording says alone."""
    if len(clips) != 1 or turns is None or speaker is None:
        raise InputError("`turns=` and `speaker=` go together, with exactly one recording")
    samples = speaker_samples(clips[0], turns, speaker)
    return Clip(samples, sample_rate=SAMPLE_RATE, label=f"{speaker} in {clips[0].name}")


def with_speaker_count(
    extractor: EmbeddingExtractor, clip: Clip, voiceprint: Voiceprint
) -> Voiceprint:
    """Diarizes a clip that seemed to hold one voice: the VAD's network can miss similar ones."""
    encoder = extractor.encoder
    if voiceprint.several_speakers or not (encoder.entry and encoder.entry.cluster_distance):
        return voiceprint
    diarizer = Diarizer(encoder, segmentation=extractor.segmenter)
    talkers = [s for s in diarizer.diarize(clip).speakers.values() if s.talk_time >= 1]
    return replace(voiceprint, several_speakers=len(talkers) > 1)


def doubts(
    policy: DecisionPolicy, name: str, prints: Sequence[Voiceprint], earlier: Voice | None
) -> Iterator[Note]:
    """A note for each clip that holds several people, or matches less than half of the others."""
    everyone = [*prints, earlier.voiceprint] if earlier else prints
    rows = policy.scorer.prepare([as_vector(each.vector) for each in everyone])
    for number, clip in enumerate(prints):
        source = f"clip {number + 1}" if clip.source.startswith("<") else clip.source
        if clip.several_speakers:
            yield Note(
                "several_speakers",
                f"{source}: seems to hold more than one speaker; enrol {name} from clips of one",
            )
        other = everyone[number - 1]
        threshold = policy.threshold(clip, other)
        if threshold is None or len(everyone) == 1:
            continue
        scores = policy.scorer.pairs(rows, rows[number : number + 1]).tolist()
        del scores[number]
        if 2 * sum(score >= threshold for score in scores) < len(scores):
            yield Note(
                "mismatch",
                f"{source}: disagrees with the other clips of {name}; is it the same person?",
            )
