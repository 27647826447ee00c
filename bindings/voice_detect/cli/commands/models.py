"""`voice-detect models`: the store."""

from collections.abc import Callable, Iterable

import click

from ...errors import ModelError
from ...store import folder, install, list_models, model_info
from ...store.catalog import DEFAULT_MODELS, ModelInfo
from ..console import Failures, echo, echo_json, printable, report

_JSON_KEYS = """name task description path url size sha256 gated license non_commercial attribution
threshold threshold_source min_seconds"""
_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object for each model."
)


@click.group()
def models() -> None:
    """List, download, add or remove models.

    They live in your cache folder, or in the folder that VOICE_DETECT_MODELS names.
    """


@models.command("list")
@_json_option
def list_(as_json: bool) -> None:
    """List the catalog, and which models are stored."""
    infos = list_models()
    if as_json:
        for info in infos:
            _echo_json(info)
        return
    rows = [("NAME", "STORED", "DOWNLOAD", "LICENCE", "DESCRIPTION")]
    for info in infos:
        notes = "".join(f" [{note}]" for note in _notes(info))
        stored = "yes" if info.path else "no"
        rows.append((info.name, stored, _megabytes(info), info.license, info.description + notes))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        echo("  ".join(map(str.ljust, row, widths)).rstrip())
    echo(f"\nFolder: {printable(folder())}")


@models.command()
@click.argument("name")
@_json_option
def info(name: str, as_json: bool) -> None:
    """Show a model's source, pin, licence and threshold."""
    model = model_info(name)
    if as_json:
        _echo_json(model)
        return
    fields = {
        "name": model.name,
        "description": "; ".join([model.description, *_notes(model)]),
        "stored": printable(model.path or f"no; `voice-detect models pull {name}` gets it"),
        "source": f"{model.url} ({_megabytes(model)})",
        "sha256": model.sha256 or "not known; pinned by the publisher's tag alone",
    }
    if model.task == "encoder":
        fields["threshold"] = (
            "none; give one with --threshold, or fit one with `voice-detect calibrate`"
            if model.threshold is None
            else f"{model.threshold:g}: {model.threshold_source}"
        )
        if model.min_seconds:
            fields["minimum"] = f"{model.min_seconds:g} s of speech for a verdict"
    fields |= {"licence": model.license, "attribution": model.attribution}
    for label, value in fields.items():
        echo(f"{label + ':':13}{value}")


@models.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--force", is_flag=True, help="Download again what is already stored.")
@_json_option
def pull(names: tuple[str, ...], force: bool, as_json: bool) -> None:
    """Download models; with no NAME, all that embed, verify, diarize and vad need.

    A gated model needs a token: HF_TOKEN, or the one that `hf auth login` saved.
    """
    known = [model_info(name).name for name in names or DEFAULT_MODELS]
    _store_each(known, lambda name: install.pull_models(name, force=force), as_json)


@models.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_json_option
def add(files: tuple[str, ...], as_json: bool) -> None:
    """Store publishers' files that you fetched yourself. Each is recognised by its SHA-256."""
    _store_each(files, install.add_models, as_json)


@models.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@_json_option
def remove(names: tuple[str, ...], as_json: bool) -> None:
    """Delete stored models."""
    removed = install.remove_models(*names)
    for name in names:
        if as_json:
            echo_json({"name": name, "removed": name in removed})
        elif name in removed:
            echo(f"{name}: removed")
        else:
            report(f"{name} was not stored", kind="warning")


def _store_each(
    items: Iterable[str], store: Callable[[str], list[ModelInfo]], as_json: bool
) -> None:
    with Failures() as failures:
        for item in items:
            try:
                [model] = store(item)
            except ModelError as error:
                failures.add(error)
                continue
            if as_json:
                _echo_json(model)
            else:
                echo(f"{model.name}: {printable(model.path)}")


def _echo_json(model: ModelInfo) -> None:
    fields = {name: getattr(model, name) for name in _JSON_KEYS.split()}
    echo_json(fields | {"path": model.path and str(model.path)})


def _megabytes(model: ModelInfo) -> str:
    return f"{model.size / 1e6:.{0 if model.size > 1e6 else 1}f} MB"


def _notes(model: ModelInfo) -> list[str]:
    notes = {
        "gated": model.gated,
        "non-commercial": model.non_commercial,
        "not pinned by hash": model.sha256 is None,
    }
    return [note for note, applies in notes.items() if applies]
