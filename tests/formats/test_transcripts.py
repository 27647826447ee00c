import json
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import voice_detect as vd
from voice_detect.formats.transcripts.reading import TranscriptFolder

WORDS = [("Ready?", 0.0, 0.5), ("Yes,", 4.1, 4.5), ("I", 5.0, 5.5), ("am.", 7.0, 8.0)]
SPLIT = [("A", "Ready?"), ("B", "Yes, I am.")]
WHOLE = {"start": 0, "end": 8, "text": " Ready? Yes, I am."}
SRT = (
    "1\n00:00:00,000 --> 00:00:03,500\n<i>Café</i> at\n10\n\n2\n00:00:04,000 --> 00:00:08,000\n42\n"
)


@pytest.fixture(scope="module")
def result(make_result):
    return make_result((0, 4, "A"), (4, 8, "B"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.srt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return vd.read_transcript(tmp_path / name)

    return read


def said(transcript):
    return [(cue.speaker, cue.text) for cue in transcript.cues]


def dicts(form="{}"):
    return [{"word": form.format(text), "start": a, "end": b} for text, a, b in WORDS]


@pytest.mark.parametrize(
    "document",
    [
        {"segments": [WHOLE | {"words": dicts(" {}")}]},
        {"segments": [WHOLE | {"words": dicts()}], "word_segments": dicts()},
        {"segments": [WHOLE], "words": [w | {"word": w["word"].strip("?,.")} for w in dicts()]},
        {"chunks": [{"text": f" {text}", "timestamp": [a, b]} for text, a, b in WORDS]},
        {
            "transcription": [
                {"text": t, "offsets": {"from": a * 1e3, "to": b * 1e3}} for t, a, b in WORDS
            ]
        },
        dicts(),
    ],
    ids=["whisper", "whisperx", "api", "transformers", "whisper.cpp", "list"],
)
def test_each_recognisers_words_get_speakers(result, read, document):
    transcript = vd.assign_speakers(result, read(json.dumps(document), "a.json"))
    assert [(cue.speaker, cue.text) for cue in transcript.dialogue] == SPLIT
    assert transcript.words == tuple(vd.Word(*w, s) for w, s in zip(WORDS, "ABBB", strict=True))


def test_python_takes_timed_words(result):
    objects = (SimpleNamespace(**word) for word in dicts(" {}"))
    for words in WORDS, dicts(), objects, [vd.Word(*word) for word in WORDS]:
        assert [word.speaker for word in vd.assign_speakers(result, words).words] == list("ABBB")


def test_words_that_whisperx_could_not_time_are_kept(result):
    words = [
        ("In", 0, 1),
        ("2024", None, None),
        ("yes", 3, 3.5),
        ("no", 4.5, 5),
        ("$5", None, None),
    ]
    segment = {"start": 0, "end": 6, "text": "In 2024 yes no $5", "words": words}
    transcript = vd.assign_speakers(result, {"segments": [segment]})
    assert said(transcript) == [("A", "In 2024 yes"), ("B", "no $5")]
    assert transcript.words[1] == vd.Word("2024", 1, 3, "A")


def test_corrected_text_stands(result):
    segment = WHOLE | {"text": "Steady? Yes, I am!", "words": dicts()}
    assert said(vd.assign_speakers(result, [segment])) == [("A", "Steady?"), ("B", "Yes, I am!")]


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("aa bb cc dd ee ff gg hh", "aa bb cc dd", "ee ff gg hh"),
        ("aa bb cc dd ee. ff gg hh", "aa bb cc dd ee.", "ff gg hh"),
        ("aa. bb cc dd ee ff gg hh", "aa. bb cc dd", "ee ff gg hh"),
        ("- aa bb ! - cc dd !", "- aa bb !", "- cc dd !"),
        ("你好吗呀。我很好啊。", "你好吗呀。", "我很好啊。"),
    ],
)
def test_cue_without_word_times_is_split_in_proportion(result, text, first, second):
    transcript = vd.assign_speakers(result, [{"start": 0, "end": 7.9, "text": text}])
    assert said(transcript) == [("A", first), ("B", second)]
    assert (transcript.cues[0].start, transcript.cues[1].end) == (0, 7.9)


