"""JSON and YAML configuration, read as inert data."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from ..errors import ConvertError
from .checkpoint import check_limit

MAX_CONFIG_BYTES = 1 << 18
_BESIDE = ("config.json", "preprocessor_config.json", "hyperparams.yaml", "config.yaml")


class _Loader(yaml.SafeLoader):
    """Reads `!new:module.Class {...}` and other tags as their arguments, plus a `class` key."""

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        check_limit("the size of a mapping", len(node.value), 10_000)  # merges can double it

    def tagged(self, tag: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node)
        if isinstance(node, yaml.MappingNode):
            return {"class": tag.rpartition(".")[2], **self.construct_mapping(node)}
        return node.value or {"class": tag.rpartition(".")[2]}


_Loader.add_multi_constructor("", _Loader.tagged)


def parse_yaml(text: bytes | str) -> Any:
    return yaml.load(text, _Loader)


def follow_references(value: Any, document: dict[Any, Any]) -> Any:
    """SpeechBrain's `!ref <name>`, where it names a top-level value."""
    for _ in range(8):
        match = re.fullmatch(r"<(\w+)>", value) if isinstance(value, str) else None
        if not match or match[1] not in document:
            break
        value = document[match[1]]
    return value


def read_beside(checkpoint: Path) -> dict[str, Any]:
    """The configuration files in the checkpoint's folder, by name."""
    documents = {}
    for path in filter(Path.is_file, map(checkpoint.with_name, _BESIDE)):
        check_limit(f"the size of {path.name}", path.stat().st_size, MAX_CONFIG_BYTES)
        try:
            documents[path.name] = (json.loads if path.suffix == ".json" else parse_yaml)(
                path.read_bytes()
            )
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
            raise ConvertError(f"{path.name} beside it cannot be read: {error}") from None
    return documents
