"""What all networks share: finding the weights, closing, pickling, loading once."""

import contextlib
import os
import stat
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, cast

from ..errors import ModelError
from ..files import StrPath
from ..native import Network, Precision
from ..store import locate
from ..store.catalog import CATALOG, Entry, entry_for

T = TypeVar("T")

_loaded: dict[object, tuple[object, object]] = {}  # by arguments: their files' versions, the model
_loading = threading.RLock()


def _renew_lock() -> None:
    global _loading
    _loading = threading.RLock()  # the thread that held the old one is not in the child


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def load_once(kind: Callable[..., T], *args: object, **options: object) -> T:
    """`kind(*args, **options)`, made once in this process, for the one-call functions."""
    # The same words name other weights in another store, or once their file has been replaced.
    key = kind, args, frozenset(options.items()), os.environ.get("VOICE_DETECT_MODELS")
    files = {_version(value) for value in (*args, *options.values())}
    with _loading:
        if key not in _loaded or _loaded[key][0] != files:
            _loaded[key] = files, kind(*args, **options)
        return cast(T, _loaded[key][1])


def _version(value: object) -> tuple[int, int] | None:
    if isinstance(value, str | os.PathLike) and value not in CATALOG:
        with contextlib.suppress(OSError, ValueError):  # no file: its error could show a token
            status = Path(value).stat()
            return (status.st_ino, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
    return None


class Model:
    """A loaded network, named by its catalog name or GGUF path. Threads may share it."""

    default: ClassVar[str] = ""  # the catalog name used when none is given
    role: ClassVar[str] = "a network"

    def __init__(
        self,
        model: StrPath | None = None,
        *,
        threads: int | None = None,
        precision: Precision = "exact",
        device: str = "cpu",
        token: str | None = None,
    ) -> None:
        model = self.default if model is None else model
        self.name = os.fspath(model)
        listed = CATALOG.get(model) if isinstance(model, str) else None
        if listed and not self.takes(listed.task):  # before it is downloaded in vain
            raise ModelError(f"{self.name}: this {listed.task} model is not {self.role}")
        path = locate(model, token=token)
        try:
            self.network = Network(path, threads=threads, precision=precision, device=device)
        except ModelError as error:
            if listed:
                cure = f"`voice-detect models pull --force {self.name}` gets a new copy"
            elif path.suffix.lower() != ".gguf":
                cure = "`voice-detect convert` makes a model from a checkpoint"
            else:
                raise
            raise ModelError(f"{error}; {cure}") from None
        self.entry: Entry | None = entry_for(self.network)
        if not self.fits(self.network):
            architecture = self.network.architecture
            self.close()
            raise ModelError(f"{self.name}: this {architecture} model is not {self.role}")
        reference = model if listed else str(path.absolute())
        options: dict[str, object] = {"threads": threads, "precision": precision, "device": device}
        self._reference = (type(self), reference, options, self.network.identity)

    @classmethod
    def takes(cls, task: str) -> bool:
        """Whether catalogued models for this task can play this class's role."""
        return task == CATALOG[cls.default].task if cls.default else task != "plda"

    @staticmethod
    def fits(network: Network) -> bool:
        """Whether the network can play this class's role."""
        return True

    def close(self) -> None:
        """Frees the weights. Any later use is an error."""
        self.network.close()
        for key, (_, model) in list(_loaded.items()):
            if model is self:
                _loaded.pop(key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the name and options, never the weights or the token."""
        return _restore, self._reference

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


def _restore(kind: type[Model], reference: str, options: dict[str, Any], identity: str) -> Model:
    model = load_once(kind, reference, **options)
    if model.network.identity != identity:
        raise ModelError(f"{reference}: these are not the weights that were pickled")
    return model
