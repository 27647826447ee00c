"""From whatever the user has to 16 kHz mono float32 samples, as a stream."""

from .bandwidth import Band, Bandwidth
from .clip import Audio, Clip, Source, load, open_audio
from .listing import expand
from .pieces import pieces
from .recording import SAMPLE_RATE, Recording
from .track import Samples

__all__ = [
    "SAMPLE_RATE",
    "Audio",
    "Band",
    "Bandwidth",
    "Clip",
    "Recording",
    "Samples",
    "Source",
    "expand",
    "load",
    "open_audio",
    "pieces",
]
