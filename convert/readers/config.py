"""JSON and YAML configuration, read as inert data."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from ..errors import ConvertError
from .checkpoint import check_limit

# Room for the labels of the training speakers, some 16,000 for TitaNet, several times over.
MAX_CONFIG_BYTES = 4 << 20
MAX_CONFIG_VALUES = 100_000
_MAX_SCALAR = 1 << 14  # characters; a base-60 number takes quadratic time
_BESIDE = (
    "config.json",  # transformers
    "preprocessor_config.json",
    "processor_config.json",  # where a whole processor saves the same values
    "hyperparams.yaml",  # SpeechBrain
    "config.yaml",  # WeSpeaker, 3D-Speaker
)


class _Loader(yaml.SafeLoader):
    """Reads `!new:module.Class {...}` and other tags as their arguments, plus a `class` key."""

    nodes = entries = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self.nodes += 1
        check_limit("the number of values in its YAML", self.nodes, MAX_CONFIG_VALUES)
        return super().compose_node(parent, index)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        text = super().construct_scalar(node)
        check_limit("the length of a value in its YAML", len(text), _MAX_SCALAR)
        return text

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        self.entries += len(node.value)  # each `<<` merge can double a mapping
        check_limit("the number of values in its YAML", self.entries, MAX_CONFIG_VALUES)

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
        match = re.fullmatch(r"<(\w{1,100})>", value) if isinstance(value, str) else None
        if not match or match[1] not in document:
            break
        value = document[match[1]]
    return value


def read_beside(checkpoint: Path) -> dict[str, Any]:
    """The configuration files in the checkpoint's folder, by name."""
    documents = {}
    for path in filter(Path.is_file, map(checkpoint.with_name, _BESIDE)):
        parse = json.loads if path.suffix == ".json" else parse_yaml
        try:
            check_limit("its size in bytes", path.stat().st_size, MAX_CONFIG_BYTES)
            documents[path.name] = parse(path.read_bytes())
        except Exception as error:  # PyYAML passes on whatever its conversions raise
            raise ConvertError(f"{path.name} beside it cannot be read: {error!s:.300}") from None
        if not isinstance(documents[path.name], dict):
            raise ConvertError(f"{path.name} beside it holds no keys and values")
    return documents
