import json
import re
import subprocess
import sys
from types import SimpleNamespace

import gguf
import pytest
from click.testing import CliRunner

import voice_detect as vd
from torch_files import save, seeded
from voice_detect.cli import main
from voice_detect.store import entry_for, locate
from voice_detect.store.catalog import CATALOG


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def loaded(path):
    fields = gguf.GGUFReader(path).fields
    return SimpleNamespace(text=lambda key: fields[key].contents() if key in fields else None)


@pytest.fixture
def published(store, checkpoint, tmp_path):
    path = tmp_path / "any name.bin"
    path.write_bytes(checkpoint)
    return path


def test_add_recognises_a_file_by_its_hash_and_ignores_what_lies_beside_it(published, tmp_path):
    (tmp_path / "config.yaml").write_text("window_type: povey")
    [model] = vd.add_models(published)
    network = loaded(model.path)
    assert entry_for(network) is CATALOG["tiny"]
    assert network.text("general.license") == "MIT"
    assert network.text("voice_detect.attribution") == "By its makers."
    assert network.text("voice_detect.source_sha256") == model.sha256
    assert network.text("frontend.window") == "hamming"


def test_add_reports_a_wrong_file_and_goes_on(published, tmp_path, stored):
    (tmp_path / "cut.pt").write_bytes(published.read_bytes()[:-1])
    result = run("models", "add", tmp_path / "cut.pt", tmp_path / "absent.pt", tmp_path, published)
    assert result.exit_code == 2
    cut, absent, folder = result.stderr.splitlines()
    assert "cut.pt: its SHA-256 is not that of any catalogued file" in cut
    assert "absent.pt: No such file" in absent
    assert "it is not a file" in folder
    assert stored() == ["tiny.gguf"]


def test_an_unpinned_file_is_told_by_its_publishers_name_and_its_size(store, tmp_path):
    with pytest.raises(vd.ModelError, match="holds another network"):
        vd.add_models(save(seeded("eres2net"), tmp_path / "tagged.pt"))
    own = save({"state_dict": seeded("wespeaker_resnet34")}, tmp_path / "tagged.pt")
    with pytest.warns(vd.VoiceDetectWarning, match="not pinned by hash"):
        [model] = vd.add_models(own)
    assert entry_for(loaded(model.path)) is CATALOG["unpinned"]


def test_arrays_are_stored_as_they_are_with_their_attribution(hub, checkpoint, store, stored):
    assert locate("arrays").read_bytes() == checkpoint
    assert (store / "arrays.npz.NOTICE").read_text() == "By its makers.\n"
    assert vd.remove_models("arrays", "tiny") == ["arrays"]
    assert stored() == []


def test_pull_list_and_remove(hub, store, stored):
    assert run("models", "pull", "tiny").stdout == f"tiny: {store / 'tiny.gguf'}\n"
    listed = [json.loads(line) for line in run("models", "list", "--json").stdout.splitlines()]
    assert [model["name"] for model in listed if model["path"]] == ["tiny"]
    assert re.search(r"^tiny +yes", run("models", "list").stdout, re.MULTILINE)
    assert run("models", "remove", "tiny", "../tiny").exit_code == 2
    assert stored() == ["tiny.gguf"]
    assert run("models", "remove", "tiny").stdout == "tiny: removed\n"
    assert stored() == []


def test_a_store_that_cannot_be_written_is_named(published, store):
    store.write_text("a file in the folder's place")
    with pytest.raises(vd.ModelError, match=r"cannot write to .* VOICE_DETECT_MODELS"):
        vd.add_models(published)


def test_convert_gives_a_catalogued_file_the_stores_bytes(published, tmp_path):
    result = vd.convert_checkpoint(published, tmp_path / "x.gguf")
    assert result.path.read_bytes() == vd.add_models(published)[0].path.read_bytes()


def test_other_weights_or_settings_inherit_no_threshold_or_licence(published, tmp_path):
    own = save({"state_dict": seeded("wespeaker_resnet34")}, tmp_path / "tiny.pt")
    original = loaded(vd.add_models(published)[0].path)
    for number, (path, settings) in enumerate([(own, None), (published, {"window": "povey"})]):
        result = vd.convert_checkpoint(path, tmp_path / f"{number}.gguf", settings=settings)
        network = loaded(result.path)
        assert entry_for(network) is None
        assert network.text("general.license") is None
        assert network.text("voice_detect.identity") != original.text("voice_detect.identity")


def test_convert_prints_what_it_assumed(tmp_path):
    path = save(seeded("ecapa_tdnn"), tmp_path / "own.ckpt")
    result = run("convert", path, "-o", tmp_path / "x.gguf", "--set", "padding=zeros")
    assert "assumed: dilations=1,2,3,4,1 frontend=speechbrain" in result.stdout
    assert loaded(tmp_path / "x.gguf").text("ecapa_tdnn.padding") == "zeros"
    assert re.search(
        r"fc.conv.weight +float32 +\[24, 192, 1\]", run("convert", path, "--inspect").stdout
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "own.ckpt"], "also an input"),
        (["-o", "absent/x.gguf"], "no folder"),
        (["-o", "x.gguf", "--set", "dilations"], "KEY=VALUE"),
        (["-o", "x.gguf", "--set", "dilations=1,2"], "own.ckpt: it needs 5 dilations"),
        (["-o", "x.gguf", "--set", "dilations=1,2,3,999,1"], "own.ckpt: metadata"),
        ([], "-o X.gguf"),
    ],
)
def test_convert_fails_in_one_line_and_writes_nothing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = save(seeded("ecapa_tdnn"), tmp_path / "own.ckpt").read_bytes()
    result = run("convert", "own.ckpt", *arguments)
    [line] = result.stderr.splitlines()
    assert result.exit_code == 2
    assert cause in line
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_failed_write_keeps_the_old_output(tmp_path):
    resource = pytest.importorskip("resource")
    path = save(seeded("ecapa_tdnn"), tmp_path / "own.ckpt")
    (output := tmp_path / "x.gguf").write_text("old")
    result = subprocess.run(
        [sys.executable, "-B", "-m", "voice_detect.cli", "convert", path, "-o", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert result.stderr == f"error: {output}: cannot write: File too large\n"
    assert output.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_catalog_shows_pins_licences_and_threshold_sources():
    rows = {line.split()[0]: line for line in run("models", "list").stdout.splitlines() if line}
    assert [name for name, row in rows.items() if "not pinned by hash" in row] == ["eres2net"]
    assert "non-commercial" in rows["age-gender"]
    assert "0.25: the default of its publisher" in run("models", "info", "ecapa").stdout
    assert re.search("threshold: +none", run("models", "info", "resnet34").stdout)
    assert all(bool(e.threshold) == bool(e.threshold_source) for e in CATALOG.values())
    pins = [pin for e in CATALOG.values() for pin in {s.sha256 for s in e.sources} if pin]
    assert len(set(pins)) == len(pins)
    assert all(re.fullmatch("[0-9a-f]{64}", pin) for pin in pins)


def test_a_wrong_name_lists_the_right_ones():
    with pytest.raises(vd.ModelError, match=r"camplus: no such file or model; .*campplus"):
        locate("camplus")


def test_a_stored_model_is_found_without_the_downloader_or_the_converter(tmp_path, monkeypatch):
    monkeypatch.setenv("VOICE_DETECT_MODELS", str(tmp_path))
    (tmp_path / "campplus.gguf").touch()
    code = (
        "import sys; sys.modules.update(httpx2=None, gguf=None, huggingface_hub=None);"
        "from voice_detect.store import locate; locate('campplus')"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
