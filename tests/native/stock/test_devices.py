import multiprocessing
import os

import pytest

import voice_detect as vd
from voice_detect import store
from voice_detect.native import Network


@pytest.mark.parametrize("name", ["gpu", "", "cuda0", "cuda:", "cuda:-1", "cuda:0:fused", "CUDA"])
def test_an_unknown_device_lists_the_known_ones(name):
    with pytest.raises(vd.DeviceError, match="unknown: there are cpu, cuda, metal and vulkan"):
        Network(store.locate("segmentation"), device=name)


@pytest.mark.parametrize("kind", ["cuda", "metal", "vulkan"])
def test_a_missing_gpu_is_an_error_and_never_a_run_on_the_cpu(kind, run, samples):
    result = run("embed", samples / "a1.flac", "--device", f"{kind}:99")
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert f"'{kind}" in line
    assert "is absent" in line or f"not built: install with -Ccmake.define.VD_GPU={kind}" in line


def test_exact_is_refused_where_it_misses_its_gate(gpu):
    with pytest.raises(vd.DeviceError, match="pyannet at the precision 'exact'"):
        Network(store.locate("segmentation"), device=f"{gpu}:stock")


def test_the_default_precision_runs_on_every_gpu(gpu, expect, samples):
    expect("verify", samples / "a1.flac", samples / "a2.flac", "--device", f"{gpu}:stock")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_a_forked_child_is_refused_the_gpu(gpu, speech):
    path = store.locate("campplus")
    networks = [Network(path, device=gpu)]
    networks[0].run([speech])

    def child():
        with pytest.raises(vd.DeviceError, match="forked"):
            networks[0].run([speech])
        with pytest.raises(vd.DeviceError, match="forked"):
            Network(path, device=gpu)
        networks[0].close()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0
