"""A checkpoint as torch reads it, so that a fault in our converter cannot reach the baselines."""

import io
import re
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import yaml
from safetensors.torch import load_file
from torch import Tensor, nn


class _Inert:
    """Stands in for the classes that training code pickles beside the tensors."""

    def __init__(self, *arguments: object) -> None: ...


def _read_nemo(path: Path) -> dict[str, Any]:
    with tarfile.open(path) as archive:
        files = {Path(member.name).name: archive.extractfile(member) for member in archive}
        config, weights = files.get("model_config.yaml"), files.get("model_weights.ckpt")
        if not (config and weights):
            raise ValueError(f"{path}: lacks model_config.yaml or model_weights.ckpt")
        state = torch.load(io.BytesIO(weights.read()), map_location="cpu", weights_only=True)
        return {"model_config": yaml.safe_load(config), "state_dict": state}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    state: dict[str, Tensor]
    extras: dict[str, Any]  # whatever is stored beside `state_dict`
    settings: Mapping[str, str]  # what the tensors do not show, under `convert --set`'s keys

    @classmethod
    def read(cls, path: Path, settings: Mapping[str, str]) -> Self:
        if path.suffix == ".onnx":
            raise ValueError(f"{path}: a reference needs the torch checkpoint, not an export")
        if path.suffix == ".safetensors":
            extras: dict[str, Any] = load_file(path)
        elif path.suffix == ".nemo":
            extras = _read_nemo(path)
        else:
            foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            with torch.serialization.safe_globals([(_Inert, name) for name in foreign]):
                extras = torch.load(path, map_location="cpu", weights_only=True)
        state = extras.get("state_dict", extras)
        state = {name.removeprefix("module."): tensor for name, tensor in state.items()}
        return cls(path, state, extras, settings)

    def under(self, prefix: str) -> Self:
        state = {name.removeprefix(prefix): tensor for name, tensor in self.state.items()}
        return type(self)(self.path, state, self.extras, self.settings)

    def size(self, name: str, axis: int = 0) -> int:
        return self.state[name].shape[axis]

    def count(self, prefix: str) -> int:
        """How many numbered children follow `prefix`, such as "layer1."."""
        pattern = re.compile(re.escape(prefix) + r"(\d+)")
        return len({match[1] for name in self.state if (match := pattern.match(name))})

    def integers(self, key: str, default: list[int]) -> list[int]:
        return [int(n) for n in re.findall(r"\d+", self.settings.get(key, ""))] or default

    def fill(self, network: nn.Module) -> None:
        """Load every tensor that the network has. The file's others served training only."""
        missing = network.load_state_dict(self.state, strict=False).missing_keys
        training_only = ("num_batches_tracked", "masked_spec_embed")
        if missing := [name for name in missing if not name.endswith(training_only)]:
            raise ValueError(f"{self.path}: lacks {', '.join(missing[:5])}")
