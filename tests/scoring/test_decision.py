"""The decision policy, and the error rates that it is meant to hold."""

import csv
import json

import numpy as np
import pytest
from scipy import signal

import voice_detect as vd
from mixes import telephone
from voice_detect.audio import load
from voice_detect.scoring.calibration import Impostors
from voice_detect.scoring.compensation import TRAITS, ChannelModel
from voice_detect.scoring.decision import DecisionPolicy
from voice_detect.scoring.embeddings import ModelIdentity
from voice_detect.store.catalog import CATALOG

CAMPPLUS = ModelIdentity("campplus", "campplus-58c57315d144619d")
MODEL = ChannelModel.shipped(CAMPPLUS.identity)


def judge(a, b, seconds=5, *, voices=1, origin=CAMPPLUS, **scoring):
    policy = DecisionPolicy(origin, CATALOG[origin.name], **scoring)
    return policy.judge(policy.prepare(a, seconds), policy.prepare(b, seconds), voices=voices)


@pytest.fixture
def pairs(vectors):
    """From unrelated to alike."""
    return vectors[:200], vectors[200:] + np.linspace(0, 2, 200)[:, None] * vectors[:200]


def test_the_three_decisions_follow_the_probability(pairs):
    found = judge(*pairs)
    assert found.scores == pytest.approx(list(map(vd.cosine, *pairs)), abs=1e-12)
    assert np.array_equal(found.accepted, found.probabilities >= 110 / 111)
    assert np.array_equal(found.different, found.probabilities < 0.05)
    assert 0 < found.accepted.sum() < 200 - found.different.sum() < 200
    assert judge(*pairs[::-1]).thresholds == pytest.approx(found.thresholds)


def test_the_threshold_rises_with_speech_and_with_voices(pairs):
    cases = (1, 1), (2, 1), (60, 1), (60, 30), (60, 10**5)
    assert (np.diff([judge(*pairs, s, voices=n).thresholds for s, n in cases], axis=0) > 0).all()


def test_a_shared_channel_makes_no_match(pairs):
    shift = MODEL.compensation.directions[0] * 15
    found = judge(*(side[:20] + shift for side in pairs))
    assert found.scores.min() > judge(*pairs).thresholds[:20].mean()
    assert not found.accepted.any()


def test_a_channel_of_no_known_kind_makes_no_match(samples):
    """Two readers, with nothing left but 700 to 1,800 Hz."""
    sos = signal.butter(8, (700, 1800), "bandpass", fs=16000, output="sos")
    clips = [signal.sosfilt(sos, load(samples / f"{name}.flac")) for name in ("a1", "b1")]
    a, b = vd.Encoder(threads=1).embed_many(clips, sample_rate=16000).vectors
    assert judge(a, b).scores[0] > 0.48 and not judge(a, b).accepted[0]
    odd = MODEL.sides(vd.normalize([a, b]), 5)[:, TRAITS - 1]
    clean = vd.embed(samples / "a1.flac")
    assert odd.min() > 10 * MODEL.sides(vd.normalize([clean]), 5)[0, TRAITS - 1]


@pytest.mark.parametrize("channel", ["clean", "noise", "phone"])
def test_an_old_calibration_is_lenient_on_clean_speech_alone(samples, channel):
    random = np.random.default_rng(0)
    through = {
        "clean": lambda x: x,
        "noise": lambda x: x + random.normal(0, x.std() / 8, len(x)),
        "phone": telephone,
    }[channel]
    old = vd.Calibration(CAMPPLUS, "cosine", 0.1, vd.Logistic(1, 0), Impostors(0, 0.1))
    default, lenient = vd.Verifier(), vd.Verifier(calibration=old)
    clips = (through(load(samples / f"{name}.flac")).astype("f4") for name in ("a1", "b1"))
    pair = [default.voiceprint(clip, sample_rate=16000) for clip in clips]
    expected = 0.1 if channel == "clean" else default.verify(*pair).threshold
    assert lenient.verify(*pair).threshold == expected


def test_an_old_calibration_of_another_encoder_is_held_to_its_published_threshold(vectors):
    origin = ModelIdentity("ecapa", "ecapa")
    old = vd.Calibration(origin, "cosine", 0.1, vd.Logistic(1, 0), Impostors(0, 0.1))
    policy = DecisionPolicy(origin, CATALOG["ecapa"], calibration=old)
    rows = policy.prepare(vectors[:2], degraded=[False, True])
    assert policy.judge(rows, rows[:1]).thresholds.tolist() == [0.1, 0.25]


def test_published_thresholds_serve_pairs_and_few_voices(vectors):
    def threshold(name, voices):
        origin = ModelIdentity(name, name)
        return judge(vectors[0], vectors[1], voices=voices, origin=origin).thresholds[0]

    assert [threshold("ecapa", n) for n in (1, 10)] == [0.25, 0.25]
    assert np.isnan([threshold("ecapa", 11), threshold("resnet34", 1)]).all()


@pytest.mark.parametrize(
    "damage",
    [{"common": "AAA="}, {"readout": ""}, {"weights": [1]}, {"accept": 10**400}, {"cleanness": 1}],
)
def test_a_calibration_keeps_its_channels_and_refuses_damaged_ones(tmp_path, pairs, damage):
    facts = CAMPPLUS, "cosine", 0.9, vd.Logistic(1, 0), Impostors(0, 0.1)
    vd.Calibration(*facts, channels=MODEL).save(path := tmp_path / "mine.json")
    assert np.array_equal(judge(*pairs, calibration=path), judge(*pairs))
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"channels": content["channels"] | damage}))
    with pytest.raises(vd.InputError, match="no valid channels"):
        vd.Calibration.load(path)


def test_nearly_all_enrolled_readers_are_named_and_strangers_are_not(shared):
    with (shared / "speakers" / "index.tsv").open() as file:
        rows = sorted(csv.DictReader(file, delimiter="\t"), key=lambda row: row["speaker"])
    verifier = vd.Verifier(precision="fast")
    prints = [verifier.voiceprint(shared / "speakers" / row["path"]) for row in rows]
    random, named, let_in = np.random.default_rng(2024), [], []
    for _ in range(40):
        readers = random.permuted(random.permutation(np.reshape(prints, (40, 8))), axis=1)
        registry = vd.Registry(verifier.extractor.encoder)
        registry.enroll_vectors({str(n): list(clips[:3]) for n, clips in enumerate(readers[:30])})
        for n, clips in enumerate(readers[:30]):
            named += [registry.identify_vector(clip).name == str(n) for clip in clips[3:]]
        let_in += [bool(registry.identify_vector(clip)) for clip in readers[30:].flat]
    assert np.mean(named) >= 0.98 and np.mean(let_in) <= 0.002
