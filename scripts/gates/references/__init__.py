"""The publishers' own networks, from the waveform: one module per `general.architecture`.

A module has a `Model` class, derived from `base.Reference`. If the publisher's weights may be out
of reach, it also has `seed(path, **sizes)`, which writes seeded ones in the publisher's layout.
"""

import importlib
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

from gates.references.base import Reference
from gates.references.checkpoint import Checkpoint

os.environ |= {"PYANNOTE_METRICS_ENABLED": "false", "HF_HUB_DISABLE_TELEMETRY": "1"}
warnings.filterwarnings("ignore", r"\s*torchcodec is not installed")  # we decode the audio

# Module, and the end of a tensor's name that gives it away. The first match wins.
MARKERS = {
    "campplus": "xvector.tdnn.linear.weight",
    "ecapa_tdnn": "asp_bn.norm.weight",
    "eres2net": "layer1_downsample.weight",
    "wespeaker_resnet34": "seg_1.weight",
    "pyannet": "sincnet.wav_norm1d.weight",
    "wavlm_xvector": "attention.rel_attn_embed.weight",
    "wav2vec2": "feature_projection.projection.weight",
    "aasist": "GAT_layer_S.att_weight",
    "rawnet2": "bn_before_gru.weight",
    "redimnet2": "fin_wght1d.w",
    "titanet": "mconv.0.conv.weight",
    "xvector": "blocks.0.conv.weight",
}


def use_checkouts(folders: Sequence[Path]) -> None:
    """Let the modules import classes from publishers' repositories that have no package."""
    sys.path.extend(str(folder.resolve()) for folder in folders)


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def load(path: Path, settings: Mapping[str, str] | None = None) -> Reference:
    """The reference for a checkpoint, in torch's default dtype."""
    checkpoint = Checkpoint.read(path, settings or {})
    for name, marker in MARKERS.items():
        if any(key.endswith(marker) for key in checkpoint.state):
            reference: Reference = module(name).Model(checkpoint)
            return reference.eval().requires_grad_(False)
    raise ValueError(f"{path}: its tensors fit no reference ({', '.join(MARKERS)})")
