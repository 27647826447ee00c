"""Parts that several architectures share."""

from ..errors import ConvertError
from ..settings import Settings
from ..weights import Weights

# The speaker classifiers of WeSpeaker and 3D-Speaker, which only training uses.
SPEAKER_CLASSIFIERS = ("projection.*", "classifier.*")


def conv_norm(weights: Weights, conv: str, norm: str, *shape: int) -> None:
    """A convolution without bias, then a batch norm."""
    weights.layer(conv, *shape, bias=False)
    weights.batch_norm(norm, shape[0])


def basic_block(weights: Weights, name: str, inputs: int, outputs: int, *, strided: bool) -> None:
    """ResNet's two 3x3 convolutions, and a 1x1 shortcut where the shape changes."""
    conv_norm(weights, f"{name}.conv1", f"{name}.bn1", outputs, inputs, 3, 3)
    conv_norm(weights, f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3, 3)
    if strided or inputs != outputs:
        conv_norm(weights, f"{name}.shortcut.0", f"{name}.shortcut.1", outputs, inputs, 1, 1)


def per_layer(settings: Settings, key: str, default: list[int], n: int, *aliases: str) -> list[int]:
    """A setting with one number for each of `n` layers."""
    values = settings.get(key, default, *aliases)
    if len(values) != n:
        raise ConvertError(f"it needs {n} {key}, not {len(values)}; give them with --set {key}=...")
    return values
