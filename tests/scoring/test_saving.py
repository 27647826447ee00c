import shutil

import pytest

import voice_detect as vd


def test_no_save_replaces_a_recording(samples, tmp_path):
    released = samples.parent / "tests" / "released"
    vectors = vd.Embeddings.load(released / "vectors.npz")
    for name, stored in [
        ("a.npy", vectors),
        ("a.npz", vectors),
        ("plda.npz", vd.Plda.load(released / "plda.npz")),
        ("a.json", vd.Calibration.load(released / "calibration.json")),
    ]:
        with pytest.raises(vd.OutputError, match="holds a recording"):
            stored.save(shutil.copy(samples / "a1.flac", tmp_path / name))
