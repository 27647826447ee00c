"""SpeechBrain's ECAPA-TDNN."""

from pathlib import Path

import torch
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from torch import Tensor, nn

from gates.references import seeding
from gates.references.base import Encoder
from gates.references.checkpoint import Checkpoint
from gates.references.frontends import filterbank


class Model(Encoder):
    code = "SpeechBrain `ECAPA_TDNN`"

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        blocks = [f"blocks.{i}" for i in range(1, checkpoint.count("blocks."))]
        first, last = "blocks.0.conv.conv.weight", "mfa.conv.conv.weight"
        outputs = [first, *(f"{block}.tdnn2.conv.conv.weight" for block in blocks), last]
        kernels = [first, *(f"{b}.res2net_block.blocks.0.conv.conv.weight" for b in blocks), last]
        kernel_sizes = [checkpoint.size(name, 2) for name in kernels]
        dilations = checkpoint.integers("dilations", [1, 2, 3, 4, 1])
        attention = "asp.tdnn.conv.conv.weight"
        mels = checkpoint.size(first, 1)
        # Reflection needs more frames than it pads.
        self.shortest = 160 * max(k // 2 * d for k, d in zip(kernel_sizes, dilations, strict=True))
        self.front_end = filterbank(checkpoint.settings, "speechbrain", mels)
        self.network = ECAPA_TDNN(
            input_size=mels,
            channels=[checkpoint.size(name) for name in outputs],
            kernel_sizes=kernel_sizes,
            dilations=dilations,
            groups=[1] * len(outputs),
            res2net_scale=checkpoint.count("blocks.1.res2net_block.blocks.") + 1,
            se_channels=checkpoint.size("blocks.1.se_block.conv1.conv.weight"),
            attention_channels=checkpoint.size(attention),
            global_context=checkpoint.size(attention, 1) > checkpoint.size(last),
            lin_neurons=checkpoint.size("fc.conv.weight"),
        )
        checkpoint.fill(self.network)

    @property
    def pooling(self) -> nn.Module:
        return self.get_submodule("network.asp")

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features)[:, 0]


def seed(path: Path, *, channels: int = 1024, dilations: tuple[int, ...] = (1, 2, 3, 4, 1)) -> None:
    widths = [channels] * 4 + [3 * channels]
    network = ECAPA_TDNN(input_size=80, channels=widths, dilations=dilations, lin_neurons=192)
    seeding.randomise(network)
    seeding.fit(network, seeding.speech(filterbank({}, "speechbrain", 80)), centre=(".conv.conv",))
    torch.save(network.state_dict(), path)
