"""Voice activity detection (VAD): the speech in a clip, before a voice is judged from it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Float64, Samples
from ..audio import SAMPLE_RATE, Band, Bandwidth, Clip, Monitor, Progress, Source, chunks
from ..audio.channels import FRAME, differences
from ..audio.downmix import Downmix
from ..errors import AudioError, NoSpeechError
from ..results import Region, join_spans
from .segmentation import Segmenter

MIN_SPEECH = 0.2  # seconds; less is a click or a breath
LONG_PAUSE = 1.5  # seconds without speech that are dropped
MARGIN = 0.2  # seconds kept on each side of the speech
_CHUNK = 60 * SAMPLE_RATE
_OWN_VOICE = 0.3  # seconds of speech that make a channel a party of its own


class Speech(Source):
    """The speech in some audio: a `Source` whose blocks leave out the long pauses.

    Reading the blocks refuses audio with no speech, and a call with a person on each channel.
    The other attributes hold once the blocks have been read to their end. Audio of at most
    `whole` samples keeps its pauses.
    """

    def __init__(
        self, clip: Clip, segmenter: Segmenter, *, whole: int = 0, progress: Progress | None = None
    ) -> None:
        super().__init__(clip)
        self.seconds = 0.0  # of speech, without any pauses
        self.duration = 0.0  # of the whole clip
        self.band: Band = "wide"  # of the speech itself, whatever rate it is stored at
        self.degraded = False  # noisy or narrowband
        self.several_speakers = False  # a hint, from the segmentation network alone
        self._segmenter, self._whole, self._monitor = segmenter, whole, Monitor(progress)

    def samples(self) -> Samples:
        """All of the blocks at once."""
        return np.concatenate(list(self.blocks()))

    def blocks(self) -> Iterator[Samples]:
        self.seconds, self.several_speakers = 0.0, False
        total, downmix, bandwidth = 0, Downmix(), Bandwidth()
        with self.clip.open(self.notes) as recording:
            own_speech = np.zeros((recording.channels, recording.channels))
            for channels in chunks(recording.channel_blocks(), _CHUNK, whole=self._whole):
                self._refuse_two_parties(channels, own_speech)
                samples = downmix(channels)
                total += len(samples)
                found = self._segmenter.segment(samples, sample_rate=SAMPLE_RATE)
                self.seconds += found.speech_seconds
                self.several_speakers |= found.several_speakers
                duration = len(samples) / SAMPLE_RATE
                spans = [(0.0, duration)] if total <= self._whole else _kept(found.speech, duration)
                for start, end in spans:
                    kept = samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
                    bandwidth.add(kept)
                    yield kept
                self._monitor.report(total / SAMPLE_RATE, recording.duration)
        if total < MIN_SPEECH * SAMPLE_RATE:
            raise NoSpeechError(
                f"{self.name}: too short: {total / SAMPLE_RATE:.3f} s, "
                f"and the minimum length in which speech can be found is {MIN_SPEECH} s"
            )
        if self.seconds < MIN_SPEECH:
            raise NoSpeechError(f"{self.name}: no speech found")
        self.duration, self.band = total / SAMPLE_RATE, bandwidth.band(recording.source_rate)
        self.degraded = self.band != "wide" or bandwidth.is_noisy()

    def _refuse_two_parties(self, channels: Samples, own_speech: Float64) -> None:
        """Adds to `own_speech[i, j]` the seconds of speech that channel i has and j lacks. One
        voice, however it is panned, never gives such seconds to both of a pair."""
        if len(channels) == 1 or channels.shape[1] < FRAME:
            return
        for samples, seconds, lacking in zip(
            channels, own_speech, differences(channels), strict=True
        ):
            if lacking[seconds < _OWN_VOICE].any():
                found = self._segmenter.segment(samples, sample_rate=SAMPLE_RATE)
                times = (np.arange(lacking.shape[1]) + 0.5) * FRAME / SAMPLE_RATE
                is_speech = np.searchsorted(np.ravel(found.speech), times) % 2 == 1
                seconds += lacking[:, is_speech].sum(axis=1) * FRAME / SAMPLE_RATE
        if np.minimum(own_speech, own_speech.T).max() >= _OWN_VOICE:
            raise AudioError(
                f"{self.name}: its channels hold different speech, as in a call; "
                "pick one with `channel=`"
            )


def _kept(speech: Sequence[Region], duration: float) -> list[tuple[float, float]]:
    """The spans left when long pauses are cut out, in seconds."""
    if not speech:
        return []
    # Around a word or two, even a short pause would outweigh the voice.
    longest = np.clip(sum(r.end - r.start for r in speech) / 2, 2 * MARGIN, LONG_PAUSE)
    spans = join_spans(np.array(speech), np.nextafter(longest, np.inf))[0]
    kept = spans + np.array([-MARGIN, MARGIN])
    if spans[0, 0] <= longest:
        kept[0, 0] = 0.0
    if duration - spans[-1, 1] <= longest:
        kept[-1, 1] = duration
    return [(start, end) for start, end in kept.tolist()]
