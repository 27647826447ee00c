"""3D-Speaker's CAM++, which WeSpeaker also trains."""

from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import basic_block, conv_norm, kaldi_encoder, per_layer

NAME = "campplus"
SIGNATURE: tuple[str, ...] = ("xvector.tdnn.linear.weight", "xvector.dense.linear.weight")


def convert(weights: Weights, settings: Settings) -> Metadata:
    maps = _head(weights)
    channels, inputs, _ = weights.shape("xvector.tdnn.linear.weight", 3)
    rows = max(inputs // maps, 1)
    tdnn = "xvector.tdnn"
    conv_norm(weights, f"{tdnn}.linear", f"{tdnn}.nonlinear.batchnorm", channels, maps * rows, 5)

    n_blocks = weights.count("xvector.block", first=1)
    for block in range(1, n_blocks + 1):
        layers = f"xvector.block{block}.tdnnd"
        for layer in range(1, weights.count(layers, first=1) + 1):
            channels += _dense_layer(weights, f"{layers}{layer}", channels)
        weights.batch_norm(f"xvector.transit{block}.nonlinear.batchnorm", channels)
        weights.layer(f"xvector.transit{block}.linear", channels // 2, channels, 1, bias=False)
        channels //= 2

    weights.batch_norm("xvector.out_nonlinear.batchnorm", channels)
    size = weights.shape("xvector.dense.linear.weight", 3)[0]
    weights.layer("xvector.dense.linear", size, 2 * channels, 1, bias=False)
    weights.batch_norm("xvector.dense.nonlinear.batchnorm", size, affine=False)

    settings.require("activation", "batchnorm-relu", "config_str")
    return {
        "general.architecture": NAME,
        "campplus.dilations": per_layer(settings, "dilations", [1, 2, 2], n_blocks),
        "campplus.context_frames": 100,
        **kaldi_encoder(weights, settings, toolkit="3d-speaker", rows=rows, variance_eps=0.0),
    }


def _head(weights: Weights) -> int:
    maps = weights.shape("head.conv1.weight", 4)[0]
    conv_norm(weights, "head.conv1", "head.bn1", maps, 1, 3, 3)
    for stage in ("head.layer1.", "head.layer2."):
        for block in range(weights.count(stage)):
            basic_block(weights, f"{stage}{block}", maps, maps, strided=block == 0)
    conv_norm(weights, "head.conv2", "head.bn2", maps, maps, 3, 3)
    return maps


def _dense_layer(weights: Weights, name: str, channels: int) -> int:
    """Returns how many channels the layer appends."""
    hidden = weights.shape(f"{name}.linear1.weight", 3)[0]
    growth = weights.shape(f"{name}.cam_layer.linear_local.weight", 3)[0]
    weights.batch_norm(f"{name}.nonlinear1.batchnorm", channels)
    conv_norm(weights, f"{name}.linear1", f"{name}.nonlinear2.batchnorm", hidden, channels, 1)
    weights.layer(f"{name}.cam_layer.linear_local", growth, hidden, 3, bias=False)
    weights.layer(f"{name}.cam_layer.linear1", hidden // 2, hidden, 1)
    weights.layer(f"{name}.cam_layer.linear2", growth, hidden // 2, 1)
    return growth
