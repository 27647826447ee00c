"""`Diarizer.stream`."""

import io
import os
import threading
import time
from itertools import pairwise

import numpy as np
import pytest
import soxr

import voice_detect as vd
from mixes import RATE, conversation
from voice_detect.diarization import preview, tracking
from voice_detect.results import join_turns


def fed(stream, samples, size=RATE):
    turns = [t for at in range(0, len(samples), size) for t in stream.feed(samples[at : at + size])]
    return turns + stream.finish()


def labels(turns):
    return list(dict.fromkeys(turn.speaker for turn in turns))


@pytest.fixture(scope="module")
def mix():
    return conversation(3, 1)


@pytest.fixture
def known(samples, diarizer):
    voices = vd.Registry(diarizer.encoder)
    voices.enroll("Ann", [samples / "a2.flac"])
    return voices


@pytest.mark.parametrize(("latency", "rate"), [(0.5, 8000), (0.5, RATE), (1, 44100), (5, RATE)])
def test_each_moment_is_reported_once_and_in_time(diarizer, dialogue, latency, rate):
    stream, turns = diarizer.stream(sample_rate=rate, latency=latency), []
    samples, size = soxr.resample(dialogue, RATE, rate), rate // 100
    for at in range(0, len(samples), size):
        new = stream.feed(samples[at : at + size])
        assert all(turn.end <= (at + size) / rate < turn.start + latency for turn in new)
        turns += new
    rest = stream.finish()
    assert all(len(samples) / rate < turn.start + latency for turn in rest)
    for label in labels(turns + rest):
        own = [turn for turn in turns + rest if turn.speaker == label]
        assert all(a.start < a.end <= b.start for a, b in pairwise(own))
    offline = diarizer.diarize(samples, sample_rate=rate)
    assert vd.score_turns(offline, join_turns(turns + rest)).der < (0.3 if latency < 1 else 0.2)


@pytest.mark.parametrize("rate", [RATE, 44100])
def test_the_size_of_the_blocks_changes_nothing(diarizer, dialogue, rate):
    samples = soxr.resample(np.column_stack([dialogue, dialogue / 2]), RATE, rate)
    streams = [diarizer.stream(sample_rate=rate) for _ in range(3)]
    first, *others = map(fed, streams, [samples] * 3, [37, 5000, len(samples)])
    assert len(labels(first)) == 2
    assert others == [first, first]
    assert streams[0].result() == streams[2].result()


