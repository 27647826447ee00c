"""The commands that measure on, and fit to, the user's own data."""

import click

from .speakers import calibrate, verification
from .turns import diarization

__all__ = ["calibrate", "evaluate"]


@click.group(commands=[verification, diarization])
def evaluate() -> None:
    """Measure error rates on your own data."""
