"""Listing, renaming and removing voices, which needs no model."""

from dataclasses import replace
from pathlib import Path

from ..arguments import checked
from ..errors import VoicesError
from ..files import StrPath
from .database import Database, Voice, clean_name


class Roster:
    """The voices in a file, or in memory. With `create`, the first enrolment makes the file."""

    @checked
    def __init__(self, path: StrPath | None = None, *, create: bool = False) -> None:
        if path is not None and not Path(path).exists():
            if not create:
                raise VoicesError(f"{path}: no such voices file; `enroll` makes one")
            if not Path(path).parent.is_dir():
                raise VoicesError(f"{path}: there is no folder {Path(path).parent}")
        self._database = Database(path)
        with self._database.transaction():
            pass  # refuses a file of another kind before any work

    @property
    def names(self) -> list[str]:
        """In order."""
        with self._database.transaction() as view:
            return view.names()

    @property
    def voices(self) -> list[Voice]:
        with self._database.transaction() as view:
            return list(view.voices())

    def __len__(self) -> int:
        with self._database.transaction() as view:
            return view.count()

    def __bool__(self) -> bool:
        return True  # also when empty, so that `if registry:` asks whether there is one

    def __contains__(self, name: str) -> bool:
        with self._database.transaction() as view:
            return view.get(clean_name(name)) is not None

    def remove(self, *names: str) -> None:
        """Removes all of the names or none, and leaves none of their bytes in the file."""
        if names:
            with self._database.transaction(write=names[0] in self) as view:
                view.delete([view.known(name).name for name in names])

    @checked
    def rename(self, name: str, new_name: str) -> None:
        """Gives a voice a name that no other has, and leaves no bytes of the old one."""
        with self._database.transaction(write=name in self) as view:
            voice, new_name = view.known(name), clean_name(new_name)
            if new_name != voice.name and view.get(new_name):
                raise VoicesError(f"{self._database.label}: {new_name} is already enrolled")
            view.delete([voice.name])
            view.put([replace(voice, name=new_name)])
