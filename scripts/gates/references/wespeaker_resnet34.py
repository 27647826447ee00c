"""WeSpeaker's ResNet. WeSpeaker has no package, so this is pyannote's copy of its class."""

from importlib.metadata import version
from pathlib import Path

import torch
from pyannote.audio.core.task import Problem, Resolution, Specifications
from pyannote.audio.models.embedding import WeSpeakerResNet34
from pyannote.audio.models.embedding.wespeaker.resnet import BasicBlock, ResNet
from torch import Tensor, nn

from gates.references import seeding
from gates.references.base import Encoder
from gates.references.checkpoint import Checkpoint
from gates.references.frontends import filterbank


class WeSpeakerPooling(nn.Module):
    """Where the two classes differ: WeSpeaker adds an epsilon to the variance."""

    def __init__(self, epsilon: float) -> None:
        super().__init__()
        self.epsilon = epsilon

    def forward(self, frames: Tensor, weights: None) -> Tensor:
        frames = frames.flatten(1, 2)
        return torch.cat([frames.mean(-1), (frames.var(-1) + self.epsilon).sqrt()], 1)


class Model(Encoder):
    shortest = 1680

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        layout = "pyannote" if "resnet.conv1.weight" in checkpoint.state else "wespeaker"
        toolkit = checkpoint.settings.get("toolkit", layout)
        checkpoint = checkpoint.under("resnet.")
        channels = checkpoint.size("conv1.weight")
        mels = checkpoint.size("seg_1.weight", 1) // (2 * channels)
        self.front_end = filterbank(checkpoint.settings, "kaldi", mels, toolkit=toolkit)
        self.network = ResNet(
            BasicBlock,
            [checkpoint.count(f"layer{stage}.") for stage in (1, 2, 3, 4)],
            m_channels=channels,
            feat_dim=mels,
            embed_dim=checkpoint.size("seg_1.weight"),
            two_emb_layer=False,
        )
        checkpoint.fill(self.network)
        self.code = "pyannote `ResNet`"
        default = {"pyannote": 0, "wespeaker": 1e-7, "3d-speaker": 1e-8}[toolkit]
        if epsilon := float(checkpoint.settings.get("variance_eps", default)):
            self.network.pool = WeSpeakerPooling(epsilon)
            self.code += " with WeSpeaker's epsilon"

    @property
    def pooling(self) -> nn.Module:
        return self.get_submodule("network.pool")

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features)[1]


def seed(path: Path, *, layout: str) -> None:
    model = WeSpeakerResNet34()
    seeding.randomise(model, damp=(".bn2",))
    batch = seeding.speech(lambda waveform: model.compute_fbank(waveform[None]))
    seeding.fit(model.resnet, batch, centre=("seg_1",))
    if layout == "wespeaker":
        torch.save(model.resnet.state_dict() | {"projection.weight": torch.randn(17982, 256)}, path)
        return
    about = {
        "versions": {"torch": torch.__version__, "pyannote.audio": version("pyannote.audio")},
        "architecture": {"module": type(model).__module__, "class": type(model).__name__},
        "specifications": Specifications(Problem.REPRESENTATION, Resolution.CHUNK, duration=5.0),
    }
    lightning = {
        "state_dict": model.state_dict(),
        "pytorch-lightning_version": version("lightning"),
        "pyannote.audio": about,
    }
    torch.save(lightning, path)
