import csv
import io
import struct
import warnings
from pathlib import Path

import av
import numpy as np
import pytest
import scipy.io.wavfile
from hypothesis import given, settings, strategies as st

import voice_detect as vd
from audio.sounds import RATE, Pipe, correlation, encoded, int16, stereo, tone, wav
from voice_detect.audio import Clip, chunks, load
from voice_detect.audio.listing import as_clips

pytestmark = pytest.mark.filterwarnings("error::voice_detect.errors.VoiceDetectWarning")

CODECS = [
    ("mp3", "libmp3lame", 44100),
    ("ipod", "aac", 22050),
    ("ogg", "libopus", 48000),
    ("webm", "libopus", 48000),
    ("flac", "flac", 16000),
    ("aiff", "pcm_s16be", 16000),
    ("wav", "pcm_s24le", 96000),
    ("wav", "pcm_f64le", 16000),
    ("wav", "adpcm_ms", 16000),
    ("wv", "wavpack", 16000),
]


@pytest.mark.parametrize(("container", "codec", "rate"), CODECS)
def test_codecs_from_a_file_and_from_a_pipe(alice, container, codec, rate):
    data = encoded(alice[:32000], container, codec, rate)
    for samples in load(data), load(Pipe(data)):
        assert samples.dtype == np.float32
        assert len(samples) == pytest.approx(32000, abs=1500)
        assert correlation(samples, alice[:32000]) > 0.97


