import numpy as np
import pytest
import scipy.signal

import voice_detect as vd
from audio.sounds import RATE, encoded, hiss, silence, stereo, tone, wav
from voice_detect.audio import load
from voice_detect.models import vad as speech_module
from voice_detect.models.vad import Speech


@pytest.fixture
def find(segmenter):
    def read(audio, channel=None, **options):
        speech = Speech(vd.Clip(audio, sample_rate=RATE, channel=channel), segmenter, **options)
        return speech, speech.samples()

    return read


def test_an_ordinary_utterance_stays_whole(find, alice, bob):
    for utterance in alice, bob:
        speech, kept = find(utterance)
        np.testing.assert_array_equal(kept, utterance)
        assert 0.6 < speech.seconds / (len(utterance) / RATE) <= 1
        assert speech.band == "wide" and not speech.several_speakers


@pytest.mark.parametrize("chunk", [60, 10])
def test_long_pauses_are_dropped(find, encoder, alice, chunk, monkeypatch):
    monkeypatch.setattr(speech_module, "_CHUNK", chunk * RATE)
    _, kept = find(np.concatenate([hiss(4), alice, hiss(6), alice, silence(4)]))
    assert len(kept) == pytest.approx(2 * len(alice), abs=1.5 * RATE)
    assert encoder.embed(wav(kept)) @ encoder.embed(wav(alice)) > 0.95


def test_short_audio_can_keep_its_pauses(find, alice):
    padded = np.append(alice, silence(3))
    np.testing.assert_array_equal(find(padded, whole=len(padded))[1], padded)
    assert len(find(padded, whole=len(padded) - 1)[1]) < len(alice) + RATE


@pytest.mark.parametrize("band", ["narrow", "line"])
def test_telephone_audio_is_known_at_any_stored_rate(find, bob, band):
    line = scipy.signal.butter(8, [300, 3400], "bandpass", fs=RATE, output="sos")
    voice = scipy.signal.sosfilt(line, bob).astype(np.float32) if band == "line" else bob
    call = encoded(voice, "wav", "pcm_mulaw", 8000)
    for audio in call, encoded(load(call), "mp3", "libmp3lame", 44100):
        assert find(audio)[0].band == band


@pytest.mark.parametrize("damage", ["hiss", "clipping", "upsampling"])
def test_a_line_is_known_under_what_fills_its_empty_band(find, bob, damage):
    line = scipy.signal.butter(6, [300, 3400], "bandpass", fs=RATE, output="sos")
    call = load(
        encoded(scipy.signal.sosfilt(line, bob).astype(np.float32), "wav", "pcm_mulaw", 8000)
    )
    steps, limit = np.arange(len(call)), np.quantile(abs(call), 0.995)
    damaged = {
        "hiss": call + np.random.default_rng(0).normal(0, 5e-4, len(call)),
        "clipping": call.clip(-limit, limit),
        "upsampling": np.interp(steps, steps[::2], call[::2]),
    }
    assert find(damaged[damage].astype(np.float32))[0].band == "line"


def test_two_voices_are_noticed(find, alice, bob):
    assert find(np.concatenate([alice, bob]))[0].several_speakers


@pytest.mark.parametrize("leak", [0, 0.1])
@pytest.mark.parametrize("in_turn", [True, False])
def test_a_person_on_each_channel_is_refused(find, alice, bob, leak, in_turn):
    left, right = stereo(alice, bob)
    if in_turn:
        left, right = np.append(left, 0 * right), np.append(0 * left, right)
    call = stereo(left + leak * right, right + leak * left)
    with pytest.raises(vd.AudioError, match="`channel=`"):
        find(call)
    assert find(call, channel=1)[0].seconds > 2


def test_a_quiet_caller_who_talks_throughout_is_noticed(find, alice, bob):
    with pytest.raises(vd.AudioError, match="`channel=`"):
        find(stereo(alice, 0.03 * bob))


def test_microphones_in_a_room_are_one_party(find, alice):
    echoes = [hiss(0.3, 0.02, seed) * np.geomspace(1, 1e-3, 4800) for seed in (1, 2)]
    heard = [scipy.signal.fftconvolve(np.tile(alice, 3), echo) for echo in echoes]
    assert find(np.stack([*heard, 0 * heard[0]]))[0].seconds > 8


@pytest.mark.parametrize(
    "right",
    [
        lambda x: x,
        lambda x: -x,
        lambda x: 0 * x,
        lambda x: 0.2 * x,
        lambda x: np.roll(x, 40) + hiss(len(x) / RATE, 0.001),
        lambda x: hiss(len(x) / RATE),
        lambda x: 0.1 * tone(440, len(x) / RATE),
    ],
    ids=["same", "opposed", "dead", "panned", "spaced", "hiss", "tone"],
)
def test_one_person_in_stereo_is_accepted(find, encoder, alice, right):
    _, kept = find(stereo(alice, right(alice)))
    assert len(kept) == len(alice)
    assert encoder.embed(wav(kept)) @ encoder.embed(wav(alice)) > encoder.entry.threshold
