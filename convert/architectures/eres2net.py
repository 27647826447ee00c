"""3D-Speaker's ERes2Net, of any size, which WeSpeaker also trains."""

import re

from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import conv_norm, kaldi_encoder, shortcut, statistics_layer

NAME = "eres2net"
SIGNATURE: tuple[str, ...] = ("layer1_downsample.weight", "layer1.0.convs.0.weight")


def convert(weights: Weights, settings: Settings) -> Metadata:
    channels = weights.shape("conv1.weight", 4)[0]
    conv_norm(weights, "conv1", "bn1", channels, 1, 3, 3)
    for stage in range(1, 5):
        layer, before = f"layer{stage}.", channels
        width = weights.shape(f"{layer}0.conv3.weight", 4)[0]
        for block in range(weights.count(layer)):
            _block(weights, f"{layer}{block}", channels, width, fused=stage > 2)
            shortcut(weights, f"{layer}{block}", channels, width, strided=stage > 1 and block == 0)
            channels = width
        if stage > 1:
            weights.layer(f"layer{stage - 1}_downsample", width, before, 3, 3, bias=False)
            _fusion(weights, "fuse_mode" + "1234"[:stage], width)
    rows = statistics_layer(weights, "seg_1", channels)
    return {
        "general.architecture": NAME,
        **kaldi_encoder(weights, settings, toolkit="3d-speaker", rows=rows, variance_eps=1e-8),
    }


def _block(weights: Weights, name: str, inputs: int, outputs: int, *, fused: bool) -> None:
    if f"{name}.conv2_1.weight" in weights:
        _number_from_first_slice(weights, name)
    width = weights.shape(f"{name}.convs.0.weight", 4)[0]
    slices = weights.count(f"{name}.bns.")
    conv_norm(weights, f"{name}.conv1", f"{name}.bn1", slices * width, inputs, 1, 1)
    for index in range(slices):
        conv_norm(weights, f"{name}.convs.{index}", f"{name}.bns.{index}", width, width, 3, 3)
        if fused and index > 0:
            _fusion(weights, f"{name}.fuse_models.{index - 1}", width)
    conv_norm(weights, f"{name}.conv3", f"{name}.bn3", outputs, slices * width, 1, 1)


def _number_from_first_slice(weights: Weights, block: str) -> None:
    """WeSpeaker's fusing blocks name their first slice apart, and number the rest from 0."""
    pattern = re.compile(rf"^{re.escape(block)}\.(conv|bn)(?:2_1|s\.([0-9]{{1,3}}))\.")

    def renumbered(match: re.Match[str]) -> str:
        return f"{block}.{match[1]}s.{int(match[2] or -1) + 1}."

    weights.unclaimed = {pattern.sub(renumbered, k): v for k, v in weights.unclaimed.items()}


def _fusion(weights: Weights, name: str, channels: int) -> None:
    weights.layer(f"{name}.local_att.0", channels // 4, 2 * channels, 1, 1)
    weights.batch_norm(f"{name}.local_att.1", channels // 4)
    weights.layer(f"{name}.local_att.3", channels, channels // 4, 1, 1)
    weights.batch_norm(f"{name}.local_att.4", channels)
