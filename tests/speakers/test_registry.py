"""The registry on ready vectors, in memory and in a file alike."""

import multiprocessing
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import voice_detect as vd


def test_an_empty_registry_names_no_one(registry, vectors):
    found = registry.identify_vector(vectors[0], threshold=-1)
    assert (found.name, found.score, bool(found), len(registry)) == (None, None, False, 0)


def test_the_best_score_wins_and_the_threshold_is_inclusive(registry, vectors):
    registry.enroll_vectors({"ann": vectors[0], "bob": vectors[1]})
    probe = vectors[1] + vectors[0] / 2
    score = vd.cosine(probe, vectors[1])
    found = registry.identify_vector(probe, threshold=score)
    assert (found.name, found.score, found.threshold) == ("bob", score, score)
    assert registry.identify_vector(probe, threshold=np.nextafter(score, 1)).name is None
    assert registry.identify_vector(probe, threshold=0, exclude=["bob"]).name == "ann"
    assert registry.identify_vector(vectors[2]).name is None


def test_ties_go_by_name_and_near_ties_by_double_precision(registry, vectors):
    registry.enroll_vectors({f"twin {n:02}": vectors[0] for n in reversed(range(37))})
    assert registry.identify_vector(vectors[0] + vectors[1], threshold=0).name == "twin 00"
    registry.enroll_vectors({"zed": (nudged := vectors[0] + 1e-4 * vectors[1])})
    assert registry.identify_vector(nudged).name == "zed"


def test_a_known_name_changes_only_when_told_how(registry, vectors):
    clips = vectors[:4] * np.float32([[1], [10], [100], [3]])
    registry.enroll_vectors({"ann": clips[:3]})
    with pytest.raises(vd.VoicesError, match="ann is already enrolled"):
        registry.enroll_vectors({"new": vectors[9], "ann": clips[3]})
    assert registry.names == ["ann"]
    [voice] = registry.enroll_vectors({"ann": clips[3]}, existing="add")
    assert voice.clips == 4
    assert vd.normalize(voice.vector) == pytest.approx(vd.average(clips), abs=1e-7)
    assert np.linalg.norm(voice.vector) == pytest.approx(np.linalg.norm(clips, axis=1).mean())
    registry.enroll_vectors({"ann": vectors[5]}, existing="replace")
    assert registry.identify_vector(vectors[5]).score == 1
    with pytest.raises(vd.InputError, match="existing takes"):
        registry.enroll_vectors({"ann": vectors[5]}, existing=True)


def test_bad_vectors_change_nothing(registry, vectors):
    good = vectors[0]
    for bad in [], good[:5], good * 0, good * np.nan, [good, -good], good.astype(float) * 1e100:
        with pytest.raises(vd.VoiceDetectError):
            registry.enroll_vectors({"fine": good, "bad": bad})
    assert registry.names == []


def test_names(registry, vectors):
    odd = ["会議 é", "Robert'); DROP TABLE voices;--", "007", "می\u200cنو"]
    registry.enroll_vectors(dict(zip(odd, vectors, strict=False)))
    assert registry.names == sorted(odd)
    assert " 会議 e\u0301" in registry
    for name in "", "  ", "two\nlines", "nul\0", "\udcff", "x" * 201, 7:
        with pytest.raises(vd.VoicesError, match="name"):
            registry.enroll_vectors({name: vectors[0]})


def test_removal_is_all_or_nothing(registry, vectors):
    registry.enroll_vectors({"ann": vectors[0], "bob": vectors[1]})
    with pytest.raises(vd.VoicesError, match="no voice named eve"):
        registry.remove("ann", "eve")
    assert registry.names == ["ann", "bob"]


@pytest.mark.parametrize("method", ["cosine", "cohort", "plda"])
def test_any_sequence_of_changes_agrees_with_a_plain_search(method, vectors):
    options = {
        "cosine": {},
        "cohort": {"cohort": vd.Cohort(vectors[200:])},
        "plda": {
            "plda": vd.Plda.fit(vectors[:200] + vectors[:20].repeat(10, 0), np.arange(200) // 10)
        },
    }[method]
    registry, known = vd.Registry(threshold=-1e9 if options else -1, **options), {}
    score, random = vd.Scorer(**options).score, np.random.default_rng(1)
    for step in range(150):
        name = f"n{random.integers(12)}"
        if name in known and random.random() < 0.6:
            registry.remove(name)
            del known[name]
        else:
            known[name] = vectors[step]
            registry.enroll_vectors({name: vectors[step]}, existing="replace")
        if random.random() < 0.5:
            probe = vectors[random.integers(400)]
            best = max(known, key=lambda n, probe=probe: score(known[n], probe), default=None)
            assert registry.identify_vector(probe).name == best


def test_threads_lose_nothing(registry, vectors):
    def work(n):
        registry.enroll_vectors({f"n{n}": vectors[n]})
        registry.enroll_vectors({"shared": vectors[99]}, existing="add")
        name = registry.identify_vector(vectors[n]).name
        if n % 2:
            registry.remove(name)
        return name

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == [f"n{n}" for n in range(24)]
    assert (len(registry), registry.voices[-1].clips) == (13, 24)


def test_it_pickles_and_shows_no_vector(registry, vectors):
    [voice] = registry.enroll_vectors({"ann": vectors[0]})
    assert pickle.loads(pickle.dumps(registry)).identify_vector(vectors[0]).name == "ann"
    assert "array" not in repr((voice, voice.voiceprint, registry))


def test_the_closest_voices_are_listed_also_with_no_name(registry, vectors):
    registry.enroll_vectors({str(n): vectors[n] for n in range(20)})
    scores = sorted(((vd.cosine(vectors[30], vectors[n]), str(n)) for n in range(20)), reverse=True)
    for top in 0, 1, 5, 99:
        found = registry.identify_vector(vectors[30], top=top)
        assert [(each.score, each.name) for each in found.closest] == scores[:top]
        assert (found.name, found.score, found.decision) == (None, scores[0][0], "inconclusive")
    assert 0.05 < max(each.probability for each in found.closest) < 0.2
    unsure = [each.name for each in found.closest if each.probability >= 0.05]
    assert registry.identify_vector(vectors[30], exclude=unsure).decision == "different"


def test_renaming(registry, vectors):
    registry.enroll_vectors({"ann": vectors[:3], "bob": vectors[3]})
    assert registry.identify_vector(vectors[3]).name == "bob"
    for old, new, cause in ("bob", "ann", "already"), ("eve", "x", "no voice"), ("bob", "", "1 to"):
        with pytest.raises(vd.VoicesError, match=cause):
            registry.rename(old, new)
    registry.rename("bob", " Bob ")
    registry.rename("ann", "ann")
    assert [(voice.name, voice.clips) for voice in registry.voices] == [("Bob", 1), ("ann", 3)]
    assert registry.identify_vector(vectors[3]).name == "Bob"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_can_use_what_another_thread_held_at_the_fork(registry, vectors):
    registry.enroll_vectors({"ann": vectors[0]})
    inside = threading.Event()

    def hold():
        with registry._transaction(write=True):
            inside.set()
            time.sleep(0.3)

    (thread := threading.Thread(target=hold)).start()
    inside.wait()
    child = multiprocessing.get_context("fork").Process(target=registry.remove, args=["ann"])
    child.start()
    child.join(20)
    child.kill()
    thread.join()
    assert child.exitcode == 0
