import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
import safetensors.numpy

from torch_files import LAYOUTS, save, seeded
from voice_detect.convert import ConvertError, convert

UNUSED = ("num_batches_tracked", "masked_spec_embed", "lm_head")
POSITIONS = "encoder.pos_conv_embed.conv"


def needed(state):
    return [name for name in state if not any(part in name for part in UNUSED)]


@pytest.mark.parametrize("architecture", LAYOUTS)
def test_a_bare_state_dict_keeps_its_names_and_values(converted, architecture):
    state = seeded(architecture)
    model = converted(state)
    assert model.metadata["general.architecture"] == architecture
    assert model.metadata["voice_detect.format_version"] == 1
    model.tensors.pop(f"{POSITIONS}.weight", None)
    plain = [name for name in needed(state) if "parametrizations" not in name]
    np.testing.assert_equal(model.tensors, {n.removeprefix("wav2vec2."): state[n] for n in plain})


@pytest.mark.parametrize("architecture", LAYOUTS)
def test_missing_misshapen_and_unknown_tensors_are_refused_by_name(architecture, tmp_path):
    def refusal(state):
        safetensors.numpy.save_file(state, tmp_path / "model")
        with pytest.raises(ConvertError) as caught:
            convert(tmp_path / "model", tmp_path / "model.gguf")
        return str(caught.value)

    state = seeded(architecture)
    # Without layer_weights, the tensors are a sound network that mixes no layers.
    for name in [name for name in needed(state) if name != "layer_weights"]:
        short = repr(name.removeprefix("wav2vec2."))
        assert short in refusal(state | {name: state[name][..., None]})
        if not name.endswith("conv_layers.0.conv.bias"):  # there, the next bias is unknown
            assert short in refusal({key: state[key] for key in state if key != name})
    assert "unknown tensor 'extra.weight'" in refusal(state | {"extra.weight": np.ones(2)})
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_wrong_width_or_type_is_refused(converted):
    state = seeded("eres2net")
    with pytest.raises(ConvertError, match=re.escape("'bn1.bias' has shape [9], not [8]")):
        converted(state | {"bn1.bias": np.ones(9)})
    with pytest.raises(ConvertError, match=r"'bn1\.bias' is int64"):
        converted(state | {"bn1.bias": np.ones(8, np.int64)})


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.module.", "embedding_model.", "0."])
def test_training_wrappers_and_classifiers_are_left_out(converted, prefix):
    state = seeded("wespeaker_resnet34")
    trained = {prefix + name: values for name, values in state.items()}
    trained[f"{prefix}projection.weight"] = np.ones((100, 16), np.float32)
    wrapped = converted({"epoch": 3, "state_dict": trained})
    np.testing.assert_equal(wrapped.tensors, converted(state).tensors)


def test_two_copies_of_a_network_are_refused(converted):
    state = seeded("wespeaker_resnet34")
    with pytest.raises(ConvertError, match="more than one copy"):
        converted(state | {f"module.{name}": values for name, values in state.items()})


@pytest.mark.parametrize(
    ("architecture", "prefix", "extra", "window", "scale", "eps"),
    [
        ("wespeaker_resnet34", "", [], "hamming", 32768, 1e-7),
        ("wespeaker_resnet34", "resnet.", [], "hamming", 32768, 0),
        ("eres2net", "", [], "povey", 1, 1e-8),
        ("eres2net", "", ["projection.weight"], "hamming", 32768, 1e-7),
    ],
)
def test_each_toolkit_has_its_own_front_end_and_pooling(
    converted, architecture, prefix, extra, window, scale, eps
):
    state = seeded(architecture) | dict.fromkeys(extra, np.ones(2))
    metadata = converted({prefix + name: values for name, values in state.items()}).metadata
    assert (metadata["frontend.window"], metadata["frontend.scale"]) == (window, scale)
    assert metadata["pooling.variance_eps"] == np.float32(eps)


@pytest.mark.parametrize("old_names", [False, True])
def test_the_positional_weight_norm_spares_the_kernel_axis(converted, old_names):
    state = seeded("wav2vec2")
    g, v = (f"wav2vec2.{POSITIONS}.parametrizations.weight.original{i}" for i in range(2))
    gain, direction = state[g], state[v]
    if old_names:
        state[f"wav2vec2.{POSITIONS}.weight_g"] = state.pop(g)
        state[f"wav2vec2.{POSITIONS}.weight_v"] = state.pop(v)
    weight = converted(state).tensors[f"{POSITIONS}.weight"]
    for tap in range(weight.shape[2]):
        expected = gain[0, 0, tap] * direction[..., tap] / np.linalg.norm(direction[..., tap])
        np.testing.assert_allclose(weight[..., tap], expected, rtol=1e-5)


def test_an_unknown_network_and_an_encoders_export_say_what_to_do(converted, tmp_path):
    with pytest.raises(ConvertError, match=r"no known architecture .* --inspect"):
        converted({"fc.weight": np.ones(2)})
    stored = [onnx.numpy_helper.from_array(np.ones((2, 2), np.float32), "model.seg_1.weight")]
    onnx.save(
        onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], stored)), tmp_path / "x.onnx"
    )
    with pytest.raises(ConvertError, match="WeSpeaker: avg_model"):
        converted(tmp_path / "x.onnx")


def test_the_same_bytes_come_from_another_process_that_has_no_torch(tmp_path):
    path = save(seeded("wav2vec2_emotion"), tmp_path / "model.pt")
    code = (
        "import sys; sys.modules['torch'] = None; import voice_detect as vd;"
        "vd.convert_checkpoint(*sys.argv[1:])"
    )
    subprocess.run([sys.executable, "-c", code, path, tmp_path / "there.gguf"], check=True)
    here = convert(path, tmp_path / "here.gguf").path
    assert here.read_bytes() == (tmp_path / "there.gguf").read_bytes()


def test_the_real_campplus(converted, real):
    model = converted(real("campplus/campplus_cn_en_common.pt"))
    learned = [values.size for name, values in model.tensors.items() if ".running_" not in name]
    assert sum(learned) == 6_848_544
    assert model.metadata["campplus.dilations"] == [1, 2, 2]
    assert model.metadata["frontend.window"] == "povey"


def test_segmentations_export_holds_its_checkpoints_weights(converted, real):
    original = converted(real("segmentation/pytorch_model.bin")).tensors
    exported = converted(real("segmentation/model.onnx")).tensors
    banks = original.pop("sincnet.filters"), exported.pop("sincnet.filters")
    np.testing.assert_equal(exported, original)
    np.testing.assert_allclose(*banks, atol=2e-6, rtol=0)
    for bank in banks:
        np.testing.assert_array_equal(bank[:40], bank[:40, :, ::-1])
        np.testing.assert_array_equal(bank[40:], -bank[40:, :, ::-1])


def test_wespeakers_eres2net_names_its_first_slice_apart(converted):
    state = seeded("eres2net")
    expected = converted(state).tensors

    def wespeaker(name):
        name = re.sub(r"^(layer[34]\.\d\.(conv|bn))s\.0\.", r"\g<1>2_1.", name)
        return re.sub(r"^(layer[34]\.\d\.(convs|bns))\.1\.", r"\1.0.", name)

    renamed = {wespeaker(name): values for name, values in state.items()}
    assert "layer3.1.conv2_1.weight" in renamed
    np.testing.assert_equal(converted(renamed).tensors, expected)
