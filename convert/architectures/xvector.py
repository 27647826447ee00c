"""SpeechBrain's x-vector."""

import numpy as np

from ..errors import ConvertError
from ..frontends import filterbank
from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import per_layer

NAME = "xvector"
SIGNATURE: tuple[str, ...] = ("blocks.0.conv.weight", "blocks.2.norm.running_var")

# SpeechBrain's pooling adds 1e-5 to each deviation, and to each mean a random value from 1e-5 to
# 9e-5, even in inference. Their expected effect goes into the last layer's bias.
_POOLING_OFFSETS = (5e-5, 1e-5)


def convert(weights: Weights, settings: Settings) -> Metadata:
    weights.drop("classifier.*")
    layers = weights.count("blocks.") // 3  # a convolution, its activation and a batch norm
    n_mels = width = weights.shape("blocks.0.conv.weight", 3)[1]
    for index in range(0, 3 * layers, 3):
        outputs, _, kernel = weights.shape(f"blocks.{index}.conv.weight", 3)
        if kernel % 2 == 0:
            raise ConvertError(f"tensor 'blocks.{index}.conv.weight' has an even kernel, {kernel}")
        weights.layer(f"blocks.{index}.conv", outputs, width, kernel)
        weights.batch_norm(f"blocks.{index + 2}.norm", outputs)
        width = outputs

    name = f"blocks.{3 * layers + 1}.w"
    size = weights.shape(f"{name}.weight", 2)[0]
    matrix = weights.take(f"{name}.weight", size, 2 * width)
    offsets = matrix @ np.repeat(_POOLING_OFFSETS, width)
    weights.put(f"{name}.weight", matrix)
    weights.put(f"{name}.bias", weights.take(f"{name}.bias", size) + offsets)

    settings.require("activation", "LeakyReLU", "embedding_model.activation.class")
    dilations = per_layer(settings, "dilations", [1, 2, 3, 1, 1], layers, "tdnn_dilations")
    return {
        "general.architecture": NAME,
        "xvector.dilations": dilations,
        **filterbank(settings, "speechbrain", n_mels),
    }
