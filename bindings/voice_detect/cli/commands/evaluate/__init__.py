"""The commands that measure on, and fit to, the user's own data."""

import click

from .speakers import calibrate, verification
from .turns import diarization, tune

__all__ = ["calibrate", "evaluate", "tune"]


@click.group(commands=[verification, diarization])
def evaluate() -> None:
    """Measure error rates on your own data."""
