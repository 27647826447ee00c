"""3D-Speaker's ERes2Net base: two splits in a block, and twice the width out of it."""

from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import conv_norm, kaldi_encoder, shortcut, statistics_layer

NAME = "eres2net"
SIGNATURE: tuple[str, ...] = ("layer1_downsample.weight", "layer1.0.convs.0.weight")


def convert(weights: Weights, settings: Settings) -> Metadata:
    base = channels = weights.shape("conv1.weight", 4)[0]
    conv_norm(weights, "conv1", "bn1", base, 1, 3, 3)
    for stage in range(4):
        layer, planes = f"layer{stage + 1}.", base << stage
        for block in range(weights.count(layer)):
            name = f"{layer}{block}"
            _block(weights, name, channels, planes, fused=stage >= 2)
            shortcut(weights, name, channels, 2 * planes, strided=stage > 0 and block == 0)
            channels = 2 * planes
        if stage > 0:
            weights.layer(f"layer{stage}_downsample", channels, planes, 3, 3, bias=False)
            _fusion(weights, "fuse_mode" + "1234"[: stage + 1], channels)
    rows = statistics_layer(weights, "seg_1", channels)
    return {
        "general.architecture": NAME,
        **kaldi_encoder(weights, settings, toolkit="3d-speaker", rows=rows, variance_eps=1e-8),
    }


def _block(weights: Weights, name: str, inputs: int, planes: int, *, fused: bool) -> None:
    half = planes // 2
    conv_norm(weights, f"{name}.conv1", f"{name}.bn1", 2 * half, inputs, 1, 1)
    for split in range(2):
        conv_norm(weights, f"{name}.convs.{split}", f"{name}.bns.{split}", half, half, 3, 3)
    if fused:
        _fusion(weights, f"{name}.fuse_models.0", half)
    conv_norm(weights, f"{name}.conv3", f"{name}.bn3", 2 * planes, 2 * half, 1, 1)


def _fusion(weights: Weights, name: str, channels: int) -> None:
    weights.layer(f"{name}.local_att.0", channels // 4, 2 * channels, 1, 1)
    weights.batch_norm(f"{name}.local_att.1", channels // 4)
    weights.layer(f"{name}.local_att.3", channels, channels // 4, 1, 1)
    weights.batch_norm(f"{name}.local_att.4", channels)
