"""Speech to words with their speakers: faster-whisper, on the speech that diarization found."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arguments import checked
from .arrays import Float64, Samples
from .audio import SAMPLE_RATE, Audio, Clip, Monitor, Progress
from .diarization.diarizer import Diarizer
from .errors import DownloadError, InputError, ModelError, from_extra
from .files import StrPath
from .formats.transcripts.attribution import assign_speakers
from .formats.transcripts.mending import past_gaps
from .formats.transcripts.recognisers import parse_document
from .models.loader import keep
from .native.threads import default_threads
from .results import Diarization, Region, join_spans
from .words import Transcript

DEFAULT_WHISPER = "small"
# As faster-whisper's own VAD has them: the least pause that is cut out, and what stays of it.
PAUSE_SECONDS, MARGIN_SECONDS = 2.0, 0.4
PART_SECONDS = 600.0  # Whisper holds the spectrum of all that it is given


class Transcriber:
    """Diarizes a recording, and has Whisper write down its speech. Needs the transcribe extra.

    `whisper` is one of faster-whisper's names, a CTranslate2 model's folder or hub repository, or
    a `WhisperModel` that you loaded.
    `language` is a code such as "de"; by default it is told from each recording's first speech.
    """

    @checked
    def __init__(
        self,
        whisper: StrPath | object = DEFAULT_WHISPER,
        *,
        language: str | None = None,
        diarizer: Diarizer | None = None,
        threads: int | None = None,
    ) -> None:
        self._whisper: Any = whisper
        if isinstance(whisper, str | os.PathLike):
            self._whisper = _load(os.fspath(whisper), threads or default_threads())
        elif not hasattr(whisper, "supported_languages"):
            raise InputError(f"whisper takes a name, a path or a WhisperModel, not {whisper!r}")
        self.language = language and language.lower()
        if self.language not in (None, *(known := self._whisper.supported_languages)):
            raise InputError(f"{whisper} has no `language=` {language}; it has: {' '.join(known)}")
        self.diarizer = diarizer or keep(Diarizer(threads=threads))

    def transcribe(
        self,
        audio: Audio,
        *,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **options: Any,
    ) -> Diarization:
        """The result with its `transcript`. Takes the keywords of `Diarizer.diarize`.

        The audio is read once. `progress` counts its seconds twice: for turns, then for words.
        """
        heard = bytearray()  # 16-bit

        def hear(block: Samples) -> None:
            mono = np.atleast_2d(block).mean(axis=0)
            heard.extend((mono.clip(-1, 1) * 32767).round().astype(np.int16).data)

        clip, monitor = Clip(audio, tap=hear), Monitor(progress, cancel)
        result = self.diarizer.diarize(clip, progress=progress, cancel=cancel, **options)
        parts = list(self._parts(np.frombuffer(heard, np.int16), result, monitor))
        cues = tuple(cue for part in parts for cue in part.cues)
        notes = tuple(note for part in parts for note in part.notes)
        monitor.report(result.duration, result.duration)
        return result.with_transcript(assign_speakers(result, Transcript(cues, notes)))

    def _parts(
        self, samples: NDArray[np.int16], result: Diarization, monitor: Monitor
    ) -> Iterator[Transcript]:
        language = self.language
        for spans in _speech(result):
            monitor.check(result.file)
            speech = np.concatenate([samples[a:b] for a, b in (spans * SAMPLE_RATE).astype(int)])
            cut_out = list(map(Region, [0.0, *spans[:-1, 1].tolist()], spans[:, 0].tolist()))
            segments, info = self._whisper.transcribe(
                speech.astype(np.float32) / 32768, language=language, word_timestamps=True
            )
            language, written = info.language, []
            for segment in segments:  # Whisper works as they are asked for
                monitor.check(result.file)
                monitor.report(spans[0, 0] + segment.end, result.duration)
                written.append(segment)
            part = parse_document(written)
            yield Transcript(past_gaps(part.cues, cut_out), part.notes)


def _speech(result: Diarization) -> Iterator[Float64]:
    """The spans [n, 2] of each part of the recording, with their margins. Parts meet in pauses."""
    spans, _ = join_spans(
        np.array([(turn.start, turn.end) for turn in result.turns]).reshape(-1, 2)
    )
    parts = spans[:, 0] // PART_SECONDS
    spans, first = join_spans(spans, PAUSE_SECONDS, apart=np.diff(parts) > 0)
    limits = np.r_[0.0, (spans[:-1, 1] + spans[1:, 0]) / 2, result.duration]
    spans = np.clip(spans + np.array([-1, 1]) * MARGIN_SECONDS, limits[:-1, None], limits[1:, None])
    for part in np.unique(parts):
        yield spans[parts[first] == part]


def _load(whisper: str, threads: int) -> Any:
    with from_extra("transcribe", "transcription"):
        import faster_whisper

    if not Path(whisper).is_dir():
        names = faster_whisper.available_models()
        is_repository = whisper.count("/") == 1 and whisper[0].isalnum()
        if Path(whisper).exists() or not (whisper in names or is_repository):
            raise ModelError(f"{whisper}: `whisper=` takes a folder, or one of: {' '.join(names)}")
        try:
            folder = faster_whisper.download_model(whisper)
        except Exception as error:  # the hub's client has no one family of errors
            reason = str(error).strip().partition("\n")[0]
            message = f"{whisper}: cannot be fetched ({reason}); `whisper=` also takes a folder"
            raise DownloadError(message) from None
    else:
        folder = whisper
    # Without its tokenizer, faster-whisper would fetch another model's.
    if missing := [n for n in ("model.bin", "tokenizer.json") if not Path(folder, n).is_file()]:
        raise ModelError(
            f"{whisper}: has no {missing[0]}; convert Whisper with ct2-transformers-converter, "
            "and have it copy tokenizer.json and preprocessor_config.json"
        )
    try:
        return faster_whisper.WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=threads)
    except Exception as error:  # the tokenizer raises bare ones
        raise ModelError(f"{whisper}: cannot be loaded: {error}") from None
