"""Finding each person's clips, and checking that they are of one person."""

import numbers
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from voice_detect.audio import SAMPLE_RATE, Audio, Clip, expand
from voice_detect.audio.listing import audio_files
from voice_detect.errors import InputError, VoiceDetectWarning
from voice_detect.files import StrPath
from voice_detect.listener import Listener, Reading
from voice_detect.networks.model import load_once
from voice_detect.scoring.judge import Judge
from voice_detect.scoring.vectors import as_vector
from voice_detect.scoring.voiceprint import Voiceprint
from voice_detect.voices.voice import Voice

if TYPE_CHECKING:
    from voice_detect.diarization.result import Diarization


def as_clips(audio: Audio | Iterable[Audio], **reading: Unpack[Reading]) -> list[Clip]:
    """One input or several, with folders and list files opened up."""
    single = isinstance(audio, str | bytes | bytearray | memoryview) or any(
        hasattr(audio, attribute) for attribute in ("read", "__array__")
    )
    inputs: list[Any] = [audio] if single or not isinstance(audio, Iterable) else list(audio)
    if inputs and isinstance(inputs[0], numbers.Real):
        inputs = [inputs]  # a list of samples
    return [Clip(item, **reading) for item in expand(inputs)]


def speaker_clip(
    clips: Sequence[Clip], turns: "Diarization | StrPath | None", speaker: str | None
) -> Clip:
    """What one speaker of a diarized recording says alone."""
    from voice_detect.output.readback import speaker_samples

    if len(clips) != 1 or turns is None or speaker is None:
        raise InputError("--turns and --speaker go together, with exactly one recording")
    samples = speaker_samples(clips[0], turns, speaker)
    return Clip(samples, sample_rate=SAMPLE_RATE, label=f"{speaker} in {clips[0].name}")


def files_by_speaker(folder: StrPath) -> dict[str, list[str]]:
    """The files of a folder of `name/clip`; a name's clips may lie at any depth below it."""
    found: dict[str, list[str]] = {}
    for file in audio_files(folder):
        name, *below = Path(file).relative_to(folder).parts
        if not below:
            raise InputError(
                f"{file}: whose is it? Put each clip in a folder named for its speaker"
            )
        found.setdefault(name, []).append(file)
    return found


def count_speakers(listener: Listener, clip: Clip, heard: Voiceprint) -> Voiceprint:
    """Diarizes a clip that seemed to hold one voice: the speech finder can miss similar ones."""
    from voice_detect.diarization.diarizer import Diarizer

    encoder = listener.encoder
    if heard.several_speakers or not (encoder.entry and encoder.entry.cluster_distance):
        return heard
    paths = encoder.network.path, listener.segmenter.network.path
    diarizer = load_once(Diarizer, paths[0], segmentation=paths[1], **listener.runtime)
    talkers = [s for s in diarizer.diarize(clip).speakers.values() if s.talk_time >= 1]
    return replace(heard, several_speakers=len(talkers) > 1)


def warn_of_doubts(
    judge: Judge, name: str, prints: Sequence[Voiceprint], earlier: Voice | None
) -> None:
    """Warns of each clip that holds several people, or matches less than half of the others."""
    everyone = [*prints, earlier.voiceprint] if earlier else prints
    rows = judge.scorer.prepare([as_vector(each.vector) for each in everyone])
    for number, clip in enumerate(prints):
        source = f"clip {number + 1}" if clip.source.startswith("<") else clip.source
        if clip.several_speakers:
            _warn(f"{source}: seems to hold more than one speaker; enrol {name} from clips of one")
        other = everyone[number - 1]
        threshold = judge.threshold(clip, other)
        if threshold is None or len(everyone) == 1:
            continue
        scores = judge.scorer.pairs(rows, rows[number : number + 1]).tolist()
        del scores[number]
        if 2 * sum(score >= threshold for score in scores) < len(scores):
            _warn(f"{source}: disagrees with the other clips of {name}; is it the same person?")


def _warn(message: str) -> None:
    warnings.warn(message, VoiceDetectWarning, stacklevel=5)
