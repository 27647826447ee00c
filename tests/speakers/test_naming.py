import json
from dataclasses import replace

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import load

ANN, BOB, CY, DI = np.eye(192)[:4]
S0, S1, S2, S3 = (f"SPEAKER_0{n}" for n in range(4))


@pytest.fixture(scope="module")
def encoder():
    return vd.Encoder(threads=1)


@pytest.fixture
def voices(encoder):
    voices = vd.Registry(encoder)
    voices.enroll_vectors({"Ann": ANN})
    return voices


@pytest.fixture
def meeting(make_result, encoder):
    """Each voice talks in turn, for 20 s and `overlap` more."""

    def make(*vectors, overlap=0):
        rows = [(20 * n, 20 * n + 20 + overlap, f"SPEAKER_0{n}") for n in range(len(vectors))]
        by_label = {row[2]: vector for row, vector in zip(rows, vectors, strict=True)}
        model = {"model": "campplus", "identity": encoder.network.identity}
        return make_result(*rows, vectors=by_label, **model)

    return make


def labels(result):
    return [turn.speaker for turn in result.turns]


def test_strangers_keep_their_numbers(meeting, voices):
    assert labels(vd.name_speakers(meeting(BOB, ANN, None, CY), voices)) == [S0, "Ann", S2, S3]


def test_clusters_of_one_voice_are_joined_unless_they_overlap(meeting, voices):
    near = ANN + 0.2 * DI
    joined = vd.name_speakers(meeting(near, BOB, ANN), voices)
    assert labels(joined) == ["Ann", S1, "Ann"]
    assert joined.speakers["Ann"].talk_time == 40
    assert labels(vd.name_speakers(meeting(near, ANN, overlap=0.1), voices)) == [S0, "Ann"]


def test_the_users_count_holds(meeting, voices):
    named = vd.name_speakers(meeting(ANN + 0.2 * DI, BOB, ANN), voices, min_speakers=3)
    assert labels(named) == [S0, S1, "Ann"]


def test_a_voice_named_like_a_number_takes_in_no_stranger(meeting, voices):
    voices.enroll_vectors({S0: CY})
    assert labels(vd.name_speakers(meeting(BOB, CY), voices)) == [S2, S0]
    assert labels(vd.link_speakers([meeting(BOB, CY)], voices=voices)[0]) == [S1, S0]


def test_another_models_result_is_refused(make_result, voices):
    result = make_result((0, 20, S0), vectors={S0: ANN}, model="ecapa", identity="other")
    with pytest.raises(vd.ModelError, match="different models"):
        vd.name_speakers(result, voices)


def test_link(meeting, voices):
    results = meeting(BOB, ANN), meeting(), meeting(CY, None, BOB), meeting(ANN, CY, None)
    linked = vd.link_speakers(results)
    assert list(map(labels, linked)) == [[S0, S1], [], [S2, S3, S0], [S1, S2, "SPEAKER_04"]]
    linked = vd.link_speakers(results, voices=voices)
    assert list(map(labels, linked)) == [[S0, "Ann"], [], [S1, S2, S0], ["Ann", S1, S3]]
    assert voices.names == ["Ann"]


def test_link_keeps_apart_whom_a_recording_tells_apart(meeting):
    linked = vd.link_speakers([meeting(BOB), meeting(BOB, BOB + 0.2 * DI)])
    assert list(map(labels, linked)) == [[S0], [S0, S1]]


def test_link_takes_a_threshold(meeting):
    results = meeting(BOB), meeting(0.35 * BOB + np.sqrt(1 - 0.35**2) * DI)
    assert list(map(labels, vd.link_speakers(results))) == [[S0], [S1]]
    assert list(map(labels, vd.link_speakers(results, threshold=0.3))) == [[S0], [S0]]


