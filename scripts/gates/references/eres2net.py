"""3D-Speaker's ERes2Net."""

import re
from dataclasses import replace
from pathlib import Path

import torch
from speakerlab.models.eres2net.ERes2Net import ERes2Net
from torch import nn

from gates.references import seeding
from gates.references.base import Encoder
from gates.references.checkpoint import Checkpoint
from gates.references.frontends import filterbank


class Model(Encoder):
    code = "3D-Speaker `ERes2Net`"
    shortest = 1680

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        checkpoint = _in_3d_speakers_names(checkpoint)
        channels = checkpoint.size("conv1.weight")
        mels = checkpoint.size("seg_1.weight", 1) // (4 * channels)
        self.front_end = filterbank(checkpoint.settings, "kaldi", mels)
        self.network = ERes2Net(
            num_blocks=[checkpoint.count(f"layer{stage}.") for stage in (1, 2, 3, 4)],
            m_channels=channels,
            feat_dim=mels,
            embedding_size=checkpoint.size("seg_1.weight"),
        )
        checkpoint.fill(self.network)

    @property
    def pooling(self) -> nn.Module:
        return self.get_submodule("network.pool")


def _in_3d_speakers_names(checkpoint: Checkpoint) -> Checkpoint:
    """WeSpeaker's fusing blocks call their first slice conv2_1, and number the rest from 0."""

    def rename(match: re.Match[str]) -> str:
        block, kind, index = match.groups()
        if f"{block}.conv2_1.weight" not in checkpoint.state:
            return match[0]
        return f"{block}.{kind}s.{int(index) + 1 if index else 0}."

    pattern = re.compile(r"^(layer\d\.\d+)\.(conv|bn)(?:2_1|s\.(\d+))\.")
    return replace(
        checkpoint, state={pattern.sub(rename, k): v for k, v in checkpoint.state.items()}
    )


def seed(path: Path) -> None:
    network = ERes2Net(feat_dim=80, embedding_size=512, m_channels=32)
    seeding.randomise(network, damp=(".bn3", ".local_att.4"))
    block = network.layer2[-1]
    for channel, norm in enumerate([block.bn1, *block.bns, block.bn3]):
        norm.bias.data[channel] = 19.5  # so that the clamp at 20 acts
    seeding.fit(network, seeding.speech(filterbank({}, "kaldi", 80)), centre=("seg_1",))
    torch.save(network.state_dict(), path)
