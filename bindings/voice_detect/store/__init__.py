"""The model store: a folder of converted models, filled from their publishers on first use.

This module is on every command's path, so downloading and converting are imported only when needed.
"""

import os
from pathlib import Path

from ..arguments import checked
from ..errors import ModelError
from ..files import StrPath
from ..native import Network
from .catalog import CATALOG, ModelInfo, folder, stored_path

__all__ = ["entry_for", "folder", "is_stored", "list_models", "locate", "model_info", "stored_path"]


@checked
def model_info(name: str) -> ModelInfo:
    """What the catalog says of a model, and where it is stored. Downloads nothing."""
    if name not in CATALOG:
        raise ModelError(f"{name}: no such model; the models are {', '.join(CATALOG)}")
    return CATALOG[name]


def list_models() -> list[ModelInfo]:
    return list(CATALOG.values())


def is_stored(name: str) -> bool:
    return model_info(name).path is not None


def locate(model: StrPath, *, token: str | None = None) -> Path:
    """The file of a catalogued model, downloaded if it is not stored yet, or a GGUF's own path.

    A catalog name wins over a file of the same name; write `./name` for the file.
    """
    if isinstance(model, str) and model in CATALOG:
        if not is_stored(model):
            from .install import pull

            pull(CATALOG[model], token=token)
        return stored_path(CATALOG[model])
    if not os.path.isfile(model):  # noqa: PTH113 (False if unreadable)
        raise ModelError(f"{model}: no such file or model; the models are {', '.join(CATALOG)}")
    return Path(model)


def entry_for(network: Network) -> ModelInfo | None:
    """The model that a loaded GGUF was converted from, wherever the file now lies."""
    entry = CATALOG.get(network.text("voice_detect.catalog") or "")
    pins = (None, network.text("voice_detect.source_sha256"))
    return entry if entry and any(source.sha256 in pins for source in entry.sources) else None
