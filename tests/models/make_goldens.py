"""Runs the publishers' classes on the miniatures. Run it in the reference environment:

PYTHONPATH=scripts:tests python tests/models/make_goldens.py AASIST REDIMNET2 NEMO  # the checkouts
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from speechbrain.lobes.models.Xvector import Xvector

from gates import goldens, references
from gen_baseline import generate
from miniatures import CONFIGS, LAYOUTS, checkpoint

SETTINGS = {"aasist": CONFIGS["aasist"], "rawnet2": {"sinc_taps": 256}}


def network(name):
    config = CONFIGS[name]
    match name.partition("-")[0]:
        case "aasist":
            aasist = references.module("aasist")
            sizes = {"filts": [70, [1, 4], [4, 4], [4, 12], [12, 12]], "gat_dims": [20, 8]}
            return aasist.AASIST.Model(aasist.published_config("AASIST") | sizes)
        case "rawnet2":
            return references.module("rawnet2").build(filters=8, width=16, hidden=24, layers=2)
        case "xvector":
            return Xvector(in_channels=24, tdnn_channels=[24, 24, 24, 24, 40], lin_neurons=16)
        case "wavlm":
            return transformers.WavLMForXVector(transformers.WavLMConfig(**config))
        case "titanet":
            return references.module("titanet").TitaNet(config)
        case "redimnet":
            return references.module("redimnet2").build(config)


def write_layouts():
    lines = []
    for name in CONFIGS:
        state = network(name).state_dict()
        shapes = {key: list(t.shape) for key, t in state.items() if t.is_floating_point()}
        lines.append(f'"{name}": {json.dumps(shapes)}')
    LAYOUTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_golden(name, folder):
    saved = checkpoint(name)
    saved["state_dict"] = {key: torch.from_numpy(a) for key, a in saved["state_dict"].items()}
    torch.save(saved, folder / "model.pt")
    if name.startswith("wavlm"):
        transformers.WavLMConfig(**CONFIGS[name]).save_pretrained(folder)
        normalize = CONFIGS[name]["do_normalize"]
        transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize).save_pretrained(folder)
    baseline = generate(
        folder / "model.pt", name=f"mini-{name}", settings=SETTINGS.get(name), max_samples=40000
    )
    print(goldens.write(baseline))


if __name__ == "__main__":
    references.use_checkouts([Path(folder) for folder in sys.argv[1:]])
    write_layouts()
    for miniature in CONFIGS:
        with tempfile.TemporaryDirectory() as scratch:
            write_golden(miniature, Path(scratch))
