"""The way in: load the networks, stream a recording to them, and label what they found."""

import threading
from functools import partial
from typing import Literal, Unpack

from ..arguments import checked
from ..audio import Audio, Band, Bandwidth, Clip, Monitor, Progress, Reading, Recording
from ..audio.stream import stream
from ..errors import AudioError, InputError, ModelError, Note
from ..files import StrPath
from ..models.encoder import Encoder
from ..models.loader import Holder, Options, Runtime, keep, split
from ..models.segmentation import Segmenter
from ..results import Diarization, Region, SpeakerCount
from ..scoring.plda import Plda
from ..store import locate
from .channels import ChannelEmbedder, join_channels
from .counting import distance_in
from .embedding import SegmentEmbedder
from .labelling import Clustering, choose_clustering
from .timeline import Labeller, Timeline

Pipeline = Literal["default", "community-1"]


class Diarizer(Holder):
    """Finds who spoke when. Threads may share one, and it pickles without its weights.

    `cluster_distance` is the cosine distance at which two 2.5 s segments are as likely two
    people as one; the default is the encoder's. `plda` is for the community-1 pipeline alone.
    """

    @checked
    def __init__(
        self,
        model: Encoder | StrPath | None = None,
        *,
        segmentation: Segmenter | StrPath | None = None,
        pipeline: Pipeline = "default",
        clustering: Clustering | None = None,
        cluster_distance: float | None = None,
        plda: Plda | StrPath | None = None,
        **runtime: Unpack[Runtime],
    ) -> None:
        super().__init__(Runtime(precision="fast") | runtime)
        _check_options(pipeline, clustering, cluster_distance, plda)
        if pipeline == "community-1":
            model = model or "community-1-embedding"
            segmentation = segmentation or "community-1-segmentation"
        self.encoder = self._load(Encoder, model)
        token = runtime.get("token")
        self.plda = _load_plda(plda, self.encoder, token) if pipeline == "community-1" else None
        self.segmenter = self._load(Segmenter, segmentation)
        self.clustering, self.cluster_distance = clustering, cluster_distance

    @checked
    def diarize(
        self,
        audio: Audio,
        *,
        per_channel: bool = False,
        speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> Diarization:
        """Reads the audio once, as a stream. With `per_channel`, each channel is one speaker."""
        count = SpeakerCount.from_hints(speakers, min_speakers, max_speakers)
        if not per_channel:
            choose_clustering(self.clustering, self._distance("wide"), count)
        clip, monitor = Clip(audio, **reading), Monitor(progress, cancel)
        notes: list[Note] = []
        with clip.open(notes) as recording:
            duration, band, labeller = self._embed(recording, per_channel, monitor)
        blank = Diarization(
            turns=(),
            exclusive=(),
            speakers={},
            duration=duration,
            file=clip.name,
            model=self.encoder.name,
            identity=self.encoder.network.identity,
            band=band,
            notes=tuple(notes),
            gaps=tuple(map(Region._make, recording.gaps)),
        )
        result = Timeline(blank, labeller)(count)
        monitor.report(duration, duration)
        return result

    def _embed(
        self, recording: Recording, per_channel: bool, monitor: Monitor
    ) -> tuple[float, Band, Labeller]:
        bandwidth = Bandwidth()
        setup = self.segmenter.network, self.encoder.network, bandwidth, monitor.cancel
        feed = partial(stream, recording, monitor=monitor, ahead=self.segmenter.read_ahead)
        if per_channel:
            if recording.channels < 2:
                raise AudioError(f"{recording.name}: has one channel, so not a party on each")
            parties = [ChannelEmbedder(*setup) for _ in range(recording.channels)]
            duration = feed(parties)
            call = join_channels(recording.name, parties)
            return duration, bandwidth.band(recording.source_rate), call.label
        if self.plda:
            from .community import WindowEmbedder

            windows = WindowEmbedder(*setup)
            duration = feed([windows])
            labeller = partial(windows.finish().label, plda=self.plda)
            return duration, bandwidth.band(recording.source_rate), labeller
        segments = SegmentEmbedder(*setup)
        duration = feed([segments])
        evidence, band = segments.finish(), bandwidth.band(recording.source_rate)
        labeller = partial(
            evidence.label, clustering=self.clustering, cluster_distance=self._distance(band)
        )
        return duration, band, labeller

    def _distance(self, band: Band) -> float | None:
        """The user's cluster distance as it is, or else the encoder's, fitted to the band."""
        known = self.encoder.entry and self.encoder.entry.cluster_distance
        return self.cluster_distance or (distance_in(band, known) if known else None)


def _check_options(
    pipeline: str, clustering: str | None, cluster_distance: float | None, plda: object
) -> None:
    if cluster_distance is not None and not 0 < cluster_distance < 1:
        raise InputError(f"the cluster distance lies between 0 and 1, not at {cluster_distance}")
    if clustering == "spectral" and cluster_distance is not None:
        raise InputError("spectral clustering takes no cluster distance")
    if pipeline == "default" and plda is not None:
        raise InputError("only the community-1 pipeline uses a PLDA")
    if pipeline == "community-1" and (clustering or cluster_distance):
        raise InputError("community-1 clusters with VBx: it takes no clustering or distance")


def _load_plda(plda: Plda | StrPath | None, encoder: Encoder, token: str | None) -> "Plda":
    if encoder.network.architecture != "wespeaker_resnet34":
        raise ModelError(f"{encoder.name}: community-1 and its PLDA need a ResNet34 encoder")
    if plda is None:
        files = (locate(f"community-1-{part}", token=token) for part in ("transform", "plda"))
        plda = Plda.from_pyannote(*files)
    elif not isinstance(plda, Plda):
        plda = Plda.load(plda)
    plda.require(encoder.origin)
    return plda


@checked
def diarize(
    audio: Audio,
    *,
    model: Encoder | StrPath | None = None,
    segmentation: Segmenter | StrPath | None = None,
    pipeline: Pipeline = "default",
    clustering: Clustering | None = None,
    cluster_distance: float | None = None,
    plda: Plda | StrPath | None = None,
    per_channel: bool = False,
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    **options: Unpack[Options],
) -> Diarization:
    """`Diarizer.diarize`, with models that are loaded once in each process."""
    reading, runtime = split(options)
    diarizer = Diarizer(
        model,
        segmentation=segmentation,
        pipeline=pipeline,
        clustering=clustering,
        cluster_distance=cluster_distance,
        plda=plda,
        **runtime,
    )
    return keep(diarizer).diarize(
        audio,
        per_channel=per_channel,
        speakers=speakers,
        min_speakers=min_speakers,
        max_speakers=max_speakers,
        progress=progress,
        cancel=cancel,
        **reading,
    )
