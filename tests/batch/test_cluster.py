"""Batches on a real Dask cluster of worker processes, on the loopback interface."""

import os
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio.guard import Guard
from voice_detect.batch import pools
from voice_detect.batch.jobs import Embedding
from voice_detect.batch.run import Run

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


@pytest.mark.parametrize(
    "job", ["diarize --link -f json -o {}/", "vad -o {}/all.csv", "embed -o {}/all.npz"]
)
def test_the_same_files_as_on_threads(expect, client, calls, opened, contents, job):
    Path("calls/bad.wav").write_text("not audio")
    Path("calls/cut.flac").write_bytes(Path("calls/z.flac").read_bytes()[:40_000])
    said = []
    for folder, flags in ("here", []), ("there", ["--scheduler", client.scheduler.address]):
        Path(folder).mkdir()
        opened.clear()
        result = expect(*job.format(folder).split(), calls, *flags, status=2)
        said.append(sorted(result.stderr.splitlines()))
    assert contents("there") == contents("here") != {} and not opened
    assert said[0] == said[1] and [line.split(":")[0] for line in said[0]] == ["error", "warning"]


def test_a_killed_worker_loses_and_repeats_nothing(expect, client, calls, contents, monkeypatch):
    for at in range(40):
        os.link("calls/mon/c1.flac" if at % 3 else "calls/z.flac", f"calls/{at}.flac")
    expect("vad", calls, "-o", "here/", "-o", "here.csv")
    written, write = Counter(), Guard.write
    pids = client.run(os.getpid)

    def counted(guard, path, *args, **keywords):
        written[path] += 1
        if len(written) == 3:
            os.kill(pids.popitem()[1], 9)
        write(guard, path, *args, **keywords)

    monkeypatch.setattr(Guard, "write", counted)
    address = client.scheduler.address
    expect("vad", calls, "-o", "there/", "-o", "there.csv", "--scheduler", address)
    assert contents("there") == contents("here")
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()
    assert list(written.values()) == [1] * 45 and len(pids) == 1
    client.wait_for_workers(2)


def test_models_load_once_and_few_tasks_are_in_flight(client, calls, encoder, monkeypatch):
    def loads():
        from voice_detect.batch.pools import _started

        return _started.cache_info().misses

    monkeypatch.setattr(pools, "TASK_CLIPS", 1)
    before, flying, found = client.run(loads), [], []
    monkeypatch.setattr(client, "submit", submit := Mock(wraps=client.submit))
    files = ["calls/z.flac", "calls/mon/c1.flac"] * 20
    job = Embedding(encoder, raw=True)
    with Run(job, list(map(vd.Clip, files)), client) as run:
        for at, result in run.results():
            flying.append(submit.call_count - at)
            found.append(result.vector)
    assert np.array_equal(found[-2:], encoder.embed_many(files[:2], raw=True))
    assert {count - before[worker] for worker, count in client.run(loads).items()} == {1}
    assert max(flying) == 2 * pools.AHEAD


def test_refusals(expect, client, calls, monkeypatch):
    def refusal(*args):
        return expect("vad", *args, status=2).stderr

    assert "cannot read a pipe" in refusal("-", "--scheduler", client.scheduler.address)
    assert "no Dask scheduler answers" in refusal(calls, "--scheduler", "nonsense://")
    assert "takes an address" in refusal(calls, "--scheduler", "")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in refusal(calls, "--scheduler", client.scheduler.address)
