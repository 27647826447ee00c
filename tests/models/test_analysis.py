"""On tiny networks with seeded weights. The parity gates check the networks' own numbers."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import voice_detect as vd
from audio.sounds import RATE, hiss, save, wav
from voice_detect.convert import convert
from voice_detect.native import Network
from voice_detect.speakers import analysis
from voice_detect.store import locate
from voice_detect.store.catalog import CATALOG

WIDTH = 64


def tiny(path, heads):
    random = np.random.default_rng(0)
    layers = {
        "feature_extractor.conv_layers.0.layer_norm": (WIDTH,),
        "feature_projection.layer_norm": (WIDTH,),
        "feature_projection.projection": (WIDTH, WIDTH),
        "encoder.layer_norm": (WIDTH,),
        **{f"encoder.layers.0.{n}layer_norm": (WIDTH,) for n in ("", "final_")},
        **{f"encoder.layers.0.attention.{n}_proj": (WIDTH, WIDTH) for n in ("q", "k", "v", "out")},
        "encoder.layers.0.feed_forward.intermediate_dense": (WIDTH, WIDTH),
        "encoder.layers.0.feed_forward.output_dense": (WIDTH, WIDTH),
        **{name: (outputs, WIDTH) for name, outputs in heads.items()},
    }
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    for index, kernel in enumerate([10, 3, 3, 3, 3, 2, 2]):
        inputs = WIDTH if index else 1
        shapes[f"feature_extractor.conv_layers.{index}.conv.weight"] = WIDTH, inputs, kernel
    for part, shape in ("weight_g", (1, 1, 8)), ("weight_v", (WIDTH, 16, 8)), ("bias", (WIDTH,)):
        shapes[f"encoder.pos_conv_embed.conv.{part}"] = shape
    tensors = {
        name: random.normal("norm.weight" in name, 0.15, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    save_file(tensors, path.with_suffix(".safetensors"))
    convert(path.with_suffix(".safetensors"), path, settings={})


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    tiny(folder / "emotion.gguf", {"projector": WIDTH, "classifier": 4})
    heads = {"age.dense": WIDTH, "age.out_proj": 1, "gender.dense": WIDTH, "gender.out_proj": 3}
    tiny(folder / "age-gender.gguf", heads)
    shutil.copy(locate("segmentation"), folder)
    return folder


@pytest.fixture(autouse=True)
def store(models, monkeypatch):
    monkeypatch.setenv("VOICE_DETECT_MODELS", str(models))


def test_a_hint_of_two_voices_is_confirmed_by_the_encoder(models, alice, bob, monkeypatch):
    monkeypatch.undo()  # the usual store
    locate("campplus")
    monkeypatch.setattr(vd.Segmentation, "several_speakers", True)
    analyzer = vd.Analyzer(models / "emotion.gguf")
    assert analyzer.analyze(wav(alice)).notes == ()
    with pytest.warns(vd.VoiceDetectWarning, match="several speakers"):
        analyzer.analyze(wav(np.concatenate([alice, bob])))


def outputs(path, *clips):
    return Network(path).run(list(clips))


def test_an_utterance_gets_the_networks_own_answers(models, alice):
    result = vd.analyze(wav(alice), emotion=True, age=True, gender=True)
    [emotion], [person] = (outputs(models / f"{n}.gguf", alice) for n in ("emotion", "age-gender"))
    assert result.age == person["age"].item()
    for estimate, expected, labels in (
        (result.emotion, emotion["probabilities"][0], ["neutral", "happy", "angry", "sad"]),
        (result.gender, person["probabilities"][0], ["female", "male", "child"]),
    ):
        assert estimate.probabilities == dict(zip(labels, expected, strict=True))
        assert estimate.label == labels[expected.argmax()]


@pytest.mark.parametrize(
    ("options", "traits"),
    [
        ([], {"emotion"}),
        (["--age"], {"age"}),
        (["--gender", "--emotion"], {"gender", "emotion"}),
        (["-m", "age-gender"], {"age", "gender"}),
    ],
)
def test_only_what_is_asked_for_is_given(run, alice, options, traits):
    result = json.loads(run("analyze", "-", "--json", *options, stdin=wav(alice)).stdout)
    assert result.keys() & {"emotion", "age", "gender"} == traits


def test_a_long_clip_is_the_mean_of_its_windows(models, alice, monkeypatch):
    monkeypatch.setattr(analysis, "WHOLE_SECONDS", 3)
    monkeypatch.setattr(analysis, "WINDOW_SECONDS", 2)
    windows = np.split(alice, [2 * RATE])
    ages = [output["age"].item() for output in outputs(models / "age-gender.gguf", *windows)]
    analyzer = pickle.loads(pickle.dumps(vd.Analyzer(age=True)))
    expected = np.average(ages, weights=[len(window) for window in windows])
    assert analyzer.analyze(wav(alice)).age == pytest.approx(expected, rel=1e-6)


def test_no_speech_is_refused_and_the_rest_go_on(run, alice):
    result = run("analyze", save(Path("hiss.wav"), hiss(3)), save(Path("a.wav"), alice))
    assert (result.exit_code, result.stderr) == (2, "error: hiss.wav: no speech found\n")
    assert result.stdout.startswith("a.wav\temotion: ")


def test_age_alone_downloads_nothing(run, alice, tmp_path, monkeypatch):
    monkeypatch.setenv("VOICE_DETECT_MODELS", str(tmp_path))
    monkeypatch.setattr("voice_detect.store.install.pull", lambda *_, **__: pytest.fail("pulled"))
    result = run("analyze", "-", "--age", stdin=wav(alice))
    assert result.exit_code == 2
    assert "CC-BY-NC-SA-4.0" in result.stderr and "age-gender as --model" in result.stderr


def test_a_non_commercial_licence_is_shown(run, alice, monkeypatch):
    def entry_for(network):
        return CATALOG["age-gender"] if "age" in network.results else None

    monkeypatch.setattr("voice_detect.models.loader.entry_for", entry_for)
    result = run("analyze", "-", "--age", stdin=wav(alice))
    assert result.exit_code == 0 and "CC-BY-NC-SA-4.0" in result.stderr
