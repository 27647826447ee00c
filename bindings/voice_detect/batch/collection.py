"""Batches from Python."""

import os
import threading
from collections.abc import Iterable, Iterator
from typing import Unpack

from ..arguments import checked
from ..audio import Audio, Monitor, Progress, Reading
from ..audio.listing import as_clips
from ..diarization.diarizer import Diarizer
from ..files import StrPath
from ..formats.speech import Speech, read_speech
from ..models.encoder import Encoder
from ..models.frames import SPEECH_THRESHOLD, check_threshold
from ..models.loader import keep
from ..models.segmentation import Segmenter
from ..results import Diarization, SpeakerCount
from ..scoring.embeddings import Embeddings
from .jobs import Detecting, Diarizing, Embedding, Failure, Job, R
from .journal import Journal
from .run import Run


class Batch:
    """Audio, folders and list files, worked through on all threads, with results in input order.

    `client` is a Dask `Client` or its scheduler's address, and needs the dask extra.
    `resume` is a file in which results are kept, and from which a later call takes those whose
    input, model and options are unchanged. Give each job its own, and delete it when done: it
    holds speakers' vectors.
    `progress` is given seconds of audio. A bad input gives a warning, and the rest go on.
    """

    @checked
    def __init__(
        self,
        inputs: Iterable[Audio] | StrPath,
        *,
        client: object = None,
        resume: StrPath | None = None,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> None:
        self.clips = as_clips(inputs, reading)
        self.errors: dict[int, Failure] = {}  # of the latest call, by index in `clips`
        self._client, self._resume, self._monitor = client, resume, Monitor(progress, cancel)

    @checked
    def diarize(
        self,
        diarizer: Diarizer | None = None,
        *,
        per_channel: bool | None = None,
        speech: Speech | None = None,
        speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        whisper: StrPath | None = None,
        language: str | None = None,
    ) -> Iterator[Diarization]:
        """Each good input's result as it comes. It cannot be reclustered.

        `whisper` and `language` transcribe it too, as in `Transcriber`.
        """
        count = SpeakerCount.from_hints(speakers, min_speakers, max_speakers)
        options = {
            "per_channel": per_channel,
            "speech": read_speech(speech) if isinstance(speech, str | os.PathLike) else speech,
            "min_speakers": count.least,
            "max_speakers": count.most,
        }
        words = None if whisper is None else os.fspath(whisper), language
        return self.results(Diarizing(diarizer or keep(Diarizer()), options, True, *words))

    @checked
    def vad(
        self, segmenter: Segmenter | None = None, *, speech_threshold: float = SPEECH_THRESHOLD
    ) -> Iterator[Diarization]:
        """Each good input's speech as it comes, as turns that are labelled "speech"."""
        check_threshold(speech_threshold)
        return self.results(Detecting(segmenter or keep(Segmenter()), speech_threshold))

    @checked
    def embed(self, encoder: Encoder | None = None, *, raw: bool = False) -> Embeddings:
        """One row for each input."""
        job = Embedding(encoder or keep(Encoder()), raw)
        with self.run(job) as run:
            return job.collect(self.clips, run.results(), run.errors)

    def results(self, job: Job[R]) -> Iterator[R]:
        """Internal."""
        with self.run(job) as run:
            yield from (result for _, result in run.results())

    def run(self, job: Job[R]) -> Run[R]:
        """Internal."""
        journal = None if self._resume is None else Journal(self._resume, resume=True)
        run = Run(job, self.clips, client=self._client, journal=journal, monitor=self._monitor)
        self.errors = run.errors
        return run
