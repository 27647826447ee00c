import os
import stat
import tracemalloc
from pathlib import Path

import pytest

import voice_detect as vd
from voice_detect.audio import expand
from voice_detect.audio.guard import check_outputs
from voice_detect.files import atomic_write, read_rows, read_text


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", ["é.wav\n", "1 José.wav Müller.wav\n0 a.wav b.wav\n", "ab", ""])
def test_text_in_any_usual_encoding(text, encoding, newline):
    Path("t").write_text(text, encoding=encoding, newline=newline)
    assert read_text("t") == text


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Très bien, déjà\nvoil".encode() + b"\xc3", "Très bien, déjà\nvoil\ufffd"),
        ("Très bien\n".encode() + b"\xff" + " déjà".encode(), "Très bien\n\ufffd déjà"),
        (b"plain\nvoil\xc3", "plain\nvoil\ufffd"),
    ],
)
def test_a_broken_character_costs_only_itself(data, text):
    Path("t").write_bytes(data)
    with pytest.warns(vd.VoiceDetectWarning, match="line 2: a broken character"):
        assert read_text("t") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("会議を始めます", "shift_jis"),
        ("市场开门很早。这要看是星期几。", "gbk"),
        ("회의를 시작합니다", "euc_kr"),
        ("Рынок открыт", "cp1251"),
        ('"José"', "cp1252"),
        ("Café", "cp1252"),
    ],
)
def test_another_encoding_is_refused_by_name(text, encoding):
    Path("t").write_text(f"title\n{text}\n", encoding=encoding)
    with pytest.raises(vd.InputError, match="line 2: its encoding is not UTF-8"):
        read_text("t")


@pytest.mark.filterwarnings("error")
def test_a_replacement_character_that_was_written_is_text():
    Path("t").write_text("a \ufffd b", encoding="utf-8")
    assert read_text("t") == "a \ufffd b"


def test_a_small_file_takes_little_memory():
    Path("t").write_text("a")
    tracemalloc.start()
    read_text("t")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20


def test_what_is_not_text_is_refused(samples):
    for path, words in (samples / "a1.flac", "not text"), ("none", "No such file"):
        with pytest.raises(vd.InputError, match=words):
            read_text(path)


@pytest.mark.parametrize(
    "line", ["1 a b", "1\ta\tb", "1,a,b", "1; a; b;;", "1|a|b", " 1 \t a  b ", '"1","a","b"']
)
def test_rows_with_any_separator(line):
    Path("t").write_text(f"# a note\n{line}\n\n;;\n{line}")
    assert read_rows("t", columns=3) == [(2, ["1", "a", "b"]), (5, ["1", "a", "b"])]


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("1,my call.wav,b", ["1", "my call.wav", "b"]),
        ('1 "my call.wav" b', ["1", "my call.wav", "b"]),
        ("f 0,5 1", ["f", "0,5", "1"]),
        ("f 0,5 1,5", ["f", "0,5", "1,5"]),
        ("#N/A,#1.wav,b", ["#N/A", "#1.wav", "b"]),
        ("1, a, b", ["1", "a", "b"]),
        ("f;0,5;1,5", ["f", "0,5", "1,5"]),
    ],
)
def test_a_field_may_hold_another_separator(line, fields):
    Path("t").write_text(line)
    assert read_rows("t", columns=3)[0].fields == fields


def test_a_failed_write_leaves_the_old_file():
    Path("out").write_text("old")
    for error, raised in (KeyboardInterrupt, KeyboardInterrupt), (OSError, vd.OutputError):
        with pytest.raises(raised), atomic_write("out") as file:
            file.write(b"half")
            raise error
        assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("out", "old")]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and modes")
def test_a_write_follows_links_and_keeps_modes():
    Path("real").touch(0o640)
    Path("link").symlink_to("real")
    for name, private in ("link", False), ("new", True):
        with atomic_write(name, private=private) as file:
            file.write(b"new")
    assert Path("link").is_symlink() and Path("real").read_text() == "new"
    assert [stat.S_IMODE(Path(n).stat().st_mode) for n in ("real", "new")] == [0o640, 0o600]


def test_outputs_that_would_lose_data_are_refused():
    touch("in.wav")
    os.link("in.wav", "other")
    for outputs, words in [
        (["./in.wav"], "also an input"),
        (["other"], "also an input"),
        (["x", "./x"], "two results"),
        (["none/x"], "no folder"),
        (["."], "is a folder"),
    ]:
        with pytest.raises(vd.OutputError, match=words):
            check_outputs(outputs, ["in.wav"])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links")
def test_a_folder_gives_its_audio_in_sorted_order():
    touch("d/b.WAV", "d/a/z.mp3", "d/a/notes.txt", "d/._b.wav", "d/.git/x.wav", "e/c.ogg")
    Path("d/a/loop").symlink_to("..")
    Path("d/linked").symlink_to("../e")
    assert expand(["x.wav", "d"]) == ["x.wav", "d/a/z.mp3", "d/b.WAV", "d/linked/c.ogg"]
    with pytest.raises(vd.InputError, match="no audio files"):
        touch("empty/notes.txt")
        expand(["empty"])


def test_a_list_names_files_beside_it_or_here():
    touch("d/my call, 1.wav", "here.wav")
    Path("d/list.txt").write_text('path\n"my call, 1.wav";\n\nhere.wav\nmissing.wav\n')
    with pytest.warns(vd.VoiceDetectWarning, match="line 1.*heading"):
        assert expand(["d/list.txt"]) == [str(Path("d/my call, 1.wav")), "here.wav", "missing.wav"]
    Path("d/list.txt").write_text("here.wav")
    touch("d/here.wav")
    with pytest.raises(vd.InputError, match=r"line 1.*both"):
        expand(["d/list.txt"])


@pytest.mark.parametrize("row", ["{},Ann", "7;{};0,5", "Ann\t{}", '"Lee, Ann","{}"', "{}|Hello."])
def test_a_table_gives_its_column_of_audio(row):
    touch("d/my call.wav")
    Path("d/t.csv").write_text("\n".join(map(row.format, ["my call.wav", "gone.mp3"])))
    assert expand(["d/t.csv"]) == [str(Path("d/my call.wav")), "gone.mp3"]
    Path("d/t.csv").write_text("1,my call.wav,gone.mp3")
    with pytest.raises(vd.InputError, match="line 1: names several audio files"):
        expand(["d/t.csv"])


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
def test_writing_to_a_descriptor_keeps_what_its_file_holds():
    Path("log").write_text("old ")
    with Path("log").open("a") as log, atomic_write(f"/dev/fd/{log.fileno()}") as file:
        file.write(b"new")
    assert Path("log").read_text() == "old new"


@pytest.mark.parametrize("name", ["x" * 400, "x\0"])
@pytest.mark.skipif(os.name == "nt", reason="Windows reports such a name as absent")
def test_an_impossible_output_name_is_an_output_error(name):
    with pytest.raises(vd.OutputError, match="cannot write"):
        check_outputs([name], [name])
