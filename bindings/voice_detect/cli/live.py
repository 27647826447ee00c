"""`diarize --live`: a line for each stretch as it becomes final, and the result at the end."""

import contextlib
import functools
import signal
import threading
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import click

from ..audio import microphone
from ..batch.linking import open_voices
from ..diarization.diarizer import Diarizer
from ..diarization.live import LATENCY, LEAST_LATENCY, MOST_LATENCY, DiarizationStream
from ..errors import CancelledError
from ..formats.document import clock
from ..results import Turn
from . import options
from .console import echo, echo_json, printable
from .outputs import Choice, Outputs

_NOT_LIVE = ["speech", "link", "transcribe", "whisper", "transcript", "resume", "scheduler"]
_FOR_FILES = ["exclusive", "min_gap", "embeddings"]


def live_options(command: options.Command) -> options.Command:
    """Adds FILE and the live options. It stands last, so that it is given the others gathered."""

    @click.argument("files", nargs=-1, metavar="FILE...")
    @click.option("--live", is_flag=True, help="Print each stretch of speech as it is heard.")
    @click.option("--microphone", "records", is_flag=True, help="--live, from the default input.")
    @click.option(
        "--latency",
        type=click.FloatRange(LEAST_LATENCY, MOST_LATENCY),
        default=LATENCY,
        show_default=True,
        metavar="SECONDS",
        help="The longest wait for a live label.",
    )
    @functools.wraps(command)
    def choose(
        files: tuple[str, ...], live: bool, records: bool, latency: float, **rest: Any
    ) -> None:
        if not (files or records):
            raise click.UsageError("Missing argument 'FILE...'.")
        if not (live or records):
            _refuse(["latency"], "is for --live")
            command(files=files, **rest)
            return
        if len(files) + records > 1:
            raise click.UsageError("--live takes one input: a file, - or --microphone")
        _refuse(_NOT_LIVE, "does not go with --live")
        _refuse(["channels", "tracks", "encoding"] * records, "does not go with --microphone")
        _run(files[0] if files else None, latency, **rest)

    return choose


def _refuse(names: list[str], why: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names and source is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[0]} {why}")


def _run(
    file: str | None,
    latency: float,
    *,
    choice: Choice,
    hints: dict[str, Any],
    exclusive: bool,
    per_channel: bool | None,
    voices: str | None,
    threshold: float | None,
    embeddings: bool,
    pipeline: dict[str, Any],
    reading: options.Inputs,
    runtime: dict[str, Any],
    **_: object,
) -> None:
    as_json = choice.as_json or (not choice.outputs and "json" in choice.formats)
    if not choice.outputs:
        _refuse(_FOR_FILES, "shapes the result of --live, which needs -o")
        if list(choice.formats) not in ([], ["text"], ["json"]):
            raise click.UsageError("--live prints text or json; other formats need -o")
    if threshold is not None and voices is None:
        raise click.UsageError("--threshold is for --voices; see --cluster-distance")
    if per_channel:
        _refuse(["channels"], "does not go with --per-channel")
    name, models = file or microphone.NAME, ("model", "segmentation", "settings")
    outputs = Outputs(
        replace(choice, as_json=False, formats=choice.formats[: -1 if choice.as_json else None]),
        [name],
        keep=filter(None, (voices, *map(pipeline.get, models))),
        embeddings=embeddings,
    )
    with Diarizer(**pipeline, **runtime) as diarizer, contextlib.ExitStack() as stack:
        known, stop = open_voices(voices, diarizer, threshold), threading.Event()
        hints |= {"latency": latency, "voices": known, "per_channel": bool(per_channel)}
        if file is None:
            rate, blocks = stack.enter_context(microphone.record(2 if per_channel else 1))
            stream = diarizer.stream(sample_rate=rate, cancel=stop, **hints)
            turns: Iterator[Turn] = (turn for block in blocks for turn in stream.feed(block))
        else:
            stream = diarizer.stream(cancel=stop, **hints)
            turns = stream.listen(*reading.clips([file]))
        stack.enter_context(_stopping(stop))
        try:
            _print(_until_cancelled(turns, stream), stream, as_json)
        finally:  # whatever ends it, what was heard cannot be played again
            if choice.outputs and (result := stream.result()).duration:
                with outputs:
                    outputs.write(0, replace(result, file=name), exclusive=exclusive)


@contextlib.contextmanager
def _stopping(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C sets `stop`, so that no step is cut in two. A second one interrupts as usual."""

    def handle(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, before[number])

    numbers: tuple[int, ...] = signal.SIGINT, signal.SIGTERM
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _until_cancelled(turns: Iterator[Turn], stream: DiarizationStream) -> Iterator[Turn]:
    with contextlib.suppress(CancelledError):
        yield from turns
    yield from stream.finish()


def _print(turns: Iterator[Turn], stream: DiarizationStream, as_json: bool) -> None:
    def show(record: dict[str, Any], line: str) -> None:
        echo_json(record) if as_json else echo(printable(line))

    told: dict[str, str] = {}
    for turn in turns:
        show(asdict(turn), f"{clock(turn.start)}  {clock(turn.end)}  {turn.speaker}")
        aliases = stream.aliases
        for old, new in sorted(aliases.items() - told.items()):
            show({"alias": old, "speaker": new}, f"# {old} is {new}")
        told = aliases
