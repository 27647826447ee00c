"""The `voice-detect` command. Each subcommand's module is imported only when it is run."""

import contextlib
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import click

from ..errors import OutputError, VoiceDetectError, VoiceDetectWarning
from .console import FAILURE, INTERRUPTED, drop_output, is_closed_pipe, report

CLOSED_PIPE = 141  # as after SIGPIPE: the reader, such as `head`, has all that it wants

# Command: its module, and its line in --help.
COMMANDS = {
    "embed": ("embed", "Turn each clip into a speaker vector."),
    "verify": ("verify", "Say whether two clips are of the same person."),
    "diarize": ("diarize", "Find who spoke when."),
    "vad": ("diarize", "Find where speech is."),
    "edit": ("edit", "Correct a saved result, or convert it."),
    "split": ("split", "Cut recordings into clips of one speaker."),
    "cluster": ("cluster", "Group unlabelled clips by speaker."),
    "enroll": ("voices", "Add a known voice."),
    "identify": ("voices", "Name the known voice in each clip."),
    "voices": ("voices", "List or remove known voices."),
    "analyze": ("analyze", "Estimate emotion, age and gender."),
    "spoof": ("analyze", "Score speech as genuine or synthetic."),
    "evaluate": ("evaluate", "Measure error rates on your own data."),
    "calibrate": ("evaluate", "Fit a threshold to your own data."),
    "tune": ("evaluate", "Fit diarization to your own labelled recordings."),
    "models": ("models", "List, download, add or remove models."),
    "convert": ("convert", "Convert a checkpoint to GGUF."),
    "dump": ("embed", "Write the stages of one run, to compare with a reference."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if (name := f"{__name__}.commands.{COMMANDS[cmd_name][0]}") not in sys.modules:
            gc.disable()  # modules hold no garbage; looking for it slows the start and the exit
            importlib.import_module(name)
            gc.freeze()
            gc.enable()
        command: click.Command = getattr(sys.modules[name], cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
            if getattr(sys, name) is None:  # the caller closed it
                setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
        with _one_line_errors():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> None:
        # The networks use the cores. BLAS threads would only spin beside them, and slow the start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        with _one_line_errors(), warnings.catch_warnings():
            warnings.simplefilter("always", VoiceDetectWarning)
            warnings.showwarning = lambda message, *_, **__: report(message, kind="warning")
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()


@contextlib.contextmanager
def _one_line_errors() -> Iterator[None]:
    """Exit 1 means "different speakers", so no failure may reach click or Python, which use it."""
    try:
        yield
    except (click.exceptions.Exit, click.exceptions.NoArgsIsHelpError):
        raise
    except (KeyboardInterrupt, click.Abort):
        _stop("interrupted", INTERRUPTED)
    except click.UsageError as error:
        hint = f" (see {error.ctx.command_path} --help)" if error.ctx else ""
        _stop(error.format_message() + hint)
    except (VoiceDetectError, click.ClickException) as error:
        if isinstance(error.__context__, BrokenPipeError) and isinstance(error, OutputError):
            _stop(None, CLOSED_PIPE)  # -o /dev/stdout
        _stop(error)
    except MemoryError:
        _stop("out of memory")
    except OSError as error:
        if is_closed_pipe(error):
            _stop(None, CLOSED_PIPE)
        if error.filename is None:
            _stop(OutputError(f"cannot write the output: {error.strerror or error}"))
        _stop(f"{error.filename}: {error.strerror}")
    except Exception as error:
        if sys.flags.dev_mode:
            sys.excepthook(type(error), error, error.__traceback__)
        _stop(f"internal error: {error!r}; PYTHONDEVMODE=1 shows where")


def _stop(message: object, status: int = FAILURE) -> NoReturn:
    if message is not None:
        report(message)
    try:
        sys.stdout.flush()
    except OSError:
        drop_output()
    sys.exit(status)


@click.group(
    "voice-detect", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="voice-detect")
def main() -> None:
    """Speaker embedding, verification, identification and diarization.

    Any FILE may be - for standard input. Errors exit with 2.
    """
