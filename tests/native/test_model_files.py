import struct

import numpy as np
import pytest

from native import fuzz
from native.gguf_files import EVERY_MODEL, small_model
from voice_detect import ModelError
from voice_detect.native import Network


@pytest.fixture
def refusal(tmp_path):
    def refuse(data):
        path = tmp_path / "模型 é.gguf"
        path.write_bytes(data if isinstance(data, bytes) else data.bytes())
        with pytest.raises(ModelError) as caught:
            Network(path)
        assert str(caught.value).startswith(f"{path}: ")
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refuse


@pytest.fixture
def model(tmp_path):
    return small_model("wespeaker_resnet34", tmp_path)


@pytest.mark.parametrize("architecture", EVERY_MODEL)
def test_every_tensor_is_needed_and_has_its_shape_checked(architecture, refusal, tmp_path):
    model = small_model(architecture, tmp_path)
    Network(model.write(tmp_path / "sound.gguf"))
    names = list(model.tensors)
    for name in names[:: 1 + len(names) // 40]:
        changed = model.copy()
        values = changed.tensors.pop(name)
        if name != "layer_weights":  # without it, the network is one that mixes no layers
            refusal(changed)
        changed.tensors[name] = np.concatenate([values, values[:1]])
        refusal(changed)
    model.tensors["stray.weight"] = np.ones(3)
    assert "'stray.weight' is not part of" in refusal(model)


def test_a_wrong_shape_is_named_with_the_right_one(model, refusal):
    model.tensors["conv1.weight"] = np.ones((8, 1, 3, 5))
    assert "'conv1.weight' has shape [8, 1, 3, 5], not [any, 1, 3, 3]" in refusal(model)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("conv1.weight", np.nan, "not finite"), ("bn1.running_var", -1, "negative variance")],
)
def test_impossible_weights_are_refused(model, refusal, name, value, cause):
    model.tensors[name].flat[-1] = value
    assert f"'{name}' holds" in refusal(model)
    assert cause in refusal(model)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("general.architecture", "llama\n", "the architecture 'llama?' is unknown"),
        ("voice_detect.format_version", 2, "format version 2, and this release reads 1"),
        ("frontend.sample_rate", 8000, "'frontend.sample_rate' is 8000"),
        ("frontend.n_fft", 514, "514 points"),
        ("frontend.window", "square", "unknown value 'square'"),
        ("general.alignment", 0, "general.alignment"),
        ("", 1, "key is empty"),
    ],
)
def test_metadata_that_cannot_be_honoured_is_named(model, refusal, key, value, cause):
    model.metadata[key] = value
    assert cause in refusal(model)


def test_files_that_are_no_models_or_claim_too_much(model, refusal):
    assert "empty" in refusal(b"")
    assert "not a GGUF" in refusal(b"RIFF" + bytes(100))
    assert "cut short" in refusal(bytes(model.bytes()[:-100]))
    assert "over the limit of 16384" in refusal(b"GGUF" + struct.pack("<IQQ", 3, 2**62, 0))
    assert "over the limit" in refusal(b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 2**40))
    for size in (0, 2**40):
        tensor = struct.pack("<Q1sIQIQ", 1, b"x", 1, size, 0, 0)
        assert "empty or oversized" in refusal(b"GGUF" + struct.pack("<IQQ", 3, 1, 0) + tensor)


def test_a_small_file_cannot_claim_much_memory(model, refusal):
    model.tensors["conv1.weight"] = np.ones((4000, 1, 3, 3))
    for leaf in ("weight", "bias", "running_mean", "running_var"):
        model.tensors[f"bn1.{leaf}"] = np.ones(4000)
    assert "over 1024 values for each sample" in refusal(model)


def test_seeded_changes_are_refused_or_run():
    outcomes = fuzz.fuzz(range(400))
    assert outcomes["ran"] > 20
    assert outcomes["ModelError"] > 100
