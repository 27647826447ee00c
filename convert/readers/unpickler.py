"""Reads a pickle as data. No name in it is imported, and nothing that it names is called."""

import pickle
from collections.abc import Callable, Iterable
from typing import IO, Any, ClassVar

from ..errors import ConvertError
from .checkpoint import MAX_NAME, check_limit

MAX_STEPS = 1_000_000  # opcodes; a tensor takes about 35

_DICTS = {
    "collections.OrderedDict",
    "collections.defaultdict",
    "lightning.fabric.utilities.data.AttributeDict",
    "lightning_fabric.utilities.data.AttributeDict",
    "pytorch_lightning.utilities.parsing.AttributeDict",
}
# What training frameworks save beside the weights. Each becomes an empty stand-in.
_IGNORED = {
    *(
        f"{module}.{name}"
        for module in ("builtins", "__builtin__")
        for name in ("set", "frozenset", "dict", "list", "int", "long", "float", "bytes")
    ),
    *(f"pyannote.audio.core.task.{name}" for name in ("Specifications", "Problem", "Resolution")),
    *(f"pathlib{part}.{kind}Path" for part in ("", "._local") for kind in ("Posix", "Windows")),
    *(f"torch.{dtype}" for dtype in ("float16", "bfloat16", "float32", "float64")),
    *(f"numpy.{core}.multiarray.scalar" for core in ("core", "_core")),
    *(f"numpy.{core}.multiarray._reconstruct" for core in ("core", "_core")),
    "_codecs.encode",
    "argparse.Namespace",
    "collections.Counter",
    "numpy.dtype",
    "numpy.ndarray",
    "omegaconf.base.ContainerMetadata",
    "omegaconf.base.Metadata",
    "omegaconf.dictconfig.DictConfig",
    "omegaconf.listconfig.ListConfig",
    "omegaconf.nodes.AnyNode",
    "pyannote.audio.core.model.Introspection",
    "torch.Size",
    "torch.device",
    "torch.torch_version.TorchVersion",
    "typing.Any",
}
_OPCODES = """
    PROTO FRAME STOP MARK POP POP_MARK GLOBAL STACK_GLOBAL BINPERSID REDUCE NEWOBJ BUILD
    MEMOIZE BINPUT LONG_BINPUT BINGET LONG_BINGET NONE NEWTRUE NEWFALSE BININT BININT1 BININT2
    LONG1 BINFLOAT BINUNICODE SHORT_BINUNICODE BINSTRING SHORT_BINSTRING BINBYTES SHORT_BINBYTES
    EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3 EMPTY_LIST APPEND APPENDS EMPTY_DICT SETITEM SETITEMS
    EMPTY_SET ADDITEMS FROZENSET
"""


class Ignored:
    """Stands in for an object that says nothing about the network."""


class _Mapping(dict[Any, Any]):
    """A dict that drops keys other than text and small numbers: hashing those has no bound."""

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            check_limit("a name's length", len(key), MAX_NAME)
        if isinstance(key, str) or (isinstance(key, int) and abs(key) < 1 << 32):
            super().__setitem__(key, value)


def _mapping(items: Any = (), *_: Any) -> _Mapping:
    mapping = _Mapping()
    while isinstance(items, list) and items:  # old pickles pass the pairs; each is used once
        key, value = items.pop()
        mapping[key] = value
    return mapping


class _Opcodes(dict[int, Callable[[Any], None]]):
    """The allowed opcodes, counted as they are looked up."""

    steps = 0

    def __getitem__(self, code: int) -> Callable[[Any], None]:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise ConvertError(f"its pickle is longer than the limit of {MAX_STEPS:,} steps")
        if code not in self:
            raise ConvertError(f"its pickle holds opcode {code:#04x}, which torch does not write")
        return super().__getitem__(code)


class Unpickler(pickle._Unpickler):
    """The pure-Python unpickler: unlike the C one, it allocates no more than it has read."""

    stack: list[Any]
    pop_mark: Callable[[], list[Any]]

    def __init__(
        self, file: IO[bytes], names: dict[str, Any], storage: Callable[[Any], Any]
    ) -> None:
        super().__init__(file, encoding="utf-8", errors="replace")
        self._names = names
        self._storage = storage
        codes: Iterable[int] = (getattr(pickle, name)[0] for name in _OPCODES.split())
        allowed = {code: pickle._Unpickler.dispatch[code] for code in codes}
        self.dispatch = _Opcodes(allowed | self._INERT)  # type: ignore[misc]

    def find_class(self, module: str, name: str) -> Any:
        qualified = f"{module}.{name}"
        if qualified in self._names:
            return self._names[qualified]
        if qualified in _DICTS:
            return _mapping
        if qualified in _IGNORED:
            return lambda *_: Ignored()
        raise ConvertError(
            f"its pickle names {qualified[:100]!r}, which is not allowed; "
            "save the tensors alone, with torch.save(model.state_dict(), ...)"
        )

    def persistent_load(self, pid: Any) -> Any:
        return self._storage(pid)

    def _call(self) -> None:
        arguments = self.stack.pop()
        if not isinstance(arguments, tuple) or len(arguments) > 64:
            raise ConvertError("its pickle is corrupt: a call has no list of arguments")
        self.stack[-1] = self.stack[-1](*arguments)

    def _drop_state(self) -> None:
        self.stack.pop()

    def _new_dict(self) -> None:
        self.stack.append(_Mapping())

    def _new_set(self) -> None:
        self.stack.append(Ignored())

    def _drop_items(self) -> None:
        self.pop_mark()

    def _frozen_set(self) -> None:
        self._drop_items()
        self._new_set()

    # These would otherwise set attributes, or hash values of the file's choosing.
    _INERT: ClassVar[dict[int, Callable[[Any], None]]] = {
        pickle.REDUCE[0]: _call,
        pickle.NEWOBJ[0]: _call,
        pickle.BUILD[0]: _drop_state,
        pickle.EMPTY_DICT[0]: _new_dict,
        pickle.EMPTY_SET[0]: _new_set,
        pickle.ADDITEMS[0]: _drop_items,
        pickle.FROZENSET[0]: _frozen_set,
    }