def test_every_shared_format_has_its_length(shared):
    with (shared / "formats/index.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    assert len(rows) == 42
    original = load(shared / "formats/derived/speech_16k_pcm.sph")
    # The index counts the encoder's padding, which these state in an edit list or an iTunSMPB tag.
    unpadded = {
        "derived/speech_aac_44k_stereo.m4a": 288855,
        "mediafile/full.m4a": 44100,
        "mediafile/full.mp3": 44100,
    }
    for row in rows:
        samples = load(shared / "formats" / row["path"])
        if row["rate"] != "-":
            frames = unpadded.get(row["path"], int(row["frames_ffmpeg"]))
            expected = frames * RATE / int(row["rate"])
            assert len(samples) == pytest.approx(expected, abs=1), row["path"]
        if row["path"].startswith("derived"):
            assert correlation(samples, original) > 0.97, row["path"]


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_unusual_wavs_agree_with_scipy(shared):
    paths = [p for p in (shared / "formats/scipy").glob("*.wav") if "ulaw" not in p.name]
    assert len(paths) == 12
    for path in paths:
        rate, values = scipy.io.wavfile.read(path)
        values = values.reshape(len(values), -1)
        if values.dtype.kind != "f":
            values = values / 2.0 ** (8 * values.itemsize - 1) - (values.dtype.kind == "u")
        for channel, expected in enumerate(values.T):
            difference = load(path, channel=channel) - load(expected, sample_rate=rate)
            assert np.abs(difference).max() < 1e-6, path.name


def test_big_endian_wav(alice):
    fmt = struct.pack(">4sIHHIIHH", b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    body = b"WAVE" + fmt + struct.pack(">4sI", b"data", 2 * len(alice))
    body += int16(alice).astype(">i2").tobytes()
    np.testing.assert_array_equal(load(b"RIFX" + struct.pack(">I", len(body)) + body), alice)


def test_the_sound_of_a_video(alice):
    assert correlation(load(encoded(alice, "mp4", "aac", video=True)), alice) > 0.97
    with pytest.raises(vd.AudioError, match="no sound track"):
        load(encoded(None, "mp4", None, video=True))


def test_eight_channels(alice):
    channels = np.outer(np.arange(1, 9, dtype=np.float32) / 8, alice[:8000])
    data = encoded(channels, "caf", "pcm_s24be", layout="7.1")
    np.testing.assert_allclose(load(data, channel=7), channels[7], atol=1e-4)
    np.testing.assert_allclose(load(data), channels.mean(axis=0), atol=1e-4)
    with pytest.raises(vd.AudioError, match="no channel 8"):
        load(data, channel=8)


def test_a_rate_and_layout_that_change_on_the_way():
    first = encoded(tone(440), "adts", "aac", 44100)
    second = encoded(stereo(tone(440), tone(440)), "adts", "aac", 22050, layout="stereo")
    samples = load(first + second)
    assert len(samples) == pytest.approx(2 * RATE, abs=3000)
    assert correlation(samples[-12000:-4000], tone(440, 0.5)) > 0.97


def test_a_stream_that_appears_late_in_a_broadcast():
    data = encoded(tone(440, 20), "mpegts", "mp2", 32000)
    packets = np.frombuffer(data, np.uint8).reshape(-1, 188)
    strays = packets[(packets[:, 1] & 0x1F == 1) & (packets[:, 2] == 0)][:30].copy()
    strays[:, 2] = 7  # another stream's id
    assert len(load(Pipe(data + strays.tobytes()))) == pytest.approx(20 * RATE, abs=1500)


@pytest.mark.parametrize("rate", [22050, 44100, 48000])
def test_resampling_is_band_limited(rate):
    samples = load(tone(1000, 10, rate) + tone(8500, 10, rate), sample_rate=rate)
    assert len(samples) == 10 * RATE
    assert np.abs(samples - tone(1000, 10))[500:-500].max() < 1e-4


@pytest.mark.parametrize(
    "name", ["mulaw", "alaw", "u8", "s16le", "s16be", "s24le", "s32le", "f32le"]
)
def test_headerless(alice, name):
    data = encoded(alice, name, f"pcm_{name}")
    assert correlation(load(Pipe(data), encoding=name, sample_rate=RATE), alice) > 0.995
    with pytest.raises(vd.InputError, match="sample rate"):
        load(data, encoding=name)


@pytest.mark.parametrize(("law", "code"), [("mulaw", 1), ("alaw", 27)])
def test_g711_agrees_with_ffmpeg(law, code):
    codes = bytes(range(256))
    au = struct.pack(">4s5I", b".snd", 24, 256, code, RATE, 1) + codes
    np.testing.assert_array_equal(load(codes, encoding=law, sample_rate=RATE), load(au))


@pytest.mark.parametrize("suffix", ["raw", "ul", "sw", "wav", "mp3", "flac", "aac", "g722"])
def test_bare_samples_are_never_guessed_at(alice, tmp_path, suffix):
    (path := tmp_path / f"call.{suffix}").write_bytes(int16(alice).tobytes())
    with pytest.raises(vd.AudioError, match=r"call\..*state its encoding and sample rate"):
        load(path)


def test_a_header_overrules_a_stated_encoding(alice, samples):
    for audio in wav(alice), samples / "a1.flac":
        np.testing.assert_array_equal(load(audio, encoding="mulaw", sample_rate=8000), alice)


def test_a_name_is_only_ever_a_local_file(alice, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.flac").write_bytes((samples / "a1.flac").read_bytes())
    for name in "file:a.flac", "concat:a.flac|a.flac", "cache:a.flac":
        with pytest.raises(vd.AudioError, match="No such file"):
            load(name)
    Path("take:1.flac").write_bytes(Path("a.flac").read_bytes())
    np.testing.assert_array_equal(load("take:1.flac"), alice)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile a.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    Path("a.mp3").write_bytes(encoded(tone(440), "mp3", "libmp3lame"))
    Path(name).write_text(text)
    with pytest.raises(vd.AudioError, match="not audio"):
        load(name)


@pytest.mark.parametrize("write_xing", [True, False])
def test_variable_rate_mp3_gives_what_is_there(alice, write_xing):
    speech = np.concatenate([np.zeros(3 * RATE, np.float32), alice])
    data = encoded(speech, "mp3", "libmp3lame", flags="+qscale", global_quality="472")
    if not write_xing:  # its length is then guessed from the first, silent frames
        data = data.replace(b"Xing", b"\0\0\0\0")
    samples = load(data)
    with av.open(io.BytesIO(data)) as file:  # how much padding is stated depends on the encoder
        assert len(samples) == sum(frame.samples for frame in file.decode(audio=0))
    assert len(speech) <= len(samples) <= len(speech) + (529 if write_xing else 2500)
    assert correlation(samples, speech) > 0.97


def test_a_cut_wav_gives_what_is_there(alice):
    with pytest.warns(vd.VoiceDetectWarning, match="cut short.*1.00 s of the 4.58 s"):
        np.testing.assert_array_equal(load(wav(alice)[: 44 + 2 * RATE + 1]), alice[:RATE])


@pytest.mark.parametrize(("container", "codec", "rate"), [CODECS[i] for i in (0, 3, 4, 5)])
def test_other_cut_files_warn_too(alice, container, codec, rate):
    data = encoded(alice, container, codec, rate)
    with pytest.warns(vd.VoiceDetectWarning, match="cut short"):
        samples = load(data[: len(data) // 2])
    assert correlation(samples, alice[: len(samples)]) > 0.97


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000])
def test_a_wav_written_to_a_pipe_states_no_length(alice, size):
    data = wav(alice)
    data = data[:40] + struct.pack("<I", size) + data[44:]
    np.testing.assert_array_equal(load(Pipe(data)), alice)


def test_tags_after_the_samples_are_not_sound(alice):
    for samples in alice, alice[:0]:
        body = wav(samples)[8:] + b"LIST" + struct.pack("<I", 4000) + b"x" * 4000
        np.testing.assert_array_equal(load(b"RIFF" + struct.pack("<I", len(body)) + body), samples)


def test_what_a_pipe_raises_is_not_taken_for_its_end(alice):
    class Interrupted(Pipe):
        def read(self, count):
            if not (data := super().read(count)):
                raise KeyboardInterrupt
            return data

    with pytest.raises(KeyboardInterrupt):
        load(Interrupted(encoded(alice, "flac", "flac")))


def test_bad_inputs_name_their_cause(tmp_path):
    (closed := io.BytesIO()).close()
    for audio, words in [
        (tmp_path / "none.wav", "none.wav: No such file"),
        (tmp_path, "directory"),
        (b"", "is empty"),
        (wav(tone(440))[:30], "header is damaged"),
        (wav(tone(440), rate=10), "sample rate of 10"),
        (io.StringIO("text"), "binary mode"),
        (closed, "closed file"),
        (None, "audio is a path"),
    ]:
        with pytest.raises(vd.AudioError, match=words):
            load(audio)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.tuples(st.integers(0, 43), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_header_gives_samples_or_an_audio_error(changes):
    data = bytearray(wav(tone(440, 0.05)))
    for offset, value in changes:
        data[offset] = value
    with warnings.catch_warnings(action="ignore"):
        try:
            assert np.isfinite(load(data)).all()
        except vd.AudioError as error:
            assert str(error).startswith("<bytes>: ")


def test_a_stream_is_read_no_further_than_needed():
    source = io.BytesIO(wav(np.zeros(120 * RATE)))
    with Clip(source).open() as recording:
        assert not recording.may_stall and Clip(Pipe(wav(tone(440)))).open().may_stall
        assert recording.duration == pytest.approx(120)
        next(recording.blocks())
        assert source.tell() < 2 * 10 * RATE


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 40), max_size=12), st.sampled_from([0, 60]))
def test_pieces_keep_every_sample_however_it_arrives(sizes, whole):
    stream = np.arange(sum(sizes), dtype=np.float32)
    cut = list(chunks(np.split(stream, np.cumsum(sizes, dtype=int)), 10, whole=whole))
    assert [p.tolist() for p in cut] == [p.tolist() for p in chunks([stream], 10, whole=whole)]
    assert [value for piece in cut for value in piece] == stream.tolist()
    if len(stream) <= max(whole, 15):
        assert len(cut) <= 1
    else:
        assert all(5 <= len(piece) <= 15 for piece in cut)


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [("a", "w64", "pcm_s16le"), ("a", "flv", "aac"), ("a", "tta", "tta"), ("a.AAC", "adts", "aac")],
)
def test_a_stated_encoding_never_makes_noise_of_a_container(
    alice, tmp_path, name, container, codec
):
    (path := tmp_path / name).write_bytes(encoded(alice[:RATE], container, codec))
    np.testing.assert_array_equal(load(path, encoding="mulaw", sample_rate=8000), load(path))


