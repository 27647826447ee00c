"""Fuzzes the checkpoint reader and the converter. Anything but a ConvertError is a finding.

pip install atheris
python tests/convert/fuzz.py CORPUS_FOLDER -max_total_time=600 -timeout=20 -rss_limit_mb=2000
"""

import contextlib
import io
import json
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import atheris
import numpy as np
import onnx
import safetensors.numpy

sys.path.insert(0, str(Path(__file__).parent.parent))
from torch_files import FIXTURES, LAYOUTS, save, seeded

with atheris.instrument_imports(include=["voice_detect"]):
    from voice_detect.convert import ConvertError, convert
    from voice_detect.convert.readers import read_checkpoint
    from voice_detect.convert.weights import read_values

FILE, PICKLE, YAML, JSON, SHAPES = range(5)  # the first byte says what the rest is
STATES = [seeded(name) for name in LAYOUTS]
with zipfile.ZipFile(FIXTURES / "zip.pt") as fixture:
    MEMBERS = {name: fixture.read(name) for name in fixture.namelist()}


def read_all(path):
    with path.open("rb") as file:
        for name, tensor in read_checkpoint(path, file).tensors.items():
            if tensor.size < 1 << 20 and "float" in tensor.dtype:
                read_values(name, tensor)


def run(data, folder):
    kind, body, path = data[0] % 5, data[1:], folder / "model"
    if kind == FILE:
        path.write_bytes(body)
        read_all(path)
    elif kind == PICKLE:  # behind sound checksums
        with zipfile.ZipFile(path, "w") as archive:
            for name, member in MEMBERS.items():
                archive.writestr(name, body if name.endswith("data.pkl") else member)
        read_all(path)
    elif body:
        state = dict(STATES[body[0] % len(STATES)])
        if kind == SHAPES:
            name = list(state)[int.from_bytes(body[1:3]) % len(state)]
            state[name] = np.ones([size % 12 for size in body[3:7]], np.float32)
        else:
            (folder / ("config.json" if kind == JSON else "config.yaml")).write_bytes(body[1:])
        safetensors.numpy.save_file(state, path)
        convert(path, folder / "model.gguf")


def one_input(data):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(ConvertError):
        if data:
            run(data, Path(folder))


def seeds(folder):
    small = {"a": np.ones((2, 3), np.float32), "b": np.ones(2, np.float16)}
    for name in ("zip.pt", "legacy.pt", "protocol4.pt"):
        yield FILE, (FIXTURES / name).read_bytes()
    for name in ("zip.pt", "protocol4.pt"):
        with zipfile.ZipFile(FIXTURES / name) as archive:
            yield PICKLE, archive.read(archive.namelist()[0])
    yield FILE, safetensors.numpy.save(small)
    stored = [onnx.numpy_helper.from_array(values, name) for name, values in small.items()]
    graph = onnx.helper.make_graph([], "g", [], [], stored)
    yield FILE, onnx.helper.make_model(graph).SerializeToString()
    (folder / "config").write_text("a: 1")
    for mode in ("w", "w:gz"):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
            archive.add(save(small, folder / "weights"), "model_weights.ckpt")
            archive.add(folder / "config", "model_config.yaml")
        yield FILE, buffer.getvalue()
    config = {"num_attention_heads": 2, "id2label": dict(enumerate("abcd")), "frame_shift": 10}
    for index in range(len(STATES)):
        yield SHAPES, bytes([index, 0, 0, 1, 2])
        yield JSON, bytes([index]) + json.dumps(config | {"dilations": [1, 2, 3, 4, 1]}).encode()
        yield YAML, bytes([index]) + b"n: &n 40\nf: !new:a.B\n  <<: {a: *n}\n  n_mels: !ref <n>\n"


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, (kind, body) in enumerate(seeds(Path(scratch))):
            (corpus / f"seed-{number}").write_bytes(bytes([kind]) + body)
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
