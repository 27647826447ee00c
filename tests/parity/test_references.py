"""The references, and the gates on people's own checkpoints. Run in the reference environment."""

import numpy as np
import pytest

torch = pytest.importorskip(
    "torch", reason="needs the environment of scripts/build/reference_env.sh"
)

import gen_baseline  # noqa: E402
import parity  # noqa: E402
from gates import references  # noqa: E402
from gates.clips import Clip, read_recordings  # noqa: E402
from gates.references.frontends import filterbank  # noqa: E402
from voice_detect.convert import convert  # noqa: E402
from voice_detect.native import Network  # noqa: E402

HYPERPARAMS = """
n_mels: 80
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: !ref <n_mels>
    f_max: 7600
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: !ref <n_mels>
    dilations: [1, 3, 2, 5, 1]
"""


@pytest.fixture(scope="module")
def own_ecapa(tmp_path_factory, samples):
    """A narrow ECAPA as training leaves it, and its baseline on other audio than the usual."""
    checkpoint = tmp_path_factory.mktemp("ecapa") / "epoch-9.ckpt"
    references.module("ecapa_tdnn").seed(checkpoint, channels=128, dilations=(1, 3, 2, 5, 1))
    state = {f"module.{name}": tensor for name, tensor in torch.load(checkpoint).items()}
    torch.save({"state_dict": state, "epoch": 9}, checkpoint)
    checkpoint.with_name("hyperparams.yaml").write_text(HYPERPARAMS)
    baseline = checkpoint.with_name("own.baseline.gguf")
    gen_baseline.main([str(checkpoint), str(samples / "dialogue.m4a"), "-o", str(baseline)])
    return checkpoint, baseline


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({}, "PASS"),
        ({"padding": "zeros"}, "fails at encoder_out"),
        ({"window": "hamming"}, "fails at fbank"),  # symmetric, where SpeechBrain's is periodic
        ({"high_hz": 8000}, "fails at fbank"),
    ],
)
def test_own_checkpoint_and_audio(own_ecapa, capsys, settings, outcome):
    checkpoint, baseline = own_ecapa
    convert(checkpoint, checkpoint.with_name("own.gguf"), settings=settings)
    assert parity.main([str(baseline), "--precision", "exact"]) == bool(settings)
    assert outcome in capsys.readouterr().out


def test_an_onnx_export_is_no_reference(tmp_path):
    with pytest.raises(ValueError, match="needs the torch checkpoint"):
        references.load(tmp_path / "model.onnx")


def test_kaldi_front_ends_are_the_publishers():
    from pyannote.audio.models.embedding import WeSpeakerResNet34
    from speakerlab.process.processor import FBank

    waveform = torch.from_numpy(Clip("paused", 16000).render(read_recordings()))[None]
    ours = filterbank({}, "kaldi", 80)(waveform)[0]
    assert torch.equal(ours, FBank(80, 16000, mean_nor=True)(waveform))
    ours = filterbank({}, "kaldi", 80, toolkit="pyannote")(waveform)
    assert torch.allclose(ours, WeSpeakerResNet34().compute_fbank(waveform[None]), atol=1e-5)


@torch.inference_mode()
def test_masked_pooling_is_pyannotes(tmp_path):
    from pyannote.audio import Model

    checkpoint, model = tmp_path / "pytorch_model.bin", tmp_path / "resnet.gguf"
    references.module("wespeaker_resnet34").seed(checkpoint, layout="pyannote")
    convert(checkpoint, model)
    samples = Clip("overlap", 40000).render(read_recordings())
    masks = np.zeros((4, 145), np.float32)  # the last speaker is silent
    masks[0], masks[1, 20:90], masks[2] = 1, 1, np.linspace(0, 1, 145)
    theirs = Model.from_pretrained(checkpoint).eval()
    expected = theirs(torch.from_numpy(samples)[None, None], torch.from_numpy(masks)[None])[0]
    [ours] = Network(model).run([samples], masks=[masks])
    assert (torch.from_numpy(ours["embedding"]) - expected).abs().max() < 1e-3
