"""Correcting a result in the page, in real browsers. What it saves must be what Python makes."""

import json

import pytest
from selenium.webdriver import Keys

import voice_detect as vd


def saved(page):
    return vd.load_result(page.save())


def as_json(result):
    return json.loads(vd.render(result, "json"))


def spans(items):
    return [(item.start, item.end, item.speaker) for item in items]


def name(page, index, text):
    page.click("#people input", index)
    page.retype(text)


def test_untouched_result_is_saved_as_it_came(page, show, talk):
    show(talk)
    path = page.save()
    assert path.name.startswith("会議 #1 100")
    assert json.loads(path.read_text("utf-8")) == as_json(talk)


def test_edits_agree_with_python_survive_a_reload_and_are_undone(page, show, talk):
    path, steps = show(talk), [talk]

    def check(expected):
        steps.append(expected)
        assert json.loads(page.save().read_text("utf-8")) == as_json(expected)
        assert as_json(saved(page)) == as_json(expected)

    name(page, 0, "Zoë N")
    check(talk.rename({"Ann": "Zoë N"}))
    page.mouse(*page.place("here m"))  # parts of two words
    page.keys("3")
    check(steps[-1].assign(1.5, 2.5, "Cy"))
    page.click(".turn.doubtful")
    page.click("#newcomer")
    check(steps[-1].assign(4.7, 5.5, "SPEAKER_03"))
    page.click(".merge", 1)
    page.click("#takers button", 2)
    check(steps[-1].rename({"Cy": "SPEAKER_03"}))

    page.open(path)
    for expected in steps[:0:-1]:
        assert as_json(saved(page)) == as_json(expected)
        page.keys("z", Keys.CONTROL)
    assert as_json(saved(page)) == as_json(talk)
    page.click("#redo")
    assert page.texts("#people input") == ["Zoë N", "Bob", "Cy"]


def test_edits_stay_with_their_result(page, show, talk):
    show(talk)
    name(page, 0, "Zed")
    show(talk.rename({"Cy": "Di"}))
    assert page.texts("#people input") == ["Ann", "Bob", "Di"]


def test_browser_with_full_storage_says_so(page, show, talk):
    show(talk)
    page.run("for (let n = 1 << 23; n; n >>= 1) try { localStorage[n] = 'x'.repeat(n) } catch {}")
    name(page, 0, "Zed")
    assert "cannot keep your edits" in page.texts("#status")[0]
    assert list(saved(page).speakers) == ["Zed", "Bob", "Cy"]
    page.run("window.onbeforeunload = null")


def test_commands_read_what_it_saves(page, show, talk, expect):
    show(talk)
    name(page, 0, "Zed")
    path = page.save()
    assert "Zed: Bye for now." in expect("edit", path, "--format", "text").stdout
    expect("enroll", "Zed", talk.file, "--voices", "v.db", "--turns", path, "--speaker", "Zed")


def test_taken_name_merges_and_an_empty_one_is_not_taken(page, show, talk):
    show(talk)
    name(page, 2, "")
    page.click("#people input", 2)
    page.keys("Di" + Keys.ESCAPE)
    assert page.texts("#people input") == ["Ann", "Bob", "Cy"]
    name(page, 2, "Ann")
    assert as_json(saved(page)) == as_json(talk.rename({"Cy": "Ann"}))


def test_turn_is_given_without_the_speech_around_it(page, show, make_result):
    show(make_result((0, 10, "Ann"), (4, 5, "Bob"), (11, 12, "Cy")))
    page.click(".lane:nth-child(2) .turn")
    page.keys("3")
    assert spans(saved(page).turns) == [(0, 10, "Ann"), (4, 5, "Cy"), (11, 12, "Cy")]


def test_paragraph_is_given_with_its_whole_turn(page, show, talk):
    show(talk)
    page.click(".who", 3)
    page.click("#takers button", 1)
    assert as_json(saved(page)) == as_json(talk.assign(8.5, 13, "Bob"))


def test_keys_step_through_the_doubtful_turns(page, show, make_result):
    rows = (0, 1, "A", 0.2), (0, 2, "B", 0.4), (2.2, 5, "B"), (6, 7, "A", 0.1), (8, 9, "A", 0.5)
    show(make_result(*rows))
    assert page.texts("#doubts")[0].startswith("3 doubtful")
    visited = []
    for hold in "", "", "", "", Keys.SHIFT:
        page.keys("n", hold)
        visited += page.texts("#subject")
    places = ["1.0 s at 0:00", "2.0 s at 0:00", "1.0 s at 0:06"]
    assert visited == [f"Give {places[at]} to" for at in (0, 1, 2, 0, 2)]
    page.keys("2n1n2")  # the last is B's, and the others were right
    assert not page.all("#doubts")[0].is_displayed()
    assert [(t.speaker, t.confidence) for t in saved(page).turns if t.start == 6] == [("B", 1)]


@pytest.mark.parametrize(
    ("typed", "times"),
    [
        ("Hello their my friend.", [1, 1.5, 2, 2.5]),
        ("Hallo there my dear friend!", [1, 1.5, 2, 2.5, 2.75]),
        ("Hello, you there my friend.", [1, 1.25, 1.5, 2, 2.5]),
        ("Oh Hello my friend.", [1, 1, 2, 2.5]),
        ("", []),
    ],
)
def test_corrected_words_keep_their_times(page, show, talk, typed, times):
    show(talk)
    page.keys(Keys.DOWN + "e")
    page.retype(typed)
    result = saved(page)
    words = [word for word in result.transcript.words if word.start < 4]
    assert [(w.text, w.start) for w in words] == list(zip(typed.split(), times, strict=True))
    assert all(bool(w.extra) == (w.text in talk.transcript.cues[0].text.split()) for w in words)
    assert result.transcript.cues[-3:] == talk.transcript.cues[-3:]
    assert result.turns == talk.turns


def test_double_clicked_word_is_corrected_on_leaving_the_field(page, show, talk):
    show(talk)
    page.mouse(page.place("day")[0], double=True)
    assert page.texts("textarea") == ["day."]
    page.click("textarea")
    page.keys("a", Keys.CONTROL)
    page.keys("night.")
    assert page.value("media.paused")
    assert saved(page).transcript.cues[2].text == "Good night."


def test_script_without_spaces_gains_none(page, show, make_result):
    cues = [
        {"text": "今日は晴れ。", "start": 0, "end": 3},
        {"text": "明日も", "start": 3, "end": 5},
    ]
    show(make_result((0, 5, "Ann")), transcript=cues)
    before = saved(page).transcript
    page.mouse(*page.place("晴れ。明"))
    page.keys("e")
    page.retype("雨。明")
    after = saved(page).transcript
    assert page.texts("article p") == [after.dialogue[0].text] == ["今日は雨。明日も"]
    assert spans(after.words[-3:]) == spans(before.words[-3:])


def test_copied_text_is_the_text_format(page, show, talk):
    show(talk)
    page.click("#copy")
    page.wait("$('#status').textContent === 'Copied.'")
    page.click(".who")
    page.keys("e")
    page.keys("av", Keys.CONTROL)
    assert page.texts("textarea") == [vd.render(talk, "text")]
