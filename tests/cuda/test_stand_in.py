"""A CUDA build on the stand-in for its runtime (runtime.c): every check that needs no numbers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import voice_detect as vd
from native.gguf_files import EVERY_MODEL, RECURRENT, small_model
from voice_detect import store
from voice_detect.native import Network

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python on the stand-in, and returns the lines that it prints."""
    with pytest.raises(vd.DeviceError) as refusal:
        Network(store.locate("segmentation"), device="cuda:99")
    if "not built" in str(refusal.value):
        pytest.skip("needs a CUDA build")
    runtime = tmp_path_factory.mktemp("cuda") / "runtime.so"
    flags = ["-shared", "-cudart=none", "-Xcompiler=-fPIC,-Wall,-Werror"]
    subprocess.run(["nvcc", *flags, HERE / "runtime.c", "-o", runtime], check=True)

    def run(*arguments, mib=80000):
        settings = os.environ | {"LD_PRELOAD": str(runtime), "STAND_IN_MIB": str(mib)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, env=settings, text=True).splitlines()

    return run


@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize("device", ["cuda:0", "cuda:0:stock"])
def test_cuda_takes_every_op_and_launch(python, device, precision, tmp_path_factory):
    refused = RECURRENT if (device, precision) == ("cuda:0:stock", "exact") else ()
    paths = []
    for name in sorted(set(EVERY_MODEL) - set(refused)):
        folder = tmp_path_factory.mktemp(name)
        paths.append(small_model(name, folder).write(folder / "small.gguf"))
    lines = python(HERE / "dry_run.py", device, precision, *paths)
    assert [line.split()[1] for line in lines] == [device] * len(paths)


def test_devices_are_found_and_refused(python):
    summary = python("-m", "pytest", "-q", HERE.parent / "stock/test_devices.py")[-1]
    assert "passed" in summary and "skipped" not in summary


BATCHES = """
import sys
import numpy as np
import voice_detect as vd

try:
    network = vd.Encoder(device="cuda", threads=4).network
    print(network.batch(48000))
    for seconds, count in zip(sys.argv[1::2], sys.argv[2::2]):
        print(len(network.run([np.ones(int(seconds) * 16000, np.float32)] * int(count))))
except vd.DeviceError as error:
    print(error)
"""


def test_batches_are_sized_from_the_free_memory(python):
    small, large = (python("-c", BATCHES, "3", "300", mib=mib) for mib in (600, 80000))
    assert 4 * int(small[0]) < int(large[0])
    assert small[1:] == large[1:] == ["300"]


def test_clips_that_fit_only_one_at_a_time_take_turns(python):
    assert python("-c", BATCHES, "120", "24", "3", "300", mib=600)[1:] == ["24", "300"]


def test_too_little_memory_is_an_error_and_not_an_abort(python):
    assert python("-c", BATCHES, mib=200) == ["out of memory on cuda:0"]
    assert python("-c", BATCHES, "180", "4", mib=400)[1:] == [
        "out of memory on cuda:0 for a clip of 180 s"
    ]
