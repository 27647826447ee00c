"""Everything that is known about each model: source, pin, licence and thresholds."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .sources import AASIST_NOTICE, PYANNOTE_NOTICE, Source

Task = Literal["encoder", "segmentation", "emotion", "age-gender", "spoof", "plda"]


def folder() -> Path:
    """The store: VOICE_DETECT_MODELS, or else the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get("VOICE_DETECT_MODELS"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("voice-detect", appauthor=False) / "models"


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """A model of the catalog."""

    name: str
    task: Task
    description: str
    source: Source  # what is downloaded
    other: Source | None = None  # a mirror, if its hash is the same; `models add` takes either
    license: str
    attribution: str
    threshold: float | None = None  # cosine similarity from which two clips are one speaker
    threshold_source: str | None = None
    min_seconds: float = 0.0  # of speech, for a verdict

    @property
    def sources(self) -> list[Source]:
        return [self.source, self.other] if self.other else [self.source]

    @property
    def url(self) -> str:
        return self.source.public_url

    @property
    def size(self) -> int:
        """Bytes of the download, at most."""
        return self.source.size

    @property
    def sha256(self) -> str | None:
        """None if it is not pinned by hash."""
        return self.source.sha256

    @property
    def gated(self) -> bool:
        return self.source.gated

    @property
    def non_commercial(self) -> bool:
        return "-NC" in self.license

    @property
    def path(self) -> Path | None:
        """None until it is stored."""
        return stored_path(self) if os.path.isfile(stored_path(self)) else None  # noqa: PTH113


def stored_path(model: ModelInfo) -> Path:
    """Networks are stored as GGUF; the PLDA's arrays as their publisher saved them."""
    return folder() / (model.name + (".npz" if model.task == "plda" else ".gguf"))


def _campplus_zh(hub: Literal["modelscope", "huggingface"], repo: str, revision: str) -> Source:
    sha256 = "3388cf5fd3493c9ac9c69851d8e7a8badcfb4f3dc631020c4961371646d5ada8"
    return Source(hub, repo, revision, "campplus_cn_common.bin", 28036335, sha256)


def _community_1(
    part: str, task: Task, description: str, file: str, size: int, sha256: str, credit: str
) -> ModelInfo:
    repo = "pyannote/speaker-diarization-community-1"
    revision = "3533c8cf8e369892e6b79ff1bf80f7b0286a54ee"
    return ModelInfo(
        name=f"community-1-{part}",
        task=task,
        description=description,
        source=Source("huggingface", repo, revision, file, size, sha256, gated=True),
        license="CC-BY-4.0",
        attribution=f"From {repo}, by pyannote. {_CC_BY} {credit}",
    )


def _aasist(name: str, description: str, size: int, sha256: str) -> ModelInfo:
    revision = "a04c9863f63d44471dde8a6abcb3b082b07cd1d1"
    folder = f"https://raw.githubusercontent.com/clovaai/aasist/{revision}/models/weights"
    return ModelInfo(
        name=name,
        task="spoof",
        description=description,
        source=Source("url", folder, revision, f"{name.upper()}.pth", size, sha256),
        license="MIT",
        attribution=AASIST_NOTICE,
    )


def _asvspoof_2021(file: str, size: int, sha256: str) -> Source:
    return Source("url", "https://www.asvspoof.org/asvspoof2021", "2021", file, size, sha256)


_3D_SPEAKER = "By the 3D-Speaker project, Alibaba Group. Apache License 2.0."
_CC_BY = "CC BY 4.0, https://creativecommons.org/licenses/by/4.0/."
_READ_SPEECH = "minDCF point on English read speech, published by recursive-ai-oss/onespeech-csharp"

_ENTRIES = [
    ModelInfo(
        name="campplus",
        task="encoder",
        description="CAM++, Chinese and English, 192 dimensions",
        source=Source(
            "modelscope",
            "iic/speech_campplus_sv_zh_en_16k-common_advanced",
            "v1.0.0",
            "campplus_cn_en_common.pt",
            28044640,
            "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199",
        ),
        license="Apache-2.0",
        attribution=_3D_SPEAKER,
        threshold=0.48,
        threshold_source="a guide for clean speech; each pair gets its own, by channel and length",
        min_seconds=1.0,
    ),
    ModelInfo(
        name="campplus-en",
        task="encoder",
        description="CAM++, VoxCeleb, 512 dimensions",
        source=Source(
            "modelscope",
            "iic/speech_campplus_sv_en_voxceleb_16k",
            "032b8131a7ad812f87061955ca974c99060c5a03",
            "campplus_voxceleb.bin",
            29357703,
            "5b1a88b6f8d85826fabef804779c3372b42f3af21457fa48bd5c097c0686b2de",
        ),
        license="Apache-2.0",
        attribution=_3D_SPEAKER,
        threshold=0.493,
        threshold_source=_READ_SPEECH,
    ),
    ModelInfo(
        name="campplus-zh",
        task="encoder",
        description="CAM++, Chinese, 192 dimensions",
        source=_campplus_zh(
            "modelscope",
            "iic/speech_campplus_sv_zh-cn_16k-common",
            "013c18884dffb82846cf472dd06dd4a08d97e2cd",
        ),
        other=_campplus_zh(
            "huggingface", "funasr/campplus", "e4b6ede7ce16997aff4ae69fbca1f0175e2afede"
        ),
        license="Apache-2.0",
        attribution=_3D_SPEAKER,
        threshold=0.723,
        threshold_source=_READ_SPEECH,
    ),
    ModelInfo(
        name="ecapa",
        task="encoder",
        description="ECAPA-TDNN, VoxCeleb, 192 dimensions",
        source=Source(
            "huggingface",
            "speechbrain/spkrec-ecapa-voxceleb",
            "0f99f2d0ebe89ac095bcc5903c4dd8f72b367286",
            "embedding_model.ckpt",
            83316686,
            "0575cb64845e6b9a10db9bcb74d5ac32b326b8dc90352671d345e2ee3d0126a2",
        ),
        license="Apache-2.0",
        attribution="By the SpeechBrain project. Apache License 2.0.",
        threshold=0.25,
        threshold_source="the default of its publisher, SpeechBrain",
    ),
    ModelInfo(
        name="resnet34",
        task="encoder",
        description="WeSpeaker ResNet34-LM, VoxCeleb, 256 dimensions",
        source=Source(
            "huggingface",
            "Wespeaker/wespeaker-voxceleb-resnet34-LM",
            "f0c48c298fd835726c27956a5d617bad7115627e",
            "avg_model",
            45053131,
            "9872b375f2c6a3851ca471cbbf59e06efd23a627d78bf5872e1f0269fd298449",
        ),
        other=Source(
            "huggingface",
            "pyannote/wespeaker-voxceleb-resnet34-LM",
            "837717ddb9ff5507820346191109dc79c958d614",
            "pytorch_model.bin",
            26645418,
            "366edf44f4c80889a3eb7a9d7bdf02c4aede3127f7dd15e274dcdb826b143c56",
        ),
        license="CC-BY-4.0",
        attribution=f"By the WeSpeaker project, trained on VoxCeleb; converted to GGUF. {_CC_BY}",
    ),
    ModelInfo(
        name="eres2net",
        task="encoder",
        description="ERes2Net base, 200,000 Chinese speakers, 512 dimensions",
        source=Source(
            "modelscope",
            "iic/speech_eres2net_base_200k_sv_zh-cn_16k-common",
            "v1.0.0",
            "pretrained_eres2net.pt",
            48_000_000,
            None,
            parameters=9_909_056,
        ),
        license="Apache-2.0",
        attribution=_3D_SPEAKER,
    ),
    ModelInfo(
        name="redimnet",
        task="encoder",
        description="ReDimNet2-B2, VoxCeleb2, 192 dimensions",
        source=Source(
            "url",
            "https://github.com/PalabraAI/redimnet2/releases/download/v1.0.0",
            "v1.0.0",
            "b2-vox2-lm.pt",
            15897450,
            "0545a29679a87fe1c662d2bbd05e3b3fe0d1b392832729abaa135e4079a2f77a",
        ),
        license="MIT",
        attribution="ReDimNet2, from PalabraAI/redimnet2; converted to GGUF. MIT License.",
    ),
    ModelInfo(
        name="titanet-small",
        task="encoder",
        description="NeMo's TitaNet-small, English, 192 dimensions",
        source=Source(
            "url",
            "https://api.ngc.nvidia.com/v2/models/nvidia/nemo/titanet_small/versions/1.19.0/files",
            "1.19.0",
            "titanet-s.nemo",
            37505605,
            "c9d82e1bffb53b240f2ca33c1eff23867869bebadb3ab0f834cc11be83a73ffe",
        ),
        license="Apache-2.0",
        attribution="By NVIDIA, with the NeMo toolkit. Apache License 2.0.",
        threshold=0.4,
        threshold_source="the default of its publisher, NeMo: 0.7 on (cosine + 1) / 2",
    ),
    ModelInfo(
        name="wavlm-sv",
        task="encoder",
        description="WavLM Base+ with an x-vector head, VoxCeleb1, 512 dimensions",
        source=Source(
            "huggingface",
            "microsoft/wavlm-base-plus-sv",
            "feb593a6c23c1cc3d9510425c29b0a14d2b07b1e",
            "pytorch_model.bin",
            404547053,
            "e906bce2fa42fb497a1d1a9ecf81548adb7e03b12a5644e32d2f42f0d6500fad",
            settings={"normalize": False},
        ),
        license="CC-BY-SA-3.0",
        attribution="By Microsoft (UniSpeech); converted to GGUF. "
        "CC BY-SA 3.0, https://creativecommons.org/licenses/by-sa/3.0/.",
        threshold=0.86,
        threshold_source="the example on its model card, as others quote it",
    ),
    ModelInfo(
        name="xvector",
        task="encoder",
        description="x-vector, VoxCeleb, 512 dimensions",
        source=Source(
            "huggingface",
            "speechbrain/spkrec-xvect-voxceleb",
            "56895a2df401be4150a159f3a1c653f00051d477",
            "embedding_model.ckpt",
            18_000_000,
            "9d96cafa0ede1a84799b67dc9b5645f31f5b7d094e7e4775e5d5c12547883a93",
        ),
        license="Apache-2.0",
        attribution="By the SpeechBrain project. Apache License 2.0.",
    ),
    ModelInfo(
        name="segmentation",
        task="segmentation",
        description="pyannote segmentation-3.0, from its ungated ONNX re-export",
        source=Source(
            "huggingface",
            "onnx-community/pyannote-segmentation-3.0",
            "733a93b6473d019a773298e08cefa686894b1854",
            "onnx/model.onnx",
            5986908,
            "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
        ),
        other=Source(
            "huggingface",
            "pyannote/segmentation-3.0",
            "e66f3d3b9eb0873085418a7b813d3b369bf160bb",
            "pytorch_model.bin",
            5905440,
            "da85c29829d4002daedd676e012936488234d9255e65e86dfab9bec6b1729298",
            gated=True,
        ),
        license="MIT",
        attribution=PYANNOTE_NOTICE,
    ),
    ModelInfo(
        name="emotion",
        task="emotion",
        description="wav2vec2 base, IEMOCAP: neutral, happy, angry, sad",
        source=Source(
            "huggingface",
            "superb/wav2vec2-base-superb-er",
            "441a7599c3b22107314dcbd9166621c5c83f2cc5",
            "pytorch_model.bin",
            378361105,
            "dac0f46128deec048751ce33eb1a9caecb570904d3d6cf732d6ec345cd6c2e1b",
            settings={"normalize": False, "labels": "neu,hap,ang,sad"},
        ),
        license="Apache-2.0",
        attribution="By the SUPERB benchmark (S3PRL), on Meta's wav2vec 2.0. Apache License 2.0.",
    ),
    ModelInfo(
        name="age-gender",
        task="age-gender",
        description="wav2vec2 large: age, and female, male or child",
        source=Source(
            "huggingface",
            "audeering/wav2vec2-large-robust-24-ft-age-gender",
            "bad2737f529168bc3d3fcd97edfaba9583c7d36d",
            "model.safetensors",
            1_300_000_000,
            "5868cc9548a1dba701654ae4e0599104ba734eb0b3f0a03384f9180d2dfb06a5",
        ),
        license="CC-BY-NC-SA-4.0",
        attribution="By audEERING GmbH; converted to GGUF. For non-commercial use only: "
        "CC BY-NC-SA 4.0, https://creativecommons.org/licenses/by-nc-sa/4.0/.",
    ),
    _aasist(
        "aasist",
        "AASIST, ASVspoof 2019: genuine or synthetic speech",
        1281532,
        "51d2d9cf0738172f61e2a384ec50a54a55363240f67c971ed55a92435bc1a1c0",
    ),
    _aasist(
        "aasist-l",
        "AASIST-L, its smaller version",
        426428,
        "814331d088032bb4c3fa61cc014789eadeed464209dd094ab3a2dd6ffbdce27a",
    ),
    ModelInfo(
        name="rawnet2",
        task="spoof",
        description="RawNet2, the baseline of ASVspoof 2021's deepfake task",
        source=_asvspoof_2021(
            "pre_trained_DF_RawNet2.zip",
            71_000_000,
            "db0f3e4ba6fdba23752e6e57e1507cd5b3de344d6a36c9699d4439be142dfbf5",
        ),
        other=_asvspoof_2021(
            "pre_trained_DF_RawNet2.pth",
            70515422,
            "52d8ad5f524a0f600c7c876d7a157a8f06c44a03504d0b2795c852f5e42c9127",
        ),
        license="unstated",
        attribution="By EURECOM, for the ASVspoof 2021 challenge. Its code is under the MIT "
        "License; no licence is stated for the weights.",
    ),
    _community_1(
        "segmentation",
        "segmentation",
        "the community-1 pipeline's segmentation",
        "segmentation/pytorch_model.bin",
        5906507,
        "7ad24338d844fb95985486eb1a464e32d229f6d7a03c9abe60f978bacf3f816e",
        "Converted to GGUF.",
    ),
    _community_1(
        "embedding",
        "encoder",
        "the community-1 pipeline's ResNet34-LM, 256 dimensions",
        "embedding/pytorch_model.bin",
        26646242,
        "6f10ff60898a1d185fa22e1d11e0bfa8a92efec811f11bca48cb8cafebefd929",
        "Trained by the WeSpeaker project; converted to GGUF.",
    ),
    _community_1(
        "plda",
        "plda",
        "the community-1 pipeline's PLDA",
        "plda/plda.npz",
        133852,
        "9b77bcd840692710dd3496f62ecfeed8d8e5f002fd991b785079b244eab7d255",
        "Trained by BUT Speech@FIT.",
    ),
    _community_1(
        "transform",
        "plda",
        "the projection before the community-1 pipeline's PLDA",
        "plda/xvec_transform.npz",
        134376,
        "325f1ce8e48f7e55e9c8aa47e05d2766b7c48c4b25b8de8dd751e7a4cc5fbe8f",
        "Trained by BUT Speech@FIT.",
    ),
]

CATALOG = {entry.name: entry for entry in _ENTRIES}
DEFAULT_MODELS = ("campplus", "segmentation")  # all that embed, verify, diarize and vad need
