import csv
import json
import shutil
import wave
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soxr

import voice_detect as vd
from voice_detect.formats.dataset import Dataset
from voice_detect.speakers.clips import labelled


def write_wav(path, samples, rate=16000):
    samples = np.asarray(soxr.resample(samples, 16000, rate) * 32767, "<i2")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1 if samples.ndim == 1 else 2, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return samples


def read_wav(path):
    with wave.open(str(path)) as file:
        return file.getframerate(), np.frombuffer(file.readframes(-1), "<i2")


def manifest(folder):
    return list(csv.DictReader(Path(folder, "manifest.csv").read_text("utf-8").splitlines()))


@pytest.fixture
def talk(run, alice, bob):
    """Alice, Bob, both at once, and Alice, in talk.wav; gives the samples and each one's spans."""
    gap, n = np.zeros(24000, "f4"), min(len(alice), len(bob))
    parts = [alice, gap, bob, gap, (alice[:n] + bob[:n]) / 2, gap, alice]
    edges = np.cumsum([0, *map(len, parts)]) / 16000
    return write_wav("talk.wav", np.concatenate(parts), 22050), edges.reshape(-1, 2)


def test_clips_are_one_voice_and_the_sources_own_samples(expect, talk):
    samples, spans = talk
    expect("split", "talk.wav", "-o", "out", "--min-seconds", 0.8, "--max-seconds", 3)
    rows, found = manifest("out"), {}
    assert list(rows[0]) == ["path", "file", "speaker", "start", "end", "confidence", "text"]
    for row in rows:
        start, end = float(row["start"]), float(row["end"])
        assert 0.8 - 1e-6 <= end - start <= 3 + 1e-6
        [part] = np.flatnonzero((spans[:, 0] < end) & (spans[:, 1] > start))
        found.setdefault(row["speaker"], set()).add(part)
        rate, clip = read_wav(Path("out", row["path"]))
        assert rate == 22050
        assert np.array_equal(clip, samples[round(start * rate) : round(end * rate)])
    assert found == {"SPEAKER_00": {0, 3}, "SPEAKER_01": {1}}


def test_the_networks_run_once_and_find_what_a_second_pass_would(run, talk, opened):
    clips = vd.split("talk.wav", "out")
    assert opened == ["talk.wav"] * 2  # to diarize, and to cut
    vd.save(vd.diarize("talk.wav"), "talk.json")
    assert vd.split("talk.wav", "again", turns="talk.json") == clips


def test_long_speech_is_cut_at_its_pauses(run, alice):
    phrase = np.r_[alice[16000:48000], np.zeros(4000, "f4")]
    write_wav("a.wav", np.tile(phrase, 4))
    Path("a.rttm").write_text("SPEAKER a 1 0 9 <NA> <NA> Ann <NA> <NA>\n")
    clips = vd.split("a.wav", "out", turns="a.rttm", max_seconds=3)
    assert len(clips) == 4
    assert all(2 <= clip.end % 2.25 <= 2.25 for clip in clips[:-1])


def test_words_go_with_their_clips_and_names_stay_text(expect, talk):
    _, spans = talk
    names = "../=Ann", "test"
    rttm = "SPEAKER talk 1 {:.2f} {:.2f} <NA> <NA> {} <NA> <NA>\n"
    lines = (rttm.format(a, b - a, who) for (a, b), who in zip(spans, names, strict=False))
    Path("talk.rttm").write_text("".join(lines))
    said = "=1+1", "Hello"
    words = [
        {"word": w, "start": a + 2, "end": a + 2.2} for w, a in zip(said, spans[:2, 0], strict=True)
    ]
    segments = [{**word, "text": word["word"], "words": [word]} for word in words]
    Path("talk.json").write_text(json.dumps({"segments": segments}))
    expect("split", "talk.wav", "--turns", "talk.rttm", "--transcript", "talk.json", "-o", "out")
    assert {row["text"] for row in manifest("out")} - {""} == {"'=1+1", "Hello"}
    rows = list(map(json.loads, Path("out/metadata.jsonl").read_text().splitlines()))
    assert {(r["speaker"], r["text"]) for r in rows if r["text"]} == set(
        zip(names, said, strict=True)
    )
    assert {Path(row["file_name"]).parent.name for row in rows} == {"Ann", "Test"}


