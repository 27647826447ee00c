"""What commands print: results to stdout; errors, warnings and progress to stderr."""

import contextlib
import errno
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import AudioError, InputError

FAILURE = 2
INTERRUPTED = 130

_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}
_KEYWORD = re.compile(r"`(\w+)=`")  # as the library's messages name an option
_HOURS = "{l_bar}{bar}| {remaining} left"
_bars: list[Any] = []  # the progress bar on screen, if any


def printable(text: object) -> str:
    """The text on one line, with nothing in it that a terminal would obey."""
    return str(text).translate(_CONTROLS)


def echo(line: str) -> None:
    """Prints a result."""
    if sys.stdout.isatty():
        _clear_bars()
    print(line, flush=True)


def is_closed_pipe(error: object) -> bool:
    """Whether the reader has left. Windows reports that as an invalid argument."""
    codes = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
    return isinstance(error, OSError) and error.errno in codes and error.filename is None


def drop_output() -> None:
    """After standard output has failed. Python would write what is left again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def echo_json(result: dict[str, Any]) -> None:
    echo(json.dumps(result, ensure_ascii=False, allow_nan=False, default=vars))


def report(message: object, *, kind: str = "error") -> None:
    with contextlib.suppress(OSError):
        _clear_bars()
        print(f"{kind}: {_KEYWORD.sub(_flag, printable(message))}", file=sys.stderr, flush=True)


def _flag(keyword: re.Match[str]) -> str:
    return "--add or --replace" if keyword[1] == "existing" else f"--{keyword[1].replace('_', '-')}"


def _clear_bars() -> None:
    for bar in _bars:
        bar.clear()


class Failures:
    """Reports each bad input and goes on; then exits with 2 if there was one.

    with Failures() as failures:
        for file in files:
            with failures.caught():
                ...
    """

    def __init__(self) -> None:
        self.count = 0

    def add(self, error: object) -> None:
        report(error)
        self.count += 1

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except (AudioError, InputError) as error:
            self.add(error)

    def __enter__(self) -> "Failures":
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None and self.count:
            sys.exit(FAILURE)


@contextlib.contextmanager
def progress_bar(
    label: str = "", *, unit: str = "file"
) -> Iterator[Callable[[float, float | None], None]]:
    """Gives a callback (done, total). The bar shows on a terminal only, after half a second.

    The unit "h" is given in seconds.
    """
    due = time.monotonic() + 0.5 if sys.stderr.isatty() else math.inf

    def update(done: float, total: float | None) -> None:
        if time.monotonic() < due:
            return
        if not _bars:
            from tqdm import tqdm

            style: dict[str, Any] = {"bar_format": _HOURS, "smoothing": 0} if unit == "h" else {}
            bar = tqdm(desc=printable(label), unit=unit, initial=int(done), leave=False, **style)
            _bars.append(bar)
        [bar] = _bars
        if unit == "h":
            bar.desc = f"{done / 3600:.2f} h of audio done"
        bar.total = None if total is None else int(max(total, done))
        bar.update(int(done) - bar.n)

    try:
        yield update
    finally:
        while _bars:
            _bars.pop().close()


def describe_score(score: float, threshold: float | None, probability: float | None) -> str:
    digits = 3
    while threshold not in (None, score) and f"{score:.{digits}f}" == f"{threshold:.{digits}f}":
        digits += 1  # until it shows on which side the score lies
    figures = {"score": score, "threshold": threshold, "probability": probability}
    return ", ".join(f"{k} {value:.{digits}f}" for k, value in figures.items() if value is not None)


def describe_speech(seconds: float, band: str) -> str:
    length = f"{seconds:.1f} s" if math.isfinite(seconds) else "of unknown length"
    return length + {"wide": "", "narrow": " (8 kHz)", "line": " (phone line)"}[band]


def json_seconds(seconds: float) -> float | None:
    return round(seconds, 3) if math.isfinite(seconds) else None
