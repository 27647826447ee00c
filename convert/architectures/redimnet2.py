"""ReDimNet2, laid out from the `model_config` in its checkpoint."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import ConvertError
from ..frontends import stored_filterbank
from ..readers import parsing
from ..readers.checkpoint import check_limit
from ..settings import Metadata, Settings
from ..weights import Weights
from .wav2vec2 import transformer_layer

NAME = "redimnet2"
SIGNATURE: tuple[str, ...] = ("fin_wght1d.w", "stage0.0.w")

_SPECTRUM = "spec.torchfbank.2"
_CONTEXT_TAPS = (7, 19, 31, 59)
_FIXED: dict[str, str | bool | int | float] = {
    "block_1d_type": "conv+att",
    "block_2d_type": "basic_resnet",
    "causal": "none",
    "pooling_func": "ASTP",
    "global_context_att": True,
    "use_freq_pos_enc": False,
    "dual_agg": False,
    "agg_gnorm": False,
    "pad_right_samples": 0,
    "before_pool_offset": 0,
    "spec_params.eps": 1e-8,
}


@dataclass(frozen=True)
class _Stage:
    band_stride: int
    time_stride: int  # on top of the stages before it
    blocks: int
    expansion: float
    reduction: int  # of the time context's width; 0: there is none


def convert(weights: Weights, settings: Settings) -> Metadata:
    stages = _stages(settings)
    for key, value in _FIXED.items():
        settings.require(key, value)  # type: ignore[type-var]
    frontend = _frontend(weights, settings)
    channels, bands = weights.shape("stem.0.weight", 4)[0], weights.kept["frontend.mels"].shape[0]
    width, stride = channels * bands, 1
    weights.layer("stem.0", channels, 1, 3, 3)
    weights.layer("stem.1", channels)
    for index, stage in enumerate(stages):
        if bands % stage.band_stride:
            raise ConvertError(f"stage {index} cannot stride {bands} bands by {stage.band_stride}")
        stride *= stage.time_stride
        _mix(weights, f"stage{index}.0.w", index + 1, width)
        _stage(weights, f"stage{index}", stage, width // bands, width, stride)
        bands //= stage.band_stride
    _mix(weights, "fin_wght1d.w", len(stages) + 1, width)

    as_image = settings.get("image_output", False, "return_2d_output")
    if weights.has("head."):
        outputs = weights.shape("head.weight", 4 if as_image else 3)[0]
        weights.layer("head", outputs, *((width // bands, 1, 1) if as_image else (width, 1)))
        width = outputs * bands if as_image else outputs
    hidden = weights.shape("pool.linear1.weight", 3)[0]
    weights.layer("pool.linear1", hidden, 3 * width, 1)
    weights.layer("pool.linear2", width, hidden, 1)
    weights.batch_norm("bn", 2 * width)
    size = weights.shape("linear.weight", 2)[0]
    weights.layer("linear", size, 2 * width)
    if weights.has("bn2."):
        weights.batch_norm("bn2", size)
    return {"general.architecture": NAME, "redimnet2.image_output": as_image, **frontend}


def _stages(settings: Settings) -> list[_Stage]:
    setup = next(iter(settings.find("stages_setup").values()), None)
    if not isinstance(setup, list | tuple) or not setup:
        raise ConvertError("its model_config, which lays out a ReDimNet2, has no stages_setup")
    check_limit("the number of stages", len(setup), 16)
    with parsing():
        if isinstance(setup[0][0], int):
            raise ConvertError("it is a first-generation ReDimNet; only ReDimNet2 is supported")
        stages = [
            _Stage(int(bands), int(time), int(blocks), float(expansion), int(reduction or 0))
            for (bands, time), blocks, expansion, _, reduction in setup
        ]
    if not all(min(s.band_stride, s.time_stride) > 0 and 0 < s.expansion < 100 for s in stages):
        raise ConvertError("its stages_setup has a stride or an expansion that is out of range")
    return stages


def _frontend(weights: Weights, settings: Settings) -> Metadata:
    """The checkpoint holds a windowed DFT as two convolutions; the library runs it as an FFT."""
    if not weights.has(f"{_SPECTRUM}.melbanks_pt"):
        raise ConvertError(f"tensor '{_SPECTRUM}.melbanks_pt' is missing: feat_type must be tf")
    n_mels, bins, _ = weights.shape(f"{_SPECTRUM}.melbanks_pt", 3)
    length = weights.shape(f"{_SPECTRUM}.real_kernel_pt", 3)[2]
    real, imaginary = (
        weights.take(f"{_SPECTRUM}.{part}_kernel_pt", bins, 1, length)[:, 0]
        for part in ("real", "image")
    )
    turns = np.pi / bins * np.outer(np.arange(bins), np.arange(length))
    if np.abs(real + 1j * imaginary - real[0] * np.exp(1j * turns)).max() > 1e-6:
        raise ConvertError(f"the tensors '{_SPECTRUM}.*_kernel_pt' are not a windowed DFT")
    preemphasis, taps = 0.0, "spec.torchfbank.1.flipped_filter"
    if settings.get("use_preemphasis", True, "do_preemph"):
        previous, current = weights.take(taps, 1, 1, 2).ravel()
        if current != 1:
            raise ConvertError(f"tensor {taps!r} is not a pre-emphasis")
        preemphasis = -float(previous)
    mels = weights.take(f"{_SPECTRUM}.melbanks_pt", n_mels, bins, 1)[:, :, 0]
    return {
        "frontend.normalize": settings.get("normalize", False, "norm_signal"),
        **stored_filterbank(
            weights,
            settings,
            "redimnet",
            window=real[0],
            mels=np.pad(mels, [(0, 0), (0, 1)]),  # no weight on the Nyquist bin
            shift=settings.get("hop_samples", 160, "hop_length"),
            preemphasis=preemphasis,
        ),
    }


def _mix(weights: Weights, name: str, maps: int, width: int) -> None:
    """Each map's share of each channel, after the softmax. A single map needs none."""
    logits = weights.take(name, 1, maps, width, 1).reshape(maps, 1, width).astype(np.float64)
    shares = np.exp(logits - logits.max(0))
    if maps > 1:
        weights.put(name, shares / shares.sum(0))


