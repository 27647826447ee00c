"""3D-Speaker's CAM++."""

from collections.abc import Sequence
from pathlib import Path

import torch
from speakerlab.models.campplus.DTDNN import CAMPPlus
from torch import nn

from gates.clips import Array, Clip
from gates.references import seeding
from gates.references.base import Encoder
from gates.references.checkpoint import Checkpoint
from gates.references.frontends import filterbank


class Model(Encoder):
    code = "3D-Speaker `CAMPPlus`"
    shortest = 720

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        mels = checkpoint.size("xvector.tdnn.linear.weight", 1) // 32 * 8
        growth = checkpoint.size("xvector.block1.tdnnd1.cam_layer.linear_local.weight")
        self.front_end = filterbank(checkpoint.settings, "kaldi", mels)
        self.network = CAMPPlus(
            feat_dim=mels,
            embedding_size=checkpoint.size("xvector.dense.linear.weight"),
            growth_rate=growth,
            bn_size=checkpoint.size("xvector.block1.tdnnd1.linear1.weight") // growth,
            init_channels=checkpoint.size("xvector.tdnn.linear.weight"),
        )
        checkpoint.fill(self.network)

    @property
    def pooling(self) -> nn.Module:
        return self.get_submodule("network.xvector.stats")

    def clips(self, recordings: Sequence[Array]) -> list[Clip]:
        # The context is averaged over runs of 100 frames, counted after a stride of 2.
        around_runs = [
            Clip("speech", 240 + 160 * frames, 2) for frames in (198, 200, 201, 399, 402)
        ]
        return super().clips(recordings) + around_runs


def seed(path: Path, *, width: int) -> None:
    network = CAMPPlus(feat_dim=80, embedding_size=width)
    seeding.randomise(network, damp=(".0.bn2", ".1.bn2"))
    seeding.fit(network, seeding.speech(filterbank({}, "kaldi", 80)))
    torch.save(network.state_dict(), path)
