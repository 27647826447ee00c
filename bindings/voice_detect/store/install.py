"""Puts a publisher's file into the store: verified, converted, and only then renamed into place."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..arguments import checked
from ..errors import DownloadError, ModelError, warn
from ..files import StrPath, atomic_write
from . import model_info
from .catalog import CATALOG, DEFAULT_MODELS, ModelInfo, folder, stored_path
from .sources import Source


@checked
def pull_models(*names: str, token: str | None = None, force: bool = False) -> list[ModelInfo]:
    """Downloads the models not yet stored; with no names, those that the defaults need.

    `force` downloads stored ones again; each is replaced only once its new copy is verified.
    """
    entries = [model_info(name) for name in names or DEFAULT_MODELS]
    for entry in entries:
        if force or not entry.path:
            pull(entry, token=token, force=force)
    return entries


def add_models(*files: StrPath) -> list[ModelInfo]:
    """Stores publishers' files that were fetched by hand. Each is recognised by its SHA-256."""
    return [_add(Path(file)) for file in files]


def remove_models(*names: str) -> list[str]:
    """Deletes stored models, and returns the names of those that were there."""
    entries = list(map(model_info, names))
    stored = [entry.name for entry in entries if entry.path]
    for entry in entries:
        if entry.path or _scratch(entry).exists():  # what a killed download left goes too
            with _workspace(entry):
                stored_path(entry).unlink(missing_ok=True)
                _notice(entry).unlink(missing_ok=True)
    return stored


def pull(entry: ModelInfo, *, token: str | None = None, force: bool = False) -> None:
    from .download import download

    source = entry.source
    with _workspace(entry) as scratch:
        if entry.path and not force:
            return  # another process got there first
        _show_license(entry)
        copies = [other for other in entry.sources if other.sha256 == source.sha256]
        try:
            fetched, digest = download(copies, scratch, label=entry.name, token=token)
        except DownloadError as error:
            raise DownloadError(
                f"{entry.name}: {error}. To add it by hand, get {source.file_name} from "
                f"{source.public_url} and run `voice-detect models add {source.file_name}`"
            ) from None
        _install(entry, source, fetched, digest, scratch)


def _add(path: Path) -> ModelInfo:
    digest = sha256_of(path)
    if (found := published_as(digest, path.name)) is None:
        raise ModelError(
            f"{path}: its SHA-256 is not that of any catalogued file, so it is another model or a "
            "damaged copy; `voice-detect convert` takes checkpoints of your own"
        )
    entry, source = found
    _show_license(entry)
    with _workspace(entry) as scratch:
        _install(entry, source, path, digest, scratch)
    return entry


def sha256_of(path: Path) -> str:
    from ..convert.readers.checkpoint import MAX_BYTES

    try:
        if path.exists() and not path.is_file():
            raise ModelError(f"{path}: it is not a file; name the checkpoint itself")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise ModelError(
                f"{path}: its size, {size:,} bytes, is over the limit of {MAX_BYTES:,}"
            )
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None


def published_as(sha256: str, file_name: str | None = None) -> tuple[ModelInfo, Source] | None:
    """A file with no known hash can only be told by the name that its publisher gave it."""
    sources = [(entry, source) for entry in CATALOG.values() for source in entry.sources]
    pinned = [(entry, s) for entry, s in sources if s.sha256 == sha256]
    named = [(entry, s) for entry, s in sources if not s.sha256 and s.file_name == file_name]
    return next(iter(pinned + named), None)


def published_metadata(entry: ModelInfo) -> dict[str, str]:
    return {
        "general.name": entry.name,
        "general.license": entry.license,
        "voice_detect.attribution": entry.attribution,
        "voice_detect.catalog": entry.name,
    }


@contextmanager
def _workspace(entry: ModelInfo) -> Iterator[Path]:
    """An empty folder inside the store, and the sole right to change this model.

    The system frees the lock of a killed process, and the next holder clears what that one left.
    """
    from filelock import FileLock

    scratch = _scratch(entry)
    try:
        scratch.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(scratch.with_name(f"{entry.name}.lock")):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise ModelError(
            f"{entry.name}: cannot write to {folder()} ({error.strerror or error}); "
            "VOICE_DETECT_MODELS chooses another folder"
        ) from None


def _scratch(entry: ModelInfo) -> Path:
    return folder() / ".work" / entry.name


def _notice(entry: ModelInfo) -> Path:
    """Where the attribution of a file stands that, unlike a GGUF, cannot hold it."""
    return Path(f"{stored_path(entry)}.NOTICE")


def _install(entry: ModelInfo, source: Source, file: Path, sha256: str, scratch: Path) -> None:
    from ..convert import ConvertError, convert

    ready = scratch / stored_path(entry).name
    if entry.task == "plda":
        with atomic_write(ready) as copy:
            copy.write(file.read_bytes())
        _notice(entry).write_text(f"{entry.attribution}\n", encoding="utf-8")
    else:
        published = published_metadata(entry)
        try:
            made = convert(
                file, ready, settings=source.settings, published=published, sha256=sha256
            )
            if source.parameters not in (None, made.parameters):
                raise ConvertError("it holds another network; `voice-detect convert` takes that")
        except ConvertError as error:
            raise ModelError(f"{entry.name}: {source.file_name}: {error}") from None
    ready.replace(stored_path(entry))
    if source.sha256 is None:
        warn(f"{entry.name} is not pinned by hash; this copy's SHA-256 is {sha256}")


def _show_license(entry: ModelInfo) -> None:
    if entry.non_commercial:
        warn(f"{entry.name} is licensed under {entry.license}. {entry.attribution}")
