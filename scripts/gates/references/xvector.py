"""SpeechBrain's x-vector. Its pooling adds random values below 1e-4, which are left in."""

from pathlib import Path

import torch
from speechbrain.lobes.models.Xvector import Xvector
from torch import Tensor, nn

from gates.references import seeding
from gates.references.base import Encoder
from gates.references.checkpoint import Checkpoint
from gates.references.frontends import filterbank


class Model(Encoder):
    code = "SpeechBrain `Xvector`"

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        layers = checkpoint.count("blocks.") // 2  # only convolutions and norms have tensors
        convs = [f"blocks.{3 * index}.conv.weight" for index in range(layers)]
        kernels = [checkpoint.size(name, 2) for name in convs]
        dilations = checkpoint.integers("dilations", [1, 2, 3, 1, 1])
        mels = checkpoint.size(convs[0], 1)
        # Reflection needs more frames than it pads.
        self.shortest = 160 * max(k // 2 * d for k, d in zip(kernels, dilations, strict=True))
        self.front_end = filterbank(checkpoint.settings, "speechbrain", mels)
        self.network = Xvector(
            in_channels=mels,
            tdnn_blocks=layers,
            tdnn_channels=[checkpoint.size(name) for name in convs],
            tdnn_kernel_sizes=kernels,
            tdnn_dilations=dilations,
            lin_neurons=checkpoint.size(f"blocks.{3 * layers + 1}.w.weight"),
        )
        checkpoint.fill(self.network)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features)[:, 0]

    @property
    def pooling(self) -> nn.Module:
        blocks = list(self.get_submodule("network.blocks").children())
        return blocks[-2]

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        torch.manual_seed(0)
        stages = super().stages(waveform)
        return stages | {"encoder_out": stages["encoder_out"].T}  # its channels come last


def seed(path: Path) -> None:
    network = Xvector(in_channels=24)
    seeding.randomise(network)
    seeding.fit(network, seeding.speech(filterbank({}, "speechbrain", 24)), centre=(".conv",))
    torch.save(network.state_dict(), path)
