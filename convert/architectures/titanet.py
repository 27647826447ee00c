"""NeMo's TitaNet, from a .nemo archive."""

from typing import Any

from ..errors import ConvertError
from ..frontends import SAMPLE_RATE, stored_filterbank
from ..readers import parsing
from ..settings import Metadata, Settings
from ..weights import Weights
from .blocks import conv_norm

NAME = "titanet"
SIGNATURE: tuple[str, ...] = (
    "encoder.encoder.0.mconv.0.conv.weight",
    "decoder._pooling.attention_layer.2.weight",
)

# Options that leave no trace in the tensors, and the only values that the library follows.
_FIXED: dict[str, dict[str, list[Any]]] = {
    "preprocessor": {
        "normalize": ["per_feature"],
        "frame_splicing": [1],
        "log": [True],
        "log_zero_guard_type": ["add"],
        "log_zero_guard_value": [2**-24],
        "mag_power": [2],
        "exact_pad": [False],
    },
    "encoder": {"activation": ["relu"], "residual_mode": ["add", "stride_add"]},
    "jasper": {
        "stride": [[1]],
        "dilation": [[1]],
        "se_context_size": [-1, "${model.model_defaults.se_context_size}"],
        "future_context": [-1],
        "residual_mode": ["add", "stride_add"],
    },
}


def convert(weights: Weights, settings: Settings) -> Metadata:
    weights.drop("decoder.final.*", "loss.*", "eval_loss.*")  # they serve training
    with parsing():
        config = settings.documents.get("model_config", {})
        for section in ("preprocessor", "encoder"):
            _require_fixed(section, config.get(section, {}))
        for block in config.get("encoder", {}).get("jasper", []):
            _require_fixed("jasper", block)
        if config.get("preprocessor", {}).get("preemph", True) is None:
            settings.derive("preprocessor.preemph", 0.0)

    mels, window = "preprocessor.featurizer.fb", "preprocessor.featurizer.window"
    _, width, bins = weights.shape(mels, 3)
    length = weights.shape(window, 1)[0]
    if length % 2:  # the frames would be centred differently
        raise ConvertError("NeMo's front end needs an even frame length")
    frontend = stored_filterbank(
        weights,
        settings,
        "nemo",
        window=weights.take(window, length),
        mels=weights.take(mels, 1, width, bins)[0],
        shift=int(settings.get("hop_seconds", 0.01, "preprocessor.window_stride") * SAMPLE_RATE),
        preemphasis=settings.get("preemphasis", 0.97, "preprocessor.preemph"),
    )
    for index in range(weights.count("encoder.encoder.")):
        width = _block(weights, f"encoder.encoder.{index}", width)

    pooling = "decoder._pooling.attention_layer"
    hidden = weights.shape(f"{pooling}.0.conv_layer.weight", 3)[0]
    weights.layer(f"{pooling}.0.conv_layer", hidden, 3 * width, 1)
    weights.batch_norm(f"{pooling}.0.bn", hidden)
    weights.layer(f"{pooling}.2", width, hidden, 1)
    weights.batch_norm("decoder.emb_layers.0.0", 2 * width)
    size = weights.shape("decoder.emb_layers.0.1.weight", 3)[0]
    weights.layer("decoder.emb_layers.0.1", size, 2 * width, 1)
    return {"general.architecture": NAME, **frontend}


def _require_fixed(section: str, options: dict[str, Any]) -> None:
    for key, allowed in _FIXED[section].items():
        if key in options and options[key] not in allowed:
            raise ConvertError(f"of {section}.{key}, only {allowed[0]} is supported")


def _block(weights: Weights, name: str, inputs: int) -> int:
    """Each separable unit takes five module numbers, and the gate ends the last. Returns width."""
    width, gate = inputs, max(weights.count(f"{name}.mconv.") - 1, 3)
    for unit in range(0, gate, 5):
        depthwise, pointwise = (f"{name}.mconv.{unit + step}.conv" for step in (0, 1))
        kernel = weights.shape(f"{depthwise}.weight", 3)[2]
        if kernel % 2 == 0:
            raise ConvertError(f"tensor '{depthwise}.weight' has an even kernel, {kernel}")
        outputs = weights.shape(f"{pointwise}.weight", 3)[0]
        weights.layer(depthwise, width, 1, kernel, bias=False)
        weights.layer(pointwise, outputs, width, 1, bias=False)
        weights.batch_norm(f"{name}.mconv.{unit + 2}", outputs)
        width = outputs
    squeezed = weights.shape(f"{name}.mconv.{gate}.fc.0.weight", 2)[0]
    weights.layer(f"{name}.mconv.{gate}.fc.0", squeezed, width, bias=False)
    weights.layer(f"{name}.mconv.{gate}.fc.2", width, squeezed, bias=False)
    if weights.has(f"{name}.res."):
        conv_norm(weights, f"{name}.res.0.0.conv", f"{name}.res.0.1", width, inputs, 1)
    return width
