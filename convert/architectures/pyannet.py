"""pyannote's PyanNet with seven powerset classes, from its checkpoint or its ONNX export."""

import numpy as np

from ..errors import ConvertError
from ..frontends import waveform
from ..settings import Metadata, Settings
from ..weights import Values, Weights

NAME = "pyannet"
SIGNATURE: tuple[str, ...] = ("sincnet.wav_norm1d.weight", "sincnet.norm1d.0.weight")

_ONNX_FILTERS = "/sincnet/conv1d.0/Concat_2_output_0"
_FILTERS, _HALF = 40, 125  # of each symmetry; taps on each side of the centre
_DIRECTIONS = ("", "_reverse")


def convert(weights: Weights, settings: Settings) -> Metadata:
    if weights.has("onnx::"):
        weights.unclaimed = _from_onnx(weights).kept | weights.unclaimed
        left = weights.take(_ONNX_FILTERS, 2 * _FILTERS, 1, 2 * _HALF + 1)[:, 0, :_HALF]
    else:
        left = _left_halves(weights)
    weights.layer("sincnet.wav_norm1d", 1)
    weights.put("sincnet.filters", _mirrored(left))
    weights.layer("sincnet.norm1d.0", 2 * _FILTERS)
    for index, inputs in ((1, 2 * _FILTERS), (2, 60)):
        weights.layer(f"sincnet.conv1d.{index}", 60, inputs, 5)
        weights.layer(f"sincnet.norm1d.{index}", 60)

    width, hidden = 60, weights.shape("lstm.weight_hh_l0", 2)[1]
    for layer in range(weights.count("lstm.weight_ih_l")):
        for suffix in (f"l{layer}{direction}" for direction in _DIRECTIONS):
            weights.keep(f"lstm.weight_ih_{suffix}", 4 * hidden, width)
            weights.keep(f"lstm.weight_hh_{suffix}", 4 * hidden, hidden)
            weights.keep(f"lstm.bias_ih_{suffix}", 4 * hidden)
            weights.keep(f"lstm.bias_hh_{suffix}", 4 * hidden)
        width = 2 * hidden
    for layer in range(weights.count("linear.")):
        inputs, width = width, weights.shape(f"linear.{layer}.weight", 2)[0]
        weights.layer(f"linear.{layer}", width, inputs)
    weights.layer("classifier", 7, width)

    return {
        "general.architecture": NAME,
        "pyannet.sinc_stride": settings.get("sinc_stride", 10, "sincnet.stride", choices=[10]),
        **waveform(settings, normalize=False),
    }


def _left_halves(weights: Weights) -> Values:
    """[80, 125]: the cosine filters, then the sine ones, from their learned band edges."""
    bank = "sincnet.conv1d.0.filterbank"
    low = 50 + np.abs(weights.take(f"{bank}.low_hz_", _FILTERS, 1))
    high = np.clip(low + 50 + np.abs(weights.take(f"{bank}.band_hz_", _FILTERS, 1)), 50, 8000)
    n = weights.take(f"{bank}.n_", 1, _HALF)
    window = weights.take(f"{bank}.window_", _HALF)
    with np.errstate(all="ignore"):  # non-finite filters are refused when they are written
        # The phases are rounded to float32, as torch's are; the rest is exact on any CPU.
        start, end = (low * n).astype(np.float64), (high * n).astype(np.float64)
        scale = window.astype(np.float64) / n / (high - low)
        halves = [scale * (np.sin(end) - np.sin(start)), scale * (np.cos(start) - np.cos(end))]
        return np.concatenate(halves).astype(np.float32)


def _mirrored(left: Values) -> Values:
    symmetric = (np.arange(2 * _FILTERS) < _FILTERS)[:, None]
    right = np.where(symmetric, left, -left)[:, ::-1]
    return np.concatenate([left, symmetric, right], axis=1, dtype=np.float32)[:, None, :]


def _from_onnx(weights: Weights) -> Weights:
    """Takes the tensors that the exporter renamed, and gives them as torch holds them."""

    def numbered(prefix: str) -> list[str]:
        names = [name for name in weights.unclaimed if name.startswith(prefix)]
        return sorted(names, key=lambda name: (len(name), name))

    def take(name: str, rank: int) -> Values:
        return weights.take(name, *weights.shape(name, rank))

    renamed = Weights({})
    lstm, linear = numbered("onnx::LSTM_"), numbered("onnx::MatMul_")
    if len(lstm) != 12 or len(linear) != 3 or _ONNX_FILTERS not in weights:
        raise ConvertError("it is not laid out as segmentation-3.0's export; use pytorch_model.bin")
    for layer in range(4):
        bias, ih, hh = lstm[3 * layer : 3 * layer + 3]
        biases = np.split(weights.take(bias, 2, 1024), 2, axis=1)
        parts = {
            "weight_ih": weights.take(ih, 2, 512, 256 if layer else 60),
            "weight_hh": weights.take(hh, 2, 512, 128),
            "bias_ih": biases[0],
            "bias_hh": biases[1],
        }
        for part, both in parts.items():
            for direction, values in zip(_DIRECTIONS, both, strict=True):
                i, o, f, g = np.split(values, 4)
                renamed.put(f"lstm.{part}_l{layer}{direction}", np.concatenate([i, f, g, o]))
    for name, stored in zip(("linear.0", "linear.1", "classifier"), linear, strict=True):
        renamed.put(f"{name}.weight", take(stored, 2).T)
    weights.drop("*/Constant*_output_0", "onnx::Unsqueeze_*")  # the graph's own shape arithmetic
    return renamed
