"""NeMo's TitaNet, from a checkout of NVIDIA/NeMo or from its package without its dependencies."""

import importlib.util
import io
import sys
import tarfile
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch
import yaml
from torch import Tensor, nn

from gates.references import seeding
from gates.references.base import Reference, in_default_dtype, input_of
from gates.references.checkpoint import Checkpoint

# These packages' __init__ would import all of NeMo, and these modules serve only training.
_UNINITIALISED = (
    "nemo.collections.asr",
    "nemo.collections.asr.modules",
    "nemo.collections.asr.parts.preprocessing",
    "nemo.collections.asr.parts.submodules",
    "nemo.collections.asr.parts.utils",
    "nemo.collections.common",
    "nemo.collections.common.parts",
)
_UNUSED = (
    "nemo.collections.asr.parts.preprocessing.perturb",
    "nemo.collections.asr.parts.preprocessing.segment",
    "nemo.collections.asr.parts.utils.adapter_utils",
    "nemo.collections.audio.parts.utils.transforms",
    "nemo.lightning.callback_group",  # usage reports
)


def _import(module: str) -> Any:
    for name in _UNUSED:
        sys.modules.setdefault(name, MagicMock())
    for name in _UNINITIALISED:
        if name not in sys.modules and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = importlib.util.module_from_spec(spec)
    with warnings.catch_warnings(action="ignore"):
        return importlib.import_module(f"nemo.collections.asr.modules.{module}")


def recipe(*, width: int = 256, last: int = 3072, embedding: int = 192) -> dict[str, Any]:
    """By default, the sizes of NeMo's titanet-small.yaml."""
    common = {"stride": [1], "dilation": [1], "dropout": 0.0, "separable": True, "se": True}
    blocks = [(width, 1, 3), (width, 3, 7), (width, 3, 11), (width, 3, 15), (last, 1, 1)]
    jasper = [
        {"filters": filters, "repeat": repeat, "kernel": [kernel], "residual": repeat > 1, **common}
        for filters, repeat, kernel in blocks
    ]
    return {
        "preprocessor": {"window_size": 0.025, "window_stride": 0.01, "features": 80, "n_fft": 512},
        "encoder": {"feat_in": 80, "activation": "relu", "conv_mask": True, "jasper": jasper},
        "decoder": {
            "feat_in": last,
            "num_classes": 10,
            "pool_mode": "attention",
            "emb_sizes": embedding,
        },
    }


class TitaNet(nn.Module):
    """The three modules of `EncDecSpeakerLabelModel`, chained as its `forward` chains them."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        options = {
            part: {key: value for key, value in config[part].items() if key != "_target_"}
            for part in ("preprocessor", "encoder", "decoder")
        }
        features, layers = _import("audio_preprocessing"), _import("conv_asr")
        self.preprocessor = features.AudioToMelSpectrogramPreprocessor(**options["preprocessor"])
        self.encoder = layers.ConvASREncoder(**options["encoder"])
        self.decoder = layers.SpeakerDecoder(**options["decoder"])

    def features(self, waveform: Tensor) -> tuple[Tensor, Tensor]:
        """[1, mels, frames and padding], and the number of frames."""
        length = torch.tensor([waveform.shape[1]])
        fbank, frames = self.preprocessor.get_features(waveform, length)
        return fbank, frames

    def forward(self, fbank: Tensor, frames: Tensor | None = None) -> Tensor:
        if frames is None:
            frames = torch.ones_like(fbank[:, 0], dtype=torch.long).sum(1)
        with in_default_dtype():
            encoded, frames = self.encoder(audio_signal=fbank, length=frames)
        embedding: Tensor = self.decoder(encoder_output=encoded, length=frames)[1]
        return embedding


class FrontEnd(nn.Module):
    def __init__(self, network: TitaNet) -> None:
        super().__init__()
        self.features = network.features

    def forward(self, waveform: Tensor) -> Tensor:
        fbank, frames = self.features(waveform)
        return fbank[..., : int(frames)].mT


class Model(Reference):
    code = "NeMo `ConvASREncoder` and `SpeakerDecoder`"
    shortest = 320
    network: TitaNet

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network = TitaNet(checkpoint.extras["model_config"])
        self.front_end = FrontEnd(self.network)
        checkpoint.fill(self.network)
        # An export keeps the masks' present length.
        self.network.encoder.update_max_sequence_length(self.longest // 160, "cpu")

    def forward(self, features: Tensor) -> Tensor:
        """Without padding, and so, as in NeMo's own export, without the convolutions' masks."""
        self._use_masks(False)
        return super().forward(features.transpose(1, 2))

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        self._use_masks(True)
        fbank, frames = self.network.features(waveform)
        with input_of(self.get_submodule("network.decoder._pooling")) as pooled:
            embedding = self.network(fbank, frames)[0]
        return {
            "fbank": fbank[0, :, :frames],
            "encoder_out": pooled[0][0, :, :frames],
            "embedding": embedding / embedding.norm(),
        }

    def _use_masks(self, use: bool) -> None:
        for module in self.network.modules():
            if hasattr(module, "use_mask"):
                vars(module)["use_mask"] = use


def seed(path: Path) -> None:
    config = recipe()
    network = TitaNet(config).eval()
    seeding.randomise(network)
    seeding.fit(network, seeding.speech(FrontEnd(network)).mT, centre=("conv_layer",))
    weights = io.BytesIO()
    torch.save(network.state_dict(), weights)
    members = {
        "./model_config.yaml": yaml.safe_dump(config).encode(),
        "./model_weights.ckpt": weights.getvalue(),
    }
    with tarfile.open(path, "w") as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
