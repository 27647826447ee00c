"""Which result goes to which file, settled and checked before any work."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..audio.guard import Guard
from ..batch.names import check_names, from_common_folder, mirrored
from ..errors import OutputError
from ..files import StrPath, make_folder
from ..formats.document import recording_name
from ..formats.render import FORMATS, default_format, format_of
from ..formats.rttm import rttm_field

_ADVICE = "give a folder with -o"


class Destination(NamedTuple):
    format: str
    path: Path | None  # None is standard output
    typed: bool = True  # the user gave this very name, so all recordings share it


class Plan:
    """Makes the folders, which mirror those below `roots`.

    An output is a folder if it is one, if it ends in a slash, or if there are several results and
    it has no suffix; with `formats`, none that names one.
    """

    def __init__(
        self,
        files: Sequence[str],
        formats: Sequence[str],
        outputs: Sequence[str],
        guard: Guard,
        roots: Sequence[StrPath],
    ) -> None:
        several = len(files) > 1 or len(formats) > 1
        self.typed: list[Destination] = []
        self._foldered: list[tuple[str, Path]] = []
        for output in outputs or ["-"]:
            path = None if output == "-" else Path(output)
            unnamed = path and not (format_of(path) if formats else path.suffix[1:2].isalpha())
            may_be_folder = path and several and unnamed and not path.exists()
            if path and (path.is_dir() or output.endswith(("/", os.sep)) or may_be_folder):
                self._foldered += ((format, path) for format in formats or ["text"])
                continue
            guard.check(typed=[path] if path else [])  # before its suffix is taken for a format
            format = _format_for(path, formats, len(outputs))
            if len(files) > 1 and not FORMATS[format].holds_many:
                raise OutputError(f"{_called(path)}: {format} holds only one recording; {_ADVICE}")
            self.typed.append(Destination(format, path))
        if not self._foldered and (unused := set(formats) - {each.format for each in self.typed}):
            lack = f"no output takes the format {min(unused)}"
            raise OutputError(f"{lack}; add a folder, a file or -o -")

        self._names = mirrored(files, roots) if self._foldered else []
        for folder in {path.parent for path in self.chosen()}:
            make_folder(folder)
        guard.check(typed=(each.path for each in self.typed if each.path), chosen=self.chosen())

    def own(self, index: int) -> list[Destination]:
        """The files that are this recording's alone."""
        return [
            Destination(format, folder / (self._names[index] + FORMATS[format].suffix), False)
            for format, folder in self._foldered
        ]

    def chosen(self) -> Iterator[Path]:
        return (to.path for index in range(len(self._names)) for to in self.own(index) if to.path)


def _format_for(path: Path | None, formats: Sequence[str], outputs: int) -> str:
    """The suffix chooses, but a sole .txt file may hold any format."""
    by_suffix = format_of(path) if path else None
    alike = [f for f in formats if path and FORMATS[f].suffix.endswith(path.suffix.lower() or "/")]
    if alike and by_suffix not in formats:  # as for --format summary -o calls.csv
        return alike[0]
    if by_suffix and not (by_suffix == "text" and outputs == 1 and formats):
        return by_suffix
    if len(formats) > 1:
        raise OutputError(f"{_called(path)}: holds only one format; {_ADVICE}")
    return formats[0] if formats else default_format(path or "")


def _called(path: Path | None) -> object:
    return path or "standard output"


def rttm_files(files: Sequence[str]) -> list[str]:
    """The files as one RTTM knows them: where stems are alike, mon/c1.wav becomes mon_c1.wav."""
    stems = [rttm_field(recording_name(file)) for file in files]
    if len(set(stems)) == len(stems):
        return list(files)
    names = [rttm_field(name.replace("/", "_")) for name in from_common_folder(files)]
    check_names(files, names, "RTTM rows")
    return [f"{name}.wav" for name in names]
