"""What each input's outputs are called in a folder."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import OutputError
from ..files import StrPath, composed
from ..formats.document import recording_name


def mirrored(files: Sequence[str], roots: Iterable[StrPath]) -> list[str]:
    """Each file's stem, with the subfolders that lead to it from the input folder that held it.

    `roots` are the inputs as given. If names would then clash, all start from the inputs' common
    folder instead.
    """
    folders = {Path(root) for root in roots if os.path.isdir(root)}  # noqa: PTH112
    names = [_below(file, folders) for file in files]
    if len(set(map(_folded, names))) < len(names):
        names = from_common_folder(files)
        check_names(files, list(map(_folded, names)), "outputs")
    return names


def _below(file: str, folders: set[Path]) -> str:
    here = Path(file).parent
    inner = here.relative_to(next((f for f in (here, *here.parents) if f in folders), here))
    return "/".join([*(() if ".." in inner.parts else inner.parts), recording_name(file)])


def from_common_folder(files: Sequence[str]) -> list[str]:
    """Each file's stem, after those of its folders that not all files share."""
    folders = [Path(os.path.abspath(file)).parent.parts[1:] for file in files]  # noqa: PTH100
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (of parts, not of characters)
    pairs = zip(folders, files, strict=True)
    return ["/".join([*parts[shared:], recording_name(file)]) for parts, file in pairs]


def _folded(name: str) -> str:
    """On macOS and Windows, Call.txt would replace call.txt."""
    return composed(name).casefold()


def check_names(files: Sequence[str], names: Sequence[str], what: str) -> None:
    owners: dict[str, str] = {}
    for file, name in zip(files, names, strict=True):
        if name in owners:
            raise OutputError(f"{owners[name]} and {file}: both would name their {what} {name}")
        owners[name] = file
