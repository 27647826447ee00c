"""The model store: a folder of converted models, filled from their publishers on first use.

This module is on every command's path, so downloading and converting are imported only when needed.
"""

import os
from pathlib import Path

from ..errors import ModelError
from .catalog import CATALOG, Entry

__all__ = ["find_entry", "folder", "is_stored", "locate", "stored_path"]


def folder() -> Path:
    """VOICE_DETECT_MODELS, or else the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get("VOICE_DETECT_MODELS"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("voice-detect", appauthor=False) / "models"


def stored_path(entry: Entry) -> Path:
    return folder() / entry.file_name


def find_entry(name: str) -> Entry:
    if name not in CATALOG:
        raise ModelError(f"{name}: no such model; the models are {', '.join(CATALOG)}")
    return CATALOG[name]


def is_stored(name: str) -> bool:
    return os.path.isfile(stored_path(find_entry(name)))  # noqa: PTH113 (False if unreadable)


def locate(model: str | os.PathLike[str], *, token: str | None = None) -> Path:
    """The file of a catalogued model, downloaded if it is not stored yet, or a GGUF's own path.

    A catalog name wins over a file of the same name; write `./name` for the file.
    """
    if isinstance(model, str) and model in CATALOG:
        if not is_stored(model):
            from .install import pull

            pull(CATALOG[model], token=token)
        return stored_path(CATALOG[model])
    if not os.path.isfile(model):  # noqa: PTH113
        raise ModelError(f"{model}: no such file or model; the models are {', '.join(CATALOG)}")
    return Path(model)
