"""Batches from Python."""

import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

from ..arguments import checked
from ..audio import Audio, Monitor, Progress, Reading, Source
from ..audio.listing import as_clips
from ..diarization.diarizer import Diarizer
from ..files import StrPath
from ..formats.speech import Speech, read_speech
from ..models.encoder import Encoder
from ..models.frames import SPEECH_THRESHOLD
from ..models.loader import keep
from ..models.segmentation import Segmenter
from ..results import Diarization, SpeakerCount
from ..scoring.embeddings import Embeddings
from .diarizing import Detecting, Diarizing
from .jobs import Embedding, Failure, Job, R
from .run import Run
from .transcripts import Words


class Batch:
    """Audio, folders and list files, worked through on all threads, with results in input order.

    `client` is a Dask `Client` or its scheduler's address, and needs the dask extra.
    `resume` is a file in which results are kept, and from which a later call takes those whose
    input, model and options are unchanged. Delete it when done: it holds speakers' vectors.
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
        self._client, self._monitor = client, Monitor(progress, cancel)
        self._journal = None if resume is None else Path(resume)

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
        speech = read_speech(speech) if isinstance(speech, str | os.PathLike) else speech
        words = Words(whisper=os.fspath(whisper) if whisper else None, language=language)
        job = Diarizing(diarizer or keep(Diarizer()), count, per_channel, speech, words)
        return (result for _, result in self._results(job))

    @checked
    def vad(
        self, segmenter: Segmenter | None = None, *, speech_threshold: float = SPEECH_THRESHOLD
    ) -> Iterator[Diarization]:
        """Each good input's speech as it comes, as turns that are labelled "speech"."""
        job = Detecting(segmenter or keep(Segmenter()), speech_threshold)
        return (result for _, result in self._results(job))

    @checked
    def embed(self, encoder: Encoder | None = None, *, raw: bool = False) -> Embeddings:
        """One row for each input."""
        encoder, sources = encoder or keep(Encoder()), list(map(Source, self.clips))
        rows: dict[int, Any] = {}
        for at, found in self._results(Embedding(encoder, raw)):
            rows[at], sources[at].notes = found.vector, list(found.notes)
        rows |= self.errors
        return encoder.collect(sources, [rows[at] for at in range(len(sources))], raw=raw)

    def _results(self, job: Job[R]) -> Iterator[tuple[int, R]]:
        kept: dict[str, Any] = {"journal": self._journal, "resume": True, "keep_journal": True}
        with Run(job, self.clips, self._client, self._monitor, **kept) as run:
            self.errors = run.errors
            yield from run.results()
