"""From whatever the user has to 16 kHz mono float32 samples, as a stream."""

from .bandwidth import Band, Bandwidth
from .clip import Audio, Clip, Reading, Source, load
from .listing import expand
from .recording import SAMPLE_RATE, Recording
from .stream import Monitor, Progress
from .windows import chunks

__all__ = [
    "SAMPLE_RATE",
    "Audio",
    "Band",
    "Bandwidth",
    "Clip",
    "Monitor",
    "Progress",
    "Reading",
    "Recording",
    "Source",
    "chunks",
    "expand",
    "load",
]
