import subprocess
import sys
import threading
from pathlib import Path
from shutil import which

import numpy as np
import pytest

import voice_detect as vd
from native.gguf_files import EVERY_MODEL, small_model
from voice_detect import native, store
from voice_detect.audio import load
from voice_detect.native import Network
from voice_detect.native.threads import cpu_quota

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def speech(samples):
    return np.tile(load(samples / "a1.flac"), 2)


@pytest.mark.parametrize("precision", ["exact", "fast", "int8"])
@pytest.mark.parametrize("architecture", EVERY_MODEL)
def test_results_depend_on_neither_threads_nor_batch(architecture, precision, speech, tmp_path):
    path = small_model(architecture, tmp_path).write(tmp_path / "small.gguf")
    alone, together = (Network(path, threads=n, precision=precision) for n in (1, 3))
    lengths = [*[9000] * 8, 20001, 0]
    clips = [
        speech[i:][: np.clip(n, alone.min_samples, alone.max_samples)]
        for i, n in enumerate(lengths)
    ]
    wanted = [alone.run([clip])[0] for clip in clips]
    np.testing.assert_equal(together.run(clips), wanted)
    np.testing.assert_equal(together.run(clips[-2:-1]), wanted[-2:-1])


@pytest.mark.parametrize("architecture", EVERY_MODEL)
def test_portable_kernels_agree_with_the_best(architecture, speech, tmp_path):
    path = small_model(architecture, tmp_path).write(tmp_path / "small.gguf")
    best, portable = Network(path), Network(path, device="cpu:portable")
    clip = speech[: max(9000, best.min_samples)]
    wanted = best.stages(clip)
    for name, values in portable.stages(clip).items():
        np.testing.assert_allclose(values, wanted[name], atol=1e-4 * np.abs(wanted[name]).max())


@pytest.mark.parametrize(
    "architecture", ["campplus", "eres2net", "wespeaker_resnet34", "xvector", "wavlm"]
)
def test_a_mask_of_ones_is_no_mask(architecture, speech, tmp_path):
    network = Network(small_model(architecture, tmp_path).write(tmp_path / "small.gguf"))
    masks = np.float32([[1, 1, 1, 1], [1, 1, 0, 0]])
    whole, half = network.run([speech], masks=[masks])[0]["embedding"]
    np.testing.assert_allclose(whole, network.run([speech])[0]["embedding"][0], atol=1e-5)
    assert np.abs(whole - half).max() > 1e-4  # ten times what the line above allows


def test_bad_arguments_are_refused(speech):
    path = store.locate("campplus")
    for options in ({"threads": 0}, {"precision": "double"}):
        with pytest.raises(vd.InputError):
            Network(path, **options)
    network = Network(path)
    with pytest.raises(vd.InputError, match="1-D array of floats"):
        network.run([np.zeros(1000, np.int16)])
    with pytest.raises(vd.AudioError, match="minimum length is 720"):
        network.run([speech, speech[:719]])
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(vd.CancelledError):
        network.run([speech], cancel=cancel)
    network.close()
    with pytest.raises(vd.ModelError, match="closed"):
        network.run([speech])


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"a/b/cpu.max": "max 100000"}, np.inf),
        ({"a/b/cpu.max": "400000 100000", "a/cpu.max": "150000 100000"}, 1.5),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
    ],
)
def test_the_tightest_cgroup_quota_counts(files, cpus, tmp_path):
    for name, text in {**files, "membership": "4:cpu,cpuacct:/a/b\n0::/a/b"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(tmp_path, tmp_path / "membership") == cpus


@pytest.mark.skipif(sys.platform != "linux" or not which("cc"), reason="needs Linux and cc")
def test_the_c_example_gives_the_same_embedding(speech, tmp_path):
    folder, program = Path(native.__file__).parent, tmp_path / "embed"
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'src'}"]
    link = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lvoice_detect"]
    subprocess.run(["cc", *flags, ROOT / "examples/embed.c", *link, "-o", program], check=True)
    speech.tofile(tmp_path / "clip.f32")
    printed = subprocess.check_output([program, store.locate("campplus"), tmp_path / "clip.f32"])
    wanted = vd.Encoder().embed(speech, sample_rate=16000, raw=True)
    np.testing.assert_array_equal(np.float32(printed.split()), wanted)
