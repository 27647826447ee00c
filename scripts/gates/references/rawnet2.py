"""The anti-spoofing RawNet2, from a checkout of clovaai/aasist."""

from pathlib import Path

import torch
from torch import Tensor, nn

from gates.references import seeding
from gates.references.aasist import WINDOW, Detector, published_config
from gates.references.base import input_of
from gates.references.checkpoint import Checkpoint
from models import RawNet2Spoof


def build(
    *, filters: int = 20, width: int = 128, hidden: int = 1024, layers: int = 3, taps: int = 1024
) -> nn.Module:
    config = published_config("RawNet2_baseline") | {
        "filts": [filters, [filters, filters], [filters, width], [width, width]],
        "first_conv": taps,
        "gru_node": hidden,
        "nb_fc_node": hidden,
        "nb_gru_layer": layers,
    }
    network: nn.Module = RawNet2Spoof.Model(config)
    return network


class Model(Detector):
    code = "clovaai/aasist `RawNet2Spoof.Model`"

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network = build(
            filters=checkpoint.size("first_bn.weight"),
            width=checkpoint.size("bn_before_gru.weight"),
            hidden=checkpoint.size("gru.weight_hh_l0", 1),
            layers=checkpoint.count("gru.weight_hh_l"),
            taps=int(checkpoint.settings.get("sinc_taps", 1024)),
        )
        checkpoint.fill(self.network)

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        with input_of(self.get_submodule("network.gru")) as frames:
            logits = self(waveform)[0]
        return {"encoder_out": frames[0][0].T, "logits": logits}


def seed(path: Path) -> None:
    network = build()
    seeding.randomise(network, damp=("conv2",))
    seeding.fit(network, seeding.speech(nn.Identity(), WINDOW))
    torch.save(network.state_dict(), path)
