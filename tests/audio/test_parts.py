import numpy as np
import pytest

import voice_detect as vd
from audio.sounds import RATE, Pipe, correlation, encoded, movie, read, stereo, tone, wav
from voice_detect.audio import Clip, Source, expand

SIZED = [
    ("aiff", "pcm_s16be", 16000),
    ("au", "pcm_s16be", 16000),
    ("avi", "pcm_s16le", 16000),
    ("caf", "pcm_s16le", 16000),
    ("matroska", "flac", 16000),
    ("ogg", "libopus", 48000),
    ("w64", "pcm_s16le", 16000),
    ("wav", "adpcm_ms", 16000),
    ("wav", "pcm_s16le", 16000),
]
FRAMED = [("ac3", "ac3", 44100), ("eac3", "eac3", 48000), ("mp2", "mp2", 32000)]


@pytest.mark.parametrize("source", [bytes, Pipe])
@pytest.mark.parametrize(("container", "codec", "rate"), [*SIZED, ("ipod", "alac", 16000)])
def test_joined_files_are_read_whole(container, codec, rate, source):
    first = encoded(tone(440), container, codec, rate)
    second = encoded(stereo(tone(700), tone(700)), container, codec, 24000, layout="stereo")
    samples, notes, _ = read(source(first + second + first))
    assert len(samples) == pytest.approx(3 * RATE, abs=3000) and not notes
    assert correlation(samples[RATE : 2 * RATE], tone(700)) > 0.9
    assert correlation(samples[2 * RATE :], tone(440)) > 0.9


@pytest.mark.parametrize(
    ("container", "codec", "rate"),
    [("flv", "aac", 44100), ("tta", "tta", RATE), ("voc", "pcm_s16le", RATE)],
)
def test_joined_files_that_state_no_size(container, codec, rate):
    data = b"".join(encoded(tone(hertz), container, codec, rate) for hertz in (440, 700, 440))
    samples, notes, _ = read(data)
    assert len(samples) == pytest.approx(3 * RATE, abs=3000) and not notes
    assert correlation(samples[RATE : 2 * RATE], tone(700)) > 0.9
    piped, notes, _ = read(Pipe(data))
    assert notes == ["damaged"] if container == "flv" else np.array_equal(piped, samples)


@pytest.mark.parametrize("source", [bytes, Pipe])
def test_tags_between_joined_wavs_and_a_cut_second_one(alice, source):
    data = wav(alice) + b"LIST\4\0\0\0INFO" + b"TAG" + bytes(125) + wav(alice)
    np.testing.assert_array_equal(read(source(data))[0], np.r_[alice, alice])
    samples, notes, _ = read(source(wav(alice) + wav(alice)[: 44 + 4 * RATE]))
    assert len(samples) == len(alice) + 2 * RATE and notes == ["cut_short"]
    samples, notes, _ = read(source(wav(alice) + wav(alice)[:30]))
    assert len(samples) == len(alice) and notes == ["damaged"]


def test_a_stale_wav_header_in_a_pipe_loses_nothing(alice):
    samples, notes, _ = read(Pipe(wav(alice[:1600])[:44] + wav(alice)[44:]))
    assert len(samples) == len(alice) and notes == ["wrong_header"]


@pytest.mark.parametrize("source", [bytes, Pipe])
@pytest.mark.parametrize(
    ("container", "codec", "rate"),
    [*SIZED, *FRAMED, ("mpegts", "aac", 48000), ("mp3", "libmp3lame", 16000)],
)
def test_a_cut_is_noted_once(alice, container, codec, rate, source):
    data = encoded(alice, container, codec, rate, video=container in ("matroska", "avi"))
    assert read(source(data))[1] == []
    samples, notes, _ = read(source(data[: len(data) * 2 // 3 + 41]))
    assert notes in (["cut_short"], ["damaged"])
    assert correlation(samples, alice[: len(samples)]) > 0.95


def test_an_ogg_cut_between_pages(alice):
    data = encoded(alice, "ogg", "libopus", 48000)
    assert read(data[: data.rindex(b"OggS")])[1] == ["cut_short"]
    assert read(data + b"TAG" + b"O" * 125)[1] == []


def test_a_lost_ogg_page_is_noted_and_shifts_nothing(alice):
    data = bytearray(encoded(alice, "ogg", "libopus", 48000))
    data[len(data) // 2] ^= 1
    samples, notes, gaps = read(data)
    assert len(samples) == len(alice) and notes == ["damaged"] and len(gaps) == 1
    with pytest.warns(vd.VoiceDetectWarning, match="1.00 s of its pages"):
        assert sum(map(len, Source(Clip(data)).blocks())) == len(alice) - RATE


def test_a_folder_names_the_media_that_it_leaves_out(tmp_path):
    video = movie("mpegts", "mp2", tone(440))
    files = {
        "show.ts": video,
        "ring.M4R": b"",
        "app.ts": b"const G = 1;\n" * 99,
        "call.dat": wav(tone(440)),
        ".hidden.wav": wav(tone(440)),
        "dictation.ds2": b"",
        "._show.ts": bytes(99),
        "photo.heic": b"\0\0\0\x18ftypheic" + bytes(9),
        "photo.webp": b"RIFF\0\0\0\0WEBPVP8 ",
        "LICENSE": b"Creative Commons",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.warns(vd.VoiceDetectWarning) as caught:
        assert expand([tmp_path]) == [str(tmp_path / "ring.M4R"), str(tmp_path / "show.ts")]
    named = [str(each.message).partition(": left out")[0] for each in caught]
    assert named == [str(tmp_path / name) for name in (".hidden.wav", "call.dat", "dictation.ds2")]
