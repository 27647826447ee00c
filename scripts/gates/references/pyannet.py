"""pyannote's segmentation network."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from pyannote.audio.models.segmentation import PyanNet
from torch import Tensor, nn

from gates.clips import SECOND, SYNTHETIC, Array, Clip
from gates.references.base import Reference, input_of
from gates.references.checkpoint import Checkpoint

WINDOW = 10 * SECOND


class Model(Reference):
    code = "pyannote `PyanNet`"
    shortest = 1261  # two frames: the instance norms need more than one

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        classes, width = checkpoint.state["classifier.weight"].shape
        self.front_end = nn.Unflatten(1, (1, -1))  # one channel
        self.network = network = PyanNet(
            sincnet={"stride": int(checkpoint.settings.get("sinc_stride", 10))},
            lstm={
                "hidden_size": checkpoint.size("lstm.weight_hh_l0", 1),
                "num_layers": checkpoint.count("lstm.weight_hh_l"),
            },
            linear={"hidden_size": width, "num_layers": checkpoint.count("linear.")},
        )
        # What `build` adds for a powerset task.
        network.classifier = nn.Linear(width, classes)
        network.activation = nn.LogSoftmax(dim=-1)
        checkpoint.fill(self.network)
        # The sinc filters count as weights: the network was trained and exported with float32's
        # rounding of them, and a float64 run that derived its own would be another network.
        bank = network.sincnet.conv1d[0].filterbank
        filters = deepcopy(bank).float().filters().detach().to(torch.get_default_dtype())
        bank.filters = lambda: filters

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        with input_of(self.get_submodule("network.classifier")) as classified:
            probabilities = self(self.front_end(waveform))[0].exp()
        return {"encoder_out": classified[0][0].T, "probabilities": probabilities}

    def clips(self, recordings: Sequence[Array]) -> list[Clip]:
        # "quiet" is for filterbanks; "soft" is where this network's epsilon begins to matter.
        usual = [clip for clip in super().clips(recordings) if clip.kind != "quiet"]
        return usual + [Clip(kind, WINDOW) for kind in ("speech", "soft", "overlap", *SYNTHETIC)]