def test_proportion_is_of_speech_not_of_pauses(make_result):
    result = make_result((0, 3, "A"), (19, 20, "B"))
    transcript = vd.assign_speakers(result, [{"start": 0, "end": 20, "text": "aa bb cc dd"}])
    assert said(transcript) == [("A", "aa bb cc"), ("B", "dd")]


def test_cue_that_runs_a_little_over_is_not_split(result):
    transcript = vd.assign_speakers(result, [{"start": 3, "end": 4.4, "text": "aa bb cc dd"}])
    assert said(transcript) == [("A", "aa bb cc dd")]


def test_in_overlap_the_sentence_decides(make_result):
    words = [
        ("Bye.", 0, 1),
        ("The", 1.2, 1.5),
        ("old", 1.5, 1.8),
        ("mill", 2, 3),
        ("fell", 3, 3.5),
        ("in.", 3.5, 4),
    ]
    for start, expected in (1.1, "ABBBBB"), (1.9, "AAABBB"):
        transcript = vd.assign_speakers(make_result((0, 1.9, "A"), (start, 4, "B")), words)
        assert [word.speaker for word in transcript.words] == list(expected)


def test_word_in_a_pause_goes_to_the_nearer_speaker(make_result):
    words = [("a", 0, 0.1), ("b", 2.1, 2.1), ("c", 4.5, 4.6), ("d", 8, 8.5)]
    transcript = vd.assign_speakers(make_result((1, 2, "A"), (5, 6, "B")), words)
    assert [word.speaker for word in transcript.words] == list("AABB")
    assert vd.render(make_result(), transcript=words[:1]) == "[0:00] UNKNOWN: a\n"


def test_transcript_of_a_longer_recording_warns(result):
    with pytest.warns(vd.VoiceDetectWarning, match="another recording"):
        vd.assign_speakers(result, [("late", 600, 601)])


times = st.floats(0, 9)
texts = st.text("ab -.!你。é\u0301\n\t", max_size=12)
words = st.lists(st.tuples(texts, st.none() | times, st.none() | times), max_size=5)
segments = st.fixed_dictionaries({"text": texts, "start": times, "end": times, "words": words})


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(segments, max_size=4))
@pytest.mark.filterwarnings("ignore::voice_detect.VoiceDetectWarning")
def test_no_text_is_lost(make_result, segments):
    result = make_result((0.5, 2, "A"), (1.5, 2.2, "B"), (3, 3.3, "A"), (3.3, 8, "C"))
    segments.sort(key=lambda segment: segment["start"])
    transcript = vd.assign_speakers(result, segments)
    spoken = (s["text"].strip() or "".join(w[0] for w in s["words"]) for s in segments)
    expected = "".join("".join(spoken).split())
    for parts in transcript.cues, transcript.words, transcript.dialogue:
        assert "".join("".join(part.text for part in parts).split()) == expected
        assert all(0 <= part.start <= part.end and part.speaker for part in parts)


@pytest.mark.parametrize(
    "saved",
    [
        SRT,
        SRT.replace("\n", "\r\n").encode("utf-16"),
        SRT.replace("\n\n", "\n"),
        SRT.replace("\n", "\r\r\n"),
        "My talk\n\n" + SRT.replace(",", ".").replace("00:00:", "0:00:").replace(" --> ", "-->"),
        "WEBVTT - talk\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nfirst\n"
        "00:00.000 --> 00:03.500 align:start\n<i>Caf&eacute; <00:01.000><c>at</c>\n10\n\n"
        "NOTE unsure\nof this\n\nsecond-cue\n00:04.000 --> 00:08.000\n42\n",
    ],
)
def test_subtitles_as_people_save_them(read, saved):
    cues = [(cue.text, cue.start, cue.end) for cue in read(saved).cues]
    assert cues == [("Café at 10", 0, 3.5), ("42", 4, 8)]


