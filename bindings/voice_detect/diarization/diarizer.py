"""The way in: load the networks, stream a recording to them, and label what they found."""

import threading
from functools import partial
from typing import Literal, Unpack

from ..arguments import checked
from ..audio import SAMPLE_RATE, Audio, Bandwidth, Clip, Monitor, Progress, Reading, Recording
from ..audio.stream import stream
from ..errors import InputError, ModelError, Note
from ..files import StrPath
from ..formats.speech import Speech, speech_in
from ..models.encoder import Encoder
from ..models.frames import SPEECH_THRESHOLD, check_threshold
from ..models.loader import Holder, Options, Runtime, keep, split
from ..models.segmentation import Segmenter
from ..native import serial_blas
from ..results import Diarization, Region, SpeakerCount
from ..scoring.plda import Plda
from ..store import locate
from .channels import Call, ChannelEmbedder, is_call, without_echoes
from .embedding import Evidence, SegmentEmbedder
from .labelling import Clustering, Method, label
from .live import LATENCY, DiarizationStream, KnownVoices
from .segments import SpeechRule
from .settings import DiarizationSettings, default_for, shipped
from .timeline import Labeller, Timeline

Pipeline = Literal["default", "community-1"]


class Diarizer(Holder):
    """Finds who spoke when. Threads may share one, and it pickles without its weights.

    `cluster_distance` is the cosine distance at which two 2.5 s segments are as likely two
    people as one; the default is the encoder's. `settings` come from `tune`. `plda` is for the
    community-1 pipeline alone.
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
        settings: DiarizationSettings | StrPath | None = None,
        speech_threshold: float = SPEECH_THRESHOLD,
        plda: Plda | StrPath | None = None,
        **runtime: Unpack[Runtime],
    ) -> None:
        super().__init__(Runtime(precision="int8") | runtime)
        check_threshold(speech_threshold)
        if pipeline == "default" and plda is not None:
            raise InputError("only the community-1 pipeline uses a PLDA")
        tuned = clustering, cluster_distance, settings, speech_threshold
        if pipeline == "community-1" and tuned != (None, None, None, SPEECH_THRESHOLD):
            raise InputError(
                "community-1 takes no clustering, cluster distance, settings or speech threshold"
            )
        if settings is not None and not isinstance(settings, DiarizationSettings):
            settings = DiarizationSettings.load(settings)
        if pipeline == "community-1":
            model = model or "community-1-embedding"
            segmentation = segmentation or "community-1-segmentation"
        self.encoder = self._load(Encoder, model)
        token = runtime.get("token")
        self.plda = _load_plda(plda, self.encoder, token) if pipeline == "community-1" else None
        self.segmenter = self._load(Segmenter, segmentation)
        self.speech_threshold = speech_threshold
        self._method = _method(self.encoder, settings, clustering).at(cluster_distance)

    @checked
    def diarize(
        self,
        audio: Audio,
        *,
        per_channel: bool | None = None,
        speech: Speech | None = None,
        speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> Diarization:
        """Reads the audio once, as a stream.

        `per_channel` says whether each channel has people of its own; by default that holds for a
        stereo call. `speech` says where speech is: an RTTM or UEM file, a folder of them, or
        (start, end) pairs in seconds, which may be mapped by the recordings' names.
        """
        count = SpeakerCount.from_hints(speakers, min_speakers, max_speakers)
        self._method.choose(count)
        clip, monitor = Clip(audio, **reading), Monitor(progress, cancel)
        if self.plda and speech is not None:
            raise InputError("community-1 finds speech itself, and takes no regions of it")
        rule = SpeechRule(
            self.speech_threshold, None if speech is None else speech_in(speech, clip.name)
        )
        notes: list[Note] = []
        bandwidth, threads = Bandwidth(), self.segmenter.network.threads
        with serial_blas(), clip.open(notes, threads=threads, cancel=cancel) as recording:
            duration, labeller, evidence = self._embed(
                recording, per_channel, rule, bandwidth, monitor
            )
        blank = Diarization(
            turns=(),
            exclusive=(),
            speakers={},
            duration=duration,
            file=clip.name,
            model=self.encoder.name,
            identity=self.encoder.network.identity,
            band=bandwidth.band(recording.source_rate),
            notes=tuple(notes),
            gaps=tuple(map(Region._make, recording.gaps)),
        )
        result = Timeline(blank, labeller, evidence)(count)
        monitor.report(duration, duration)
        return result

    @checked
    def stream(
        self,
        *,
        sample_rate: float = SAMPLE_RATE,
        latency: float = LATENCY,
        voices: KnownVoices | None = None,
        per_channel: bool = False,
        speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        cancel: threading.Event | None = None,
    ) -> DiarizationStream:
        """Labels audio as it arrives, at most `latency` seconds (0.5 to 5) after each moment.

        `voices` is a `Registry`, whose people get their names. Streams share the networks.
        """
        if self.plda:
            raise InputError("community-1 needs the whole recording, and cannot run live")
        return DiarizationStream(
            self.segmenter,
            self.encoder,
            self._method,
            SpeechRule(self.speech_threshold),
            sample_rate=sample_rate,
            latency=latency,
            count=SpeakerCount.from_hints(speakers, min_speakers, max_speakers),
            per_channel=per_channel,
            voices=voices,
            cancel=cancel,
        )

    def _embed(
        self,
        recording: Recording,
        per_channel: bool | None,
        speech: SpeechRule,
        bandwidth: Bandwidth,
        monitor: Monitor,
    ) -> tuple[float, Labeller, list[Evidence]]:
        setup = self.segmenter.network, self.encoder.network, bandwidth, monitor.cancel
        feed = partial(stream, recording, monitor=monitor, ahead=self.segmenter.read_ahead)
        if per_channel and speech.regions is not None and recording.channels > 1:
            raise InputError(
                f"{recording.name}: regions of speech do not say on which channel it is"
            )
        may_look = per_channel is None and self._method.knows_distance and speech.regions is None
        if recording.channels > 1 and (per_channel or (may_look and is_call(recording))):
            parties = [ChannelEmbedder(*setup, speech) for _ in range(recording.channels)]
            duration = feed(parties)
            if len(sides := without_echoes(parties)) > 1:
                call = Call(recording.name, sides, self._method, was_asked=bool(per_channel))
                return duration, call.label, [side.evidence for side in sides]
            evidence = sides[0].evidence
        elif self.plda:
            from .community import WindowEmbedder

            windows = WindowEmbedder(*setup)
            return feed([windows]), partial(windows.finish().label, self.plda), []
        else:
            segments = SegmentEmbedder(*setup, speech)
            duration, evidence = feed([segments]), segments.finish()
        return duration, partial(label, evidence, self._method), [evidence]


def _method(
    encoder: Encoder, tuned: DiarizationSettings | None, clustering: Clustering | None
) -> Method:
    settings = tuned or default_for(encoder.name, encoder.network.identity)
    settings.require(encoder.name, encoder.network.identity, encoder.dimensions)
    known = tuned is not None or settings is shipped()
    return Method(settings, clustering, known)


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
    settings: DiarizationSettings | StrPath | None = None,
    speech_threshold: float = SPEECH_THRESHOLD,
    plda: Plda | StrPath | None = None,
    per_channel: bool | None = None,
    speech: Speech | None = None,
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
        settings=settings,
        speech_threshold=speech_threshold,
        plda=plda,
        **runtime,
    )
    return keep(diarizer).diarize(
        audio,
        per_channel=per_channel,
        speech=speech,
        speakers=speakers,
        min_speakers=min_speakers,
        max_speakers=max_speakers,
        progress=progress,
        cancel=cancel,
        **reading,
    )
