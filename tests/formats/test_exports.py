"""Each format is read back by a library that had no part in writing it."""

import csv
import html
import io
import re
import sys
import time

import mammoth
import pytest
import rustling.elan
import textgrid
from markdown_it import MarkdownIt

import voice_detect as vd

NAME = '*Zoë* <b>&amp; "Z_"'
TEXT = "1. _a_ [b](c) `d` <i>e</i> ~~f~~ \\ 你好 &lt; # |"


@pytest.fixture
def turns(make_result):
    return make_result((0.5, 4, NAME, 0.9), (3, 66, "SPEAKER_01", 0.2), duration=70)


@pytest.fixture
def spoken(turns):
    words = vd.Word("Yes", 5, 5.5, "SPEAKER_01"), vd.Word("no.", 5.4, 5.4, "SPEAKER_01")
    cues = vd.Cue(TEXT, 0.5, 3, NAME), vd.Cue("Yes no.", 5, 6, "SPEAKER_01", words)
    return turns.with_transcript(vd.Transcript(cues))


@pytest.fixture
def saved(tmp_path):
    def save(result, suffix):
        vd.save(result, path := tmp_path / f"a{suffix}")
        return path

    return save


def read_word(path):
    with path.open("rb") as file:
        return mammoth.convert_to_html(file).value


def read_markdown(path):
    return MarkdownIt().enable(["strikethrough", "table"]).render(path.read_text("utf-8"))


@pytest.mark.parametrize(("suffix", "read"), [(".docx", read_word), (".md", read_markdown)])
def test_documents(turns, spoken, saved, suffix, read):
    def paragraphs(result):
        page = read(saved(result, suffix))
        assert set(re.findall(r"<(\w+)", page)) == {"h1", "p", "strong"} and "<h1>call<" in page
        found = re.findall("<strong>(.*?)</strong> (.*?)</p>", page)
        return [tuple(map(html.unescape, parts)) for parts in found]

    assert paragraphs(turns) == [(NAME, "(0:00 to 0:04)"), ("SPEAKER_01?", "(0:03 to 1:06)")]
    assert paragraphs(spoken) == [(NAME, f"(0:00): {TEXT}"), ("SPEAKER_01?", "(0:05): Yes no.")]


def read_textgrid(path):
    grid = textgrid.TextGrid.fromFile(path)
    assert all(tier[0].minTime == 0 and tier[-1].maxTime == 70 for tier in grid)
    # This reader undoes the doubling of quotes in intervals, but not in names.
    return {
        tier.name.replace('""', '"'): [(i.minTime, i.maxTime, i.mark) for i in tier if i.mark]
        for tier in grid
    }


def read_elan(path):
    [tiers] = rustling.elan.ELAN.from_strs([path.read_text("utf-8")]).tiers()
    return {
        name: [(a.start_time / 1000, a.end_time / 1000, a.value) for a in tier.annotations]
        for name, tier in tiers.items()
    }


@pytest.mark.parametrize(("suffix", "read"), [(".TextGrid", read_textgrid), (".eaf", read_elan)])
def test_tiers(turns, spoken, saved, make_result, suffix, read):
    assert read(saved(turns, suffix)) == {
        NAME: [(0.5, 4, NAME)],
        "SPEAKER_01": [(3, 66, "SPEAKER_01")],
    }
    assert read(saved(spoken, suffix)) == {
        NAME: [(0.5, 3, TEXT)],
        "SPEAKER_01": [(5, 6, "Yes no.")],
        "SPEAKER_01 - words": [(5, 5.5, "Yes"), (5.5, 5.501, "no.")],
    }
    assert read(saved(make_result(duration=70), suffix)) == {"speech": []}


def test_elan_finds_the_recording(turns, tmp_path):
    text = vd.render(turns, "elan", file=tmp_path / "my call.mp4", folder=tmp_path / "out")
    assert f'MEDIA_URL="{tmp_path.as_uri()}/my%20call.mp4"' in text
    assert 'RELATIVE_MEDIA_URL="./../my call.mp4" MIME_TYPE="video/mp4"' in text


def test_audacity(turns, spoken, saved):
    def labels(result):
        with saved(result, ".labels.txt").open(encoding="utf-8") as file:
            rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            return [(float(start), float(end), text) for start, end, text in rows]

    assert labels(turns) == [(0.5, 4, NAME), (3, 66, "SPEAKER_01?")]
    assert labels(spoken) == [(0.5, 3, f"{NAME}: {TEXT}"), (5, 6, "SPEAKER_01?: Yes no.")]


@pytest.mark.parametrize("suffix", [".docx", ".eaf"])
def test_the_bytes_do_not_depend_on_the_time(spoken, saved, monkeypatch, suffix):
    first, later = saved(spoken, suffix).read_bytes(), time.localtime(time.time() + 99)
    monkeypatch.setattr(time, "localtime", lambda *_: later)
    monkeypatch.setattr(time, "strftime", lambda *_: "later")
    assert saved(spoken, suffix).read_bytes() == first


def test_a_missing_library_is_named(turns, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(vd.VoiceDetectError, match=r'pip install "\.\[export\]"'):
        saved(turns, ".docx")


def test_an_unknown_suffix_is_refused(turns, saved, tmp_path):
    with pytest.raises(vd.OutputError, match=r"\.pdf names no format"):
        saved(turns, ".pdf")
    assert not list(tmp_path.iterdir())
    assert saved(turns, "").read_text("utf-8") == vd.render(turns)


def test_a_doubtful_turn_is_not_hidden_in_its_neighbour(make_result):
    result = make_result((0, 9, "Ann", 0.9), (9.5, 11, "Ann", 0.1))
    assert [line.split()[-1] for line in vd.render(result).splitlines()] == ["Ann", "Ann?"]
    assert vd.render(result, transcript=[("Sure.", 0, 9), ("Me?", 10, 11)]) == (
        "[0:00] Ann: Sure.\n\n[0:10] Ann?: Me?\n"
    )


@pytest.mark.parametrize("name", ["x;=1+1", "x; @a", 'x;"=1', "=1;+1"])
@pytest.mark.parametrize("format", ["csv", "summary"])
def test_no_cell_is_a_formula_under_either_separator(make_result, name, format):
    text = vd.render(make_result((0, 1, name)), format)
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]
