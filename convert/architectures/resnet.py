"""WeSpeaker's ResNet of basic blocks (18 or 34 layers), in WeSpeaker's or pyannote's layout."""

from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import basic_block, conv_norm, kaldi_encoder, statistics_layer

NAME = "wespeaker_resnet34"
SIGNATURE: tuple[str, ...] = ("seg_1.weight", "layer4.0.shortcut.0.weight")


def convert(weights: Weights, settings: Settings) -> Metadata:
    base = channels = weights.shape("conv1.weight", 4)[0]
    conv_norm(weights, "conv1", "bn1", base, 1, 3, 3)
    for stage in range(4):
        layer, width = f"layer{stage + 1}.", base << stage
        for block in range(weights.count(layer)):
            strided = stage > 0 and block == 0
            basic_block(weights, f"{layer}{block}", channels, width, strided=strided)
            channels = width
    rows = statistics_layer(weights, "seg_1", channels)
    return {
        "general.architecture": NAME,
        **kaldi_encoder(weights, settings, toolkit="wespeaker", rows=rows, variance_eps=1e-8),
    }
