"""Each architecture, from checkpoint to result, against what its publisher's class gave."""

import copy
import hashlib
import json
import tarfile

import numpy as np
import pytest
import safetensors.numpy

from gates import goldens
from gates.compare import compare
from gates.subjects import REDIMNET2_B2
from miniatures import CONFIGS, checkpoint
from torch_files import save
from voice_detect.convert import ConvertError, convert
from voice_detect.native import Network


@pytest.fixture
def converted(tmp_path):
    def make(saved, **settings):
        convert(save(saved, tmp_path / "model.pt"), tmp_path / "model.gguf", settings=settings)
        return tmp_path / "model.gguf"

    return make


def failures(model, name, device="cpu"):
    network, cases = Network(model, device=device), goldens.read(f"mini-{name}")
    if device == "cpu:stock":  # slow in a portable build
        cases = cases[:2]
    ours = [goldens.thin(network.stages(case.samples)) for case in cases]
    return compare(cases, {"alone": ours}, "exact").failures


@pytest.mark.parametrize("device", ["cpu", "cpu:stock"])
@pytest.mark.parametrize("name", CONFIGS)
def test_it_passes_the_gates(converted, name, device):
    assert failures(converted(checkpoint(name)), name, device) == []


@pytest.mark.parametrize("name", CONFIGS)
def test_clips_in_a_batch_do_not_mix(converted, name):
    network = Network(converted(checkpoint(name)), threads=1)
    clips = [case.samples for case in goldens.read(f"mini-{name}")]
    clips = clips[:2] if "logits" in network.results else clips
    for clip, together in zip(clips, network.run(clips), strict=True):
        for result, alone in network.run([clip])[0].items():
            np.testing.assert_allclose(together[result], alone, atol=1e-4 * np.abs(alone).max())


@pytest.mark.parametrize(
    ("name", "settings", "stage"),
    [
        ("aasist", {"sinc_filters": 69}, "encoder_out"),
        ("aasist", {"branch_ratio": 0.7}, "logits"),
        ("aasist", {"branch_temperature": 100}, "logits"),
        ("aasist", {"temporal_temperature": 100}, "logits"),
        ("rawnet2", {"sinc_taps": 250}, "encoder_out"),
        ("xvector", {"dilations": "1,2,2,1,1"}, "encoder_out"),
        ("wavlm", {"max_distance": 50}, "encoder_out"),
        ("wavlm-large", {"normalize": False}, "encoder_out"),
        ("wavlm-large", {"mix_final_norm": True}, "encoder_out"),
        ("titanet", {"preemphasis": 0.9}, "fbank"),
        ("redimnet", {"normalize": False}, "fbank"),
        ("redimnet-b2", {"image_output": False}, "encoder_out"),
    ],
)
def test_a_wrong_setting_fails_at_its_stage(converted, name, settings, stage):
    assert failures(converted(checkpoint(name), **settings), name)[0].startswith(f"{stage}: max|d|")


@pytest.mark.parametrize("name", CONFIGS)
def test_a_missing_misshapen_or_unknown_tensor_is_refused(name, tmp_path):
    saved = checkpoint(name)
    state = saved["state_dict"]
    (tmp_path / "config.json").write_text(json.dumps(saved["model_config"]))

    def refusal(tensors):
        safetensors.numpy.save_file(tensors, tmp_path / "model")
        with pytest.raises(ConvertError) as caught:
            convert(tmp_path / "model", tmp_path / "model.gguf")
        return str(caught.value)

    unused = ("bn1", "classifier", "objective", "masked_spec", "decoder.final", "layer_weights")
    used = [key for key in state if not any(part in key for part in unused)]
    for key in used[:: 37 if name == "redimnet-b2" else 3]:  # its layers are the other two's
        short = key.removeprefix("wavlm.").removeprefix("backbone.")
        assert repr(short) in refusal(state | {key: state[key][..., None]})
        assert "tensor" in refusal({other: state[other] for other in state if other != key})
    assert "unknown tensor 'extra.weight'" in refusal(state | {"extra.weight": np.ones(2)})


@pytest.mark.parametrize(
    ("name", "path", "value", "cause"),
    [
        ("redimnet", ["stages_setup"], None, "has no stages_setup"),
        ("redimnet", ["stages_setup", 0], [1, 2, 1, [[3, 3]], 8], "first-generation"),
        ("redimnet", ["stages_setup", 1, 0], [0, 1], "out of range"),
        ("redimnet", ["stages_setup", 1, 0], [5, 2], "cannot stride 24 bands by 5"),
        ("redimnet", ["stages_setup", 1, 1], 3, "'stage1.5.conv_block.conv1.weight' is missing"),
        ("redimnet", ["stages_setup", 1], "text", "corrupt"),
        ("redimnet", ["dual_agg"], True, "dual_agg is true"),
        ("redimnet", ["pad_right_samples"], 80, "pad_right_samples is 80"),
        ("redimnet", ["hop_length"], 0, "do not make a filterbank"),
        ("titanet", ["encoder", "jasper", 1, "dilation"], [2], "jasper.dilation"),
        ("titanet", ["encoder", "activation"], "swish", "encoder.activation"),
        ("titanet", ["preprocessor", "normalize"], None, "preprocessor.normalize"),
        ("titanet", ["preprocessor", "sample_rate"], 8000, "only 16000"),
        ("aasist", ["branch_ratio"], 1.5, "at most 1"),
        ("aasist", ["branch_temperature"], 0, "NaN or infinite"),
        ("rawnet2", ["first_conv"], 10**6, "over the limit"),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused(converted, name, path, value, cause):
    saved = copy.deepcopy(checkpoint(name))
    node = saved["model_config"]
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    with pytest.raises(ConvertError, match=cause):
        converted(saved)


def test_b2s_configuration_is_the_released_files():
    """By the hash that franken_whisper's exporter holds the release's `model_config` to."""
    text = json.dumps(REDIMNET2_B2, separators=(",", ":"), sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest() == (
        "63939097377bff85dc1553a54f6aa2dcacfea106881addde475fb4f64505dd1a"
    )


def test_titanets_configuration_may_list_its_training_speakers(tmp_path):
    saved = checkpoint("titanet")
    labels = [f"fisher_speaker_{number:06}_channel_a" for number in range(16_681)]
    config = saved["model_config"] | {"train_ds": {"sample_rate": 16000, "labels": labels}}
    (tmp_path / "model_config.yaml").write_text(json.dumps(config, indent=1))
    with tarfile.open(tmp_path / "model.nemo", "w") as archive:
        archive.add(tmp_path / "model_config.yaml", "./model_config.yaml")
        archive.add(save(saved["state_dict"], tmp_path / "weights"), "./model_weights.ckpt")
    convert(tmp_path / "model.nemo", tmp_path / "model.gguf")
    assert failures(tmp_path / "model.gguf", "titanet") == []


def test_redimnets_spectrum_must_be_a_dft(converted):
    saved = checkpoint("redimnet")
    saved["state_dict"]["spec.torchfbank.2.image_kernel_pt"][7] *= 1.01
    with pytest.raises(ConvertError, match="not a windowed DFT"):
        converted(saved)