@pytest.mark.parametrize("header", ["", "WEBVTT\n\n"])
def test_what_only_looks_like_markup_is_text(read, header):
    text = "<inaudible> a < b --> c > d\n12:30:45 it was\n\nNOTES follow"
    [cue] = read(f"{header}00:00:00.000 --> 00:00:01.000\n{text}\n").cues
    assert cue.text == " ".join(text.split())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.srt", SRT.replace("00:00:08,000", "soon"), "line 7: expected times"),
        ("a.srt", SRT.replace("04,000 --> ", "04,000 "), "line 7: expected times"),
        ("a.txt", "Just words.", "no timed text"),
        ("a.json", '{"text": "Just words."}', "no timed text"),
        ("a.json", '{"segments": [{"text": "a"}]}', 'no entry has a "start"'),
        ("a.json", '{"segments": [{"text": "a", "start": "0:01"}]}', "'0:01' is not a number"),
        ("a.json", '{"segments": [{"start": 1}]}', 'entry 1 has no "text"'),
        ("a.json", '{"segments": 3}', "segments must be a list"),
        ("a.json", '{"segments": [\n', "line 2: not valid JSON"),
    ],
)
def test_refusals_name_the_file_and_cause(read, name, content, message):
    with pytest.raises(vd.InputError, match=f"{name}: .*{message}"):
        read(content, name)


def test_transcripts_of_silence_are_empty(read):
    assert read('{"text": "", "segments": []}', "a.json").cues == ()
    assert read("WEBVTT\n\n").cues == read("").cues == ()


@pytest.mark.parametrize("form", [dict, SimpleNamespace])
def test_openais_bare_words_get_the_punctuation_of_its_text(result, form):
    words = [form(word=text.strip("?,."), start=a, end=b) for text, a, b in WORDS]
    for segments in None, [form(**WHOLE)]:
        spoken = vd.assign_speakers(
            result, form(text=WHOLE["text"], segments=segments, words=words)
        )
        assert [(w.text, w.start, w.end) for w in spoken.words] == WORDS
        assert [w.speaker for w in spoken.words] == ["A", "B", "B", "B"]


def test_the_text_stands_beside_a_word_as_long_as_a_segment(result):
    document = {"text": "Goal!", "words": [{"word": "Goal", "start": 0, "end": 3}]}
    assert said(vd.assign_speakers(result, document)) == [("A", "Goal!")]


def test_whisper_cpps_tokens_are_joined_into_words(result):
    tokens = [("", 0), (" 3", 3000), (".", 3200), ("5", 3400), (" un", 3900), ("likely", 4100)]
    entries = [{"text": text, "offsets": {"from": at, "to": at + 200}} for text, at in tokens]
    spoken = vd.assign_speakers(result, {"transcription": entries})
    assert said(spoken) == [("A", "3.5"), ("B", "unlikely")]


def test_named_tuples_are_read_by_name(result):
    word = namedtuple("Word", "start end word")
    assert said(vd.assign_speakers(result, [word(5, 6, "Yes")])) == [("B", "Yes")]


@pytest.mark.parametrize("timed", ["Ready?", "ready"])
def test_an_edited_cue_keeps_its_text(result, timed):
    cue = vd.Cue("Ready? Yes.", 0, 3, words=(vd.Word(timed, 0, 1),))
    assert said(vd.assign_speakers(result, vd.Transcript((cue,)))) == [("A", "Ready? Yes.")]


def test_a_damaged_first_time_line_is_no_title(read):
    with pytest.raises(vd.InputError, match="line 2: expected times"):
        read(SRT.replace("00:00:00,000 ", ""))


def test_text_may_start_like_a_time(read):
    assert read(SRT + "2:03:59.5 is a record").cues[-1].text == "42 2:03:59.5 is a record"


def test_webvtt_without_its_first_line(read):
    assert read("00:01.000 --> 00:02.000\n<v Bo>R &amp; D", "a.vtt").cues[0].text == "R & D"


def test_an_empty_transcript_of_speech_gets_a_warning(result, read):
    with pytest.warns(vd.VoiceDetectWarning, match="the transcript is empty"):
        assert vd.assign_speakers(result, read("")).cues == ()


def test_a_folder_matches_accents_however_they_are_coded(read, tmp_path):
    expected = read(SRT, "cafe\u0301.srt")
    assert TranscriptFolder(tmp_path).read("calls/caf\u00e9.wav") == expected


