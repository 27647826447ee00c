import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio.guard import Guard, check_outputs


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["as this system can", "in a ledger"])
def marks(request, monkeypatch):
    if request.param == "in a ledger":
        for name in "setxattr", "getxattr":
            monkeypatch.delattr(os, name, raising=False)


def refused(path, **options):
    with pytest.raises(vd.OutputError, match="something else, or corrected since"):
        Guard(**options).write(path, b"new")
    return Path(path).read_bytes()


def test_only_an_unchanged_result_is_replaced(marks, samples):
    for data in b"first", (samples / "a1.flac").read_bytes(), b"", b"last":
        Guard().write("a.txt", data)
    shutil.copy2("a.txt", "b.txt")
    assert refused("b.txt") == b"last"
    Path("a.txt").write_bytes(b"Last")
    assert refused("a.txt") == b"Last"
    Guard(overwrite=True).write("a.txt", b"forced")
    Guard().write("a.txt", b"typed", typed=True)
    Guard().write("a.txt", b"again")
    assert Path("a.txt").read_bytes() == b"again"


def test_a_correction_gives_way_only_to_another(marks):
    Guard().write("a.txt", b"result")
    for data in b"Ann", b"Anne":
        Guard(correction=True).write("a.txt", data)
    assert refused("a.txt") == b"Anne"


def test_a_file_that_appears_during_the_run_is_kept(marks):
    (guard := Guard()).check(chosen=["a.txt"])
    Path("a.txt").write_text("mine")
    with pytest.raises(vd.OutputError, match="overwrite="):
        guard.write("a.txt", b"new")


def test_a_recipe_holds_until_the_file_changes(marks):
    Guard().write(path := Path("a.txt"), b"result", recipe="abc")
    assert [Guard().holds(path, recipe) for recipe in ("abc", "abd", None)] == [True, False, False]
    path.write_bytes(b"Result")
    assert not Guard().holds(path, "abc")


def test_a_moved_folder_is_still_ours(marks):
    Path("d").mkdir()
    Guard().write("d/a.txt", b"old")
    Guard().write(Path("d").rename("e") / "a.txt", b"new")


@pytest.mark.parametrize("prelude", ["", "vars(os).pop('setxattr', 0)"])
def test_processes_share_a_folder_and_may_be_killed(prelude):
    script = f"""
import itertools, os, sys
from voice_detect.audio.guard import Guard
{prelude}
guard = Guard()
for n in itertools.count():
    guard.write(f"{{sys.argv[1]}}{{n % 20}}.txt", str(n).encode())
    if n == 50:
        print(flush=True)
"""
    command = [sys.executable, "-c", script]
    workers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in "abc"]
    started = [worker.stdout.readline() for worker in workers]
    for worker in workers:
        with worker:
            worker.kill()
    files = list(Path().glob("*.txt"))
    assert all(started) and len(files) == 60
    Guard().check(chosen=files)


@pytest.mark.parametrize("kind", ["a1.flac", "dialogue.m4a", "samples"])
def test_a_recording_is_known_by_its_content(samples, alice, kind):
    raw = (alice * 32767).astype("<i2").tobytes()
    Path("x.json").write_bytes(data := raw if kind == "samples" else (samples / kind).read_bytes())
    for typed in True, False:
        with pytest.raises(vd.OutputError, match="holds a recording"):
            Guard(overwrite=True).write("x.json", b"text", typed=typed)
    assert Path("x.json").read_bytes() == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_typed_name_may_replace_text_and_data(encoding):
    Path("a").write_text("The free café\f\n" * 99, encoding=encoding)  # it starts like an MP4
    np.save("b.npy", np.zeros(999))
    np.savez("c.npz", np.zeros(999))
    check_outputs(["a", "b.npy", "c.npz"], [])
