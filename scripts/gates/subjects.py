"""The checkpoints that go through the gates: one line each, in the order of PARITY.md."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Fetch = Callable[[Path], Path]  # from a folder for downloads to the publisher's file


@dataclass(frozen=True)
class Published:
    """The publisher's weights."""

    checkpoint: Fetch
    converted: Fetch | None = None  # what users convert, if that is another file
    cheap: bool = False  # the reduced run keeps every clip whole
    checkout: str | None = None  # the repository that holds its class, if no package does


@dataclass(frozen=True)
class Seeded:
    """Weights written by `references.<module>.seed(file, **sizes)`."""

    module: str
    file: str
    sizes: Mapping[str, Any] = field(default_factory=dict)
    reduced: Mapping[str, Any] = field(default_factory=dict)  # sizes that the reduced run changes
    checkout: str | None = None


def _test_file(name: str) -> Fetch:
    def fetch(folder: Path) -> Path:
        from build.fetch_test_models import fetch_checkpoints

        files = fetch_checkpoints(folder)
        if name not in files:
            raise FileNotFoundError(f"{name} could not be downloaded")
        return files[name]

    return fetch


def _wav2vec2_base(_: Path) -> Path:
    from huggingface_hub import hf_hub_download

    files = ("config.json", "preprocessor_config.json", "model.safetensors")
    return Path([hf_hub_download("facebook/wav2vec2-base-960h", file) for file in files][-1])


def _in_checkout(file: str) -> Fetch:
    def find(_: Path) -> Path:
        for path in (Path(folder, file) for folder in sys.path):
            if path.is_file():
                return path
        raise FileNotFoundError(f"no checkout holds {file}")

    return find


# The `model_config` of the released b2-vox2-lm.pt. Its output is an image, and it has no head.
REDIMNET2_B2: dict[str, Any] = {
    "C": 20,
    "F": 72,
    "block_1d_type": "conv+att",
    "block_2d_type": "basic_resnet",
    "causal": "none",
    "compress_tconvs": True,
    "emb_bn": False,
    "embed_dim": 192,
    "feat_type": "tf",
    "fm_weigthing_type": "NC",
    "global_context_att": True,
    "group_divisor": 1,
    "hop_length": 160,
    "pooling_func": "ASTP",
    "return_2d_output": True,
    "spec_in_channels": 1,
    "spec_params": {"do_preemph": True, "do_spec_aug": False, "norm_signal": True},
    "stages_setup": [
        [[1, 1], 2, 2, [[3, 5]], 40],
        [[2, 1], 3, 1, [[3, 5]], 30],
        [[1, 2], 4, 1, [[3, 5]], 30],
        [[3, 1], 5, 1, [[3, 5]], 20],
        [[1, 2], 4, 1, [[3, 7]], 20],
        [[2, 1], 3, 1, [[3, 7]], 10],
    ],
}
_AASIST = "clovaai/aasist"
_SHALLOW = {"layers": 2}

SUBJECTS: dict[str, Published | Seeded] = {
    "campplus": Published(_test_file("campplus"), cheap=True),
    "campplus-en": Seeded("campplus", "campplus_voxceleb.bin", {"width": 512}),
    "campplus-zh": Seeded("campplus", "campplus_cn_common.bin", {"width": 192}),
    "ecapa": Seeded("ecapa_tdnn", "embedding_model.ckpt"),
    "resnet34": Seeded("wespeaker_resnet34", "avg_model", {"layout": "wespeaker"}),
    "resnet34-pyannote": Seeded("wespeaker_resnet34", "pytorch_model.bin", {"layout": "pyannote"}),
    "eres2net": Seeded("eres2net", "pretrained_eres2net.pt"),
    "segmentation": Published(_test_file("segmentation"), _test_file("segmentation-onnx"), True),
    "segmentation-checkpoint": Published(_test_file("segmentation")),
    "wav2vec2-base-960h": Published(_wav2vec2_base),
    "emotion": Seeded("wav2vec2", "pytorch_model.bin", {"head": "emotion", "layers": 12}, _SHALLOW),
    "age-gender": Seeded("wav2vec2", "model.safetensors", {"head": "age", "layers": 24}, _SHALLOW),
    "aasist": Published(_in_checkout("models/weights/AASIST.pth"), checkout=_AASIST),
    "aasist-l": Published(_in_checkout("models/weights/AASIST-L.pth"), checkout=_AASIST),
    "xvector": Seeded("xvector", "embedding_model.ckpt"),
    "wavlm-sv": Seeded(
        "wavlm_xvector", "pytorch_model.bin", {"large": False, "layers": 12}, _SHALLOW
    ),
    "wavlm-sv-large": Seeded(
        "wavlm_xvector", "pytorch_model.bin", {"large": True, "layers": 8}, _SHALLOW
    ),
    "redimnet": Seeded("redimnet2", "b2-vox2-lm.pt", checkout="PalabraAI/redimnet2"),
    "titanet-small": Seeded("titanet", "titanet-s.nemo", checkout="NVIDIA/NeMo"),
    "rawnet2": Seeded("rawnet2", "pre_trained_DF_RawNet2.pth", checkout=_AASIST),
}
