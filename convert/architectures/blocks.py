"""Parts that several architectures share."""

from ..errors import ConvertError
from ..frontends import MEL_ALIASES, filterbank
from ..settings import Metadata, Settings
from ..weights import Weights


def kaldi_encoder(
    weights: Weights, settings: Settings, *, toolkit: str, rows: int, variance_eps: float
) -> Metadata:
    """The front end and pooling of a 2-D encoder whose last map has `rows` mel rows.

    Three toolkits train these networks under the same tensor names, but feed and pool them
    differently. `toolkit` is assumed unless the checkpoint shows another; `variance_eps` is
    3D-Speaker's for this network.
    """
    if weights.prefix.endswith("resnet."):
        toolkit = "pyannote"
    elif weights.has("projection.") or settings.find("dataset_args"):
        toolkit = "wespeaker"
    elif settings.find("mean_nor"):
        toolkit = "3d-speaker"
    weights.drop("projection.*", "classifier.*")  # the speaker classifiers of training

    epsilons = {"3d-speaker": variance_eps, "wespeaker": 1e-7, "pyannote": 0.0}
    toolkit = settings.get("toolkit", toolkit, choices=epsilons)
    window, scale = ("povey", 1.0) if toolkit == "3d-speaker" else ("hamming", 32768.0)
    settings.require("pooling", "TSTP", "pooling_func")
    n_mels = settings.get(  # the mel axis is halved three times, rounding up
        "n_mels", 8 * rows, *MEL_ALIASES, choices=range(8 * rows - 7, 8 * rows + 1)
    )
    return {
        "pooling.unbiased": settings.get("unbiased", True, "pooling.unbiased"),
        "pooling.variance_eps": settings.get("variance_eps", epsilons[toolkit]),
        **filterbank(settings, "kaldi", n_mels, window=window, scale=scale),
    }


def statistics_layer(weights: Weights, name: str, channels: int) -> int:
    """The linear layer on a [channels, rows, time] map's means and deviations. Returns rows."""
    size, inputs = weights.shape(f"{name}.weight", 2)
    rows = max(inputs // (2 * channels), 1)
    weights.layer(name, size, 2 * channels * rows)
    return rows


def conv_norm(weights: Weights, conv: str, norm: str, *shape: int) -> None:
    """A convolution without bias, then a batch norm."""
    weights.layer(conv, *shape, bias=False)
    weights.batch_norm(norm, shape[0])


def basic_block(weights: Weights, name: str, inputs: int, outputs: int, *, strided: bool) -> None:
    """ResNet's two 3x3 convolutions."""
    conv_norm(weights, f"{name}.conv1", f"{name}.bn1", outputs, inputs, 3, 3)
    conv_norm(weights, f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3, 3)
    shortcut(weights, name, inputs, outputs, strided=strided)


def shortcut(weights: Weights, name: str, inputs: int, outputs: int, *, strided: bool) -> None:
    """A residual block has a 1x1 convolution beside it where the shape changes."""
    if strided or inputs != outputs:
        conv_norm(weights, f"{name}.shortcut.0", f"{name}.shortcut.1", outputs, inputs, 1, 1)


def per_layer(settings: Settings, key: str, default: list[int], n: int, *aliases: str) -> list[int]:
    """A setting with one number for each of `n` layers."""
    values = settings.get(key, default, *aliases)
    if len(values) != n:
        raise ConvertError(f"it needs {n} {key}, not {len(values)}; give them with --set {key}=...")
    return values
