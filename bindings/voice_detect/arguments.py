"""Holding the public calls to their own annotations, so that a wrong type gets a clear error."""

import functools
import numbers
import os
import threading
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeVar, Unpack, get_args

import numpy as np

from .errors import InputError

P = typing.ParamSpec("P")
T = TypeVar("T")

# What passes for each annotation, and its name in a message.
_KINDS: dict[Any, tuple[Any, str]] = {
    bool: (numbers.Integral | np.bool_, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
    os.PathLike: (os.PathLike, "a path"),
    Callable: (Callable, "a function"),
    Mapping: (Mapping, "a mapping"),
    Iterable: (Iterable, "a list"),
    Sequence: (Iterable, "a list"),
    threading.Event: (object, "an event"),  # that of multiprocessing or Dask does as well
    type(None): (type(None), "None"),
}


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Refuses an argument that its annotation rules out. What a container holds is not checked."""
    code = function.__code__

    @functools.wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        hints = _hints(function)
        names = code.co_varnames[: code.co_argcount]
        for name, value in (*zip(names, args, strict=False), *keywords.items()):
            if name in hints and not _fits(value, hints[name]):
                is_choice = typing.get_origin(hints[name][0]) is Literal
                given = repr(value) if is_choice else type(value).__name__
                raise InputError(f"{name} takes {_describe(hints[name])}, not {given}")
        if unknown := keywords.keys() - hints.keys() - {*names}:
            raise TypeError(f"{function.__qualname__}() has no keyword {min(unknown)!r}")
        return function(*args, **keywords)

    return call


@functools.cache
def _hints(function: Callable[..., object]) -> dict[str, tuple[Any, ...]]:
    """The alternatives for each argument, with the keywords of `**options` spelled out."""
    hints: dict[str, Any] = {}
    for name, hint in typing.get_type_hints(function).items():
        spread = typing.get_origin(hint) is Unpack
        hints |= typing.get_type_hints(get_args(hint)[0]) if spread else {name: hint}
    unions = typing.Union, types.UnionType
    return {k: get_args(h) if typing.get_origin(h) in unions else (h,) for k, h in hints.items()}


def _fits(value: object, hints: tuple[Any, ...]) -> bool:
    for hint in hints:
        kind = typing.get_origin(hint) or hint
        if kind is Literal:
            if isinstance(value, str) and value in get_args(hint):
                return True
        # Audio and vectors, which are protocols, are checked by the code that reads them.
        elif Protocol in kind.__bases__ or isinstance(value, _KINDS.get(kind, [kind])[0]):
            return True
    return False


def _describe(hints: tuple[Any, ...]) -> str:
    words: list[str] = []
    for hint in hints:
        kind = typing.get_origin(hint) or hint
        if kind is Literal:
            words += map(repr, get_args(hint))
        else:
            words.append(_KINDS[kind][1] if kind in _KINDS else kind.__name__)
    *first, last = dict.fromkeys(words)
    return f"{', '.join(first)} or {last}" if first else last
