"""The checkpoints that go through the gates: one line each, in the order of PARITY.md."""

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
        from fetch_test_models import fetch_checkpoints

        files = fetch_checkpoints(folder)
        if name not in files:
            raise FileNotFoundError(f"{name} could not be downloaded")
        return files[name]

    return fetch


def _wav2vec2_base(_: Path) -> Path:
    from huggingface_hub import hf_hub_download

    files = ("config.json", "preprocessor_config.json", "model.safetensors")
    return Path([hf_hub_download("facebook/wav2vec2-base-960h", file) for file in files][-1])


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
}
