"""What every reference offers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor, nn

from gates.clips import SECOND, Array, Clip


class Reference(nn.Module):
    """A publisher's front end and network. `forward` is the network alone, on a batch."""

    code: str  # the publisher's package and class, for the table
    shortest: int  # samples
    longest = 60 * SECOND

    def __init__(self) -> None:
        super().__init__()
        self.front_end: nn.Module = nn.Identity()  # [1, samples] to the network's input
        self.network: nn.Module

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.network(features)
        return output

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        """[1, samples] to the tensors that `voice-detect dump` names, in the order computed."""
        raise NotImplementedError

    def clips(self, recordings: Sequence[Array]) -> list[Clip]:
        whole = [
            Clip("speech", min(max(len(recording), self.shortest), self.longest), first)
            for first, recording in enumerate(recordings)
        ]
        return [
            *whole,
            Clip("speech", self.shortest),
            Clip("quiet", SECOND + 77, 1),
            Clip("paused", 2 * SECOND + 333, 2),
            Clip("speech", self.longest, 1),
        ]


class Encoder(Reference):
    """Filterbank [1, frames, mels] in, embedding [1, width] out."""

    @property
    def pooling(self) -> nn.Module:
        """The module whose input [1, channels, (mels,) frames] is `encoder_out`."""
        raise NotImplementedError

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        fbank = self.front_end(waveform)
        with input_of(self.pooling) as pooled:
            embedding = self(fbank)[0]
        return {
            "fbank": fbank[0].T,
            "encoder_out": pooled[0].flatten(0, -2),
            "embedding": embedding / embedding.norm(),
        }


@contextmanager
def input_of(module: nn.Module) -> Iterator[list[Tensor]]:
    """Collects the first argument of each call of `module`."""
    seen: list[Tensor] = []
    with module.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
        yield seen


@contextmanager
def output_of(module: nn.Module) -> Iterator[list[Tensor]]:
    seen: list[Tensor] = []
    with module.register_forward_hook(lambda _, __, output: seen.append(output)):
        yield seen


@contextmanager
def in_default_dtype() -> Iterator[None]:
    """For code that guards against float16 with `.float()`: it would end a float64 run."""
    with patch.object(Tensor, "float", lambda tensor: tensor.to(torch.get_default_dtype())):
        yield
