"""The one owner of networks. Everything else holds references, which it may drop."""

import contextlib
import os
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, TypedDict, TypeVar, Unpack, cast

from ..arguments import checked
from ..audio import Reading
from ..errors import ModelError
from ..files import StrPath
from ..native import Network, Precision
from ..native.library import UnsupportedError
from ..scoring.embeddings import ModelIdentity
from ..store import entry_for, locate
from ..store.catalog import CATALOG, ModelInfo

M = TypeVar("M", bound="Model")
H = TypeVar("H", bound="Holder")


class Runtime(TypedDict, total=False):
    """How to load and run networks. A model that is already loaded keeps its own."""

    threads: int | None  # by default, all that the process may use
    precision: Precision  # by default the best that the device passes; for diarization, "int8"
    device: str  # "cpu", or a GPU back end that was built in
    token: str | None  # for a gated model on Hugging Face


class Options(Reading, Runtime, total=False):
    """The keywords of a one-call function."""


def split(options: Mapping[str, Any], bundle: Any = Reading) -> tuple[Any, Any]:
    """The keywords of one bundle, and all others."""
    others = dict(options)
    return {key: others.pop(key) for key in bundle.__optional_keys__ & others.keys()}, others


Place = tuple[Path, str, str]  # a file, a precision and a device

_live: weakref.WeakValueDictionary[object, Network] = weakref.WeakValueDictionary()
_kept: dict[Place, Network] = {}
_locks: dict[Place, threading.Lock] = {}  # one for each, so that no load waits for another
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)  # the threads that held them are gone


def _obtain(path: Path, precision: Precision | None, device: str) -> tuple[Place, Network]:
    """The one network of its place, for as long as anybody holds it."""
    if precision is None:
        with contextlib.suppress(UnsupportedError):
            return _obtain(path, "exact", device)
        precision = "fast"
    place, status = (path.resolve(), precision, device), path.stat()
    version = place, status.st_ino, status.st_size, status.st_mtime_ns  # a file may be replaced
    with _locks.setdefault(place, threading.Lock()):
        if (network := _live.get(version)) is None:
            network = _live[version] = Network(path, precision=precision, device=device)
            _kept.pop(place, None)
        return place, network


class Holder:
    """Holds references to networks. Threads may share it, and it pickles without weights."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._parts: list[Holder] = []
        self._kept = self._closed = False

    def _hold(self, part: H) -> H:
        self._parts.append(keep(part) if self._kept else part)
        return part

    def _load(self, kind: type[M], model: "M | StrPath | None") -> M:
        if self._closed:
            raise ModelError(f"this {type(self).__name__} is closed")
        return self._hold(kind(model, **self._runtime))

    def _keep(self) -> None:
        self._kept = True
        for part in self._parts:
            part._keep()

    def close(self) -> None:
        """Drops its own references. A network is freed when nothing else holds it."""
        self._closed = True
        for part in self._parts:
            part.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runtime": self._runtime | {"token": None}, "_kept": True}


def keep(holder: H) -> H:
    """Keeps its networks loaded for the life of the process, as the one-call functions do."""
    holder._keep()
    return holder


class Model(Holder):
    """A reference to a network: by catalog name, by GGUF path, or shared with a loaded model."""

    default: ClassVar[str] = ""  # the catalog name used when none is given
    role: ClassVar[str] = "a network"

    @checked
    def __init__(self, model: "Model | StrPath | None" = None, **runtime: Unpack[Runtime]) -> None:
        super().__init__(runtime)
        if isinstance(model, Model):
            self.name: str = model.name
            self._address: StrPath = model._address
            self._runtime = model._runtime | {
                "threads": runtime.get("threads") or model._runtime.get("threads")
            }
            self._place: Place | None = None  # its lender decides how long the network stays
            self._shared: Network | None = model._shared
            self.entry: ModelInfo | None = model.entry
            self.origin: ModelIdentity = model.origin
            self.network: Network = model.network.share(self._runtime["threads"])
        else:
            self._address = cast(StrPath, self.default if model is None else model)
            self.name = os.fspath(self._address)
            self._open()
        if not self.fits(self.network):
            self.close()
            raise ModelError(
                f"{self.name}: this {self.network.architecture} model is not {self.role}"
            )

    def _open(self) -> None:
        listed = CATALOG.get(self._address) if isinstance(self._address, str) else None
        if listed and not self.takes(listed.task):  # before it is downloaded in vain
            raise ModelError(f"{self.name}: this {listed.task} model is not {self.role}")
        runtime = self._runtime
        path = locate(self._address, token=runtime.get("token"))
        precision, device = runtime.get("precision"), runtime.get("device", "cpu")
        try:
            self._place, self._shared = _obtain(path, precision, device)
        except ModelError as error:
            if listed:
                cure = f"after `voice-detect models remove {self.name}`, a new copy is downloaded"
            elif path.suffix.lower() != ".gguf":
                cure = "`voice-detect convert` makes a model from a checkpoint"
            else:
                raise
            raise ModelError(f"{error}; {cure}") from None
        self.network = self._shared.share(runtime.get("threads"))
        self.entry = entry_for(self.network)
        known_as = self.entry.name if self.entry else f"{Path(self.name).stem}.gguf"
        self.origin = ModelIdentity(known_as, self.network.identity)
        if not listed:
            self._address = path.absolute()

    @classmethod
    def takes(cls, task: str) -> bool:
        """Whether catalogued models for this task can play this class's role."""
        return task == CATALOG[cls.default].task if cls.default else task != "plda"

    @staticmethod
    def fits(network: Network) -> bool:
        """Whether the network can play this class's role."""
        return True

    def _keep(self) -> None:
        super()._keep()
        if self._place and self._shared:
            _kept[self._place] = self._shared

    def close(self) -> None:
        super().close()
        self.network.close()
        self._shared = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | dict.fromkeys(["entry", "network", "_shared", "_place"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()
        if self.network.identity != state["origin"].identity:
            raise ModelError(f"{self._address}: these are not the weights that were pickled")
        self._keep()  # a worker is sent the same model with every task

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"
