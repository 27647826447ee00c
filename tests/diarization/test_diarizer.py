import pickle
import threading

import numpy as np
import pytest
import soxr

import voice_detect as vd

RATE = 16000


def order(result):
    return [int(turn.speaker[-2:]) for turn in result.join_gaps(5).exclusive]


def chord(seconds, *pitches):
    time = np.arange(int(seconds * RATE)) / RATE
    return sum(0.2 * np.sin(2 * np.pi * pitch * time) for pitch in pitches)


def noise(seconds, level):
    return level * np.random.default_rng(0).standard_normal(int(seconds * RATE))


def test_a_dialogue(samples, check):
    result = check(vd.diarize(samples / "dialogue.m4a"))
    assert order(result) == [0, 1, 0]
    _, reply, _ = result.join_gaps(5).exclusive
    assert 4.6 < reply.start < 5.4 and 7.8 < reply.end < 8.5
    assert reply.confidence > 0.8
    assert (result.model, result.band) == ("campplus", "wide")


def test_spectral_clustering_counts_even_a_few_pieces(samples):
    assert order(vd.diarize(samples / "dialogue.m4a", clustering="spectral")) == [0, 1, 0]
    assert order(vd.diarize(samples / "a1.flac", clustering="spectral")) == [0]


def test_speakers_carry_their_own_vectors(diarizer, dialogue, voices):
    result = diarizer.diarize(dialogue, sample_rate=RATE)
    alice = diarizer.encoder.embed(voices[0], sample_rate=RATE)
    first, second = (speaker.vector @ alice for speaker in result.speakers.values())
    assert first > 0.8 and second < 0.3


@pytest.mark.parametrize(
    "sound",
    [
        np.zeros(5 * RATE),
        noise(5, 1e-4),
        noise(1, 3e-3),
        *(chord(seconds, 220, 277.18, 329.63) for seconds in (0.5, 1, 3, 5, 12)),
        chord(5, 261.63, 329.63, 392),
        chord(10, 440, 554.37, 659.25),
        chord(5, 261.63, 329.63, 392) * np.exp(-np.arange(5 * RATE) / RATE) + noise(5, 1e-4),
        np.r_[np.zeros(RATE), chord(3, 220, 277.18, 329.63), np.zeros(RATE)],
        *(noise(n / RATE, 0.1) for n in (0, 1, 350, 400, 1000)),
    ],
)
def test_no_speech_gives_no_turns(diarizer, sound):
    result = diarizer.diarize(sound, sample_rate=RATE)
    assert (result.turns, result.exclusive, result.speakers) == ((), (), {})
    assert result.duration == len(sound) / RATE
    assert vd.vad(sound, sample_rate=RATE).speech == ()


def test_speech_over_a_chord_is_still_speech(voices):
    alice = voices[0]
    heard = vd.vad(alice + 0.05 * chord(20, 220, 277.18, 329.63)[: len(alice)], sample_rate=RATE)
    assert heard.speech_seconds > 0.9 * vd.vad(alice, sample_rate=RATE).speech_seconds


def test_one_word_in_silence_is_one_speaker(diarizer, voices, check):
    clip = np.zeros(2 * RATE, np.float32)
    clip[12000:18400] = voices[0][16000:22400]
    [speaker] = check(diarizer.diarize(clip, sample_rate=RATE)).speakers.values()
    assert 0.3 < speaker.talk_time < 0.6
    with pytest.warns(vd.VoiceDetectWarning, match="too little speech for 3 speakers; found 1"):
        diarizer.diarize(clip, sample_rate=RATE, speakers=3)


def test_digital_silence_is_never_speech_and_a_lost_packet_is_no_pause(voices):
    clip = np.pad(voices[1][12000:18400], 12800)
    [(start, end)] = vd.vad(clip, sample_rate=RATE).speech
    assert (start, end) == pytest.approx((0.8, 1.2), abs=0.02)
    clip[16000:16640] = 0
    assert len(vd.vad(clip, sample_rate=RATE).speech) == 1


