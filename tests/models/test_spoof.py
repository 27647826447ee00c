"""AASIST with its publisher's weights, and the `spoof` command."""

import json
import pickle
import wave

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import load
from voice_detect.audio.windows import Windower
from voice_detect.convert import convert
from voice_detect.native import Network

WINDOW = 64600
FILES = {"aasist": "AASIST.pth", "aasist_l": "AASIST-L.pth"}


@pytest.fixture(scope="module")
def models(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aasist")
    return {
        name: convert(shared / "models" / "aasist" / file, folder / f"{name}.gguf").path
        for name, file in FILES.items()
    }


@pytest.fixture(scope="module")
def golden(shared):
    with np.load(shared / "models" / "aasist" / "goldens.npz") as file:
        arrays = dict(file)
    return arrays | {"clips": [load(shared / clip)[:WINDOW] for clip in arrays["clips"]]}


@pytest.fixture(scope="module")
def detector(models):
    with vd.SpoofDetector(models["aasist_l"]) as loaded:
        yield loaded


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.round(samples * 32768).astype("<i2").tobytes())
    return path


def logits_of(detector, windows):
    return np.mean([result["logits"][0] for result in detector.network.run(windows)], axis=0)


@pytest.mark.parametrize("name", FILES)
def test_the_stages_are_the_publishers(models, golden, name):
    network = Network(models[name])
    for index, clip in enumerate(golden["clips"]):
        stages = network.stages(clip)
        expected = golden[f"{name}.encoder_out"][index].reshape(-1, 29)
        assert np.abs(stages["encoder_out"] - expected).max() < 1e-3
        assert np.abs(stages["logits"] - golden[f"{name}.logits"][index]).max() < 1e-3


@pytest.mark.parametrize("name", FILES)
def test_fast_keeps_the_logits(models, golden, name):
    results = Network(models[name], precision="fast").run(golden["clips"])
    ours = np.concatenate([result["logits"] for result in results])
    assert np.abs(ours - golden[f"{name}.logits"]).max() < 1e-2


def test_a_file_of_one_window_gives_the_originals_logits(models, golden, run, tmp_path):
    files = [write_wav(tmp_path / f"{i}.wav", clip) for i, clip in enumerate(golden["clips"][:2])]
    result = run("spoof", *files, "-m", models["aasist"], "--json")
    assert result.exit_code == 0
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["file"] for line in lines] == list(map(str, files))
    ours = [line["logits"] for line in lines]
    assert np.abs(ours - golden["aasist.logits"][:2]).max() < 1e-3
    assert [line["score"] for line in lines] == [logits[1] for logits in ours]


@pytest.mark.parametrize("length", [WINDOW, 50000])
def test_audio_within_one_window_keeps_its_pauses_and_is_repeated(detector, samples, length):
    clip = np.zeros(length, np.float32)
    clip[:16000] = load(samples / "a1.flac")[16000:32000]
    result = detector.score(clip, sample_rate=16000)
    assert result.windows == 1
    np.testing.assert_allclose(result.logits, logits_of(detector, [np.resize(clip, WINDOW)]))


def test_a_long_file_is_the_mean_of_its_windows(detector, samples):
    clip = np.concatenate([load(samples / f"{name}.flac") for name in ("a1", "a2")])
    assert WINDOW < len(clip) < 2 * WINDOW + 16000
    clip = clip[: 2 * WINDOW - 9000]
    result = detector.score(clip, sample_rate=16000)
    expected = logits_of(detector, [clip[:WINDOW], clip[-WINDOW:]])
    np.testing.assert_allclose(result.logits, expected, atol=1e-5)


def test_long_silence_is_not_scored(detector, samples):
    clip = np.pad(load(samples / "a2.flac"), 20 * 16000)
    assert detector.score(clip, sample_rate=16000).windows == 1


@pytest.mark.parametrize("block", [1, 3, 4, 7, 100])
@pytest.mark.parametrize(
    ("length", "starts"), [(0, []), (4, [0]), (5, [0, 1]), (8, [0, 4]), (14, [0, 4, 8, 10])]
)
def test_windows_do_not_depend_on_the_blocks(block, length, starts):
    ramp = np.arange(length, dtype=np.float32)
    windows = Windower(4, 4).slide(ramp[i : i + block] for i in range(0, length, block))
    assert [window.tolist() for window in windows] == [list(range(s, s + 4)) for s in starts]


@pytest.mark.parametrize("length", [0, 1000, WINDOW, 3 * WINDOW])
def test_audio_without_speech_is_refused(models, length):
    with pytest.raises(vd.NoSpeechError):
        vd.spoof(np.zeros(length, np.float32), sample_rate=16000, model=models["aasist_l"])


def test_a_bad_file_is_reported_and_the_rest_go_on(models, run, samples, tmp_path):
    silence = write_wav(tmp_path / "silence.wav", np.zeros(WINDOW))
    result = run("spoof", silence, "absent.wav", samples / "a2.flac", "-m", models["aasist_l"])
    assert result.exit_code == 2
    assert "silence.wav: no speech found" in result.stderr
    assert "absent.wav" in result.stderr
    expected = vd.spoof(samples / "a2.flac", model=models["aasist_l"])
    assert result.stdout == f"{samples / 'a2.flac'}\t{expected.score:.3f}\n"


def test_models_keep_to_their_roles(models):
    with pytest.raises(vd.ModelError, match="not a spoof detector"):
        vd.SpoofDetector("campplus")
    with pytest.raises(vd.ModelError, match="not a speaker encoder"):
        vd.Encoder(models["aasist_l"])


def test_a_detector_pickles_by_reference(detector, samples):
    data = pickle.dumps(detector)
    assert len(data) < 2000
    assert pickle.loads(data).score(samples / "a2.flac") == detector.score(samples / "a2.flac")