def test_a_buffer_may_be_used_again(diarizer, dialogue):
    stream, buffer, turns = diarizer.stream(), np.empty(1000, np.float32), []
    whole = dialogue[: len(dialogue) // 1000 * 1000]
    for buffer[:] in whole.reshape(-1, 1000):
        turns += stream.feed(buffer)
    assert turns + stream.finish() == fed(diarizer.stream(), whole)


def test_the_result_is_the_offline_one_under_the_live_labels(diarizer, mix):
    stream, half = diarizer.stream(), len(mix.samples) // 2
    turns = stream.feed(mix.samples[:half])
    early = diarizer.diarize(mix.samples[:half], sample_rate=RATE)
    assert vd.score_turns(early, stream.result()).der < 0.005
    turns += fed(stream, mix.samples[half:])
    assert turns == fed(diarizer.stream(), mix.samples)  # asking changed nothing
    result, offline = stream.result(), diarizer.diarize(mix.samples, sample_rate=RATE)
    assert vd.score_turns(offline, result).der < 0.005
    for moment in (3, 22.8, 30):  # once the stream has told each of the three from the others
        [final], [live] = (
            [t.speaker for t in each if t.start <= moment < t.end] for each in (result.turns, turns)
        )
        assert final == live
    assert len(result.recluster(speakers=2).speakers) == 2


@pytest.mark.parametrize("hint", [{"speakers": 1}, {"max_speakers": 2}, {"speakers": 4}])
def test_counts_hold(diarizer, mix, hint):
    stream, [count] = diarizer.stream(latency=3, **hint), hint.values()
    assert min(count, 3) <= len(labels(fed(stream, mix.samples))) <= count
    assert len(stream.result().speakers) == count


def test_a_name_takes_over_from_a_number(diarizer, voices, known):
    stream = diarizer.stream(latency=0.5, voices=known)
    turns = fed(stream, np.concatenate([voices[0], voices[2]]))
    assert labels(turns)[:3] == ["SPEAKER_00", "Ann", "SPEAKER_01"]
    assert stream.aliases == {"SPEAKER_00": "Ann"}
    assert next(turn.start for turn in turns if turn.speaker == "Ann") < 4
    assert list(stream.result().speakers) == ["Ann", "SPEAKER_01"]


def test_two_labels_of_one_person_are_merged(diarizer, voices, monkeypatch):
    stream = diarizer.stream()
    turns = stream.feed(np.concatenate([voices[0], voices[2], voices[2]]))
    assert labels(turns) == ["SPEAKER_00", "SPEAKER_01"]
    assert not stream.aliases
    assign = tracking.assign  # from here on, the clustering finds them to be one
    one = vd.results.SpeakerCount(1, 1)
    monkeypatch.setattr(tracking, "assign", lambda found, _, method: assign(found, one, method))
    later = fed(stream, np.concatenate(voices * 2))
    [(old, new)] = stream.aliases.items()
    assert {old, new} == {"SPEAKER_00", "SPEAKER_01"}
    assert later[-1].speaker == new


@pytest.mark.parametrize("echo", [0, 0.1])
def test_each_channel_has_its_own_people(diarizer, voices, echo):
    alice, bob = np.concatenate(voices[:2]), voices[2]
    call = np.zeros((len(alice) + len(bob) + RATE, 2), np.float32)
    call[: len(alice), 1], call[len(alice) : -RATE, 0] = alice, bob * alice.std() / bob.std()
    call += echo * np.roll(call[:, ::-1], 4000, axis=0)
    stream = diarizer.stream(per_channel=True)
    turns, result = fed(stream, call), stream.result()
    assert [speaker.channel for speaker in result.speakers.values()] == [1, 0]
    assert labels(turns) == list(result.speakers)
    assert vd.score_turns(result, join_turns(turns)).der < 0.1
    with pytest.raises(vd.InputError, match="2 channels"):
        diarizer.stream(per_channel=True, speakers=1).feed(call)


def test_one_sound_on_both_channels_is_reported_once(diarizer, dialogue):
    both = fed(diarizer.stream(per_channel=True), np.column_stack([dialogue, dialogue]))
    assert both == fed(diarizer.stream(), dialogue)


def test_what_a_step_clusters_is_bounded(diarizer, dialogue, monkeypatch):
    sizes, assign = [], tracking.assign
    monkeypatch.setattr(tracking, "_REMEMBERED", 30)
    monkeypatch.setattr(
        tracking, "assign", lambda found, *a: sizes.append(len(found.vectors)) or assign(found, *a)
    )
    fed(diarizer.stream(latency=5), np.tile(dialogue, 10))
    assert 30 < max(sizes) < 50


def test_old_evidence_leaves_memory_and_still_makes_the_result(diarizer, mix, monkeypatch):
    monkeypatch.setattr(preview, "_ARCHIVE_BYTES", 10_000)
    stream = diarizer.stream(latency=5)
    fed(stream, mix.samples)
    [tracker] = stream._trackers
    assert tracker.preview.archive._file._rolled and not tracker.preview._parts
    offline = diarizer.diarize(mix.samples, sample_rate=RATE)
    assert vd.score_turns(offline, stream.result()).der == 0


@pytest.mark.parametrize("length", [0, 10, 3000, 12 * RATE])
def test_silence_gives_nothing(diarizer, length):
    stream = diarizer.stream()
    assert stream.feed(np.zeros(length, np.int16)) + stream.finish() + stream.finish() == []
    assert (stream.result().turns, stream.result().duration) == ((), length / RATE)


def test_bad_use_is_refused(diarizer):
    with pytest.raises(vd.InputError, match="latency"):
        diarizer.stream(latency=0.4)
    stream = diarizer.stream()
    for block, why in ([np.nan], "NaN"), (np.zeros((2, 800)), "channels"), (b"ab", "array"):
        with pytest.raises(vd.AudioError, match=why):
            stream.feed(block)
    stream.feed(np.zeros(10))
    with pytest.raises(vd.AudioError, match="2 channels after 1"):
        stream.feed(np.zeros((10, 2)))
    stream.finish()
    with pytest.raises(vd.InputError, match="finished"):
        stream.feed(np.zeros(10))


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot poll a pipe")
@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("sent", [0, 30_000])
def test_cancel_ends_the_wait_on_an_idle_pipe(diarizer, samples, live, sent):
    (source, sink), cancel = os.pipe(), threading.Event()
    with os.fdopen(source, "rb") as pipe, io.FileIO(sink, "w") as writer:
        writer.write((samples / "a1.flac").read_bytes()[:sent])
        threading.Timer(0.3, cancel.set).start()
        (failsafe := threading.Timer(30, writer.close)).start()
        stream, began = diarizer.stream(cancel=cancel), time.monotonic()
        with pytest.raises(vd.CancelledError):
            list(stream.listen(pipe)) if live else diarizer.diarize(pipe, cancel=cancel)
        failsafe.cancel()
        assert time.monotonic() - began < 30


def test_spectra_kept_between_looks_are_those_of_a_fresh_measurement(diarizer, mix, monkeypatch):
    kept, reused = preview.Preview._spectra, []

    def compared(self, spans):
        reused.extend(tuple(span) in self._measured for span in spans.tolist())
        found, fresh = kept(self, spans), preview.ChannelEmbedder._spectra(self, spans)
        np.testing.assert_array_equal(found, fresh)
        return found

    monkeypatch.setattr(preview.Preview, "_spectra", compared)
    fed(diarizer.stream(latency=1), mix.samples[: 25 * RATE])
    assert any(reused) and not all(reused)
