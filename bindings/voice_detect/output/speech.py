"""What `vad` found, in the shape that the writers take."""

import numpy as np

from ..diarization.result import Diarization, Speaker, Turn
from ..networks.segmenter import Segmentation

SPEECH = "speech"


def speech_turns(found: Segmentation) -> Diarization:
    """One turn for each region; its confidence is the mean probability that somebody speaks."""
    talking = 1 - found.count_probabilities[:, 0]
    ranges = np.searchsorted(found.times, np.reshape(found.speech, (-1, 2)))
    turns = tuple(
        Turn(*region, SPEECH, round(float(talking[min(first, stop - 1) : stop].mean()), 3))
        for region, (first, stop) in zip(found.speech, ranges, strict=True)
    )
    speakers = {SPEECH: Speaker(SPEECH, found.speech_seconds)} if turns else {}
    return Diarization(turns, turns, speakers, found.duration, file=found.file)
