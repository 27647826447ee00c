"""transformers' wav2vec2: the bare trunk, a sequence classifier, or audEERING's two heads."""

import numpy as np

from ..errors import ConvertError
from ..frontends import waveform
from ..settings import Metadata, Settings
from ..weights import Weights

NAME = "wav2vec2"
SIGNATURE: tuple[str, ...] = (
    "feature_projection.projection.weight",
    "encoder.pos_conv_embed.conv.bias",
)

_CONVS = "feature_extractor.conv_layers."
_POSITIONS = "encoder.pos_conv_embed.conv"
# Masking and pre-training's quantizer; lm_head spells out speech, which the trunk does not need.
_UNUSED = ("masked_spec_embed", "quantizer.*", "project_q.*", "project_hid.*", "lm_head.*")


def convert(weights: Weights, settings: Settings) -> Metadata:
    settings.require("model_type", "wav2vec2")
    width, metadata = trunk(weights, settings)
    normalize = True
    if weights.has("age.") or weights.has("gender."):
        for head, outputs in (("age", 1), ("gender", 3)):
            weights.layer(f"{head}.dense", width, width)
            weights.layer(f"{head}.out_proj", outputs, width)
        name, labels = "wav2vec2_age_gender", _labels(settings, "female,male,child", 3)
    elif weights.has("projector.") or weights.has("classifier."):
        settings.require("problem_type", "single_label_classification")  # the others use no softmax
        metadata |= layer_mix(weights, settings, metadata)
        projected = weights.shape("projector.weight", 2)[0]
        classes = weights.shape("classifier.weight", 2)[0]
        weights.layer("projector", projected, width)
        weights.layer("classifier", classes, projected)
        name, labels = "wav2vec2_emotion", _labels(settings, "neu,hap,ang,sad", classes)
        normalize = metadata["wav2vec2.conv_norm"] == "layer"  # as SUPERB's base and large models
    else:
        name, labels = NAME, ""
    return {
        "general.architecture": name,
        "voice_detect.labels": labels,
        **metadata,
        **waveform(settings, normalize=settings.get("normalize", normalize, "do_normalize")),
    }


