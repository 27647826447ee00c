"""Batched graphs against the fused form, which runs each clip alone and so masks nothing.

Loading a model on "cpu:stock" also checks that ggml's CUDA back end takes each of its ops.
"""

import subprocess
import sys

import numpy as np
import pytest

from native.gguf_files import EVERY_MODEL, RECURRENT, small_model
from voice_detect.native import Network


def assert_close(found, wanted, tolerance=5e-5):
    assert found.keys() == wanted.keys()
    for name, values in wanted.items():
        assert found[name].shape == values.shape
        assert np.abs(found[name] - values).max() <= tolerance * np.abs(values).max(), name


def pair(small, architecture, device, precision="exact", threads=1):
    """On a GPU a recurrent model's `fast` is as precise as its `exact`, and is never refused."""
    precision = "fast" if architecture in RECURRENT else precision
    path = small(architecture)
    fused = Network(path, threads=threads)
    return fused, Network(path, threads=threads, device=device, precision=precision)


def cut(speech, network, lengths):
    lengths = np.clip(lengths, network.min_samples, network.max_samples)
    return [speech[3000 * (i % 20 + 1) :][:length] for i, length in enumerate(lengths)]


@pytest.mark.parametrize("architecture", EVERY_MODEL)
def test_clips_of_any_lengths_agree_with_their_single_runs(architecture, device, small, speech):
    fused, stock = pair(small, architecture, device)
    clips = cut(speech, fused, [6401, 0, 9000, 8999])
    assert stock.batch(max(map(len, clips))) >= len(clips)
    for found, clip in zip(stock.run(clips), clips, strict=True):
        assert_close(found, fused.run([clip])[0])


@pytest.mark.parametrize("architecture", EVERY_MODEL)
def test_stages_agree(architecture, device, small, speech):
    fused, stock = pair(small, architecture, device)
    (clip,) = cut(speech, fused, [7000])
    assert_close(stock.stages(clip), fused.stages(clip), 2e-4)


def test_campplus_averages_its_context_over_each_clips_own_runs(device, small, speech):
    fused, stock = (Network(small("campplus"), threads=1, device=d) for d in ("cpu", device))
    clips = cut(speech, fused, [240 + 160 * frames for frames in (230, 201, 200)])
    for found, wanted in zip(stock.run(clips), fused.run(clips), strict=True):
        assert_close(found, wanted)


def test_redimnet_keeps_each_clips_length_where_all_stages_stride_time(device, speech, tmp_path):
    model = small_model("redimnet-image", tmp_path)
    model.tensors["stage0.2.weight"] = model.tensors["stage0.2.weight"].repeat(2, axis=3)
    path = model.write(tmp_path / "strided.gguf")
    fused, stock = (Network(path, threads=1, device=d) for d in ("cpu", device))
    clips = cut(speech, fused, [9000, 6401, 3000])
    for found, wanted in zip(stock.run(clips), fused.run(clips), strict=True):
        assert_close(found, wanted)


def test_masks_are_stretched_over_each_clips_own_length(device, small, speech):
    path = small("wespeaker_resnet34")
    fused, stock = (Network(path, threads=1, device=d) for d in ("cpu", device))
    clips = cut(speech, fused, [30000, 21000, 12000, 11000])
    random = np.random.default_rng(0)
    masks = [random.random(shape, np.float32) for shape in [(3, 7), (3, 50), (3, 9), (1, 9)]]
    masks[0][1] = 0
    wanted = fused.run(clips, masks=masks)
    for found, each in zip(stock.run(clips, masks=masks), wanted, strict=True):
        assert_close(found, each)


@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize("architecture", EVERY_MODEL)
def test_large_batches_agree_on_a_gpu(architecture, precision, gpu, small, speech):
    """Large products take other tiles than small ones, and several graphs run side by side."""
    fused, network = pair(small, architecture, gpu, precision, threads=4)
    clips = cut(speech, fused, np.random.default_rng(0).integers(4000, 64000, 150))
    for found, wanted in zip(network.run(clips), fused.run(clips), strict=True):
        assert_close(found, wanted, 1e-4 if precision == "exact" else 5e-2)


SHORT_OF_MEMORY = """
import resource, sys
import numpy as np
import voice_detect as vd
from voice_detect.native import Network

network = Network(sys.argv[1], threads=1, device="cpu:stock")
clips = np.random.default_rng(0).standard_normal((20, 8000), np.float32)
wanted = [network.run([clip])[0]["embedding"] for clip in clips]
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (6 << 20),) * 2)
try:
    network.run([clips.ravel()])
except vd.DeviceError as error:
    print(error)
print(np.allclose([each["embedding"] for each in network.run(clips)], wanted, 1e-4, 1e-4))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_a_batch_that_does_not_fit_is_split(small):
    command = [sys.executable, "-c", SHORT_OF_MEMORY, small("wespeaker_resnet34")]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert lines == ["out of memory on cpu:stock for a clip of 10 s", "True"]
