"""transformers' WavLM with an x-vector head, in its base and large configurations."""

from ..errors import ConvertError
from ..frontends import waveform
from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import per_layer
from .wav2vec2 import layer_mix, trunk

NAME = "wavlm_xvector"
SIGNATURE: tuple[str, ...] = (
    "encoder.layers.0.attention.rel_attn_embed.weight",
    "encoder.layers.0.attention.gru_rel_pos_const",
)


def convert(weights: Weights, settings: Settings) -> Metadata:
    if not weights.has("tdnn."):
        raise ConvertError("it is a WavLM without the x-vector head of WavLMForXVector")
    weights.drop("classifier.*", "objective.*")  # they serve training
    buckets, heads = weights.shape(SIGNATURE[0], 2)
    settings.derive("num_attention_heads", heads)
    layers = weights.count("encoder.layers.")
    width, metadata = trunk(weights, settings)
    weights.keep(SIGNATURE[0], buckets, heads)
    for index in range(layers):
        _gate(weights, f"encoder.layers.{index}.attention", width, heads)
    metadata |= layer_mix(weights, settings, metadata)

    inputs = weights.shape("projector.weight", 2)[0]
    weights.layer("projector", inputs, width)
    count = weights.count("tdnn.")
    for name in (f"tdnn.{index}.kernel" for index in range(count)):
        outputs, depth = weights.shape(f"{name}.weight", 2)
        taps = max(depth // inputs, 1)
        matrix = weights.take(f"{name}.weight", outputs, taps * inputs)
        weights.put(f"{name}.weight", matrix.reshape(outputs, taps, inputs).swapaxes(1, 2))
        weights.keep(f"{name}.bias", outputs)
        inputs = outputs
    weights.layer("feature_extractor", weights.shape("feature_extractor.weight", 2)[0], 2 * inputs)

    dilations = per_layer(settings, "dilations", [1, 2, 3, 1, 1], count, "tdnn_dilation")
    is_large = metadata["wav2vec2.conv_norm"] == "layer"
    return {
        "general.architecture": NAME,
        "wavlm.max_distance": settings.get("max_distance", 800, "max_bucket_distance"),
        "wavlm.tdnn_dilations": dilations,
        **metadata,
        **waveform(settings, normalize=settings.get("normalize", is_large, "do_normalize")),
    }


def _gate(weights: Weights, name: str, width: int, heads: int) -> None:
    """The layer's eight outputs are only ever summed, four and four, so they become two."""
    linear, constant = f"{name}.gru_rel_pos_linear", f"{name}.gru_rel_pos_const"
    matrix = weights.take(f"{linear}.weight", 8, width // heads)
    weights.put(f"{linear}.weight", matrix.reshape(2, 4, -1).sum(1, float))
    weights.put(f"{linear}.bias", weights.take(f"{linear}.bias", 8).reshape(2, 4).sum(1, float))
    weights.put(constant, weights.take(constant, 1, heads, 1, 1).reshape(heads, 1))
