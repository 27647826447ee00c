"""The Python forms of `voice-detect models`."""

from dataclasses import dataclass
from pathlib import Path

from ..arguments import checked
from ..files import StrPath
from . import find_entry, is_stored, stored_path
from .catalog import CATALOG, DEFAULT_MODELS


@dataclass(frozen=True)
class ModelInfo:
    name: str
    task: str
    description: str
    path: Path | None  # None until it is stored
    size: int  # bytes of the download, at most
    sha256: str | None  # None: not pinned by hash
    gated: bool
    license: str
    non_commercial: bool
    attribution: str
    threshold: float | None
    threshold_source: str | None
    min_seconds: float  # of speech, for a verdict
    cluster_distance: float | None

    @property
    def url(self) -> str:
        return CATALOG[self.name].source.public_url


@checked
def model_info(name: str) -> ModelInfo:
    """What the catalog says of a model, and where it is stored. Downloads nothing."""
    entry = find_entry(name)
    source = entry.source
    return ModelInfo(
        name=name,
        task=entry.task,
        description=entry.description,
        path=stored_path(entry) if is_stored(name) else None,
        size=source.size,
        sha256=source.sha256,
        gated=source.gated,
        license=entry.license,
        non_commercial=entry.non_commercial,
        attribution=entry.attribution,
        threshold=entry.threshold,
        threshold_source=entry.threshold_source,
        min_seconds=entry.min_seconds,
        cluster_distance=entry.cluster_distance,
    )


def list_models() -> list[ModelInfo]:
    return [model_info(name) for name in CATALOG]


@checked
def pull_models(*names: str, token: str | None = None, force: bool = False) -> list[ModelInfo]:
    """Downloads the models not yet stored; with no names, those that the defaults need.

    `force` downloads stored ones again; each is replaced only once its new copy is verified.
    """
    entries = [find_entry(name) for name in names or DEFAULT_MODELS]
    for entry in entries:
        if force or not is_stored(entry.name):
            from .install import pull

            pull(entry, token=token, force=force)
    return [model_info(entry.name) for entry in entries]


def add_models(*files: StrPath) -> list[ModelInfo]:
    """Stores publishers' files that were fetched by hand. Each is recognised by its SHA-256."""
    from .install import add

    return [model_info(add(Path(file)).name) for file in files]


def remove_models(*names: str) -> list[str]:
    """Deletes stored models, and returns the names of those that were there."""
    from .install import remove

    entries = [find_entry(name) for name in names]
    return [entry.name for entry in entries if remove(entry)]
