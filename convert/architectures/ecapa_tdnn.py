"""SpeechBrain's ECAPA-TDNN."""

from ..errors import ConvertError
from ..frontends import filterbank
from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import per_layer

NAME = "ecapa_tdnn"
SIGNATURE: tuple[str, ...] = ("mfa.conv.conv.weight", "asp_bn.norm.weight")


def convert(weights: Weights, settings: Settings) -> Metadata:
    weights.drop("classifier.*")
    n_blocks = weights.count("blocks.")
    n_mels = weights.shape("blocks.0.conv.conv.weight", 3)[1]
    channels = _tdnn(weights, "blocks.0", n_mels)
    stacked = 0
    for block in range(1, n_blocks):
        channels = _se_res2_block(weights, f"blocks.{block}", channels)
        stacked += channels
    width = _tdnn(weights, "mfa", stacked)

    attention = _tdnn(weights, "asp.tdnn", 3 * width, kernel=1)
    weights.layer("asp.conv.conv", width, attention, 1)
    weights.batch_norm("asp_bn.norm", 2 * width)
    weights.layer("fc.conv", weights.shape("fc.conv.weight", 3)[0], 2 * width, 1)

    settings.require("activation", "ReLU", "embedding_model.activation.class")
    # 3D-Speaker trains a copy of this class on Kaldi's filterbank.
    frontend = "kaldi" if settings.find("mean_nor") else "speechbrain"
    return {
        "general.architecture": NAME,
        "ecapa_tdnn.dilations": per_layer(settings, "dilations", [1, 2, 3, 4, 1], n_blocks + 1),
        "ecapa_tdnn.padding": settings.get(
            "padding", "reflect", "padding_mode", choices=["reflect", "zeros"]
        ),
        **filterbank(settings, frontend, n_mels),
    }


def _tdnn(
    weights: Weights, name: str, inputs: int, outputs: int | None = None, kernel: int | None = None
) -> int:
    """Convolution, ReLU, batch norm. Sizes left out are the tensor's own. Returns the width."""
    shape = weights.shape(f"{name}.conv.conv.weight", 3)
    outputs, kernel = outputs or shape[0], kernel or shape[2]
    if kernel % 2 == 0:
        raise ConvertError(f"tensor '{name}.conv.conv.weight' has an even kernel, {kernel}")
    weights.layer(f"{name}.conv.conv", outputs, inputs, kernel)
    weights.batch_norm(f"{name}.norm.norm", outputs)
    return outputs


def _se_res2_block(weights: Weights, name: str, inputs: int) -> int:
    channels = _tdnn(weights, f"{name}.tdnn1", inputs, kernel=1)
    if channels != inputs:
        weights.layer(f"{name}.shortcut.conv", channels, inputs, 1)
    res2 = f"{name}.res2net_block.blocks."
    slices = weights.count(res2) + 1
    if channels % slices:
        raise ConvertError(f"the tensors '{res2}*' split {channels} channels into {slices} slices")
    for unit in range(slices - 1):
        _tdnn(weights, f"{res2}{unit}", channels // slices, channels // slices)
    _tdnn(weights, f"{name}.tdnn2", channels, channels, kernel=1)
    squeezed = weights.shape(f"{name}.se_block.conv1.conv.weight", 3)[0]
    weights.layer(f"{name}.se_block.conv1.conv", squeezed, channels, 1)
    weights.layer(f"{name}.se_block.conv2.conv", channels, squeezed, 1)
    return channels
