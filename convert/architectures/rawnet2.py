"""The anti-spoofing RawNet2, as the ASVspoof 2021 baseline and clovaai/aasist have it."""

import numpy as np
from numpy.typing import NDArray

from ..frontends import SAMPLE_RATE, waveform
from ..readers.checkpoint import check_limit
from ..settings import Metadata, Settings
from ..weights import Weights

NAME = "rawnet2"
SIGNATURE: tuple[str, ...] = ("bn_before_gru.weight", "fc2_gru.weight")


def convert(weights: Weights, settings: Settings) -> Metadata:
    width = weights.shape("first_bn.weight", 1)[0]
    taps = sinc_taps(settings, 1024)
    weights.batch_norm("first_bn", width)
    filters = width
    for index in range(weights.count("block")):
        width = residual_block(weights, f"block{index}.0", width, (3,), (1,))
        weights.layer(f"fc_attention{index}.0", width, width)
    weights.batch_norm("bn_before_gru", width)

    hidden = weights.shape("gru.weight_hh_l0", 2)[1]
    for layer in range(weights.count("gru.weight_ih_l")):
        weights.keep(f"gru.weight_ih_l{layer}", 3 * hidden, hidden if layer else width)
        weights.keep(f"gru.weight_hh_l{layer}", 3 * hidden, hidden)
        weights.keep(f"gru.bias_ih_l{layer}", 3 * hidden)
        weights.keep(f"gru.bias_hh_l{layer}", 3 * hidden)
    width = weights.shape("fc1_gru.weight", 2)[0]
    weights.layer("fc1_gru", width, hidden)
    weights.layer("fc2_gru", 2, width)
    weights.put("sinc.weight", sinc_filters(filters, taps))
    return {
        "general.architecture": NAME,
        "rawnet2.sinc_taps": taps,
        **waveform(settings, normalize=False),
    }


def sinc_taps(settings: Settings, default: int) -> int:
    """The publishers' code makes an even length odd."""
    taps = settings.get("sinc_taps", default, "first_conv") | 1
    check_limit("sinc_taps", taps, 4097)
    return taps


def sinc_filters(count: int, taps: int) -> NDArray[np.float64]:
    """[count, 1, taps]: fixed band-pass filters, evenly spaced in mel. No checkpoint holds them."""
    check_limit("the number of sinc filters", count, 1024)
    nyquist = SAMPLE_RATE / 2
    edges = 700 * np.expm1(np.linspace(0, np.log1p(nyquist / 700), count + 1))[:, None] / nyquist
    low_pass = edges * np.sinc(edges * np.abs(np.arange(taps) - taps // 2))
    filters: NDArray[np.float64] = np.diff(low_pass, axis=0) * np.hamming(taps)
    return filters[:, None]


def residual_block(
    weights: Weights, name: str, inputs: int, kernel: tuple[int, ...], shortcut: tuple[int, ...]
) -> int:
    """Returns its width."""
    weights.drop(f"{name}.bn1.*")  # the publishers' code computes it and discards the result
    outputs = weights.shape(f"{name}.conv1.weight", 2 + len(kernel))[0]
    weights.layer(f"{name}.conv1", outputs, inputs, *kernel)
    weights.batch_norm(f"{name}.bn2", outputs)
    weights.layer(f"{name}.conv2", outputs, outputs, *kernel)
    if inputs != outputs:
        weights.layer(f"{name}.conv_downsample", outputs, inputs, *shortcut)
    return outputs
