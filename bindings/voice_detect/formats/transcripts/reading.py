"""Transcript files, and finding a recording's among many."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...arguments import checked
from ...errors import InputError
from ...files import StrPath, composed, parse_json, read_text
from ...words import Transcript
from .captions import parse_subtitles
from .recognisers import parse_document

SUFFIXES = (".json", ".srt", ".vtt")  # best first: Whisper writes all, and JSON can time each word


@checked
def read_transcript(path: StrPath) -> Transcript:
    """Reads the JSON of Whisper or another recogniser, SRT or WebVTT."""
    text, suffix = read_text(path), Path(path).suffix.lower()
    try:
        if suffix == ".json" or text.lstrip().startswith("{"):
            return parse_document(parse_json(text))
        return parse_subtitles(text, vtt=suffix == ".vtt")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class TranscriptFolder:
    """Matches call.wav with call.json, call.srt or call.vtt, and with call.wav.json and so on.

    For mon/call.wav, a subfolder mon/ goes first.
    """

    def __init__(self, folder: StrPath) -> None:
        self._folder = folder
        self._stems: dict[Path, dict[str, Path]] = {}  # by subfolder

    def find(self, recording: StrPath) -> Path | None:
        path = Path(composed(str(Path(recording))))
        parts = Path(os.path.abspath(recording)).parent.parts  # noqa: PTH100 (with no "..")
        for at in range(1, len(parts) + 1):
            by_stem = self._in(Path(self._folder, *parts[at:]))
            if file := by_stem.get(path.name) or by_stem.get(path.stem):
                return file
        return None

    def _in(self, folder: Path) -> dict[str, Path]:
        if folder not in self._stems:
            files = [file for file in folder.glob("*") if file.suffix.lower() in SUFFIXES]
            files.sort(key=lambda file: SUFFIXES.index(file.suffix.lower()), reverse=True)
            self._stems[folder] = {composed(file.stem): file for file in files}
        return self._stems[folder]

    def files_for(self, recordings: Iterable[StrPath]) -> list[Path]:
        """Refuses two recordings of one stem, such as a/call.wav and b/call.wav."""
        owners: dict[Path, StrPath] = {}
        for recording in recordings:
            if (file := self.find(recording)) and owners.setdefault(file, recording) != recording:
                raise InputError(f"{file}: would be taken for both {owners[file]} and {recording}")
        return list(owners)

    def read(self, recording: StrPath) -> Transcript:
        if (file := self.find(recording)) is None:
            stem = Path(recording).stem
            raise InputError(f"{recording}: {self._folder} has no {stem}.json, .srt or .vtt")
        return read_transcript(file)
