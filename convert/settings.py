"""What the tensors do not show: given by the user, else configured, else assumed."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar, cast

from .errors import ConvertError
from .readers import parsing
from .readers.checkpoint import check_limit
from .readers.config import MAX_CONFIG_VALUES, follow_references, parse_yaml

Value = bool | int | float | str | list[int]
Metadata = dict[str, Value]
T = TypeVar("T", bool, int, float, str, list[int])

_MAX_NUMBER = 1 << 24
_MAX_DEPTH = 6
_KINDS = {
    bool: "true or false",
    int: "a whole number, 0 or more",
    float: "a number, 0 or more",
    str: "text",
    list: "a list of whole numbers above 0, as in 1,2,3",
}


class Settings:
    def __init__(self, given: Mapping[str, Any], documents: Mapping[str, Any]) -> None:
        self.documents = documents  # parsed configuration, by file name or key in the checkpoint
        self.assumed: Metadata = {}
        self.configured: Metadata = {}
        self._given = given
        self._known: set[str] = set()
        self._offered: list[str] = []
        self._entries: list[tuple[str, Any]] = []
        for source, document in documents.items():
            for entry in _flatten(f"{source}: ", document, document, _MAX_DEPTH):
                self._entries.append(entry)
                count = len(self._entries)
                check_limit(f"the number of values in {source}", count, MAX_CONFIG_VALUES)

    def get(self, key: str, default: T, *aliases: str, choices: Collection[T] = ()) -> T:
        """A setting of the default's type. Configuration names it by an alias, else by its key.

        An alias is the end of a dotted path: `fbank_args.frame_shift` or just `frame_shift`.
        """
        self._offered.append(key)
        value, stated = self._choose(key, default, aliases, choices)
        if key not in self._given:
            (self.configured if stated else self.assumed)[key] = value
        return value

    def require(self, key: str, value: T, *aliases: str) -> None:
        """Refuses any other value, since only this one can be honoured."""
        self._choose(key, value, aliases, [value])

    def find(self, *aliases: str) -> dict[str, Any]:
        """The configured values under these names as they were written, by their origin."""
        endings = tuple(before + alias for alias in aliases for before in ". ")
        stated = (entry for entry in self._entries if entry[1] is not None)  # null: the default
        return {path: value for path, value in stated if path.endswith(endings)}

    def derive(self, alias: str, value: Value) -> None:
        """Adds a value that was worked out from the configuration, for `get` to find."""
        self._entries.append((f"configuration: {alias}", value))

    def refuse_unknown(self) -> None:
        if unknown := [key for key in self._given if key not in self._known]:
            raise ConvertError(
                f"it has no setting {unknown[0]!r}; its settings are {', '.join(self._offered)}"
            )

    def _choose(
        self, key: str, default: T, aliases: tuple[str, ...], choices: Collection[T]
    ) -> tuple[T, bool]:
        self._known.add(key)
        if key in self._given:
            found = {f"--set {key}": self._given[key]}
        else:
            found = self.find(*aliases or [key])
        values = {origin: _typed(origin, raw, default) for origin, raw in found.items()}
        origin, value = next(iter(values.items()), (key, default))
        for other, rival in values.items():
            if rival != value:
                raise ConvertError(f"{origin} and {other} disagree; choose with --set {key}=...")
        if choices and value not in choices:
            supported = " or ".join(map(show, choices))
            raise ConvertError(
                f"{origin} is {show(value)[:100]}, but only {supported} is supported"
            )
        return value, bool(found)


def show(value: Value) -> str:
    """A value as --set takes it."""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flatten(path: str, node: Any, document: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict) and depth:
        for key, child in node.items():
            name = path + (key[:100] if isinstance(key, str) else "?")
            yield name, follow_references(child, document)
            yield from _flatten(f"{name}.", child, document, depth - 1)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _MAX_NUMBER


def _typed(origin: str, raw: Any, default: T) -> T:
    value = raw
    if isinstance(raw, str) and not isinstance(default, str) and len(raw) < 1000:
        with suppress(ConvertError), parsing():
            if isinstance(default, list):
                value = [int(part) for part in raw.strip("[]() ").split(",")]
            else:
                value = parse_yaml(raw) if isinstance(default, bool) else float(raw)
    if isinstance(default, list):
        fits = isinstance(value, list | tuple) and 0 < len(value) < 1000
        fits = fits and all(type(item) is int and 0 < item <= _MAX_NUMBER for item in value)
    elif isinstance(default, bool):
        fits = isinstance(value, int) and value in (0, 1)
    elif isinstance(default, str):
        fits = isinstance(value, str)
    else:
        fits = _is_number(value) and value >= 0 and type(default)(value) == value
    if not fits:
        raise ConvertError(f"{origin} must be {_KINDS[type(default)]}")
    return cast(T, type(default)(value))  # type: ignore[redundant-cast]
