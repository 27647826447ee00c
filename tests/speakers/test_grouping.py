import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.scoring import linkage
from voice_detect.scoring.compensation import ChannelModel


@pytest.fixture(scope="module")
def readers(encoder, samples):
    return encoder.embed_many(samples / "readers")


def partition(labels):
    first = {}
    return [first.setdefault(label, len(first)) for label in labels]


def crowd(people, clips):
    rng = np.random.default_rng(0)
    who = rng.permutation(people * clips) % people
    vectors = rng.normal(size=(people, 192))[who] + 0.5 * rng.normal(size=(len(who), 192))
    return who, vectors.astype("f4")


def test_factors_give_the_channel_models_ratios(readers):
    model, units = ChannelModel.shipped(readers.identity), vd.normalize(readers.vectors)
    seconds = np.linspace(1, 9, len(units))
    sides, factors = model.sides(units, seconds), linkage.fitted_factors(units, seconds, model)
    slopes, offsets = model.line(sides[:, None], sides[None])
    expected = slopes * (units @ units.T) + offsets
    assert factors[:, 0] @ factors[:, 1].T == pytest.approx(expected, abs=1e-3)


def test_readers_are_grouped_from_audio_and_from_vectors(expect, samples, readers):
    readers.save("v.npz")
    Path("bad.wav").write_bytes(b"no audio")
    for inputs, status in (["v.npz"], 0), ([samples / "readers", "bad.wav"], 2):
        lines = expect("cluster", *inputs, "--json", status=status).stdout.splitlines()
        rows = list(map(json.loads, lines))
        assert [row["file"] for row in rows] == readers.files
        assert partition(r["speaker"] for r in rows) == partition(
            Path(f).parent for f in readers.files
        )
        assert all(0.5 < row["confidence"] <= 1 for row in rows)


@pytest.mark.parametrize(
    ("rows", "groups"), [([0], [0]), ([0, 1], [0, 0]), ([0, 2], [0, 1]), ([0, 0, 0], [0, 0, 0])]
)
def test_a_few_clips(readers, rows, groups):
    labels = vd.cluster(replace(readers, files=list("abc")[: len(rows)], vectors=readers[rows]))
    assert partition(label.speaker for label in labels) == groups
    assert all(0.5 < label.confidence <= 1 for label in labels)


def test_more_clips_than_one_cell_holds(readers, monkeypatch):
    monkeypatch.setattr(linkage, "CELL", 200)
    who, vectors = crowd(150, 10)
    labels = vd.cluster(replace(readers, files=list(map(str, who)), vectors=vectors))
    assert partition(label.speaker for label in labels) == partition(who)


def test_vectors_of_an_unknown_model(tmp_path):
    who, vectors = crowd(10, 5)
    np.save(tmp_path / "v.npy", vectors + 3)
    with pytest.warns(vd.VoiceDetectWarning, match="not calibrated"):
        assert partition(x.speaker for x in vd.cluster(tmp_path / "v.npy")) == partition(who)
    assert len({x.speaker for x in vd.cluster(tmp_path / "v.npy", threshold=0.1)}) == 1
    np.save(tmp_path / "v.npy", vectors[:5])
    with pytest.raises(vd.InputError, match="threshold="):
        vd.cluster(tmp_path / "v.npy")


def test_wrong_labels_are_found(readers):
    who, vectors = crowd(6, 6)
    folders = [str(person) for person in who]
    clean = replace(readers, files=[f"all/{f}/{n}" for n, f in enumerate(folders)], vectors=vectors)
    assert vd.check_labels(clean) == vd.LabelCheck([], [])

    moved, stranger = np.flatnonzero(who == 0)[0], np.flatnonzero(who == 1)[0]
    folders[moved], vectors[stranger] = "2", np.random.default_rng(1).normal(size=192)
    for row in np.flatnonzero(who == 5)[:3]:
        folders[row] = "again"
    files = [f"all/{folder}/{n}" for n, folder in enumerate(folders)]
    found = vd.check_labels(replace(clean, files=files))
    assert {(m.file, m.speaker, m.fits) for m in found.misfits} == {
        (files[moved], "2", "0"),
        (files[stranger], "1", None),
    }
    assert found.same_person == [["5", "again"]]


def test_a_clip_outside_any_folder_has_no_label(expect, samples):
    assert "whose is it" in expect("cluster", samples, "--check", status=2).stderr