def test_a_word_that_is_stretched_over_a_pause_is_in_its_clip(run, talk):
    start = min(t.start for t in vd.diarize("talk.wav").turns if t.speaker == "SPEAKER_01")
    word = {"word": "He", "start": start - 1, "end": start + 0.2}
    Path("talk.json").write_text(
        json.dumps({"segments": [{**word, "text": "He", "words": [word]}]})
    )
    clips = vd.split("talk.wav", "out", transcript="talk.json")
    assert [clip.speaker for clip in clips if clip.text] == ["SPEAKER_01"]


@pytest.mark.parametrize("turns", ["all.rttm", "all.json", "each/"])
def test_turns_of_recordings_that_share_their_stem(expect, calls, turns):
    expect("diarize", calls, "-f", "json" if "json" in turns else "rttm", "-o", turns)
    found, fresh = vd.split(calls, "out", turns=turns), vd.split(calls, "fresh")
    assert [(clip.path, clip.end) for clip in found] == [(clip.path, clip.end) for clip in fresh]
    assert len({clip.file for clip in found}) == 4


def test_a_wrong_name_leaves_nothing_behind(expect, talk, contents):
    expect("split", "talk.wav", "--link", "--speaker", "SPEAKER_07", "-o", "out", status=2)
    missing = expect(
        "split", "talk.wav", "talk2.wav", "--turns", "none.rttm", "-o", "out", status=2
    )
    assert contents("out") == {} and missing.stderr.count("none.rttm") == 1


def test_no_two_names_share_a_path(tmp_path):
    dataset = Dataset(tmp_path, [], [], overwrite=False)
    texts = ["Ann", "ann", "a/b", "a:b", "..", ".", "", "NUL", "é" * 300, "é" * 301, "\udc80\0"]
    names = [dataset.name("speaker", text) for text in texts]
    assert len({name.casefold() for name in names}) == len(texts)
    assert names == [dataset.name("speaker", text) for text in texts]
    for name in names:
        (tmp_path / name).mkdir()
    assert len(list(tmp_path.iterdir())) == len(texts)


def test_numbers_hold_in_one_recording_unless_linked_or_named(expect, samples, alice, bob):
    write_wav("in/mon/c.wav", alice, 8000 * 3)
    write_wav("in/tue/c.wav", bob)
    write_wav("in/wed/c.wav", alice)
    apart = [f"{day}/c-SPEAKER_00" for day in ("mon", "tue", "wed")]
    assert sorted({clip.speaker for clip in vd.split("in", "apart")}) == apart

    joined = [c for c in vd.split("in", "joined", link=True, join=True) if c.speaker[-1] == "0"]
    assert {Path(clip.file).parent.name for clip in joined} == {"mon", "wed"}
    rate, sound = read_wav("joined/SPEAKER_00.wav")
    assert rate == 24000
    assert len(sound) / rate == pytest.approx(
        joined[-1].offset + joined[-1].end - joined[-1].start, abs=0.002
    )

    expect("enroll", "Bob", samples / "b1.flac", "--voices", "v.db")
    expect("split", "in", "--voices", "v.db", "--speaker", "Bob", "-o", "bob")
    assert {Path(row["file"]).parent.name for row in manifest("bob")} == {"tue"}
    wrong = expect("split", "in", "--voices", "v.db", "--speaker", "Rob", "-o", "bob", status=2)
    assert "there are: Bob" in wrong.stderr


