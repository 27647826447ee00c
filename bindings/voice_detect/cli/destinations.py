"""Which result goes to which file, settled and checked before any work."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..audio.guard import Guard
from ..batch.names import check_names, from_common_folder, mirrored
from ..errors import OutputError
from ..files import StrPath, cause
from ..formats.document import recording_name
from ..formats.render import FORMATS, default_format, format_of
from ..formats.rttm import rttm_field


class Destination(NamedTuple):
    format: str
    path: Path | None  # None is standard output
    shared: bool  # with the other recordings
    typed: bool = True  # the user gave this very name


def plan(
    files: Sequence[str],
    formats: Sequence[str],
    outputs: Sequence[str],
    guard: Guard,
    roots: Sequence[StrPath] = (),
) -> Callable[[int], list[Destination]]:
    """Gives a recording's destinations. Makes the folders, which mirror those below `roots`.

    An output is a folder if it is one, if it ends in a slash, or if there are several results and
    it has no suffix; with `formats`, none that names one.
    """
    several = len(files) > 1 or len(formats) > 1
    single: list[Destination] = []
    folders: list[Path] = []
    for output in outputs or ["-"]:
        path = None if output == "-" else Path(output)
        unnamed = path and not (format_of(path) if formats else path.suffix[1:2].isalpha())
        if path and (
            path.is_dir()
            or output.endswith(("/", os.sep))
            or (several and unnamed and not path.exists())
        ):
            folders.append(path)
        else:
            guard.check(typed=[path] if path else [])  # before its suffix is taken for a format
            format = _format_for(path, formats, len(outputs))
            single.append(Destination(format, path, len(files) > 1))
            _check_sharing(single[-1])
    if not folders and (unused := set(formats) - {each.format for each in single}):
        raise OutputError(f"no output takes the format {min(unused)}; add a folder, a file or -o -")

    foldered = [(folder, format) for folder in folders for format in formats or ["text"]]
    names = mirrored(files, roots) if folders else [""] * len(files)

    def own(index: int) -> Iterator[tuple[str, Path]]:
        return ((f, folder / (names[index] + FORMATS[f].suffix)) for folder, f in foldered)

    def chosen() -> Iterator[Path]:
        return (path for index in range(len(files)) for _, path in own(index))

    for folder in {path.parent for path in chosen()}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{folder}: cannot make the folder: {cause(error)}") from None
    guard.check(typed=(each.path for each in single if each.path), chosen=chosen())
    return lambda at: single + [Destination(*each, shared=False, typed=False) for each in own(at)]


def _format_for(path: Path | None, formats: Sequence[str], outputs: int) -> str:
    """The suffix chooses, but a sole .txt file may hold any format."""
    by_suffix = format_of(path) if path else None
    alike = [f for f in formats if path and FORMATS[f].suffix.endswith(path.suffix.lower() or "/")]
    if alike and by_suffix not in formats:  # as for --format summary -o calls.csv
        return alike[0]
    if by_suffix and not (by_suffix == "text" and outputs == 1 and formats):
        return by_suffix
    if len(formats) > 1:
        raise OutputError(
            f"{path or 'standard output'}: holds only one format; give a folder with -o"
        )
    return formats[0] if formats else default_format(path or "")


def _check_sharing(destination: Destination) -> None:
    format, path, shared, _ = destination
    if shared and not FORMATS[format].holds_many:
        raise OutputError(
            f"{path or 'standard output'}: {format} holds only one recording; give a folder with -o"
        )


def rttm_files(files: Sequence[str]) -> list[str]:
    """The files as one RTTM knows them: where stems are alike, mon/c1.wav becomes mon_c1.wav."""
    stems = [rttm_field(recording_name(file)) for file in files]
    if len(set(stems)) == len(stems):
        return list(files)
    names = [rttm_field(name.replace("/", "_")) for name in from_common_folder(files)]
    check_names(files, names, "RTTM rows")
    return [f"{name}.wav" for name in names]
