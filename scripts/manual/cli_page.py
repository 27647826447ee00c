"""The command line's reference, from its click objects."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from voice_detect.cli import main

SHARED_BY = 4  # commands; an option that is the same in so many is described once


def paragraphs() -> Iterator[str]:
    commands = list(_commands(click.Context(main, info_name="voice-detect")))
    uses = Counter(row for context in commands for row in _options(context))
    usual = {row[0]: row for row, _ in reversed(uses.most_common())}  # each option's commonest help
    shared = sorted(row for row in usual.values() if uses[row] >= SHARED_BY)
    yield "# The command line"
    yield from _help(main)
    yield "[Running](running.md) has the exit statuses, and what goes to which stream."
    yield _table("Command", map(_summary, commands))
    yield "## Shared options"
    yield _table("Option", shared)
    for context in commands:
        yield f"## {_name(context)}"
        usage = " ".join(context.command.collect_usage_pieces(context))
        yield f"```text\n{context.command_path} {usage}\n```"
        yield from _help(context.command)
        options = _options(context)
        if own := [row for row in options if row not in shared]:
            yield _table("Option", own)
        if names := [name for name, meaning in options if (name, meaning) in shared]:
            flags = (f"`{name.strip('`').split()[0].rstrip(',')}`" for name in names)
            yield f"[Shared options](#shared-options): {', '.join(flags)}."


def _commands(context: click.Context) -> Iterator[click.Context]:
    """Every command that does work, in the order of --help."""
    if not isinstance(group := context.command, click.Group):
        yield context
        return
    for name in group.list_commands(context):
        if (command := group.get_command(context, name)) and not command.hidden:
            yield from _commands(click.Context(command, context, name))


def _name(context: click.Context) -> str:
    return context.command_path.partition(" ")[2]


def _summary(context: click.Context) -> tuple[str, str]:
    name = _name(context)
    return f"[`{name}`](#{name.replace(' ', '-')})", context.command.get_short_help_str(200)


def _help(command: click.Command) -> Iterator[str]:
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        verbatim = paragraph.startswith("\b\n")  # click's mark for lines that it must not wrap
        yield f"```text\n{paragraph[2:]}\n```" if verbatim else paragraph


def _options(context: click.Context) -> list[tuple[str, str]]:
    rows = []
    for option in context.command.params:
        if isinstance(option, click.Option) and not option.hidden:
            value = "" if option.is_flag else f" {option.make_metavar(context)}"
            meaning = option.help or ""
            if option.required:
                meaning += " [required]"
            elif option.show_default:
                meaning += f" [default: {option.default}]"
            names = ", ".join([*option.opts, *option.secondary_opts])
            rows.append((f"`{names}{value}`", " ".join(meaning.split())))
    return rows


def _table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [(heading, "Meaning"), ("---", "---"), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )
