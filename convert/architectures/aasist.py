"""NAVER's AASIST and AASIST-L."""

import numpy as np

from ..errors import ConvertError
from ..frontends import waveform
from ..settings import Metadata, Settings
from ..weights import Weights
from .rawnet2 import residual_block, sinc_filters, sinc_taps

NAME = "aasist"
SIGNATURE: tuple[str, ...] = ("GAT_layer_S.att_weight", "HtrgGAT_layer_ST11.att_weightM")

_WINDOW = 64600
_RATIOS = ("spectral_ratio", "temporal_ratio", "branch_ratio")  # of nodes that a pooling keeps
_TEMPERATURES = {"spectral": 2.0, "temporal": 2.0, "branch": 100.0}


def convert(weights: Weights, settings: Settings) -> Metadata:
    bands, taps = weights.shape("pos_S", 3)[1], sinc_taps(settings, 128)
    filters = settings.get("sinc_filters", 3 * bands + 1, choices=range(3 * bands, 3 * bands + 3))
    _stem(weights, filters, taps)
    width, blocks = 1, weights.count("encoder.")
    for index in range(blocks):
        width = residual_block(weights, f"encoder.{index}.0", width, (2, 3), (1, 3))
    weights.keep("pos_S", 1, bands, width)

    heat = {key: settings.get(f"{key}_temperature", usual) for key, usual in _TEMPERATURES.items()}
    wide = weights.shape("master1", 3)[2]
    narrow = weights.shape("HtrgGAT_layer_ST11.att_proj.weight", 2)[0]
    for kind, temperature in (("S", heat["spectral"]), ("T", heat["temporal"])):
        _attention(weights, f"GAT_layer_{kind}", width, wide, temperature, [""])
        weights.layer(f"pool_{kind}.proj", 1, wide)
    for branch in (1, 2):
        weights.keep(f"master{branch}", 1, 1, wide)
        for layer, inputs in ((1, wide), (2, narrow)):
            name = f"HtrgGAT_layer_ST{branch}{layer}"
            _attention(weights, name, inputs, narrow, heat["branch"], ["11", "12", "22", "M"])
            for part in ("att_projM", "proj_with_attM", "proj_without_attM"):
                weights.layer(f"{name}.{part}", narrow, inputs)
            for part in ("proj_type1", "proj_type2"):
                weights.layer(f"{name}.{part}", inputs, inputs)
        for kind in "ST":
            weights.layer(f"pool_h{kind}{branch}.proj", 1, narrow)
    weights.layer("out_layer", 2, 5 * narrow)

    frames = (_WINDOW - taps + 1) // 3 ** (blocks + 1)
    usual = (0.4, 0.5, 0.7) if wide == 24 else (0.5, 0.7, 0.5)  # AASIST-L's, AASIST's
    return {
        "general.architecture": NAME,
        "aasist.nodes": _kept_nodes(bands, frames, *map(settings.get, _RATIOS, usual)),
        # These are in the tensors already, and are stated for the model's identity.
        "aasist.sinc_filters": filters,
        "aasist.sinc_taps": taps,
        **{f"aasist.{key}_temperature": value for key, value in heat.items()},
        **waveform(settings, normalize=False),
    }


def _stem(weights: Weights, count: int, taps: int) -> None:
    """Three neighbouring filters are pooled into a band. The library takes the bands as channels:
    first every band's first filter, and so on, with the one-channel norm repeated for each."""
    bands = count // 3
    filters = sinc_filters(count, taps)[: 3 * bands].reshape(bands, 3, taps)
    weights.put("sinc.weight", filters.swapaxes(0, 1).reshape(3 * bands, 1, taps))
    for part in ("weight", "bias", "running_mean", "running_var"):
        weights.put(f"first_bn.{part}", weights.take(f"first_bn.{part}", 1).repeat(bands))


def _attention(
    weights: Weights, name: str, inputs: int, outputs: int, temperature: float, kinds: list[str]
) -> None:
    """Each scoring vector becomes a linear layer, with the temperature folded in."""
    for part in ("att_proj", "proj_with_att", "proj_without_att"):
        weights.layer(f"{name}.{part}", outputs, inputs)
    weights.batch_norm(f"{name}.bn", outputs)
    for vector in (f"{name}.att_weight{kind}" for kind in kinds):
        with np.errstate(all="ignore"):  # a temperature of 0 is refused when this is written
            weights.put(vector, weights.take(vector, outputs, 1).T / temperature)


def _kept_nodes(
    bands: int, frames: int, spectral: float, temporal: float, branch: float
) -> list[int]:
    """The spectral and the temporal nodes after the first pooling, and after a branch's."""
    if max(spectral, temporal, branch) > 1:
        raise ConvertError(f"{', '.join(_RATIOS)} must each be at most 1")
    first = [max(int(bands * spectral), 1), max(int(frames * temporal), 1)]
    return first + [max(int(nodes * branch), 1) for nodes in first]