def test_what_faster_whisper_returns_keeps_its_words_fields(result):
    words = [SimpleNamespace(**word, probability=np.float32(0.5)) for word in dicts(" {}")]
    segments = (SimpleNamespace(**WHOLE, tokens=[1, 2], words=words) for _ in "a")
    spoken = vd.assign_speakers(result, (segments, SimpleNamespace(language="en")))
    assert said(spoken) == SPLIT
    assert [word.extra for word in spoken.words] == [{"probability": 0.5}] * 4
    saved = json.loads(vd.render(result, "json", transcript=spoken))
    assert saved["segments"][1]["words"][0]["probability"] == 0.5


@pytest.mark.filterwarnings("error")
def test_whisper_cpps_token_times_and_split_characters(result, read):
    tokens = [b"[_BEG_]", b" Un", b"likely", b".", b" \xc3", b"\x87a", b" va", b"[_TT_400]"]
    edges = [0, 0, 100, 400, 500, 4100, 4500, 8000, 8000]
    listed = b", ".join(
        b'{"text": "%s", "offsets": {"from": %d, "to": %d}, "p": 0.9}' % row
        for row in zip(tokens, edges, edges[1:], strict=False)
    ).replace(b'"from": 500', b'"from": 4050')
    whole = '"text": " Unlikely. Ça va", "offsets": {"from": 0, "to": 8000}'.encode()
    transcript = read(b'{"transcription": [{%s, "tokens": [%s]}]}' % (whole, listed), "a.json")
    spoken = vd.assign_speakers(result, transcript)
    assert said(spoken) == [("A", "Unlikely."), ("B", "Ça va")]
    assert (spoken.words[0].end, spoken.words[0].extra) == (0.5, {"p": 0.9})


@pytest.mark.parametrize("early", [(4.1, 4.4), (3.7, 4.0)], ids=["in the pause", "in the turn"])
@pytest.mark.parametrize("cut", [None, 2, 3], ids=["words", "segments", "segments cut late"])
def test_a_first_word_that_is_timed_early_joins_its_sentence(make_result, early, cut):
    words = [("Why", 0, 2), ("here?", 2, 3.7), ("Well,", *early), ("I", 7, 8), ("came.", 8, 9)]
    parts = words[:cut], words[cut:]
    segments = [{"text": "", "start": p[0][1], "end": p[-1][2], "words": p} for p in parts]
    spoken = vd.assign_speakers(make_result((0, 4, "A"), (7, 9, "B")), segments if cut else words)
    assert [word.speaker for word in spoken.words] == list("AABBB")


def test_a_word_with_a_turn_of_its_own_keeps_it(make_result):
    words = [("Yeah,", 0, 0.4), ("so", 1, 2), ("we", 2, 3), ("left.", 3, 4)]
    spoken = vd.assign_speakers(make_result((0, 0.5, "A"), (1, 4, "B")), words)
    assert [word.speaker for word in spoken.words] == list("ABBB")


@pytest.mark.parametrize(
    "texts",
    [
        ("วัน|นี้|ตลาด|เปิด|กี่|โมง", "เปิด|ตั้ง|แต่|หก|โมง|ค่ะ"),
        ("ສະ|ບາຍ|ດີ|ບໍ່", "ດີ|ຫຼາຍ|ຂອບ|ໃຈ"),
        ("សួ|ស្តី|អ្នក|សុខ", "ខ្ញុំ|សុខ|សប្បាយ|ទេ"),
        ("我|用|iPhone|呢\uff1f", "我|也|是|的。"),
    ],
)
def test_scripts_without_spaces_keep_their_text_and_speakers(result, texts):
    words = [
        {"text": text, "timestamp": (start + at * 0.6, start + at * 0.6 + 0.6)}
        for start, marked in zip((0.4, 4), texts, strict=True)
        for at, text in enumerate(marked.split("|"))
    ]
    plain = [text.replace("|", "") for text in texts]
    forms = [{"text": "".join(plain), "chunks": words}, [{"start": 0, "text": "", "words": words}]]
    for form in forms[: 1 if "iPhone" in plain[0] else 2]:
        paragraphs = vd.assign_speakers(result, form).dialogue
        assert [(cue.speaker, cue.text) for cue in paragraphs] == list(
            zip("AB", plain, strict=True)
        )


