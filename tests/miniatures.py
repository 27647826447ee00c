"""Small networks whose weights a seed reproduces without torch or the publishers' code.

models/make_goldens.py writes their shapes to models/layouts.json, and their goldens to goldens/.
"""

import json
import zlib
from pathlib import Path

import numpy as np

LAYOUTS = Path(__file__).parent / "models" / "layouts.json"

_WAVLM = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
    "num_buckets": 32,
    "max_bucket_distance": 60,
    "tdnn_dim": [24, 24, 24, 24, 40],
    "xvector_output_dim": 16,
    "use_weighted_layer_sum": True,
}
_LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "do_normalize": True}
_JASPER = {"stride": [1], "dilation": [1], "dropout": 0.0, "separable": True, "se": True}
_REDIMNET = {"F": 24, "C": 6, "causal": "none", "feat_type": "tf", "embed_dim": 16}

# What is saved beside the tensors. Each also takes paths that the catalogued model does not.
CONFIGS = {
    "aasist": {"spectral_ratio": 0.6, "temporal_temperature": 0.5, "branch_temperature": 0.3},
    "rawnet2": {"first_conv": 256},
    "xvector": {},
    "wavlm": _WAVLM | {"do_normalize": False},
    "wavlm-large": _WAVLM | _LARGE,
    "wavlm-tied": _WAVLM | _LARGE | {"tie_last_hidden_states": True},
    "titanet": {
        "preprocessor": {"window_size": 0.025, "window_stride": 0.01, "features": 24},
        "encoder": {
            "feat_in": 24,
            "activation": "relu",
            "jasper": [
                {"filters": 32, "repeat": 1, "kernel": [3], "residual": False, **_JASPER},
                {"filters": 32, "repeat": 3, "kernel": [7], "residual": True, **_JASPER},
                {"filters": 72, "repeat": 1, "kernel": [1], "residual": False, **_JASPER},
            ],
        },
        "decoder": {"feat_in": 72, "num_classes": 3, "pool_mode": "attention", "emb_sizes": 16},
    },
    "redimnet": _REDIMNET
    | {
        "spec_params": {"norm_signal": True},
        "stages_setup": [
            [[1, 1], 1, 2, [[3, 3]], 12],
            [[3, 2], 2, 1, [[3, 3]], None],
            [[2, 2], 1, 1, [[3, 3]], 6],
        ],
    },
    "redimnet-image": _REDIMNET
    | {
        "hop_length": 120,
        "spec_params": {"do_preemph": False},
        "out_channels": 10,
        "return_2d_output": True,
        "emb_bn": True,
        "compress_tconvs": False,
        "group_divisor": 3,
        "stages_setup": [[[2, 1], 1, 1.5, [[3, 3]], None], [[2, 2], 1, 0.5, [[3, 3]], 9]],
    },
    "redimnet-b2": _REDIMNET  # the released B2's bands, strides and output: an image, with no head
    | {
        "F": 72,
        "C": 10,
        "embed_dim": 192,
        "return_2d_output": True,
        "spec_params": {"norm_signal": True},
        "stages_setup": [
            [strides, 1, 2 if strides == [1, 1] else 1, [[3, 5]], 45]
            for strides in ([1, 1], [2, 1], [1, 2], [3, 1], [1, 2], [2, 1])
        ],
    },
}


def checkpoint(name):
    layout = json.loads(LAYOUTS.read_text())[name]
    state = {key: _values(key, shape).astype(np.float32) for key, shape in layout.items()}
    return {"model_config": CONFIGS[name], "state_dict": state}


def _values(name, shape):
    random = np.random.RandomState(zlib.crc32(name.encode()))  # whose stream never changes
    if name.endswith("flipped_filter"):
        return np.array([[[-0.97, 1]]])
    if name.endswith(".window"):
        return np.hanning(shape[0])
    if name.endswith("_kernel_pt"):
        bins, _, length = shape
        wave = np.cos if "real" in name else np.sin
        turns = np.pi / bins * np.outer(np.arange(bins), np.arange(length))
        return (wave(turns) * np.hamming(length))[:, None]
    if name.endswith((".fb", "melbanks_pt")):  # triangles, though not on a mel scale
        bands, bins = (size for size in shape if size > 1)
        distances = np.linspace(-1, bands, bins) - np.arange(bands)[:, None]
        return np.maximum(1 - np.abs(distances), 0).reshape(shape)
    if name == "first_bn.running_var":  # the sinc filters' outputs are small
        return random.uniform(1e-4, 2e-4, shape)
    if name == "first_bn.running_mean":
        return random.uniform(0, 0.01, shape)
    if len(shape) == 1:
        scales = name.endswith(("running_var", ".weight"))
        return random.uniform(0.7, 1.3, shape) if scales else random.normal(0, 0.1, shape)
    if name.endswith((".w", "rel_attn_embed.weight", "gru_rel_pos_const")):
        return random.normal(0, 1, shape)
    return random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
