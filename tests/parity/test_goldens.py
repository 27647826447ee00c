"""The real CAM++ and segmentation against what their publishers' code gave."""

import gguf
import pytest

from gates import goldens
from gates.compare import compare
from voice_detect import store
from voice_detect.convert import convert
from voice_detect.native import Network


def gate(model, cases, precision="exact"):
    network = Network(model, precision=precision)
    ours = [goldens.thin(network.stages(case.samples)) for case in cases]
    return compare(cases, {"alone": ours}, precision)


@pytest.mark.parametrize("precision", ["exact", "fast", "int8"])
@pytest.mark.parametrize("name", ["campplus", "segmentation"])
def test_real_weights_pass_the_gates(real, name, precision):
    cases = goldens.read(name)
    lengths = [len(case.samples) for case in cases]
    assert (min(lengths), max(lengths)) == (Network(real(name)).min_samples, 60 * 16000)
    assert gate(real(name), cases, precision).failures == []


@pytest.mark.parametrize("name", ["campplus", "segmentation"])
def test_dump_writes_the_references_stages(real, run, samples, name):
    assert run("dump", samples / "a1.flac", "-m", real(name), "-o", "ours.gguf").exit_code == 0
    ours = {tensor.name: tensor.data for tensor in gguf.GGUFReader("ours.gguf").tensors}
    first = goldens.read(name)[0]
    assert list(ours) == list(first.stages)
    assert compare([first], {"dump": [goldens.thin(ours)]}, "exact").failures == []


@pytest.mark.parametrize(
    ("settings", "stage"),
    [
        ({"window": "hamming"}, "fbank"),
        ({"scale": 32768}, "fbank"),
        ({"dilations": "1,2,1"}, "encoder_out"),
        ({"unbiased": False}, "embedding"),
    ],
)
def test_a_wrong_setting_fails_at_its_stage(tmp_path, settings, stage):
    checkpoint = store.folder() / "checkpoints" / "campplus" / "campplus_cn_en_common.pt"
    convert(checkpoint, tmp_path / "wrong.gguf", settings=settings)
    cases = [case for case in goldens.read("campplus") if len(case.samples) < 40000]
    assert gate(tmp_path / "wrong.gguf", cases).failures[0].startswith(f"{stage}: max|d|")
