"""Where a batch's words come from. The readers are imported late, for a quick start."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..audio import Clip
from ..errors import InputError, warn
from ..files import StrPath
from ..results import Diarization
from ..words import Transcript

if TYPE_CHECKING:
    from ..formats.transcripts.reading import TranscriptFolder


@dataclass
class Words:
    """A transcript, a folder of them, or Whisper; or none."""

    transcript: StrPath | None = None
    use_names: bool = False
    whisper: str | None = None
    language: str | None = None
    _only: Transcript | None = field(default=None, init=False)  # read once: it may be a pipe

    def __post_init__(self) -> None:
        if self.whisper and self.transcript is not None:
            raise InputError("give `transcript=` or `transcribe=`, not both")
        if self.language is not None and not self.whisper:
            raise InputError("`language=` is for `transcribe=` and `whisper=`")
        if self.use_names and self.transcript is None:
            raise InputError("`use_names=` is for `transcript=`")
        if self.transcript is not None:
            self.transcript = Path(self.transcript).absolute()  # for a cluster's workers

    def open(self, recordings: Sequence[str]) -> list[Path]:
        """Checks the transcripts against the recordings, and gives the files that are read."""
        if self.transcript is None:
            return []
        if self._folder:
            return self._folder.files_for(recordings)
        if len(recordings) > 1:
            raise InputError("for several recordings, `transcript=` takes a folder")
        from ..formats.transcripts.reading import read_transcript

        self._only = read_transcript(self.transcript)
        return [Path(self.transcript)]

    def file_of(self, clip: Clip) -> Path | None:
        if self.whisper and (weights := Path(self.whisper, "model.bin")).is_file():
            return weights
        return self._folder.find(path_of(clip)) if self._folder else None

    def of(self, clip: Clip) -> Transcript | None:
        return self._folder.read(path_of(clip)) if self._folder else self._only

    def added(self, result: Diarization, said: Transcript | None) -> Diarization:
        """The result with these words. The names in their labels are taken, or offered."""
        if said is None:
            return result
        from ..formats.transcripts.attribution import assign_speakers

        result = result.with_transcript(said := assign_speakers(result, said))
        if said.names and not self.use_names:
            names = ", ".join(f"{label}={name}" for label, name in said.names.items())
            warn(f"{result.file}: `use_names=` would take its transcript's {names}")
        return result.rename(said.names) if self.use_names else result

    @cached_property
    def _folder(self) -> "TranscriptFolder | None":
        if self.transcript is None or not Path(self.transcript).is_dir():
            return None
        from ..formats.transcripts.reading import TranscriptFolder

        return TranscriptFolder(self.transcript)

    def __getstate__(self) -> dict[str, Any]:
        """The folder's index would go with every task."""
        return {name: value for name, value in vars(self).items() if name != "_folder"}


def path_of(clip: Clip) -> StrPath:
    """On a cluster's worker, its name is not its path."""
    return clip.audio if isinstance(clip.audio, Path) else clip.name
