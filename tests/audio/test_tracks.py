import io

import click
import numpy as np
import pytest
from click.testing import CliRunner

import voice_detect as vd
from audio.sounds import RATE, Pipe, correlation, encoded, movie, position, read, tone, wav
from voice_detect.audio import Clip, load
from voice_detect.cli.options import reading_options

LOW, HIGH = tone(300, 2), tone(1000, 1)


@pytest.mark.parametrize("source", [bytes, Pipe])
@pytest.mark.parametrize("container", ["matroska", "mp4", "mpegts"])
def test_the_parts_of_a_recording_are_all_heard(alice, container, source):
    other = {"samples": np.r_[0 * alice, alice[::-1]], "rate": 44100, "layout": "stereo"}
    data = movie(container, "aac", alice, other)
    samples, notes, _ = read(source(data))
    assert position(alice[RATE:], samples) == pytest.approx(1, abs=0.03) and not notes
    assert position(alice[::-1], samples) == pytest.approx(len(alice) / RATE, abs=0.03)
    with Clip(source(data)).open() as recording:
        assert recording.channels == 2
    alone, notes, _ = read(source(data), track=1)
    assert correlation(alone, alice[::-1]) > 0.95 and not notes


@pytest.mark.parametrize(
    "difference",
    [
        {"language": "fra"},
        {"disposition": "comment"},
        {"disposition": "visual_impaired"},
        {"title": "Director's Commentary"},
        {"codec": "ac3"},
        {"layout": "5.1"},
    ],
)
def test_an_alternative_is_named_and_not_mixed(difference):
    data = movie("matroska", "aac", LOW, {"samples": HIGH} | difference)
    with pytest.warns(vd.VoiceDetectWarning, match=r"track 1 \(.*left out.*`track=`"):
        np.testing.assert_array_equal(load(data), load(data, track=0))


def test_the_default_track_leads():
    french = {"samples": HIGH, "language": "fra", "disposition": "default"}
    samples, notes, _ = read(movie("matroska", "flac", LOW, french))
    assert correlation(samples, HIGH) > 0.99 and notes == ["track_left_out"]


def test_each_part_is_a_channel():
    samples, notes, _ = read(movie("matroska", "flac", LOW, HIGH), channel=1)
    assert correlation(samples, HIGH) > 0.99 and not notes


def test_a_disk_error_is_not_taken_for_the_end_of_the_tracks():
    class Failing(io.BytesIO):
        broken = False

        def read(self, count):
            if self.broken:
                raise OSError("Input/output error")
            return super().read(count)

    file = Failing(movie("matroska", "pcm_s16le", LOW, LOW))
    with Clip(file).open() as recording, pytest.raises(vd.AudioError, match="Input/output"):
        file.broken = True
        list(recording.blocks())


def test_a_track_that_is_not_there():
    for audio in wav(LOW), LOW, encoded(LOW, "flac", "flac"):
        assert len(load(audio, track=0, sample_rate=RATE)) == len(LOW)
        for track in 1, -1:
            with pytest.raises(vd.AudioError, match=f"no sound track {track}; it has 1"):
                load(audio, track=track, sample_rate=RATE)


def test_the_option_is_given_once_or_for_each_input():
    @click.command()
    @reading_options
    def command(reading):
        print([clip.track for clip in reading.clips(["a", "b"])])

    assert CliRunner().invoke(command, "--track 1").output == "[1, 1]\n"
    assert CliRunner().invoke(command, "--track 1 --track 0").output == "[1, 0]\n"
    assert "--track once" in CliRunner().invoke(command, "--track 1 " * 3).output


@pytest.mark.parametrize("container", ["ipod", "matroska"])
def test_eight_channels_of_aac(container):
    """Older versions of PyAV crash on these."""
    tones = np.stack([tone(hertz) for hertz in (300, 400, 500, 60, 700, 800, 900, 1000)])
    data = encoded(tones, container, "aac", layout="7.1")
    for channel, expected in enumerate(tones):
        assert correlation(load(data, channel=channel), expected) > 0.8
    assert correlation(load(data), tones.mean(axis=0)) > 0.9
