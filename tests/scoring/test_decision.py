"""The default thresholds, and the error rates that they are meant to hold."""

import csv

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import Clip
from voice_detect.scoring.decision import DecisionPolicy
from voice_detect.scoring.embeddings import ModelIdentity
from voice_detect.store.catalog import CATALOG


def threshold(a=(), b=(), *, voices=1, model="campplus", mix=None):
    judge = DecisionPolicy(ModelIdentity(model, model), CATALOG[model])
    return judge.threshold(vd.Voiceprint([1], *a), vd.Voiceprint([1], *b, mix=mix), voices=voices)


def test_ordinary_utterances_get_the_catalogs_threshold():
    assert {threshold([s], [s]) for s in (3, 10, 3600)} == {CATALOG["campplus"].threshold}


@pytest.mark.parametrize("band", ["wide", "narrow", "line"])
def test_the_threshold_rises_with_speech_and_with_voices(band):
    by_speech = [threshold((s, band), (s, band)) for s in (1, 1.2, 1.7, 2.5, 3)]
    by_voices = [threshold((9, band), (9, band), voices=n) for n in (2, 30, 1000, 10**5, 10**7)]
    assert (np.diff([*by_speech, *by_voices, 1]) > 0).all()
    assert threshold((2, band), (9, "wide")) == threshold((9, "wide"), (2, band))


def test_a_voice_of_mixed_bands_lies_between_them():
    call = 9, "narrow"
    assert threshold(call) < threshold(call, mix={"wide": 2, "narrow": 1}) < threshold(call, call)


def test_published_thresholds_serve_pairs_and_few_voices():
    assert [threshold([1], model="ecapa", voices=n) for n in (1, 10, 11)] == [0.25, 0.25, None]
    assert threshold(model="resnet34") is None


@pytest.mark.filterwarnings("ignore:.*more than one speaker")  # a false alarm, on 1 clip of 320
def test_enrolled_readers_are_named_and_strangers_are_not(shared):
    with (shared / "speakers" / "index.tsv").open() as file:
        rows = sorted(csv.DictReader(file, delimiter="\t"), key=lambda row: row["speaker"])
    listener = vd.Verifier(precision="fast").extractor
    prints = listener.embed(*(Clip(shared / "speakers" / row["path"]) for row in rows))
    random, named, let_in = np.random.default_rng(2024), [], []
    for _ in range(40):
        readers = random.permuted(random.permutation(np.reshape(prints, (40, 8))), axis=1)
        registry = vd.Registry(listener.encoder)
        registry.enroll_vectors({str(n): list(clips[:3]) for n, clips in enumerate(readers[:30])})
        for n, clips in enumerate(readers[:30]):
            named += [registry.identify_vector(clip).name == str(n) for clip in clips[3:]]
        let_in += [bool(registry.identify_vector(clip)) for clip in readers[30:].flat]
    assert np.mean(named) >= 0.98
    assert np.mean(let_in) <= 0.002
