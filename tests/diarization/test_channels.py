"""Recordings with people of their own on each channel."""

import numpy as np
import pytest
from scipy import signal

import voice_detect as vd
from mixes import RATE, conversation


def on_channels(mix, *sides):
    """Each reader of the mix on the channel whose side holds their number."""
    readers = sorted(mix.speakers)
    call = 3e-4 * np.random.default_rng(1).standard_normal((len(sides), len(mix.samples)))
    for turn in mix.turns:
        [channel] = (k for k, side in enumerate(sides) if readers.index(turn.speaker) in side)
        span = slice(int(turn.start * RATE), int(turn.end * RATE))
        call[channel, span] = mix.samples[span]
    return call


def channels(result):
    return sorted(speaker.channel for speaker in result.speakers.values())


@pytest.mark.parametrize("per_channel", [True, None])
@pytest.mark.parametrize(("echo", "gain"), [(0, 1), (0.1, 1), (0.1, 0.05)])
def test_a_call_has_one_party_on_each_channel(diarizer, voices, check, per_channel, echo, gain):
    alice, bob = np.concatenate(voices[:2]), voices[2]
    call = np.zeros((2, len(alice) + len(bob) + RATE), np.float32)
    call[1, : len(alice)], call[0, len(alice) : -RATE] = alice, bob * alice.std() / bob.std()
    call += echo * np.roll(call[::-1], 4000, axis=1)
    call[0] *= gain
    result = check(diarizer.diarize(call, sample_rate=RATE, per_channel=per_channel))
    assert [speaker.channel for speaker in result.speakers.values()] == [1, 0]
    first, second = result.join_gaps(5).turns
    assert first.end < len(alice) / RATE < second.start
    if per_channel:
        with pytest.raises(vd.InputError, match="2 channels hold speech"):
            result.recluster(speakers=1)
    else:
        assert len(check(result.recluster(speakers=1)).speakers) == 1


@pytest.mark.parametrize("decibels", [-15, -3, 3])
def test_a_loudspeaker_in_the_microphone_is_not_the_local_person(diarizer, decibels):
    mix = conversation(2, 0)
    call = on_channels(mix, [0], [1])
    room = 0.02 * np.random.default_rng(0).standard_normal(4000) * np.exp(-np.arange(4000) / 640)
    echo = signal.fftconvolve(call[1], np.r_[np.zeros(80), 1, room])[: call.shape[1]]
    dry = diarizer.diarize(call, sample_rate=RATE, per_channel=True)
    call[0] += echo * call[1].std() / echo.std() * 10 ** (decibels / 20)
    result = diarizer.diarize(call, sample_rate=RATE, per_channel=True)
    assert channels(result) == [0, 1]
    assert vd.score_turns(dry, result).der < 0.08


def test_several_people_share_a_channel_and_counts_hold(diarizer, check):
    mix = conversation(3, 1)
    result = check(diarizer.diarize(on_channels(mix, [0, 1], [2]), sample_rate=RATE))
    assert channels(result) == [0, 0, 1]
    assert vd.score_turns(mix.turns, result).confusion < 0.5
    assert channels(check(result.recluster(speakers=2))) == [0, 1]
    assert len(check(result.recluster(speakers=5)).speakers) == 5


def test_two_who_talk_at_once_all_the_time_are_no_echo(diarizer, voices):
    call = np.stack([voices[0][: 3 * RATE], voices[2][: 3 * RATE]])
    assert channels(diarizer.diarize(call, sample_rate=RATE)) == [0, 1]


def test_a_quiet_party_who_talks_over_a_loud_one_is_kept(diarizer, voices):
    alice, bob = np.concatenate(voices[:2]), voices[2]
    call = np.zeros((2, len(alice) + len(bob)), np.float32)
    call[0, : len(alice)] = alice
    call[1, : len(bob)] = call[1, len(alice) :] = 0.2 * bob * alice.std() / bob.std()
    result = diarizer.diarize(call, sample_rate=RATE, per_channel=True)
    [quiet] = (speaker for speaker in result.speakers.values() if speaker.channel == 1)
    assert quiet.talk_time > 1.8 * vd.vad(bob, sample_rate=RATE).speech_seconds


@pytest.mark.parametrize("per_channel", [True, None])
@pytest.mark.parametrize("gains", [[1], [1, 1], [1, 0.3]])
def test_mono_is_an_ordinary_recording(diarizer, dialogue, gains, per_channel):
    result = diarizer.diarize(np.outer(gains, dialogue), sample_rate=RATE, per_channel=per_channel)
    assert [speaker.channel for speaker in result.speakers.values()] == [None, None]


def test_two_microphones_in_one_room_are_mixed_and_so_is_a_call_on_request(diarizer):
    call = on_channels(conversation(2, 0), [0], [1])
    for audio, per_channel in (call + 0.6 * np.roll(call[::-1], 20, axis=1), None), (call, False):
        result = diarizer.diarize(audio, sample_rate=RATE, per_channel=per_channel)
        assert [speaker.channel for speaker in result.speakers.values()] == [None, None]


@pytest.mark.parametrize("per_channel", [True, None])
@pytest.mark.parametrize("length", [1, 400, 3 * RATE])
def test_a_silent_call_has_no_turns(diarizer, length, per_channel):
    call = np.zeros((length + 2, 2))
    assert diarizer.diarize(call, sample_rate=RATE, per_channel=per_channel).turns == ()


def test_a_silent_channel_has_no_speaker(diarizer, dialogue, check):
    assert channels(check(diarizer.diarize(np.outer([0, 1], dialogue), sample_rate=RATE))) == [1, 1]