def _stage(
    weights: Weights, name: str, stage: _Stage, inputs: int, width: int, stride: int
) -> None:
    outputs = inputs * stage.band_stride
    inner = int(outputs * stage.expansion)
    group = weights.shape(f"{name}.2.weight", 4)[1]
    group = inputs if group == inputs else inputs // math.gcd(inputs, inner)
    weights.layer(f"{name}.2", inner, group, stage.band_stride, stride)
    for index in range(stage.blocks):
        _residual_block(weights, f"{name}.{3 + index}.conv_block", inner)
    module = 3 + stage.blocks
    if stage.expansion != 1:
        weights.layer(f"{name}.{module}.0", outputs, inner, 1, 1)
        weights.batch_norm(f"{name}.{module}.1", outputs)
        module += 1
    if stage.reduction:
        _time_context(weights, f"{name}.{module + 1}", width, width // stage.reduction)


def _residual_block(weights: Weights, name: str, channels: int) -> None:
    group = weights.shape(f"{name}.conv1.weight", 4)[1]
    for half in (1, 2):
        weights.layer(f"{name}.conv{half}", channels, group, 3, 3, bias=False)
        weights.layer(f"{name}.conv{half}pw", channels, channels, 1, 1)
        weights.batch_norm(f"{name}.bn{half}", channels)


def _time_context(weights: Weights, name: str, width: int, narrow: int) -> None:
    weights.layer(f"{name}.red_dim_conv.0", narrow, width, 1)
    weights.layer(f"{name}.red_dim_conv.1", narrow)
    for index, taps in enumerate(_CONTEXT_TAPS):
        weights.layer(f"{name}.tcm.{index}.dwconvs.0", narrow, 1, taps)
        weights.batch_norm(f"{name}.tcm.{index}.norm", narrow)
        weights.layer(f"{name}.tcm.{index}.pwconv1", narrow, narrow, 1)
    transformer_layer(weights, f"{name}.tcm.{len(_CONTEXT_TAPS)}", narrow)
    weights.layer(f"{name}.exp_dim_conv", width, narrow, 1)
