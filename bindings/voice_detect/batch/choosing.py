"""The job of `split`: all that it needs to know of one recording."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..audio import Clip, Monitor
from ..errors import InputError
from ..files import StrPath
from ..formats.saved import load_result, load_results, result_of
from ..formats.transcripts.attribution import assign_speakers
from ..formats.transcripts.reading import SUFFIXES, TranscriptFolder, read_transcript
from ..models.segmentation import Segmenter
from ..results import Diarization
from ..speakers.clips import ClipChooser
from .cutting import Chosen
from .jobs import Diarizing, Failure, Job, Work, one_by_one
from .stamps import fingerprint, stamp


@dataclass
class Choosing(Job[Chosen]):
    """Diarizes or reads `turns`, adds the words, and chooses the clips."""

    diarizing: Diarizing
    chooser: ClipChooser
    turns: StrPath | None
    transcript: StrPath | None
    use_names: bool
    stamps: str = field(init=False)

    def __post_init__(self) -> None:
        # A cluster's workers have another current folder.
        self.turns, self.transcript = (
            p and str(Path(p).absolute()) for p in (self.turns, self.transcript)
        )
        self.stamps = fingerprint(*map(stamp, self.files()))

    def files(self) -> Iterator[Path]:
        """The turns and transcripts that may be read."""
        for path in map(Path, filter(None, (self.turns, self.transcript))):
            found = (
                file for file in path.rglob("*") if file.suffix.lower() in (*SUFFIXES, ".rttm")
            )
            yield from sorted(found) if path.is_dir() else [path]

    @property
    def lanes(self) -> int:
        return self.diarizing.lanes

    def start(self, threads: int | None) -> Work[Chosen]:
        chooser = replace(
            self.chooser, segmenter=Segmenter(self.chooser.segmenter, threads=threads)
        )
        diarize, turns, words = self.diarizing.start(threads), self.turns, self.transcript
        saved = load_results(turns) if turns and not Path(turns).is_dir() else []
        folder = TranscriptFolder(words) if words and Path(words).is_dir() else None

        def choose(clip: Clip, monitor: Monitor) -> Chosen:
            said = folder.read(clip.name) if folder else words and read_transcript(words)
            result: Diarization | Failure
            if turns:
                result = (
                    result_of(saved, turns, clip.name) if saved else _saved_in(turns, clip.name)
                )
                speakers = {k: replace(s, vector=None) for k, s in result.speakers.items()}
                result = replace(result, speakers=speakers)
            else:
                [result] = diarize([clip], monitor)
            if isinstance(result, Failure):
                raise result
            if said:
                said = assign_speakers(result, said)
                result = result.with_transcript(said).rename(said.names if self.use_names else {})
            return Chosen(
                result, chooser.choose(clip, result, monitor), result.duration, result.notes
            )

        return one_by_one(choose)


def _saved_in(folder: StrPath, recording: str) -> Diarization:
    """The file whose subfolders and stem match most of the recording's path."""
    parts = Path(recording).absolute().with_suffix("").parts
    for tail in (Path(*parts[at:]) for at in range(1, len(parts))):
        for path in Path(folder, f"{tail}.json"), Path(folder, f"{tail}.rttm"):
            if path.is_file():
                return load_result(path, recording)
    raise InputError(f"{recording}: {folder} has no {parts[-1]}.json or .rttm")
