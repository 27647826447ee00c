import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from voice_detect.diarization.perceptron import Perceptron
from voice_detect.native import serial_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def parallel_blas(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this NumPy's BLAS has no threads to limit")
        yield


def test_blas_has_one_thread_while_people_are_told_apart(diarizer, dialogue, monkeypatch):
    seen, judge = [], Perceptron.__call__

    def watch(*_):
        seen.append(blas_threads())

    monkeypatch.setattr(Perceptron, "__call__", lambda *args: watch() or judge(*args))
    result = diarizer.diarize(dialogue, sample_rate=16000)
    for job in (
        lambda: diarizer.diarize(dialogue, sample_rate=16000, progress=lambda n, _: n or watch()),
        lambda: result.recluster(speakers=3),
        lambda: diarizer.stream().feed(dialogue[: 4 * 16000]),
    ):
        seen.clear()
        job()
        assert seen and all(threads == {1} for threads in seen)
        assert blas_threads() == {2}


def test_the_last_call_puts_the_limit_back_even_if_it_fails():
    first, second = serial_blas(), serial_blas()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert blas_threads() == {1}
    second.__exit__(None, None, None)
    assert blas_threads() == {2}
    with pytest.raises(KeyError), serial_blas():
        raise KeyError(blas_threads())
    assert blas_threads() == {2}
    with serial_blas():
        assert blas_threads() == {1}
