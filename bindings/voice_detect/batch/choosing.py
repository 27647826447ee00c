"""The job of `split`: all that it needs to know of one recording."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..audio import Clip, Monitor
from ..errors import InputError, Note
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
        load = functools.lru_cache(1)(load_results)  # one file may hold all recordings

        def choose(clip: Clip, monitor: Monitor) -> Chosen:
            meter = PowerMeter()
            if self.turns is None:  # Whisper has the clip's one tap
                result = diarize(clip if words.whisper else replace(clip, tap=meter.push), monitor)
            elif file := self._turns_of(clip):
                result = words.added(result_of(load(file), file, clip.name), words.of(clip))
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
        parts = Path(path_of(clip)).absolute().with_suffix("").parts
        stems = (self.turns.joinpath(*parts[at:]) for at in range(1, len(parts)))
        files = (Path(f"{stem}{suffix}") for stem in stems for suffix in (".json", ".rttm"))
        return next(filter(Path.is_file, files), None)
