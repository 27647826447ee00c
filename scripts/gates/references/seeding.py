"""Seeded weights for a publisher's class, with activations of the size that trained ones have."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from gates.clips import SECOND, read_recordings

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)
NORMS = (*BATCH_NORMS, nn.LayerNorm, nn.GroupNorm, nn.InstanceNorm1d)


@torch.no_grad()
def randomise(network: nn.Module, *, damp: tuple[str, ...] = ()) -> None:
    """No parameter keeps a neutral value, behind which a missing term could hide.

    A deep random network amplifies rounding far more than a trained one. So, as after training,
    most units are active and the branches that end in a module named in `damp` are weak.
    """
    torch.manual_seed(0)
    for path, module in network.named_modules():
        for name, parameter in module.named_parameters(recurse=False):
            if isinstance(module, NORMS) and name == "weight":
                parameter.log_normal_(-0.7, 0.2)
            elif isinstance(module, BATCH_NORMS):
                parameter.normal_(0.3, 0.2)
            elif parameter.ndim == 1:
                parameter.normal_(0, 0.2)
            else:
                gain = 1 if isinstance(module, nn.Linear) else 2
                parameter.normal_(0, (gain / parameter[0].numel()) ** 0.5)
            if path.endswith(damp):
                parameter.mul_(0.3)


def speech(features: Callable[[Tensor], Tensor], samples: int = 3 * SECOND // 2) -> Tensor:
    """The features of 12 crops of the sample recordings, varied in level, noise and pauses."""
    random = np.random.default_rng(0)
    chain = np.concatenate(read_recordings())
    crops = []
    for index, start in enumerate(np.linspace(0, len(chain) - samples, 12).astype(int)):
        noise = random.normal(0, 10 ** random.uniform(-5, -2), samples)
        crop = (chain[start : start + samples] + noise) * 10 ** random.uniform(-1.5, 0.3)
        if index % 6 == 5:
            crop[: samples // 8] = 0
        crops.append(features(torch.tensor(crop, dtype=torch.float32)[None]))
    return torch.cat(crops)


@torch.no_grad()
def fit(network: nn.Module, batch: Tensor, *, centre: tuple[str, ...] = ()) -> None:
    """Fit each batch norm's statistics to the batch, and the biases of the modules in `centre`.

    Off-centre, a unit before a ReLU is dead, and embeddings are so much alike that the cosine
    and verdict gates would be too easy.
    """

    def fit_bias(module: nn.Module, _: object, output: Tensor) -> Tensor:
        bias = module.get_parameter("bias")
        rows = output.movedim(1, -1) - bias
        spread, mean = torch.std_mean(rows.flatten(0, -2), dim=0)
        bias.mul_(spread).sub_(mean)
        return (rows + bias).movedim(-1, 1)

    network.eval()
    with ExitStack() as hooks:
        for path, module in network.named_modules():
            if isinstance(module, BATCH_NORMS):
                module.momentum = 1.0
                module.train()
            if path.endswith(centre):
                hooks.enter_context(module.register_forward_hook(fit_bias))
        network(batch)
    network.eval()
