"""The job of `split`: all that it needs to know of one recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..audio import Clip, Monitor
from ..errors import InputError, Note
from ..formats.rttm import rttm_field
from ..formats.saved import load_results, result_of
from ..models.segmentation import Segmenter
from ..results import Diarization, Region
from ..speakers.clips import ClipChooser, PowerMeter
from .diarizing import Diarizing
from .jobs import Job, Work, one_by_one
from .transcripts import path_of


@dataclass(frozen=True)
class Chosen:
    result: Diarization
    clips: Sequence[Region]
    duration: float
    notes: tuple[Note, ...]


@dataclass
class Choosing(Job[Chosen]):
    """Diarizes or reads `turns`, adds the words, and chooses the clips."""

    diarizing: Diarizing
    chooser: ClipChooser
    turns: Path | None  # a file or a folder; absolute, for a cluster's workers

    @property
    def lanes(self) -> int:
        return self.diarizing.lanes

    def reads(self, clip: Clip) -> list[Path | None]:
        return [*self.diarizing.reads(clip), self._turns_of(clip)]

    def start(self, threads: int | None) -> Work[Chosen]:
        diarize, words = self.diarizing.pipeline(threads), self.diarizing.words
        segmenter = Segmenter(self.diarizing.diarizer.segmenter, threads=threads)
        shared = self.turns and not self.turns.is_dir() and _Saved(self.turns)

        def choose(clip: Clip, monitor: Monitor) -> Chosen:
            meter = PowerMeter()
            if self.turns is None:  # Whisper has the clip's one tap
                result = diarize(clip if words.whisper else replace(clip, tap=meter.push), monitor)
            elif file := self._turns_of(clip):
                result = words.added((shared or _Saved(file)).of(clip), words.of(clip))
            else:
                stem = Path(clip.name).stem
                raise InputError(f"{clip.name}: {self.turns} has no {stem}.json or .rttm")
            clips = self.chooser.choose(clip, result, meter, segmenter, monitor)
            return Chosen(self.diarizing.trimmed(result), clips, result.duration, result.notes)

        return one_by_one(choose)

    def _turns_of(self, clip: Clip) -> Path | None:
        """In a folder, the file whose subfolders and stem match most of the recording's path."""
        if self.turns is None or not self.turns.is_dir():
            return self.turns
        stems = (self.turns.joinpath(*tail) for tail in _tails(clip))
        files = (Path(f"{stem}{suffix}") for stem in stems for suffix in (".json", ".rttm"))
        return next(filter(Path.is_file, files), None)


class _Saved:
    """The results in one file, which may be those of a whole archive."""

    def __init__(self, path: Path) -> None:
        self._path, self._results = path, load_results(path)
        self._by_file = {result.file: result for result in self._results}

    def of(self, clip: Clip) -> Diarization:
        """JSON has the recording's path; RTTM its stem, after its subfolders if stems clash."""
        names = clip.name, *(rttm_field("_".join(tail)) for tail in _tails(clip))
        found = next((self._by_file[name] for name in names if name in self._by_file), None)
        return found or result_of(self._results, self._path, clip.name)


def _tails(clip: Clip) -> list[tuple[str, ...]]:
    """The recording's stem with the folders above it, ever fewer."""
    parts = Path(path_of(clip)).absolute().with_suffix("").parts
    return [parts[at:] for at in range(1, len(parts))]
