import csv
import io
import json
import os

import numpy as np
import pytest

import voice_detect as vd


@pytest.fixture
def result(make_result):
    rows = (0, 2, "A", 0.9), (2.5, 4, "A", 0.9), (3, 3661.25, "B", 0.5)
    return make_result(*rows, vectors={"A": np.array([0.0, 2.0])}, model="campplus")


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("text", "00:00:00.000  00:00:04.000  A\n00:00:03.000  01:01:01.250  B\n"),
        (
            "rttm",
            "SPEAKER call 1 0.000 2.000 <NA> <NA> A <NA> <NA>\n"
            "SPEAKER call 1 2.500 1.500 <NA> <NA> A <NA> <NA>\n"
            "SPEAKER call 1 3.000 3658.250 <NA> <NA> B <NA> <NA>\n",
        ),
        (
            "csv",
            "file,start,end,speaker,confidence\ncall.wav,0.000,2.000,A,0.900\n"
            "call.wav,2.500,4.000,A,0.900\ncall.wav,3.000,3661.250,B,0.500\n",
        ),
        ("srt", "1\n00:00:00,000 --> 00:00:04,000\nA\n\n2\n00:00:03,000 --> 01:01:01,250\nB\n\n"),
        (
            "vtt",
            "WEBVTT\n\n00:00:00.000 --> 00:00:04.000\n<v A>A\n\n"
            "00:00:03.000 --> 01:01:01.250\n<v B>B\n\n",
        ),
    ],
)
def test_formats(result, format, expected):
    assert vd.render(result, format) == expected


def test_views(result):
    def spans(**view):
        return [
            (t["start"], t["end"]) for t in json.loads(vd.render(result, "json", **view))["turns"]
        ]

    assert spans() == [(0, 2), (2.5, 4), (3, 3661.25)]
    assert spans(exclusive=True, min_gap=0.6) == [(0, 4), (4, 3661.25)]
    assert vd.render(result, "text", min_gap=0).count("\n") == 3


def test_vectors_are_written_only_on_request(result, tmp_path):
    assert json.loads(vd.render(result, "json"))["speakers"][0] == {
        "speaker": "A",
        "talk_time": 3.5,
    }
    vd.save(result, path := tmp_path / "a.json", embeddings=True)
    assert [s["embedding"] for s in json.loads(path.read_text())["speakers"]] == [[0, 1], None]
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(vd.InputError, match="only json"):
        vd.render(result, "html", embeddings=True)


def test_save_never_replaces_an_input(result, tmp_path):
    (path := tmp_path / "a.srt").write_text(text := "1\n00:00:00,000 --> 00:00:01,000\nHi\n")
    with pytest.raises(vd.OutputError, match="also an input"):
        vd.save(result, path, transcript=path)
    assert path.read_text() == text


def test_dialogue(result):
    words = [("Hello.", 0, 1), ("Anyone?", 1, 2), ("Here.", 5, 6), ("Still.", 3600, 3601)]
    assert vd.render(result, transcript=words) == (
        "[0:00] A: Hello. Anyone?\n\n[0:05] B: Here.\n\n[1:00:00] B: Still.\n"
    )


@pytest.mark.parametrize(
    "file", ["my call.wav", "会議 é.wav", 'a\n"b\u3000.wav', "NA.wav", "a,b;c.x"]
)
def test_odd_names_keep_rttm_at_ten_fields_and_json_true(make_result, tmp_path, file):
    result = make_result((0, 1, "Ann Lee"), (1, 2, "Ann_Lee"), (2, 3, "None"), file=file)
    rows = [line.split() for line in vd.render(result, "rttm").splitlines()]
    assert [len(row) for row in rows] == [10] * 3
    assert [row[7] for row in rows] == ["Ann_Lee_", "Ann_Lee", "None_"]
    vd.save(result, tmp_path / "a.rttm")
    assert list(vd.read_rttm(tmp_path / "a.rttm")) == [rows[0][1]]
    assert json.loads(vd.render(result, "json"))["file"] == file


def test_file_name_that_is_not_unicode(make_result, tmp_path):
    result = make_result((0, 1, "A"), file="caf\udce9.wav")
    for name in "a.json", "a.html":
        vd.save(result, tmp_path / name)
    assert json.loads((tmp_path / "a.json").read_text("utf-8"))["file"] == result.file


def test_users_text_stays_text(make_result):
    result = make_result((0, 9, "=<b>&"), file="@call.wav")
    text = '-1+1, "x" <i>&amp; --> y'
    words = [{"start": 0, "end": 5, "text": f"{text}\n\n\x1b"}]
    [_, row] = csv.reader(io.StringIO(vd.render(result, "csv", transcript=words)))
    assert row == ["'@call.wav", "0.000", "5.000", "'=<b>&", f"'{text}  ".replace("; -", ";' -")]
    for format in "text", "srt":
        assert "\x1b" not in vd.render(result, format, transcript=words)


def test_save_replaces_no_recording(make_result, tmp_path):
    (other := tmp_path / "other.wav").write_bytes(b"RIFF")
    with pytest.raises(vd.OutputError, match="named like a recording"):
        vd.save(make_result((0, 1, "A")), other)
    assert other.read_bytes() == b"RIFF"


def test_mirrored_folders_of_rttm_are_named_as_one_shared_file_would(make_result, tmp_path):
    def write(*names):
        for name in names:
            (path := tmp_path / "out" / f"{name}.rttm").parent.mkdir(parents=True, exist_ok=True)
            vd.save(make_result((0, 1, "A"), file=f"{name}.wav"), path)
        return set(vd.read_rttm(tmp_path))

    assert write("mon/c1", "mon/c2", "z", ".old/c1") == {"c1", "c2", "z"}
    assert write("tue 2/c1") == {"mon_c1", "mon_c2", "tue_2_c1", "z"}
