"""Who holds the networks. Each test has a store of its own, so that it counts only its own."""

import gc
import pickle
import shutil
import threading
from collections import Counter

import pytest

import voice_detect as vd
from voice_detect import store
from voice_detect.models import loader
from voice_detect.native.library import LoadedModel


@pytest.fixture
def live(tmp_path, monkeypatch):
    """Counts the networks in memory, by name."""
    for name in ("campplus", "segmentation"):
        shutil.copy(store.locate(name), tmp_path)
    monkeypatch.setenv("VOICE_DETECT_MODELS", str(tmp_path))
    monkeypatch.setattr(loader, "_kept", {})

    def count():
        gc.collect()
        found = (each for each in gc.get_objects() if type(each) is LoadedModel)
        return Counter(each.path.stem for each in found if each.path.parent == tmp_path)

    return count


def test_ordinary_calls_load_one_network_for_each_precision(live, samples):
    a, b = samples / "a1.flac", samples / "a2.flac"
    vd.embed(a)
    vd.vad(a, threads=1)
    vd.verify(a, b, token="unused")
    vd.Registry(threads=2).enroll("Ann", a)
    assert live() == {"campplus": 1, "segmentation": 1}
    results = [vd.diarize(a, cluster_distance=distance) for distance in (0.5, 0.6, 0.7)]
    vd.link_speakers(results)
    assert live() == {"campplus": 2, "segmentation": 2}


def test_a_name_and_its_path_are_one_network(live):
    with vd.Encoder(threads=1) as one, vd.Encoder(store.locate("campplus"), threads=2) as two:
        assert live() == {"campplus": 1}
        assert (one.network.threads, two.network.threads) == (1, 2)
    assert not live()


@pytest.mark.parametrize("pipeline", [vd.Diarizer, vd.Verifier, vd.Registry])
def test_a_pipeline_borrows_loaded_models(live, pipeline):
    encoder, segmenter = vd.Encoder(), vd.Segmenter()
    with pipeline(encoder, segmentation=segmenter):
        encoder.close()
        segmenter.close()
        assert live() == {"campplus": 1, "segmentation": 1}
    assert not live()


def test_closing_drops_only_its_own_reference(live, samples):
    clip, encoder = samples / "a1.flac", vd.Encoder()
    first, second, third = vd.Verifier(encoder), vd.Verifier(encoder), vd.Verifier()
    first.close()
    vector = encoder.embed(clip)
    encoder.close()
    assert second.verify(clip, clip) and third.verify(clip, clip)
    assert (vd.embed(clip) == vector).all()
    with pytest.raises(vd.ModelError, match="closed"):
        first.verify(clip, clip)


def test_a_one_call_function_does_not_keep_a_borrowed_model(live, samples):
    with vd.Encoder() as encoder:
        vd.embed(samples / "a1.flac", model=encoder)
    assert not live()


def test_a_worker_loads_once_and_is_sent_no_token(live):
    with vd.Diarizer(token="secret") as diarizer:
        sent = pickle.dumps(diarizer)
    assert b"secret" not in sent and not live()
    assert len(sent) < 10_000  # the fitted settings, but no network
    copies = [pickle.loads(sent) for _ in range(3)]
    del copies
    assert live() == {"campplus": 1, "segmentation": 1}


def test_a_download_holds_up_no_other_model(live, samples, monkeypatch):
    started, release = threading.Event(), threading.Event()
    stored = store.locate("segmentation")
    away = stored.rename(stored.with_suffix(".away"))

    def pull(*_, **__):
        started.set()
        release.wait(60)
        away.rename(stored)

    monkeypatch.setattr("voice_detect.store.install.pull", pull)
    thread = threading.Thread(target=vd.vad, args=[samples / "a1.flac"])
    thread.start()
    assert started.wait(60)
    vd.embed(samples / "a1.flac")
    downloading = not stored.exists()
    release.set()
    thread.join()
    assert downloading


@pytest.fixture
def like_metal(live, monkeypatch):
    """A device that refuses `exact` for a recurrence, as ggml's own GPU ops do."""

    def load(path, *, precision, device):
        refused = path.stem == "segmentation" and precision == "exact"
        return LoadedModel(path, precision=precision, device="abacus" if refused else device)

    monkeypatch.setattr("voice_detect.native.network.LoadedModel", load)


def test_each_network_defaults_to_the_best_precision_that_its_device_passes(
    like_metal, live, samples
):
    with vd.Encoder() as encoder, vd.Segmenter() as segmenter:
        assert (encoder.network.precision, segmenter.network.precision) == ("exact", "fast")
        assert vd.verify(samples / "a1.flac", samples / "a2.flac")
        assert live() == {"campplus": 1, "segmentation": 1}
    with pytest.raises(vd.DeviceError):
        vd.Segmenter(precision="exact")