def test_a_wav_whose_recorder_died_gives_all_its_samples(alice):
    stale = wav(alice[:1600])[:44] + wav(alice)[44:]
    with pytest.warns(vd.VoiceDetectWarning, match="more samples than its header"):
        np.testing.assert_array_equal(load(stale), alice)


@pytest.mark.parametrize("tag", [b"iXML\0\0\1\0", b"\0cue \0\0\1\0", b"ID3\3", b"id3 \0\0\0\7"])
def test_a_large_tag_is_not_taken_for_more_samples(alice, tag):
    np.testing.assert_array_equal(load(wav(alice) + tag + b"x" * 65536), alice)


@pytest.mark.parametrize("polarity", [1, -1])
def test_offsets_do_not_decide_the_channels_polarity(alice, polarity):
    quiet = alice / 10
    mixed = load(stereo(quiet + 0.05, polarity * (quiet - 0.05)), sample_rate=RATE)
    np.testing.assert_allclose(mixed * np.sign(mixed @ quiet), quiet, atol=1e-6)


def test_the_mix_keeps_its_polarity_when_the_other_channel_gets_louder():
    sound = tone(440, 12)
    gain = np.linspace(0.5, 2, len(sound), dtype=np.float32)
    mixed = load(stereo(sound, -gain * sound), sample_rate=RATE)
    np.testing.assert_allclose(mixed, (1 + gain) / 2 * sound, atol=1e-6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_stereo_cut_inside_its_first_frame_is_empty(alice):
    with pytest.warns(vd.VoiceDetectWarning, match="cut short"):
        assert load(wav(stereo(alice, alice), 44100)[:46]).size == 0


def test_a_tag_that_is_not_utf8_does_no_harm(alice):
    file = io.BytesIO()
    with av.open(file, "w", format="flac") as container:
        container.metadata["title"] = "caf?"
        stream = container.add_stream("flac", rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(alice[None], format="flt", layout="mono")
        frame.sample_rate = 16000
        container.mux([*stream.encode(frame), *stream.encode()])
    assert b"caf?" in file.getvalue()
    latin1 = file.getvalue().replace(b"caf?", b"caf\xe9")
    np.testing.assert_array_equal(load(latin1), load(file.getvalue()))


def test_audio_as_pyannote_takes_it(alice, samples):
    given = {"waveform": stereo(alice / 2, alice), "sample_rate": RATE, "channel": 1, "uri": "a"}
    [clip] = as_clips(given, {})
    assert clip.name == "a"
    np.testing.assert_array_equal(load(clip), alice)
    np.testing.assert_array_equal(load({"audio": samples / "a1.flac"}), alice)
    with pytest.raises(vd.AudioError, match="sample_rate"):
        load({"waveform": alice})


def test_a_preview_and_a_tap_take_nothing_away(alice):
    seen = []
    with Clip(Pipe(wav(alice)), tap=seen.append).open() as recording:
        assert RATE <= sum(block.size for _, block in recording.preview(1)) < len(alice)
        np.testing.assert_array_equal(np.concatenate(list(recording.blocks())), alice)
    np.testing.assert_array_equal(np.concatenate(seen), alice)
