"""The options that give recordings their words: from files, or from Whisper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from ..audio import Clip
from ..batch.run import Run
from ..errors import InputError
from ..files import StrPath
from ..formats.transcripts.attribution import TranscriptLike, assign_speakers
from ..formats.transcripts.reading import TranscriptFolder, read_transcript
from ..results import Diarization
from ..transcription import DEFAULT_WHISPER
from ..words import Transcript
from . import options
from .console import report


@dataclass
class Words:
    """Where the words come from, if from anywhere."""

    transcript: str | None
    use_names: bool
    transcribe: bool
    whisper: str | None
    language: str | None
    _folder: TranscriptFolder | None = None
    _only: Transcript | None = None

    def __post_init__(self) -> None:
        self.transcribe |= self.whisper is not None
        self.whisper = (self.whisper or DEFAULT_WHISPER) if self.transcribe else None
        if self.transcribe and self.transcript is not None:
            raise click.UsageError("give --transcript or --transcribe, not both")
        if self.language is not None and not self.transcribe:
            raise click.UsageError("--language is for --transcribe")
        if self.use_names and self.transcript is None:
            raise click.UsageError("--use-names is for --transcript")

    def files_for(self, clips: Sequence[Clip]) -> list[Path]:
        """The files that will be read. This comes first, before any model is loaded."""
        if self.transcript is None:
            return []
        if Path(self.transcript).is_dir():
            self._folder = TranscriptFolder(self.transcript)
            return self._folder.files_for(clip.name for clip in clips)
        if len(clips) > 1:
            raise click.UsageError("for several recordings, --transcript takes a folder")
        self._only = read_transcript(self.transcript)
        return [Path(self.transcript)]

    def file_of(self, clip: Clip) -> StrPath | None:
        return self._folder.find(clip.name) if self._folder else self.transcript

    def added(
        self, run: Run[Diarization], clips: Sequence[Clip], wanted: Sequence[int]
    ) -> Iterator[tuple[int, Diarization]]:
        """`run.results`, with their transcripts. A recording that lacks one is not diarized."""

        def read(at: int) -> Transcript | None:
            try:
                return self._folder.read(clips[at].name) if self._folder else self._only
            except InputError as error:
                run.fail(at, error)
                return None

        if self.transcript is None:
            yield from run.results(wanted)
            return
        for at, result in run.results(at for at in wanted if self.file_of(clips[at]) or read(at)):
            if (transcript := read(at)) is not None:
                yield at, with_words(result, transcript, self.use_names)


def with_words(result: Diarization, transcript: TranscriptLike, use_names: bool) -> Diarization:
    """The result with the transcript's words. The names in its labels are taken, or offered."""
    spoken = assign_speakers(result, transcript)
    result = result.with_transcript(spoken)
    if spoken.names and not use_names:
        names = ", ".join(f"{label}={name}" for label, name in spoken.names.items())
        report(f"{result.file}: --use-names would take its transcript's {names}", kind="note")
    return result.rename(spoken.names) if use_names else result


use_names_option = click.option(
    "--use-names", is_flag=True, help="Call the speakers as the transcript's own labels do."
)

# As the argument `words: Words`.
word_options = options.gathered(
    "words",
    Words,
    transcribe=click.option(
        "--transcribe", is_flag=True, help="Write down the words, with the transcribe extra."
    ),
    whisper=click.option(
        "--whisper",
        metavar="MODEL",
        help=f"Transcribe with this Whisper: a name or a folder.  [default: {DEFAULT_WHISPER}]",
    ),
    language=click.option(
        "--language", metavar="CODE", help="What is spoken, such as de.  [default: detected]"
    ),
    transcript=click.option(
        "--transcript",
        metavar="PATH",
        help="Give speakers to Whisper JSON, SRT or VTT; or to a folder of them, matched by stem.",
    ),
    use_names=use_names_option,
)