def test_a_party_of_a_call_comes_from_its_own_channel(run, alice, bob):
    stereo = np.zeros((len(alice) + len(bob) + 16000, 2), "f4")
    stereo[: len(alice), 0], stereo[-len(bob) :, 1] = alice, bob
    stereo = write_wav("call.wav", stereo)
    clips = vd.split("call.wav", "out", per_channel=True)
    for clip, channel in (clips[0], 0), (clips[-1], 1):
        own = stereo[round(clip.start * 16000) : round(clip.end * 16000), channel]
        assert np.array_equal(read_wav(Path("out", clip.path))[1], own)


def test_a_later_run_replaces_only_its_own_clips(expect, talk, samples):
    expect("split", ".", "-o", "out", "--max-seconds", 2)
    expect("split", ".", "-o", "out")
    listed = {Path("out", row["path"]) for row in manifest("out")}
    assert set(Path("out").rglob("*.wav")) == listed
    shutil.copy("talk.wav", mine := Path("out/SPEAKER_01/SPEAKER_01_mine.wav"))
    refused = expect("split", samples / "a1.flac", "-o", "out", status=2)
    assert "holds the clips of talk.wav" in refused.stderr
    Path("talk.wav").unlink()
    expect("split", "talk.wav", samples / "a1.flac", "-o", "out", status=2)
    assert all(path.exists() for path in [*listed, mine])


def test_a_stopped_run_is_resumed(run, talk, samples, contents, monkeypatch):
    inputs, write = ["talk.wav", samples / "b1.flac"], Dataset.write_audio
    whole = vd.split(inputs, "whole", link=True)

    def stop_at_the_second(self, path, *more):
        if path == whole[1].path:
            raise KeyboardInterrupt
        write(self, path, *more)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Dataset, "write_audio", stop_at_the_second)
        vd.split(inputs, "out", link=True)
    Path("out", whole[0].path).with_name(f".{'a' * 16}.partial").touch()
    first = Path("out", whole[0].path).stat().st_ino
    with monkeypatch.context() as patch:
        patch.delattr(vd.Diarizer, "_embed")
        assert vd.split(inputs, "out", link=True, resume=True) == whole
        assert contents("out") == contents("whole")
        assert Path("out", whole[0].path).stat().st_ino == first
        assert vd.split(inputs, "out", link=True, resume=True) == whole
    assert len(vd.split(inputs, "out", link=True, resume=True, max_seconds=2)) > len(whole)


def test_resuming_undoes_a_stopped_run_with_other_options(run, talk, contents, monkeypatch):
    vd.split("talk.wav", "out")
    whole = contents("out")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Dataset, "finish", Mock(side_effect=KeyboardInterrupt))
        vd.split("talk.wav", "out", max_seconds=2)
    assert contents("out") != whole
    vd.split("talk.wav", "out", resume=True)
    assert contents("out") == whole


def test_a_cluster_gives_the_same_folder(run, talk, samples, contents):
    distributed = pytest.importorskip("distributed")
    inputs = ["talk.wav", samples / "b1.flac"]
    with distributed.Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        assert vd.split(inputs, "there", client=client) == vd.split(inputs, "here")
    assert contents("there") == contents("here")


def test_turns_of_a_longer_recording_are_refused(expect, talk):
    Path("talk.rttm").write_text("SPEAKER talk 1 0 900 <NA> <NA> Ann <NA> <NA>\n")
    assert "900.0 s" in expect("split", "talk.wav", "--turns", ".", "-o", "out", status=2).stderr


def test_a_clip_is_dropped_if_naming_finds_two_people_in_it(make_result):
    result = make_result((0, 2, "Ann"), (2.5, 4, "Ann"), (5, 6, "Ann"), (6.5, 8, "Bob"))
    found = labelled([vd.Region(0, 4.1), vd.Region(4.9, 8), vd.Region(6.4, 8.1)], result)
    assert list(found) == [vd.Turn(0, 4.1, "Ann"), vd.Turn(6.4, 8.1, "Bob")]
