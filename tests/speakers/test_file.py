"""What is particular to a voices file."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import voice_detect as vd


@pytest.fixture
def path(tmp_path):
    return tmp_path / ("my voices#%20é.db" if os.name == "nt" else "my voices?#%20é.db")


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def python(code, *args):
    prelude = "import sys, numpy as np, voice_detect as vd; r = vd.Registry.open(sys.argv[1])\n"
    return subprocess.Popen([sys.executable, "-c", prelude + code, *map(str, args)])


@pytest.mark.parametrize("touched", [False, True])
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_the_first_enrolment_makes_one_private_file(path, vectors, touched):
    if touched:
        path.touch(0o666)
    registry = vd.Registry.open(path)
    registry.identify_vector(vectors[0])
    assert path.exists() == touched
    registry.enroll_vectors({"ann": vectors[0]})
    assert (list(path.parent.iterdir()), path.stat().st_mode & 0o777) == ([path], 0o600)


def test_changes_by_others_are_seen(path, vectors):
    one, other = vd.Registry.open(path), vd.Registry.open(path)
    one.enroll_vectors({"ann": vectors[0]})
    assert other.identify_vector(vectors[0]).name == "ann"
    vd.Roster(path).remove("ann")
    one.enroll_vectors({"bob": vectors[1]})
    other.enroll_vectors({"eve": vectors[2]})
    assert [other.identify_vector(v).name for v in vectors[:3]] == [None, "bob", "eve"]


def test_removal_leaves_no_bytes(path, vectors):
    registry, order = vd.Registry.open(path), np.random.default_rng(0).permutation(400)
    old = registry.enroll_vectors({f"person-{n:03}-": vectors[n] for n in order})
    gone = [voice.name for voice in old[::2]]
    new = registry.enroll_vectors(dict(zip(gone, vectors, strict=False)), existing="add")
    registry.remove(*gone)
    content = b"".join(file.read_bytes() for file in path.parent.iterdir())

    def traces(voice):
        return [part in content for part in (voice.name.encode(), voice.vector[90:94].tobytes())]

    assert all(all(traces(voice)) for voice in old[1::2])
    assert not any(any(traces(voice)) for voice in [*old[::2], *new])


def test_processes_that_enrol_at_once_lose_nothing(path):
    code = """for n in range(10):
    r.enroll_vectors({sys.argv[2] + str(n): np.ones(192), 'all': np.ones(192)}, existing='add')"""
    assert [each.wait(300) for each in [python(code, path, who) for who in "abc"]] == [0] * 3
    voices = {voice.name: voice.clips for voice in vd.Roster(path).voices}
    assert (len(voices), voices["all"]) == (31, 30)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and modes")
def test_a_kill_in_the_middle_of_a_write_loses_nothing(path, vectors):
    registry = vd.Registry.open(path)
    registry.enroll_vectors({"0": vectors[0]})
    before = path.read_bytes()
    # More than SQLite's cache holds, so that the file itself is half rewritten at the kill.
    code = """import os; from voice_detect.speakers.database import Transaction
Transaction._revise = lambda self: os.kill(os.getpid(), 9)
r.enroll_vectors({str(n): np.ones(192) for n in range(4000)}, existing='replace')"""
    assert python(code, path).wait(300) == -signal.SIGKILL
    assert path.read_bytes() != before
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    assert (registry.names, registry.identify_vector(vectors[0]).score) == (["0"], 1)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("UPDATE model SET name = 'ecapa', identity = 'x'", "made with ecapa, not campplus"),
        ("PRAGMA user_version = 2", "format version 2"),
        ("PRAGMA application_id = 0", "not a voices file"),
        ("UPDATE voices SET vector = x'00'", "damaged"),
        ("UPDATE voices SET vector = zeroblob(768)", "damaged"),
        ("UPDATE voices SET wide_clips = 'many'", "damaged"),
        ("DELETE FROM model", "damaged"),
    ],
)
def test_other_files_are_refused_and_left_alone(path, vectors, statement, cause):
    vd.Registry.open(path).enroll_vectors({"ann": vectors[0]})
    execute(path, statement)
    before = path.read_bytes()
    with pytest.raises(vd.VoiceDetectError, match=rf"\.db: .*{cause}"):
        vd.Registry.open(path).enroll_vectors({"ann": vectors[0]}, existing="add")
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"\n", b"notes", b"a long text " * 500])
def test_a_file_that_is_no_database_is_not_overwritten(path, vectors, content):
    path.write_bytes(content)
    with pytest.raises(vd.VoicesError, match="not a voices file"):
        vd.Registry.open(path).enroll_vectors({"ann": vectors[0]})
    assert path.read_bytes() == content


def test_renaming_leaves_no_bytes_of_the_old_name(path, vectors):
    vd.Registry.open(path).enroll_vectors({"maiden-name": vectors[0], "bob": vectors[1]})
    vd.Roster(path).rename("maiden-name", "ann")
    assert b"maiden-name" not in path.read_bytes()


@pytest.mark.parametrize("share", [0.01, 0.3, 0.9, 1.5])
def test_on_a_full_disk_a_removal_is_made_or_reported_but_not_both(path, vectors, share):
    vd.Registry.open(path).enroll_vectors({str(n): vector for n, vector in enumerate(vectors)})
    code = """import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try: r.remove('7')
except vd.VoicesError: sys.exit(2)"""
    status = python(code, path, round(share * path.stat().st_size)).wait(300)
    assert (status, len(vd.Roster(path))) == ((0, 399) if share > 1 else (2, 400))
