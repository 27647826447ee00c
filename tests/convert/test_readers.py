import io
import pickle
import struct
import subprocess
import sys
import tarfile
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy

from torch_files import FIXTURES, View, torch_bytes
from voice_detect.convert import ConvertError
from voice_detect.convert.readers import read_checkpoint
from voice_detect.convert.weights import read_values

GRID = np.arange(24, dtype=np.float32).reshape(4, 6) / 4 - 2
FOUR = np.ones(4, np.float32)


@pytest.fixture
def read(tmp_path):
    def run(data):
        (path := tmp_path / "model").write_bytes(data)
        with path.open("rb") as file:
            contents = read_checkpoint(path, file)
            return {n: read_values(n, t) for n, t in contents.tensors.items()}, contents.config

    return run


def tar(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def export(*initializers):
    graph = onnx.helper.make_graph([], "network", [], [], initializers)
    return onnx.helper.make_model(graph).SerializeToString()


@pytest.mark.parametrize("name", ["zip.pt", "protocol4.pt", "legacy.pt"])
def test_reads_what_torch_really_writes(read, name):
    tensors, config = read((FIXTURES / name).read_bytes())
    expected = dict.fromkeys(["float32", "float16", "bfloat16", "float64", "parameter"], GRID) | {
        "transposed": GRID.T,
        "sliced": GRID[1::2, 2:5],
        "expanded": np.tile(GRID[0], (3, 1)),
        "steps": [7],
    }
    np.testing.assert_equal(tensors, expected)
    assert config == {"model_config": {"dilations": [1, 2]}}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_reads_safetensors(read, dtype):
    np.testing.assert_equal(read(safetensors.numpy.save({"x": GRID.astype(dtype)}))[0], {"x": GRID})


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_reads_a_nemo_archive_and_extracts_nothing(read, mode, tmp_path):
    members = {
        "./model_config.yaml": b"encoder: {width: 3}",
        "./model_weights.ckpt": torch_bytes({"x": GRID}, zipfile.ZIP_DEFLATED),
        "./notes.txt": b"text",
    }
    tensors, config = read(tar(members, mode))
    np.testing.assert_equal(tensors, {"x": GRID})
    assert config == {"model_config": {"encoder": {"width": 3}}}
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_reads_a_checkpoint_zipped_once_but_not_twice(read):
    def zipped(data):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("model.pth", data)
        return buffer.getvalue()

    once = zipped(torch_bytes({"x": GRID}))
    np.testing.assert_equal(read(once)[0], {"x": GRID})
    with pytest.raises(ConvertError, match=r"no 'data\.pkl'"):
        read(zipped(once))


def test_runs_nothing_from_a_pickle(read, tmp_path):
    call = b"cos\nmkdir\n" + pickle.dumps((str(tmp_path / "made"),), 2)[2:-1] + pickle.REDUCE
    for data in (torch_bytes({"x": GRID, "extra": call}), b"\x80\x02" + call + pickle.STOP):
        with pytest.raises(ConvertError, match=r"names 'os\.mkdir', which is not allowed"):
            read(data)
    assert not (tmp_path / "made").exists()


def test_a_pickle_cannot_set_attributes(read):
    state = pickle.dumps((None, {"__defaults__": ([("planted", 1)],)}), 2)[2:-1]
    plant = b"ccollections\nOrderedDict\n" + state + pickle.BUILD
    empty = b"ccollections\nOrderedDict\n)R"
    saved = {"x": GRID, "extra": plant, "model_config": empty}
    assert read(torch_bytes(saved))[1] == {"model_config": {}}


def test_an_export_never_opens_another_file(read, tmp_path):
    (tmp_path / "other").write_bytes(FOUR.tobytes())
    tensor = onnx.numpy_helper.from_array(FOUR, "x")
    onnx.external_data_helper.set_external_data(tensor, "other")
    with pytest.raises(ConvertError, match="convert the checkpoint that it was exported from"):
        read(export(tensor))


FAULTS = {
    "empty": (b"", "not a torch, safetensors"),
    "web page": (b"<!doctype html>", "not a torch, safetensors"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    "gguf": (b"GGUF\3\0\0\0", "already a GGUF"),
    "plain pickle": (pickle.dumps({"a": 1}), "not one that torch.save wrote"),
    "no tensors": (torch_bytes({"epoch": 3}), "no state dict"),
    "other tar": (tar({"a": b"b"}), "has no 'model_config.yaml'"),
    "past the end": (torch_bytes({"x": View(FOUR, 0, (5,), (1,))}), "element 4 of a storage of 4"),
    "far offset": (torch_bytes({"x": View(FOUR, 3, (2,), (1,))}), "element 4 of"),
    "far stride": (torch_bytes({"x": View(FOUR, 0, (2, 2), (3, 1))}), "element 4 of"),
    "backwards": (torch_bytes({"x": View(FOUR, 0, (2,), (-1,))}), "out of range"),
    "before the start": (torch_bytes({"x": View(FOUR, -1, (2,), (1,))}), "out of range"),
    "false count": (torch_bytes({"x": View(FOUR, 0, (9,), (1,), count=9)}), "shorter than"),
    "flipped bit": (torch_bytes({"x": FOUR}).replace(FOUR.tobytes(), bytes(16)), "Bad CRC"),
    "nan": (torch_bytes({"x": FOUR * np.nan}), "'x' holds NaN"),
    "too large for float32": (torch_bytes({"x": np.full(2, 1e300)}), "NaN or infinite"),
    "negative variance": (torch_bytes({"bn.running_var": -FOUR}), "negative variance"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_names_the_fault(read, fault):
    data, cause = FAULTS[fault]
    with pytest.raises(ConvertError, match=cause):
        read(data)


@pytest.mark.parametrize("kind", ["zip.pt", "legacy.pt", "safetensors"])
def test_a_file_cut_anywhere_is_refused(read, kind):
    is_torch = kind.endswith(".pt")
    data = (FIXTURES / kind).read_bytes() if is_torch else safetensors.numpy.save({"x": GRID})
    for length in [*range(0, len(data), 41), len(data) - 1]:
        with pytest.raises(ConvertError):
            read(data[:length])


def with_stated_sizes(size):
    data = bytearray(torch_bytes({"x": FOUR}, zipfile.ZIP_DEFLATED))
    for start in (data.index(b"PK\1\2"), data.rindex(b"PK\1\2")):
        struct.pack_into("<I", data, start + 24, size)
    return bytes(data)


def with_members(count, name=""):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for number in range(count):
            archive.writestr(f"{name}{number}", b"")
    return buffer.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_past_a_limit_the_refusal_fits_in_little_memory_and_time(tmp_path):
    doubling = b")" + b"q\0h\0\x86" * 200  # a tuple that takes 2**200 steps to hash
    long_name = tarfile.TarInfo("././@LongLink")
    long_name.type, long_name.size = tarfile.GNUTYPE_LONGNAME, 3 << 30
    cases = [
        (b"PK\3\4", "its size in bytes"),  # grown below
        (with_stated_sizes(3 << 30), "expanded size"),
        (with_members(20_001), "number of archive members"),
        (with_members(200, "n" * 50_000), "its directory is over"),
        (long_name.tobuf(tarfile.GNU_FORMAT), "its directory is over"),
        (torch_bytes(b"N0" * (5 << 20), zipfile.ZIP_DEFLATED), "size of 'archive/data.pkl'"),
        (torch_bytes(b"]" * 1_000_001), "1,000,000 steps"),
        (torch_bytes({"x": View(FOUR, 0, (1,) * 9, (0,) * 9)}), "rank is 9"),
        (torch_bytes({"x": View(FOUR, 0, (1 << 25,), (0,))}), "dimension"),
        (torch_bytes({"x": View(FOUR, 0, (1 << 20, 1 << 20), (0, 0))}), "tensors' size"),
        (torch_bytes({"x" * 1001: FOUR}), "name's length"),
        (struct.pack("<Q", 1 << 40) + b"{}", "size of its header"),
        (export(*[onnx.TensorProto()] * 20_001), "number of tensors"),
        (torch_bytes(b"Nr\xff\xff\xff\x7f"), "no state dict"),  # a memo of 2**31 entries
        (torch_bytes(b"B\xff\xff\xff\x7f"), "corrupt or cut short (EOFError"),  # 2 GiB of bytes
        (torch_bytes({doubling: 1}), "no state dict"),
        (torch_bytes({b")" + b"\x85" * 200_000: 1}), "no state dict"),  # too deep to hash
        (torch_bytes(b"}q\0X\5\0\0\0modelh\0s"), "no state dict"),  # contains itself
    ]
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, (data, _) in zip(paths, cases, strict=True):
        path.write_bytes(data)
    with paths[0].open("r+b") as file:
        file.truncate(5 << 30)
    code = """
import resource, sys, pathlib, onnx, voice_detect.convert as converter
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (256 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print(converter.inspect(pathlib.Path(path)))
    except converter.ConvertError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", code, *paths], text=True).splitlines()
    for line, (_, cause) in zip(lines, cases, strict=True):
        assert cause in line
