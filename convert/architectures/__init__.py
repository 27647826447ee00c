"""One module per architecture. To add one, write its module and list it in ARCHITECTURES."""

import re
from typing import Protocol

from ..errors import ConvertError
from ..readers import USE_THE_CHECKPOINT, Checkpoint
from ..settings import Metadata, Settings
from ..weights import Weights
from . import (
    aasist,
    campplus,
    ecapa_tdnn,
    eres2net,
    pyannet,
    rawnet2,
    redimnet2,
    resnet,
    titanet,
    wav2vec2,
    wavlm,
    xvector,
)


class Architecture(Protocol):
    NAME: str
    SIGNATURE: tuple[str, ...]  # tensors of which any one, behind any prefix, gives it away

    def convert(self, weights: Weights, settings: Settings) -> Metadata:
        """Claims every tensor, and returns the GGUF's metadata."""


# The first match wins, so a network that extends another stands before it.
ARCHITECTURES: list[Architecture] = [
    campplus,
    ecapa_tdnn,
    eres2net,
    resnet,
    pyannet,
    wavlm,
    wav2vec2,
    aasist,
    rawnet2,
    redimnet2,
    titanet,
    xvector,
]

_WRAPPERS = re.compile(r"^(?:module\.|_orig_mod\.|model\.)+")  # DataParallel, torch.compile...
_TRAINING_ONLY = ("*.num_batches_tracked", "loss_func.*", "validation_metric.*", "powerset.*")


def recognise(checkpoint: Checkpoint) -> tuple[Architecture, Weights]:
    """The architecture, and the tensors under the names that its own class gives them."""
    tensors = {_WRAPPERS.sub("", name): tensor for name, tensor in checkpoint.tensors.items()}
    for architecture in [pyannet] if checkpoint.is_onnx else ARCHITECTURES:
        for signature in architecture.SIGNATURE:
            found = (name for name in tensors if f".{name}".endswith(f".{signature}"))
            if name := min(found, key=len, default=None):
                prefix = name.removesuffix(signature)
                renamed = {key.removeprefix(prefix): tensor for key, tensor in tensors.items()}
                if len(renamed) != len(checkpoint.tensors):
                    raise ConvertError("it holds more than one copy of the network's tensors")
                weights = Weights(renamed, prefix)
                weights.drop(*_TRAINING_ONLY)
                return architecture, weights
    if checkpoint.is_onnx:
        raise ConvertError(USE_THE_CHECKPOINT)
    known = ", ".join(architecture.NAME for architecture in ARCHITECTURES)
    raise ConvertError(f"its tensors fit no known architecture ({known}); --inspect lists them")
