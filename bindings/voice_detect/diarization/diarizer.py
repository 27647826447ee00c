"""The way in: load the networks, play a recording to them, and label what they found."""

import threading
from functools import partial
from typing import TYPE_CHECKING, Literal, Self, TypedDict, Unpack, get_args

from ..audio import Audio, Band, Bandwidth, Clip, Recording
from ..errors import AudioError, InputError, ModelError
from ..files import StrPath
from ..native import Precision
from ..networks.encoder import Encoder
from ..networks.model import load_once
from ..networks.segmenter import Segmenter
from ..networks.windows import Progress, play
from ..store import locate
from .channels import ChannelListener, join_channels
from .counts import SpeakerCount
from .labelling import Clustering, choose_clustering
from .likeness import distance_in
from .listener import PieceListener
from .result import Diarization
from .timeline import Labeller, Timeline

if TYPE_CHECKING:
    from ..scoring.plda import Plda

Pipeline = Literal["default", "community-1"]


class Diarizer:
    """Finds who spoke when. Threads may share one, and it pickles without its weights.

    `cluster_distance` is the cosine distance at which two 2.5 s pieces of speech are as likely two
    people as one; the default is the encoder's. `plda` is for the community-1 pipeline alone.
    """

    def __init__(
        self,
        model: StrPath | None = None,
        *,
        segmentation: StrPath | None = None,
        pipeline: Pipeline = "default",
        clustering: Clustering | None = None,
        cluster_distance: float | None = None,
        plda: "StrPath | Plda | None" = None,
        threads: int | None = None,
        precision: Precision = "fast",
        device: str = "cpu",
        token: str | None = None,
    ) -> None:
        _check_options(pipeline, clustering, cluster_distance, plda)
        if pipeline == "community-1":
            model = model or "community-1-embedding"
            segmentation = segmentation or "community-1-segmentation"
        self.encoder = Encoder(
            model, threads=threads, precision=precision, device=device, token=token
        )
        self.plda = _load_plda(plda, self.encoder, token) if pipeline == "community-1" else None
        self.segmenter = Segmenter(
            segmentation, threads=threads, precision=precision, device=device, token=token
        )
        self.clustering, self.cluster_distance = clustering, cluster_distance

    def diarize(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        encoding: str | None = None,
        per_channel: bool = False,
        speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
    ) -> Diarization:
        """Reads the audio once, as a stream. With `per_channel`, each channel is one speaker.

        `progress` is called with the seconds done and the estimated total, or None.
        Setting `cancel` raises `CancelledError`.
        """
        count = SpeakerCount.from_hints(speakers, min_speakers, max_speakers)
        if not per_channel:
            choose_clustering(self.clustering, self._distance("wide"), count)
        clip = Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
        with clip.open() as recording:
            duration, band, labeller = self._listen(recording, per_channel, progress, cancel)
        blank = Diarization(
            turns=(),
            exclusive=(),
            speakers={},
            duration=duration,
            file=clip.name,
            model=self.encoder.name,
            identity=self.encoder.network.identity,
            band=band,
        )
        result = Timeline(blank, labeller)(count)
        if progress:
            progress(duration, duration)
        return result

    def _listen(
        self,
        recording: Recording,
        per_channel: bool,
        progress: Progress | None,
        cancel: threading.Event | None,
    ) -> tuple[float, Band, Labeller]:
        bandwidth = Bandwidth()
        setup = self.segmenter.network, self.encoder.network, bandwidth, cancel
        play_to = partial(
            play, recording, segmentation=self.segmenter.network, progress=progress, cancel=cancel
        )
        if per_channel:
            if recording.channels < 2:
                raise AudioError(f"{recording.name}: has one channel, so not a party on each")
            parties = [ChannelListener(*setup) for _ in range(recording.channels)]
            duration = play_to(parties)
            call = join_channels(recording.name, parties)
            return duration, bandwidth.band(recording.source_rate), call.label
        if self.plda:
            from .community import WindowListener

            windows = WindowListener(*setup)
            duration = play_to([windows])
            labeller = partial(windows.finish().label, plda=self.plda)
            return duration, bandwidth.band(recording.source_rate), labeller
        pieces = PieceListener(*setup)
        duration = play_to([pieces])
        evidence, band = pieces.finish(), bandwidth.band(recording.source_rate)
        labeller = partial(
            evidence.label, clustering=self.clustering, cluster_distance=self._distance(band)
        )
        return duration, band, labeller

    def _distance(self, band: Band) -> float | None:
        """The user's cluster distance as it is, or else the encoder's, fitted to the band."""
        known = self.encoder.entry and self.encoder.entry.cluster_distance
        return self.cluster_distance or (distance_in(band, known) if known else None)

    def close(self) -> None:
        """Frees both networks. Results stay usable, and can still be reclustered."""
        self.encoder.close()
        self.segmenter.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _check_options(
    pipeline: str, clustering: str | None, cluster_distance: float | None, plda: object
) -> None:
    if pipeline not in get_args(Pipeline):
        raise InputError(f"the pipeline is 'default' or 'community-1', not {pipeline!r}")
    if clustering not in (None, *get_args(Clustering)):
        raise InputError(f"the clustering is 'agglomerative' or 'spectral', not {clustering!r}")
    if cluster_distance is not None and not 0 < cluster_distance < 1:
        raise InputError(f"the cluster distance lies between 0 and 1, not at {cluster_distance}")
    if clustering == "spectral" and cluster_distance is not None:
        raise InputError("spectral clustering takes no cluster distance")
    if pipeline == "default" and plda is not None:
        raise InputError("only the community-1 pipeline uses a PLDA")
    if pipeline == "community-1" and (clustering or cluster_distance):
        raise InputError("community-1 clusters with VBx: it takes no clustering or distance")


def _load_plda(plda: "StrPath | Plda | None", encoder: Encoder, token: str | None) -> "Plda":
    from ..scoring.origin import Origin
    from ..scoring.plda import Plda

    if encoder.network.architecture != "wespeaker_resnet34":
        raise ModelError(f"{encoder.name}: community-1 and its PLDA need a ResNet34 encoder")
    if plda is None:
        files = (locate(f"community-1-{part}", token=token) for part in ("transform", "plda"))
        plda = Plda.from_pyannote(*files)
    elif not isinstance(plda, Plda):
        plda = Plda.load(plda)
    plda.require(Origin.of(encoder))
    return plda


class _CallOptions(TypedDict, total=False):
    sample_rate: int | None
    channel: int | None
    encoding: str | None
    per_channel: bool
    speakers: int | None
    min_speakers: int | None
    max_speakers: int | None
    progress: Progress | None
    cancel: threading.Event | None


def diarize(
    audio: Audio,
    *,
    model: StrPath | None = None,
    segmentation: StrPath | None = None,
    pipeline: Pipeline = "default",
    clustering: Clustering | None = None,
    cluster_distance: float | None = None,
    plda: "StrPath | Plda | None" = None,
    threads: int | None = None,
    precision: Precision = "fast",
    device: str = "cpu",
    token: str | None = None,
    **options: Unpack[_CallOptions],
) -> Diarization:
    """`Diarizer.diarize`, with models that are loaded once in each process."""
    diarizer = load_once(
        Diarizer,
        model,
        segmentation=segmentation,
        pipeline=pipeline,
        clustering=clustering,
        cluster_distance=cluster_distance,
        plda=plda,
        threads=threads,
        precision=precision,
        device=device,
        token=token,
    )
    return diarizer.diarize(audio, **options)
