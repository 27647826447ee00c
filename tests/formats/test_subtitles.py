"""Subtitles that repeat their words or name their speakers, and the ones that we write."""

import json

import pytest

import voice_detect as vd
from voice_detect.formats.document import clock

LONG = (
    "It was the opinion of everybody in the village that the new bridge would never stand a "
    "winter, and for once everybody was right about it, as the river showed."
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.srt"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return vd.read_transcript(tmp_path / name)

    return read


def subtitles(*texts, header="", seconds=2):
    return header + "".join(
        f"{clock(at * seconds)} --> {clock((at + 1) * seconds)}\n{text}\n\n"
        for at, text in enumerate(texts)
    )


def labelled(transcript):
    return [(cue.label, cue.text) for cue in transcript.cues]


@pytest.mark.parametrize(
    "texts",
    [
        ["so we go", "so we go", "so we go\nno no", "no no", "no no\nno no", "no no\nthen stay"],
        ["so we go", "so we go\nno no", "no no\nno no", "no no\nthen stay"],
        ["so", "so we", "so we go", "no no", "no no no no", "then", "then stay"],
    ],
    ids=["youtube", "rolling", "growing"],
)
def test_captions_that_carry_text_over_give_each_word_once(read, texts):
    spoken = " ".join(cue.text for cue in read(subtitles(*texts)).cues)
    assert spoken == "so we go no no no no then stay"


@pytest.mark.parametrize("texts", [["No.", "No.", "No."], ["Go", "Go home", "Why?", "It is late."]])
def test_what_people_repeat_stays(read, texts):
    assert [cue.text for cue in read(subtitles(*texts)).cues] == texts


def test_a_line_that_stays_on_screen_ends_where_the_next_starts(read):
    cues = read("".join(f"0:0{t} --> 0:0{t + 4}\nline {t}\n\n" for t in (0, 2, 4))).cues
    assert [(cue.start, cue.end) for cue in cues] == [(0, 2), (2, 4), (4, 8)]


def test_youtubes_times_of_words(read):
    lines = " \na<00:00:00.500><c> b</c>", "a b", "a b\nc<00:00:05.000><c> d</c>"
    words = read(subtitles(*lines, header="WEBVTT\n\n")).words
    assert [(w.text, w.start) for w in words] == [("a", 0), ("b", 0.5), ("c", 4), ("d", 5)]


@pytest.mark.parametrize("header", ["", "WEBVTT\n\n"])
@pytest.mark.parametrize("label", ["", "[SPEAKER_00]: "])
def test_highlighted_words_come_once_with_their_times(read, header, label):
    once = [label + text for text in ("<u>Go</u> on\nnow.", "Go on\nnow.", "Go <u>on</u>\nnow.")]
    once.append(label + "Go on\n<u>now.</u>")
    transcript = read(subtitles(*once, *once, header=header, seconds=1))
    assert [cue.text for cue in transcript.cues] == ["Go on now."] * 2
    assert [(w.start, w.end) for w in transcript.words] == [(t, t + 1) for t in (0, 2, 3, 4, 6, 7)]


@pytest.mark.parametrize(
    "form",
    [
        "{}: {}",
        "[{}]: {}",
        "[{}] {}",
        ">> {}: {}",
        "- {}: {}",
        "{}:\n{}",
        "<v {}>{}</v>",
        "{}\uff1a{}",
    ],
)
@pytest.mark.parametrize("names", [("Ann Lee", "Dr. Bob van Dijk"), ("ann", "bob"), ("田中", "李")])
def test_labels_are_no_words_and_their_names_are_offered(read, make_result, form, names):
    texts = ["Are you there?", "Yes: here I am."]
    transcript = read(subtitles(*map(form.format, names, texts), header="WEBVTT\n\n"))
    assert labelled(transcript) == list(zip(names, texts, strict=True))
    result = make_result((0, 2, "SPEAKER_00"), (2, 4, "SPEAKER_01"))
    assert tuple(result.rename(vd.assign_speakers(result, transcript).names).speakers) == names


def test_marks_of_a_change_that_name_nobody_are_no_words(read):
    transcript = read(subtitles(">> Ready?\n>> Yes.", "Speaker 2\nGo.", "Note: not yet."))
    assert [cue.text for cue in transcript.cues] == ["Ready?", "Yes.", "Go.", "Note: not yet."]


def test_two_labels_in_one_cue(read):
    transcript = read(subtitles("- Ann: Ready?\n- Bob: Ready.", "And you?"))
    assert labelled(transcript) == [("Ann", "Ready?"), ("Bob", "Ready."), (None, "And you?")]


@pytest.mark.parametrize(
    "texts",
    [
        ["Warning: this is loud.", "Here we go."],
        ["Here we go.", "Note: it is loud.", "Then on.", "Step Two: turn it down."],
        ["He said: go home.", "She said: no."],
        ["[Music] here we go", "[Applause] thank you", "(laughs) yes"],
        ["10:30 is late.", "12: a dozen."],
    ],
)
def test_speech_with_colons_stays(read, texts):
    assert labelled(read(subtitles(*texts))) == [(None, text) for text in texts]


@pytest.mark.parametrize("name", ["SPEAKER_01", "Speaker 2", "Room"])
def test_a_number_or_a_label_that_people_share_is_not_offered(make_result, name):
    result = make_result((0, 2, "A"), (2, 4, "B"))
    segments = [{"start": t, "end": t + 2, "text": "Hi there.", "speaker": name} for t in (0, 2)]
    spoken = vd.assign_speakers(result, segments)
    assert spoken.speakers == ("A", "B") and not spoken.names


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize("text", [LONG, "今天市场几点开门呢\uff1f" * 12, "x" * 100])
def test_two_lines_of_42_characters(make_result, format, text):
    written = vd.render(make_result((0, 12, "Ann")), format, transcript=[(text, 0, 12)])
    blocks = [block.split("\n") for block in written.replace("<v Ann>", "").split("\n\n")]
    shown = [block[2 if format == "srt" else 1 :] for block in blocks if "-->" in "".join(block)]
    assert all(len(lines) == 2 and max(map(len, lines)) <= 42 for lines in shown)
    spoken = "".join(line for lines in shown for line in lines)
    assert spoken.replace(" ", "") == "Ann:" + text.replace(" ", "")


def test_the_name_stands_where_the_speaker_changes_and_doubt_is_marked(make_result):
    result = make_result((0, 4, "Ann"), (4, 6, "Bob", 0.2), (6, 8, "Ann"))
    words = [("One, two.", 0, 2), ("Three, four.", 2, 4), ("Five, six.", 4, 6), ("Go on.", 6, 8)]
    lines = vd.render(result, "srt", transcript=words).split("\n")[2::4]
    assert lines == ["Ann: One, two.", "Three, four.", "Bob?: Five, six.", "Ann: Go on."]


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize(
    "names", [("Ann", "Bob"), ("Ann", "Ann"), ("Lee, Ann (host)", "Bob--"), ("the host", "guest 1")]
)
def test_our_own_subtitles_read_back(read, make_result, format, names):
    result = make_result((0, 12, names[0]), (12, 14, names[1], 0.2), (14, 16, names[0]))
    segments = [(LONG, 0, 10), ("Note: R & D.", 10, 12), ("Is it?", 12, 14), ("It is.", 14, 16)]
    spoken = vd.assign_speakers(result, segments)
    written = vd.render(result, format, transcript=spoken)
    again = read(written, f"a.{format}")
    assert written.count("-->") == len(again.cues)
    assert [(w.text, w.speaker) for w in vd.assign_speakers(result, again).words] == [
        (w.text, w.speaker) for w in spoken.words
    ]


def test_the_only_label_of_a_monologue_is_not_doubled(read, make_result):
    result = make_result((0, 2, "Ann"))
    written = vd.render(result, "srt", transcript=[("Hello there.", 0, 2)])
    assert vd.render(result, "srt", transcript=read(written)) == written


def test_text_cannot_open_a_cue(read, make_result):
    text = "x" * 36 + " 00:00:05,000 --> 00:00:06,000"
    written = vd.render(make_result((0, 2, "Ann")), "srt", transcript=[(text, 0, 2)])
    assert len(read(written).cues) == written.count("-->") == 1


def test_use_names(expect, samples, tmp_path):
    (tmp_path / "a.srt").write_text(
        "0:00 --> 0:05\nAnn: I doubt it.\n\n0:05,3 --> 0:09\nBob: He sat down.\n"
    )
    command = "diarize", samples / "dialogue.m4a", "--transcript", "a.srt", "--json"
    assert "SPEAKER_00=Ann, SPEAKER_01=Bob" in expect(*command).stderr
    saved = json.loads(expect(*command, "--use-names").stdout)
    assert [cue["speaker"] for cue in saved["segments"]] == ["Ann", "Bob"]
    assert saved["turns"][-1]["speaker"] == "Ann"
