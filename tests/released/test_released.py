"""Each released file opens whole. The numbers are what the release that wrote it made of it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import load

RATE = 16000
DIALOGUE = {"SPEAKER_00": [(0.495, 4.208), (8.932, 12.999)], "SPEAKER_01": [(5.152, 8.021)]}


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch, samples):
    """Opening a file may migrate it, so each test works in a folder of copies."""
    for folder in samples, Path(__file__).parent:
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def close_to(expected):
    """But for the rounding in which CPUs differ."""
    return pytest.approx(expected, rel=1e-4, abs=1e-4)


def excerpt(samples, spans):
    return np.concatenate([samples[round(a * RATE) : round(b * RATE)] for a, b in spans])


def test_voices_are_listed_and_identified():
    registry = vd.Registry.open("voices.db")
    assert [(voice.name, voice.clips_by_band, voice.seconds) for voice in registry.voices] == [
        ("Zoë", {"wide": 2}, close_to(6.559)),
        ("reader b", {"wide": 1, "narrow": 1}, close_to(5.45)),
    ]
    found = map(registry.identify, ["a1.flac", "b1.flac", "readers/84/84-121123-0023.opus"])
    assert [(each.name, each.score) for each in found] == [
        ("Zoë", close_to(0.89354)),
        ("reader b", close_to(0.90954)),
        (None, close_to(0.35716)),
    ]


def test_voices_hold_at_another_precision():
    found = vd.Registry.open("voices.db", precision="fast").identify("a1.flac")
    assert (found.name, found.score) == ("Zoë", pytest.approx(0.89354, abs=0.01))


def test_a_stored_voice_takes_another_clip_at_equal_weight():
    vd.Registry.open("voices.db").enroll("Zoë", "a1.flac", existing="add")
    reopened = vd.Registry.open("voices.db")
    assert [voice.clips for voice in reopened.voices] == [3, 2]
    assert reopened.identify("a1.flac").score == close_to(0.95543)


def test_a_gguf_encoder_keeps_its_identity_and_its_vectors():
    with vd.Encoder("xvector.gguf") as encoder:
        result = encoder.embed_many(["a1.flac"])
    assert result.identity == "xvector-e3cf000221da26f4"
    assert result.vectors.shape == (1, 16)
    assert result.vectors[0, :5] == close_to([0.02185, -0.41302, 0.37094, -0.35087, 0.14191])


def test_a_gguf_countermeasure_keeps_its_logits():
    assert vd.spoof("a1.flac", model="aasist.gguf").logits == close_to((5.62125, 3.91621))


@pytest.mark.parametrize(("name", "raw", "rows"), [("vectors", False, 16), ("raw", True, 2)])
def test_vectors_are_those_of_their_files(name, raw, rows):
    stored = vd.Embeddings.load(f"{name}.npz")
    assert (stored.model, stored.identity) == ("campplus", "campplus-58c57315d144619d")
    assert (stored.raw, len(stored.files), stored.vectors.shape) == (raw, rows, (rows, 192))
    for row in 0, -1:
        fresh = vd.embed(stored.files[row], raw=raw)
        assert np.linalg.norm(stored[row] - fresh) < 0.01 * np.linalg.norm(fresh)


def test_vectors_keep_their_speakers():
    rates = vd.evaluate_verification("vectors.npz").rates
    assert (rates.true_pairs, rates.eer) == (8, 0)


@pytest.mark.parametrize(
    ("options", "score"),
    [
        ({"cohort": "vectors.npz"}, 3.60089),
        ({"cohort": "vectors.npy"}, 3.60089),
        ({"plda": "plda.npz"}, 10.44457),
    ],
)
def test_cohorts_and_pldas_keep_their_scores(options, score):
    assert vd.verify("a1.flac", "a2.flac", **options).score == close_to(score)


def test_a_calibration_keeps_its_thresholds_and_probabilities():
    pair = vd.verify("a1.flac", "a2.flac", calibration="calibration.json")
    assert (pair.threshold, pair.probability) == close_to((0.42534, 0.98851))
    # Among several voices, the threshold also rests on the stored scores of impostors.
    search = vd.Registry.open("voices.db", calibration="calibration.json").identify("a1.flac")
    assert search.threshold == close_to(0.43472)


def test_a_calibration_still_recognises_its_plda_and_its_cohort():
    options = {"plda": "plda.npz", "cohort": "vectors.npz"}
    pair = vd.verify("a1.flac", "a2.flac", calibration="calibration-plda-cohort.json", **options)
    assert (pair.score, pair.threshold) == close_to((3.56192, 1.04028))


@pytest.mark.parametrize(
    "file",
    [{"plda": "plda.npz"}, {"cohort": "vectors.npz"}, {"calibration": "calibration.json"}],
)
def test_they_still_refuse_another_model(file):
    with pytest.raises(vd.VoiceDetectError, match="campplus"):
        vd.verify("a1.flac", "a2.flac", model="xvector.gguf", **file)


@pytest.mark.parametrize(
    "file", ["dialogue.json", "dialogue.rttm", "embeddings.json", "transcript.json", "several.json"]
)
def test_a_diarization_gives_each_speakers_turns(file):
    for speaker, spans in DIALOGUE.items():
        samples = vd.speaker_samples("dialogue.m4a", file, speaker)
        assert np.array_equal(samples, excerpt(load("dialogue.m4a"), spans))


def test_the_second_recording_of_a_file_is_found():
    samples = vd.speaker_samples("a1.flac", "several.json", "SPEAKER_00")
    assert np.array_equal(samples, excerpt(load("a1.flac"), [(0.394, 2.318), (3.026, 4.511)]))


def test_each_party_of_a_call_keeps_its_channel():
    a, b = load("a1.flac"), load("b1.flac")
    call = np.stack([np.r_[a, 0 * b], np.r_[0 * a, b]])
    for channel, spans in enumerate([[(0.377, 2.351), (3.026, 4.342)], [(5.085, 7.937)]]):
        speaker = f"SPEAKER_0{channel}"
        samples = vd.speaker_samples(call, "per-channel.json", speaker, sample_rate=RATE)
        assert np.array_equal(samples, excerpt(call[channel], spans))


def test_a_transcript_keeps_every_timed_word():
    segments = json.loads(Path("transcript.json").read_text())["segments"]
    stored = [(w["word"], w["start"], w["end"]) for each in segments for w in each["words"]]
    read = vd.read_transcript("transcript.json").words
    assert stored and [(word.text, word.start, word.end) for word in read] == stored
