"""AASIST, from a checkout of clovaai/aasist."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from gates.clips import SYNTHETIC, Array, Clip
from gates.references.base import Reference, output_of
from gates.references.checkpoint import Checkpoint
from models import AASIST

WINDOW = 64600
_OPTIONS = {
    "pool_ratios": ("spectral_ratio", "temporal_ratio", "branch_ratio"),
    "temperatures": ("spectral_temperature", "temporal_temperature", "branch_temperature"),
}


class Detector(Reference):
    """One window in; its last map and its two logits out."""

    shortest = longest = WINDOW

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.network(features)[1]
        return logits

    def clips(self, recordings: Sequence[Array]) -> list[Clip]:
        speech = [Clip("speech", WINDOW, first) for first in range(len(recordings))]
        return speech + [Clip(kind, WINDOW) for kind in ("soft", "paused", *SYNTHETIC)]


def published_config(name: str) -> dict[str, Any]:
    path = Path(AASIST.__file__).parents[1] / "config" / f"{name}.conf"
    return dict(json.loads(path.read_text())["model_config"])


class Model(Detector):
    code = "clovaai/aasist `AASIST.Model`"

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        widths = [checkpoint.size(f"encoder.{index}.0.conv1.weight") for index in range(4)]
        config = published_config("AASIST-L" if checkpoint.size("master1", 2) == 24 else "AASIST")
        config["filts"][1:] = zip([1, *widths], widths, strict=False)
        config["filts"][0] = int(checkpoint.settings.get("sinc_filters", config["filts"][0]))
        config["first_conv"] = int(checkpoint.settings.get("sinc_taps", config["first_conv"]))
        config["gat_dims"] = [
            checkpoint.size("master1", 2),
            checkpoint.size("pool_hS1.proj.weight", 1),
        ]
        for option, keys in _OPTIONS.items():
            for index, key in enumerate(keys):
                config[option][index] = float(checkpoint.settings.get(key, config[option][index]))
        self.network = AASIST.Model(config)
        checkpoint.fill(self.network)

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        with output_of(self.get_submodule("network.encoder")) as maps:
            logits = self(waveform)[0]
        return {"encoder_out": maps[0][0].flatten(0, 1), "logits": logits}
