"""The process of one command."""

import atexit
import os

from . import main
from .console import FAILURE


def run() -> None:
    """Ends without taking the modules apart, which would take a tenth of a quick command's time."""
    status = FAILURE
    atexit.register(lambda: os._exit(status))  # the first, so it runs after all others
    try:
        main(prog_name="voice-detect")  # it has flushed the output
    except SystemExit as stop:
        status = int(stop.code or 0)


if __name__ == "__main__":
    run()
