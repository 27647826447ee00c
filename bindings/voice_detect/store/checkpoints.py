"""The converter as the package offers it: aware of the catalog, and with the package's errors."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..arguments import checked
from ..audio.guard import check_outputs
from ..convert import Conversion, ConvertError, TensorInfo, convert, inspect
from ..errors import ModelError, OutputError
from ..files import StrPath, cause, is_stream
from ..native import Network
from .install import published_as, published_metadata, sha256_of

__all__ = ["Conversion", "TensorInfo", "convert_checkpoint", "inspect_checkpoint"]


@checked
def convert_checkpoint(
    checkpoint: StrPath, output: StrPath, *, settings: Mapping[str, Any] | None = None
) -> Conversion:
    """Converts a checkpoint of any known architecture to a GGUF file.

    What its tensors do not show comes from `settings`, else from configuration files beside it,
    else from the architecture's usual values; the result lists the last two kinds. Only a
    catalogued file, converted without `settings`, gets a licence and thresholds.
    """
    path, target = Path(checkpoint), Path(output)
    check_outputs([target], [path])
    if is_stream(target):
        raise OutputError(f"{output}: a model can only be written to a regular file")
    digest = sha256_of(path)
    published = None
    if found := published_as(digest):
        entry, source = found
        published = None if settings else published_metadata(entry)
        settings = {**source.settings, **(settings or {})}
    try:
        result = convert(
            path,
            target.resolve(),
            settings=settings,
            published=published,
            sha256=digest,
            check=None if published else _load,
        )
    except ConvertError as error:
        raise ModelError(f"{checkpoint}: {error}") from None
    except OSError as error:
        raise OutputError(f"{output}: cannot write: {cause(error)}") from None
    return replace(result, path=target, assumed={} if published else result.assumed)


@checked
def inspect_checkpoint(checkpoint: StrPath) -> list[TensorInfo]:
    """The name, type and shape of each tensor, whatever the architecture."""
    try:
        return inspect(Path(checkpoint))
    except ConvertError as error:
        raise ModelError(f"{checkpoint}: {error}") from None


def _load(gguf: Path) -> None:
    """The library has the last word on which sizes and settings it can run."""
    try:
        Network(gguf, threads=1).close()
    except ModelError as error:
        raise ConvertError(str(error).removeprefix(f"{gguf}: ")) from None