def trunk(weights: Weights, settings: Settings) -> tuple[int, Metadata]:
    """Claims the convolutions and the transformer. Returns their width and their metadata."""
    weights.drop(*_UNUSED)
    strides = settings.get("conv_strides", [5, 2, 2, 2, 2, 2, 2], "conv_stride")
    if (n_convs := weights.count(_CONVS)) != len(strides):
        name = f"{_CONVS}{min(n_convs, len(strides))}.conv.weight"
        fault = "missing" if n_convs < len(strides) else "unknown"
        raise ConvertError(f"tensor {name!r} is {fault}, or else --set conv_strides=... is needed")
    has_bias, norm_each = f"{_CONVS}0.conv.bias" in weights, weights.has(f"{_CONVS}1.layer_norm.")
    channels = 1
    for index in range(n_convs):
        outputs, _, kernel = weights.shape(f"{_CONVS}{index}.conv.weight", 3)
        weights.layer(f"{_CONVS}{index}.conv", outputs, channels, kernel, bias=has_bias)
        if norm_each or index == 0:
            weights.layer(f"{_CONVS}{index}.layer_norm", outputs)
        channels = outputs

    width = weights.shape("feature_projection.projection.weight", 2)[0]
    weights.layer("feature_projection.layer_norm", channels)
    weights.layer("feature_projection.projection", width, channels)
    _positional_conv(weights, width)
    weights.layer("encoder.layer_norm", width)
    layers = settings.get("layers", weights.count("encoder.layers."), "num_hidden_layers")
    for index in range(layers):
        transformer_layer(weights, f"encoder.layers.{index}", width)

    heads = settings.get("heads", max(width // 64, 1), "num_attention_heads")
    if heads == 0 or width % heads:
        raise ConvertError(f"{heads} attention heads do not divide a width of {width}")
    settings.require("activation", "gelu", "hidden_act", "feat_extract_activation")
    return width, {
        "wav2vec2.conv_strides": strides,
        "wav2vec2.conv_norm": "layer" if norm_each else "group",
        "wav2vec2.heads": heads,
        "wav2vec2.pre_norm": settings.get("pre_norm", norm_each, "do_stable_layer_norm"),
        "wav2vec2.norm_eps": settings.get("norm_eps", 1e-5, "layer_norm_eps"),
    }


def layer_mix(weights: Weights, settings: Settings, trunk: Metadata) -> Metadata:
    """The learned weights of the transformer's states, if the head mixes them. After `trunk`."""
    metadata: Metadata = {}
    if settings.get("layer_mix", "layer_weights" in weights, "use_weighted_layer_sum"):
        layers = sum(name.endswith(".final_layer_norm.weight") for name in weights.kept)
        weights.keep("layer_weights", layers + 1)
        if trunk["wav2vec2.pre_norm"]:  # whether the last state is taken after the final norm
            normed = settings.get("mix_final_norm", False, "tie_last_hidden_states")
            metadata["wav2vec2.mix_final_norm"] = normed
    weights.drop("layer_weights")
    return metadata


def _positional_conv(weights: Weights, width: int) -> None:
    """Resolves the weight norm, which runs over every axis but the kernel's."""
    g, v = f"{_POSITIONS}.weight_g", f"{_POSITIONS}.weight_v"
    if weights.has(f"{_POSITIONS}.parametrizations."):
        g, v = (f"{_POSITIONS}.parametrizations.weight.original{index}" for index in range(2))
    _, group_width, kernel = weights.shape(v, 3)
    if width % group_width:
        raise ConvertError(f"tensor {v!r} has groups of {group_width}, in a width of {width}")
    direction = weights.take(v, width, group_width, kernel).astype(np.float64)
    with np.errstate(all="ignore"):  # a zero norm is refused when the result is written
        gain = weights.take(g, 1, 1, kernel) / np.sqrt(np.square(direction).sum(axis=(0, 1)))
        weights.put(f"{_POSITIONS}.weight", direction * gain)
    weights.keep(f"{_POSITIONS}.bias", width)


def transformer_layer(weights: Weights, name: str, width: int) -> None:
    for projection in ("q_proj", "k_proj", "v_proj", "out_proj"):
        weights.layer(f"{name}.attention.{projection}", width, width)
    weights.layer(f"{name}.layer_norm", width)
    inner = weights.shape(f"{name}.feed_forward.intermediate_dense.weight", 2)[0]
    weights.layer(f"{name}.feed_forward.intermediate_dense", inner, width)
    weights.layer(f"{name}.feed_forward.output_dense", width, inner)
    weights.layer(f"{name}.final_layer_norm", width)


def _labels(settings: Settings, usual: str, classes: int) -> str:
    """The classes' names: those configured, else the `usual` ones if as many, else numbers."""
    placeholders = [f"LABEL_{index}" for index in range(classes)]  # as transformers names them
    for named in settings.find("id2label").values():
        # transformers writes two placeholders even for a model that does not use them.
        if isinstance(named, dict) and list(named.values()) != ["LABEL_0", "LABEL_1"]:
            names = [named.get(str(index), named.get(index)) for index in range(len(named))]
            joined = ",".join(name.strip() if isinstance(name, str) else "" for name in names)
            settings.derive("id2label.joined", joined)
    assumed = usual if usual.count(",") + 1 == classes else ",".join(placeholders)
    labels = settings.get("labels", assumed, "id2label.joined")
    given = labels.split(",")
    if (
        len(set(given)) != classes
        or len(given) != classes
        or not (all(given) and labels.isprintable())
    ):
        raise ConvertError(
            f"it needs {classes} different labels; give them with --set labels=a,b,..."
        )
    return labels