@pytest.mark.parametrize("suffix", ["json", "rttm"])
def test_speaker_samples_leave_out_everyone_else(make_result, samples, tmp_path, suffix):
    audio, path = samples / "dialogue.m4a", tmp_path / f"a.{suffix}"
    rows = (0, 5, "Ann Lee"), (4, 8, "B"), (9, 10, "Ann Lee"), (9.2, 9.5, "C")
    vd.save(make_result(*rows, duration=13.5, file="moved/dialogue.wav"), path)
    whole = load(audio)
    expected = [whole[:62_400], whole[144_000:145_600], whole[153_600:160_000]]
    assert np.array_equal(vd.speaker_samples(audio, path, "Ann Lee"), np.concatenate(expected))
    with pytest.raises(vd.NoSpeechError, match="C never speaks alone"):
        vd.speaker_samples(audio, path, "C")
    with pytest.raises(vd.InputError, match=r"there are: Ann.Lee, B, C"):
        vd.speaker_samples(audio, path, "D")
    with pytest.raises(vd.InputError, match=r"is of dialogue, not of .*a1\.flac"):
        vd.speaker_samples(samples / "a1.flac", path, "B")
    with pytest.raises(vd.InputError, match=r"which is 5\.0 s"):
        vd.speaker_samples(whole[:80_000], path, "B", sample_rate=16_000)


def test_speaker_samples_take_the_speakers_channel(make_result, tmp_path):
    record = json.loads(vd.render(make_result((0, 1, "A")), "json"))
    record["speakers"][0]["channel"] = 1
    (path := tmp_path / "a.json").write_text(json.dumps(record, indent=2))
    stereo = np.full((16_000, 2), [0.5, 0.25], np.float32)
    assert set(vd.speaker_samples(stereo, path, "A", sample_rate=16_000)) == {0.25}
    path.write_text(json.dumps(record | {"format_version": 2}))
    with pytest.raises(vd.InputError, match="only format_version 1"):
        vd.speaker_samples(stereo, path, "A", sample_rate=16_000)


def test_one_rule_serves_identify_voices_and_link(meeting, voices):
    outcomes = []
    for cosine in np.arange(0.3, 0.7, 0.02):
        other = cosine * ANN + np.sqrt(1 - cosine**2) * DI
        voices.enroll_vectors({"Ann": vd.Voiceprint(ANN, 20)}, existing="replace")
        outcomes.append(bool(voices.identify_vector(vd.Voiceprint(other, 20))))
        first, second = map(labels, vd.link_speakers([meeting(ANN), meeting(other)]))
        named = labels(vd.name_speakers(meeting(other), voices)) == ["Ann"]
        assert named == (first == second) == outcomes[-1]
    assert set(outcomes) == {False, True}


@pytest.fixture
def interrupted(make_result, encoder):
    """Ann's label holds three long turns of hers, and 2 s of `stray`."""

    def make(stray, host=ANN, **facts):
        rows = [(0, 9, S0), (10, 12, S0), (13, 20, S0), (21, 30, S0), (31, 40, S1)]
        spans, vectors = np.array([row[:2] for row in rows], float), [host, stray, host, host, BOB]
        model = {"model": "campplus", "identity": encoder.network.identity}
        result = make_result(*rows, vectors={S0: host, S1: BOB}, **model)
        return replace(result, _segments=((spans.ravel(), np.ravel(vectors)),), **facts)

    return make


def test_a_stray_turn_gets_its_own_name_or_none(interrupted, voices):
    def named(*voice, **facts):
        return labels(vd.name_speakers(interrupted(*voice, **facts), voices))

    assert named(ANN + 0.5 * DI) == ["Ann", "Ann", "Ann", "Ann", S1]
    assert named(CY) == ["Ann", S2, "Ann", "Ann", S1]
    assert labels(vd.link_speakers([interrupted(CY)], voices=voices)[0])[:3] == ["Ann", S0, "Ann"]
    assert named(CY, _max_speakers=2) == ["Ann", "Ann", "Ann", "Ann", S1]
    assert named(ANN, DI) == [S0, "Ann", S0, S0, S1]
    assert named(CY, DI) == [S0, S0, S0, S0, S1]
    voices.enroll_vectors({"Cy": CY, "Bob": BOB})
    assert named(CY) == ["Ann", "Cy", "Ann", "Ann", "Bob"]
    assert named(BOB, _max_speakers=2) == ["Ann", "Bob", "Ann", "Ann", "Bob"]


def test_a_stray_turn_takes_its_words_along(interrupted, voices):
    cues = (vd.Cue(start=at, end=at + 1, text="word", speaker=S0) for at in (8, 9.8, 11, 13))
    result = interrupted(CY, transcript=vd.Transcript(cues=tuple(cues)))
    named = vd.name_speakers(result, voices)
    assert [cue.speaker for cue in named.transcript.cues] == ["Ann", S2, S2, "Ann"]
    assert [turn.speaker for turn in named.exclusive] == labels(named)
    assert named.speakers[S2].talk_time == 2
