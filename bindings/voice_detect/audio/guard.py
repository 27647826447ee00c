"""Keeping outputs off what cannot be made again: inputs, recordings and other people's files."""

import contextlib
import io
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from ..errors import OutputError
from ..files import StrPath, atomic_write, cause, composed, is_stream
from .formats import by_signature, is_audio

ATTRIBUTE = "user.voice-detect"
RECIPE = "user.voice-detect.recipe"
LEDGER = ".voice-detect"

_SQLITE = b"SQLite format 3\0"
_DATA = b"PK\3\4", b"\x93NUMPY", b"GGUF"  # the binary files that commands write
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_HEAD_BYTES = 1 << 16
_SHORTEST_RECORDING = 256  # bytes, of one that has no header


def check_outputs(outputs: Iterable[StrPath], inputs: Iterable[StrPath]) -> None:
    """`Guard.check`, for names that the user typed."""
    Guard(inputs).check(typed=outputs)


class Guard:
    """Says which files may be replaced, and writes results so that they are known again.

    No output replaces an input, a recording or a voices file. Under a name that was chosen for
    the user, it replaces only an unchanged result of ours, unless `overwrite`. What is written
    as a `correction` gives way only to another correction.

    A result is known by its mark, a hash of its bytes. That is an extended attribute of the file,
    or where there are none, a line appended in one write to the folder's ledger. Either is there
    before the file appears. So processes share a folder with no lock, and one that is killed
    leaves no result that the next would not know.
    """

    def __init__(
        self, inputs: Iterable[StrPath] = (), *, overwrite: bool = False, correction: bool = False
    ) -> None:
        self._inputs = set(map(_identity, inputs))
        self._overwrite = overwrite
        self._kinds = ("result", "correction") if correction else ("result",)
        self._ledgers: dict[Path, tuple[int, set[bytes]]] = {}  # by folder: bytes read, marks

    def check(self, *, typed: Iterable[StrPath] = (), chosen: Iterable[StrPath] = ()) -> None:
        """Refuses, before any work, outputs that cannot be made or that would lose data."""
        seen, foreign = set(), []
        for is_typed, outputs in (True, typed), (False, chosen):
            for output in outputs:
                try:
                    _check_writable(Path(output))
                    if (identity := _identity(output)) in self._inputs:
                        raise OutputError(f"{output}: this output is also an input")
                    if not self._may_replace(Path(output), is_typed):
                        foreign.append(output)
                except (OSError, ValueError) as error:  # ValueError: a NUL in the name
                    raise OutputError(f"{output}: cannot write: {cause(error)}") from None
                if identity in seen:
                    raise OutputError(f"{output}: two results would be written to this one file")
                seen.add(identity)
        if foreign:
            more = f" (and {len(foreign) - 1:,} more)" * (len(foreign) > 1)
            raise OutputError(
                f"{foreign[0]}{more}: was written by something else, or corrected since; "
                "choose another folder, or replace it with `overwrite=`"
            )

    def write(
        self,
        path: StrPath,
        data: bytes | IO[bytes],
        *,
        typed: bool = False,
        private: bool = False,
        recipe: str | None = None,
    ) -> None:
        """Checks again, since a run may last hours, and writes the file whole or not at all."""
        path = Path(path)
        self.check(typed=[path] * typed, chosen=[path] * (not typed))
        content = io.BytesIO(data) if isinstance(data, bytes) else data
        content.seek(0)
        *_, mark = self._marks(path, content)
        content.seek(0)
        with atomic_write(path, private=private) as stream:
            stream.writelines(iter(lambda: content.read(1 << 20), b""))
            self._attach(stream.fileno(), path.parent, ATTRIBUTE, mark, typed)
        self.vouch(path, recipe, typed=typed)

    def vouch(self, path: Path, recipe: str | None, *, typed: bool = False) -> None:
        """Marks the file as made by `recipe`, a hash of all that went into it."""
        for mark in self._recipe_marks(path, recipe):
            self._attach(path, path.parent, RECIPE, mark, typed)

    def holds(self, path: Path, recipe: str | None) -> bool:
        """Whether the file was made by `recipe`, and is unchanged."""
        return self._bears(path, RECIPE, self._recipe_marks(path, recipe))

    def _recipe_marks(self, path: Path, recipe: str | None) -> list[bytes]:
        if not (recipe and path.is_file()) or is_stream(path):
            return []
        with path.open("rb") as file:
            return [self._marks(path, file)[0] + f" {recipe}".encode()]

    def _attach(self, file: int | Path, folder: Path, name: str, mark: bytes, typed: bool) -> None:
        with contextlib.suppress(AttributeError, OSError):  # not Linux, or not on this disk
            return os.setxattr(file, name, mark)
        # One typed name starts no ledger.
        if (not typed or (folder / LEDGER).exists()) and mark not in self._ledger(folder):
            # An unmarked result is only kept, so a ledger that is closed to us stops nothing.
            with contextlib.suppress(OSError), (folder / LEDGER).open("ab", buffering=0) as ledger:
                ledger.write(b"\n" + mark)  # on its own line, also after one that was cut short

    def _may_replace(self, path: Path, typed: bool) -> bool:
        if typed and is_audio(path):  # as in `-o *.wav`
            raise OutputError(f"{path}: an output may not be named like a recording")
        if not path.is_file() or is_stream(path):
            return True
        with path.open("rb") as file:
            if not typed and self._bears(path, ATTRIBUTE, self._marks(path, file)):
                return True
            file.seek(0)
            head = file.read(_HEAD_BYTES)
        if head.startswith(_SQLITE):
            raise OutputError(f"{path}: an output may not replace a database of voices")
        if _may_be_recording(head):
            raise OutputError(f"{path}: holds a recording or other binary data; it is not replaced")
        return typed or self._overwrite

    def _bears(self, path: Path, name: str, marks: list[bytes]) -> bool:
        with contextlib.suppress(AttributeError, OSError):
            return os.getxattr(path, name) in marks
        return not self._ledger(path.parent).isdisjoint(marks)

    def _marks(self, path: Path, content: Any) -> list[bytes]:
        """Each is led by its version. The name counts: a copy that someone put aside is theirs."""
        import hashlib

        digest = hashlib.file_digest(content, "sha256")
        digest.update(b"/" + os.fsencode(composed(path.name)))
        return [f"1 {kind} {digest.hexdigest()[:32]}".encode() for kind in self._kinds]

    def _ledger(self, folder: Path) -> set[bytes]:
        """Its marks. Only what was appended since the last look is read."""
        size, marks = self._ledgers.get(folder, (0, set()))
        with contextlib.suppress(OSError), (folder / LEDGER).open("rb") as file:
            file.seek(size)
            marks.update((added := file.read()).splitlines())
            # The last line may be unfinished, so it is read again.
            self._ledgers[folder] = size + added.rfind(b"\n") + 1, marks
        return marks


def _check_writable(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISDIR(path.stat().st_mode):
            raise OSError("it is a folder")
    if not path.parent.is_dir():
        raise OSError(f"there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise OSError("no permission, or a read-only disk")


def _may_be_recording(head: bytes) -> bool:
    """Audio need have no header, so this is whatever is neither text nor data that we write."""
    encoding = "utf-16" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "latin-1"
    if head.startswith(_DATA) or not _NOT_TEXT.search(head.decode(encoding, "ignore")):
        return False
    return len(head) >= _SHORTEST_RECORDING or by_signature(head[:16]) is not None


def _identity(path: StrPath) -> int | str:
    """Equal for all names of one file: links, and other spellings."""
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    except ValueError:  # a NUL: no file has this name
        return os.fspath(path)
    return status.st_ino << 64 | status.st_dev