def test_thai_without_word_times_is_split_between_phrases(result):
    spoken = vd.assign_speakers(result, [("วันนี้ตลาดเปิดกี่โมง เปิดตั้งแต่หกโมงค่ะ", 0, 8)])
    assert said(spoken) == [("A", "วันนี้ตลาดเปิดกี่โมง"), ("B", "เปิดตั้งแต่หกโมงค่ะ")]


@pytest.mark.parametrize("start", [30, 3.95], ids=["far", "from the edge of a turn"])
def test_text_far_from_speech_has_no_speaker(make_result, start):
    result = make_result((0, 4, "A"), (60, 64, "B"))
    segments = [("A short break.", 0, 4), ("Please like and subscribe!", start, 33)]
    with pytest.warns(vd.VoiceDetectWarning, match="may be invented"):
        spoken = vd.assign_speakers(result, [*segments, ("I am back.", 60, 64)])
    assert [cue.speaker for cue in spoken.cues] == ["A", None, "B"]
    assert spoken.cues[1].text == "Please like and subscribe!"
    with pytest.warns(vd.VoiceDetectWarning):
        assert vd.assign_speakers(result, spoken) == spoken


ROWS = [("a a.", 0, 2), ("b b.", 2, 4), ("c c.", 4, 6), ("d d.", 6, 8)]


@pytest.mark.parametrize(
    "times", [(6, 4), (4, 1), (0.5, 1.5), (3604, 3606), (4, 3606), (4, 4), (-9, 6)]
)
def test_an_impossible_time_is_replaced(result, times):
    with pytest.warns(vd.VoiceDetectWarning, match="cannot be right"):
        spoken = vd.assign_speakers(result, [*ROWS[:2], ("c c.", *times), ROWS[3], ("e e.", 7, 8)])
    assert spoken.cues[2] == vd.assign_speakers(result, ROWS).cues[2]
    assert [note.kind for note in spoken.notes] == ["damaged"]


@pytest.mark.parametrize("times", [(0.1, 0.2), (5.5, 5), (500, 501)])
def test_an_impossible_time_of_a_word_is_replaced(result, times):
    words = [("a", 0, 2), ("b", 2, 3), ("c.", 3, 4), ("d", 4, 5), ("e", *times), ("f", 6, 8)]
    with pytest.warns(vd.VoiceDetectWarning, match="cannot be right at 'e'"):
        spoken = vd.assign_speakers(result, [{"start": 0, "end": 8, "text": "", "words": words}])
    assert spoken.words[4] == vd.Word("e", 5, 6, "B")


@pytest.mark.filterwarnings("error")
def test_cues_that_are_only_listed_out_of_order_are_sorted(result):
    for order in ROWS[::-1], ROWS[::2] + ROWS[1::2]:
        assert vd.assign_speakers(result, order) == vd.assign_speakers(result, ROWS)


def test_a_clock_that_starts_again_is_refused(result):
    with pytest.raises(vd.InputError, match="times run backwards"):
        vd.assign_speakers(result, ROWS * 3)


@pytest.mark.parametrize("starts", [(0, 4, 8), (5, 9, 21)], ids=["samples", "player"])
@pytest.mark.parametrize("subtitles", [False, True])
def test_either_clock_lines_up_with_a_recording_that_has_gaps(make_result, read, starts, subtitles):
    gaps = vd.Region(0, 5), vd.Region(13, 21)
    result = make_result((5, 9, "A"), (9, 13, "B"), (21, 25, "A"), gaps=gaps)
    given = [(f"Sentence {n}.", start, start + 4) for n, start in enumerate(starts)]
    if subtitles:
        given = read("".join(f"0:{a} --> 0:{b}\n{text}\n\n" for text, a, b in given))
    spoken = vd.assign_speakers(result, given)
    assert [(c.speaker, c.start, c.end) for c in spoken.cues] == [
        (turn.speaker, turn.start, turn.end) for turn in result.turns
    ]
    assert vd.assign_speakers(result, spoken) == spoken
