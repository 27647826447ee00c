import json

import pytest

from torch_files import seeded
from voice_detect.convert import ConvertError

HYPERPARAMS = """
n_mels: 40
rates: [1, 3, 5, 7, 1]
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: !ref <n_mels>
    hop_length: 20
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: !ref <n_mels>
    dilations: !ref <rates>
mean_var_norm_emb: !new:speechbrain.processing.features.InputNormalization
    norm_type: global
label_encoder: !new:speechbrain.dataio.encoder.CategoricalEncoder
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_hyperparams_are_read_and_set_wins_over_them(converted, tmp_path, encoding):
    (tmp_path / "hyperparams.yaml").write_text(HYPERPARAMS, encoding, newline="\r\n")
    model = converted(seeded("ecapa_tdnn"), hop_ms="12.5")
    assert model.metadata["ecapa_tdnn.dilations"] == [1, 3, 5, 7, 1]
    assert model.metadata["frontend.frame_shift"] == 200
    assert model.result.configured == {"dilations": [1, 3, 5, 7, 1]}
    assert model.result.assumed["padding"] == "reflect"


def test_yaml_tags_stay_inert(converted, tmp_path):
    made = json.dumps(str(tmp_path / "made"))
    text = f"a: !apply:os.mkdir [{made}]\nb: !!python/object/apply:os.mkdir [{made}]"
    (tmp_path / "hyperparams.yaml").write_text(text)
    converted(seeded("ecapa_tdnn"))
    assert not (tmp_path / "made").exists()


def test_transformers_configuration_is_read(converted, tmp_path):
    labels = {"1": "b", "0": "a", "2": "c", "3": "é"}
    config = {"num_attention_heads": 2, "id2label": labels, "use_weighted_layer_sum": False}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "preprocessor_config.json").write_text('{"do_normalize": true}')
    model = converted(seeded("wav2vec2_emotion"))
    assert model.metadata["wav2vec2.heads"] == 2
    assert model.metadata["voice_detect.labels"] == "a,b,c,é"
    assert model.metadata["frontend.normalize"] == 1
    assert "layer_weights" not in model.tensors


@pytest.mark.parametrize(
    ("architecture", "expected"),
    [
        ("wav2vec2_emotion", [0, 0, "group", "neu,hap,ang,sad"]),
        ("wav2vec2_age_gender", [1, 1, "layer", "female,male,child"]),
    ],
)
def test_without_configuration_the_publishers_switches_are_assumed(
    converted, architecture, expected
):
    metadata = converted(seeded(architecture)).metadata
    keys = ["frontend.normalize", "wav2vec2.pre_norm", "wav2vec2.conv_norm", "voice_detect.labels"]
    assert [metadata[key] for key in keys] == expected


def test_hyperparameters_inside_the_checkpoint_are_read(converted):
    saved = {"state_dict": seeded("wespeaker_resnet34"), "hyper_parameters": {"frame_length": 20}}
    assert converted(saved).metadata["frontend.frame_length"] == 320


def doubling(line):
    return "a0: &a0 {k: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {line}\n".replace("@", f"*a{n}") for n in range(60)
    )


REFUSED = {
    "rate": ("sample_rate: 8000", "sample_rate is 8000, but only 16000"),
    "mels": ("n_mels: 80", "n_mels is 80, but only 40"),
    "mfcc": (HYPERPARAMS.replace("Fbank", "MFCC"), "is MFCC, but only Fbank"),
    "deviation": (HYPERPARAMS.replace("std_norm: False", "std_norm: True"), "std_norm is true"),
    "implied deviation": (HYPERPARAMS.replace("std_norm: False", ""), "std_norm: False"),
    "activation": ("embedding_model: {activation: !name:torch.nn.GELU ''}", "GELU, but only ReLU"),
    "formula": ("dilations: !ref <a> * 2", "dilations must be a list"),
    "rivals": ("a: {top_db: 60}\nb: {top_db: 70}", "a.top_db and config.yaml: b.top_db disagree"),
    "syntax": ("a: [1,\nb: }", "config.yaml beside it cannot be read"),
    "prose": ("just words", "holds no keys"),
    "size": ("#" * 5_000_000, "over the limit"),
    "long number": ("a: 1" + ":1" * 100_000, "length of a value"),
    "merges": (f"a: &a {dict.fromkeys(range(600), 0)}\nb: [{'{<<: *a},' * 200}]", "in its YAML"),
    "aliases": (doubling("{a: @, b: @, c: @, d: @, e: @}"), "over the limit"),
    "nested list": (doubling("[@, @]") + "dilations: *a60", "dilations must be a list"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_configuration_that_cannot_be_honoured_is_refused(converted, tmp_path, case):
    text, cause = REFUSED[case]
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(ConvertError, match=cause) as caught:
        converted(seeded("ecapa_tdnn"))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("architecture", "key", "value", "cause"),
    [
        ("ecapa_tdnn", "dilation", "1", "no setting 'dilation'; its settings are dilations, "),
        ("ecapa_tdnn", "dilations", "1,2,0,4,1", "whole numbers above 0"),
        ("ecapa_tdnn", "padding", "circular", "only reflect or zeros"),
        ("eres2net", "scale", "nan", "must be a number"),
        ("eres2net", "high_hz", "9000", "within 8000 Hz"),
        ("eres2net", "frame_ms", "25.01", "whole number of samples"),
        ("eres2net", "unbiased", "maybe", "true or false"),
        ("wav2vec2", "layers", "3", "'encoder.layers.2.attention.q_proj.weight' is missing"),
        ("wav2vec2", "heads", "5", "do not divide"),
        ("wav2vec2", "heads", "2.5", "whole number"),
        ("wav2vec2_emotion", "labels", "a,b", "4 different labels"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(converted, architecture, key, value, cause):
    with pytest.raises(ConvertError, match=cause):
        converted(seeded(architecture), **{key: value})


def test_labels_are_never_guessed_for_other_classes(converted, tmp_path):
    state = seeded("wav2vec2_emotion")
    three = state | {name: state[name][:3] for name in ("classifier.weight", "classifier.bias")}
    assert converted(three).metadata["voice_detect.labels"] == "LABEL_0,LABEL_1,LABEL_2"
    (tmp_path / "config.json").write_text('{"id2label": {"1": "b", "2": "c", "3": "d"}}')
    with pytest.raises(ConvertError, match="4 different labels"):
        converted(state)


def test_a_whole_processors_configuration_is_read(converted, tmp_path):
    (tmp_path / "processor_config.json").write_text('{"feature_extractor": {"do_normalize": true}}')
    assert converted(seeded("wav2vec2_emotion")).metadata["frontend.normalize"] == 1


@pytest.mark.parametrize("kind", ["regression", "multi_label_classification"])
def test_a_head_whose_outputs_are_no_softmax_is_refused(converted, tmp_path, kind):
    (tmp_path / "config.json").write_text(json.dumps({"problem_type": kind}))
    with pytest.raises(ConvertError, match=f"problem_type is {kind}"):
        converted(seeded("wav2vec2_emotion"))
