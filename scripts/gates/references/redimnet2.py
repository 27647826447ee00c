"""ReDimNet2, from a checkout of PalabraAI/redimnet2."""

import contextlib
import io
import warnings
from pathlib import Path
from typing import Any

import torch
from redimnet2 import ReDimNet2Wrap
from torch import Tensor, nn

from gates.references import seeding
from gates.references.base import Encoder, in_default_dtype
from gates.references.checkpoint import Checkpoint
from gates.subjects import REDIMNET2_B2

warnings.filterwarnings("ignore", r".*torch\.cuda\.amp\.autocast")


def build(config: dict[str, Any]) -> nn.Module:
    with contextlib.redirect_stdout(io.StringIO()):
        network: nn.Module = ReDimNet2Wrap(**config)
    return network


class FrontEnd(nn.Module):
    def __init__(self, spec: nn.Module) -> None:
        super().__init__()
        self.spec = spec

    def forward(self, waveform: Tensor) -> Tensor:
        with in_default_dtype():
            fbank: Tensor = self.spec(waveform)
        return fbank.mT


class Model(Encoder):
    code = "PalabraAI/redimnet2 `ReDimNet2Wrap`"
    shortest = 720  # four frames, its stride in time

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network = build(checkpoint.extras["model_config"])
        checkpoint.fill(self.network)
        self.front_end = FrontEnd(self.network.get_submodule("spec"))
        self.network.spec = nn.Identity()

    @property
    def pooling(self) -> nn.Module:
        return self.get_submodule("network.pool")

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.transpose(1, 2))


def seed(path: Path) -> None:
    network = build(REDIMNET2_B2)
    seeding.randomise(network, damp=("conv_block.bn2", "pwconv1", "exp_dim_conv"))
    for name, parameter in network.named_parameters():
        if name.endswith(".w"):  # the mixes
            parameter.data.normal_()
        elif name.endswith(("stem.1.weight", "red_dim_conv.1.weight")):  # its own layer norms
            parameter.data.log_normal_(-0.3, 0.2)
    seeding.fit(network, seeding.speech(nn.Identity()), centre=("conv1pw",))
    torch.save({"model_config": REDIMNET2_B2, "state_dict": network.state_dict()}, path)