@pytest.mark.parametrize(
    ("length", "rate"),
    [(117968, 22050), (159999, RATE), (160000, RATE), (160001, RATE), (24007, RATE)],
)
def test_turns_stay_inside_audio_cut_in_mid_word(diarizer, dialogue, check, length, rate):
    clip = soxr.resample(dialogue[RATE:], RATE, rate)[:length]
    result = check(diarizer.diarize(clip, sample_rate=rate))
    regions = vd.vad(clip, sample_rate=rate).speech
    assert result.turns[0].start == regions[0].start == 0
    assert max(result.turns[-1].end, regions[-1].end) <= length / rate


def test_two_at_once_get_two_labels_unless_forbidden(diarizer, voices, check):
    alice, bob = np.concatenate(voices[:2]), voices[2][RATE : 3 * RATE]
    alice[RATE : 3 * RATE] += bob * alice.std() / bob.std()
    result = check(diarizer.diarize(alice, sample_rate=RATE))
    first, second = (speaker.talk_time for speaker in result.speakers.values())
    assert first + second > sum(turn.duration for turn in result.exclusive) + 1
    alone = check(result.recluster(max_speakers=1))
    assert len(alone.speakers) == 1 and alone.turns == alone.exclusive
    assert vd.vad(alice, sample_rate=RATE).overlap


def test_reclustering_needs_no_network_and_survives_pickling(dialogue, check):
    with vd.Diarizer() as diarizer:
        result = diarizer.diarize(dialogue, sample_rate=RATE)
        twin = pickle.loads(pickle.dumps(diarizer))
    assert twin.diarize(dialogue, sample_rate=RATE) == result
    result = pickle.loads(pickle.dumps(result))
    assert result.recluster(speakers=2) == result
    for count in (1, 3, 4):
        assert len(check(result.recluster(speakers=count)).speakers) == count
    with pytest.raises(vd.ModelError, match="closed"):
        diarizer.diarize(dialogue, sample_rate=RATE)


@pytest.mark.parametrize(
    "hints",
    [
        {"speakers": 0},
        {"speakers": 2.5},
        {"min_speakers": 3, "max_speakers": 2},
        {"speakers": 2, "min_speakers": 3},
        {"speakers": 4, "max_speakers": 3},
    ],
)
def test_bad_hints_are_refused_before_the_audio_is_opened(diarizer, hints):
    with pytest.raises(vd.InputError, match="speakers"):
        diarizer.diarize("absent.wav", **hints)


@pytest.mark.parametrize(
    "options",
    [
        {"pipeline": "other"},
        {"clustering": "k-means"},
        {"cluster_distance": float("nan")},
        {"clustering": "spectral", "cluster_distance": 0.5},
        {"plda": "folder"},
        {"pipeline": "community-1", "clustering": "spectral"},
    ],
)
def test_options_that_would_be_ignored_are_refused(options):
    with pytest.raises(vd.InputError):
        vd.Diarizer(**options)


def test_community_1_refuses_another_encoder():
    with pytest.raises(vd.ModelError, match="need a ResNet34"):
        vd.Diarizer("campplus", pipeline="community-1")


@pytest.mark.parametrize("threads", [1, 2])
def test_progress_and_cancelling(diarizer, dialogue, threads):
    audio, calls, cancel = np.tile(dialogue, 5), [], threading.Event()
    options = {"sample_rate": RATE, "threads": threads}
    result = vd.diarize(audio, progress=lambda *pair: calls.append(pair), **options)
    assert result == diarizer.diarize(audio, sample_rate=RATE)
    assert len(calls) > 2 and calls == sorted(calls) and calls[-1] == (result.duration,) * 2
    with pytest.raises(vd.CancelledError):
        vd.diarize(audio, progress=lambda *_: cancel.set(), cancel=cancel, **options)


def test_the_segmenter_gives_frames_and_regions(diarizer, dialogue):
    heard = diarizer.segmenter.segment(dialogue, sample_rate=RATE)
    assert heard.probabilities.shape == (len(heard.window_starts), 589, 7)
    np.testing.assert_allclose(heard.count_probabilities.sum(axis=1), 1, atol=1e-5)
    assert heard.times[-1] == pytest.approx(heard.duration, abs=0.05)
    assert heard.several_speakers
    spoken = sum(turn.duration for turn in diarizer.diarize(dialogue, sample_rate=RATE).exclusive)
    assert heard.speech_seconds == pytest.approx(spoken)
    assert len(heard.speech) > 1
    assert heard.join_gaps(5).speech == ((heard.speech[0].start, heard.speech[-1].end),)
