"""Looking at the page and listening to it, in real browsers."""

import time
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from selenium.webdriver import Keys

TRAP = """</script><img src=x onerror="document.title='run'"><!--<script>$x&lt;"""


@pytest.fixture
def chatter(make_result, talk):
    """Forty short paragraphs over the same recording: more than fit on the screen."""
    rows = [(at / 3, at / 3 + 0.3, "AB"[at % 2]) for at in range(40)]
    words = [(f"word{at}.", start, end) for at, (start, end, _) in enumerate(rows)]
    return make_result(*rows, duration=13.5, file=talk.file), words


def test_timeline_shares_and_transcript(page, show, talk):
    show(talk)
    assert page.texts("#people input") == ["Ann", "Bob", "Cy"]
    assert page.texts("#people span") == ["0:09 · 75%", "0:01 · 7%", "0:02 · 18%"]
    assert page.texts("article .who") == ["Ann", "Bob?", "Cy", "Ann"]
    assert page.texts("article p") == [cue.text for cue in talk.transcript.dialogue]
    [track], [turn] = ([e.rect for e in page.all(s)] for s in ("#track", ".turn.doubtful"))
    assert (turn["x"] - track["x"]) / track["width"] == pytest.approx(4.7 / 13.5, abs=0.005)
    assert turn["width"] / track["width"] == pytest.approx(0.8 / 13.5, abs=0.005)


@pytest.mark.parametrize(
    ("options", "count"), [({}, 2), ({"min_gap": 0}, 3), ({"exclusive": True}, 1)]
)
def test_options_choose_the_turns_shown(page, show, make_result, options, count):
    show(make_result((0, 2, "Ann"), (0.5, 1, "Bob"), (2.5, 4, "Ann")), **options)
    assert len(page.all(".turn")) == count


def test_near_miss_plays_the_short_turn_and_stops(page, show, make_result, talk):
    show(make_result((0, 4, "Ann"), (5, 5.3, "Bob"), duration=1000, file=talk.file))
    turn = page.all(".turn")[1].rect
    page.mouse((turn["x"] + 12, turn["y"] - 4))
    page.wait("media.paused && media.currentTime >= 5.3")
    assert page.value("media.played.start(0)") == pytest.approx(5, abs=0.05)
    assert not page.value("media.ended")


def test_mark_of_a_short_doubtful_turn_is_its_target(page, show, make_result):
    show(make_result((100, 100.3, "Ann", 0.1), (100.5, 200, "Ann"), duration=1000))
    page.click(".turn.doubtful")
    assert page.texts("#subject") == ["Give 0.3 s at 1:40 to"]


def test_rewind_forgets_the_end_of_the_turn(page, show, talk):
    show(talk)
    page.click(".turn.doubtful")
    page.run("document.querySelector('video').currentTime = 4.4")  # as a media key would
    page.wait("media.currentTime > 5.9 && !media.paused")


def test_space_pauses_wherever_the_focus_is(page, show, talk):
    show(talk)
    page.click("article .time", 3)
    page.wait("media.currentTime > 9.2")
    page.keys(" ")
    assert page.value("media.paused && media.currentTime > 9.2")
    paused_at = page.value("media.currentTime")
    page.keys(Keys.LEFT)
    assert page.value("media.currentTime") == pytest.approx(paused_at - 5, abs=0.1)
    page.keys(" ")
    assert not page.value("media.paused")


def test_word_and_timestamp_play_also_while_text_is_selected(page, show, talk):
    show(talk)
    page.mouse(*page.place("there my"))
    page.click("article .time", 3)
    page.wait("media.played.length")
    assert page.value("media.played.start(0)") == pytest.approx(9, abs=0.05)
    page.mouse(page.place("friend")[0])
    page.wait("media.played.start(0) < 9")
    assert page.value("media.played.start(0)") == pytest.approx(2.5, abs=0.05)


def test_view_follows_under_a_still_mouse_but_not_after_scrolling_away(page, show, chatter):
    show(chatter[0], transcript=chatter[1])
    page.run("document.querySelector('video').playbackRate = 2")
    page.mouse(page.place("word5.")[0])
    page.wait("$('#transcript').scrollTop > 200")
    colours = [e.value_of_css_property("background-color") for e in page.all("article")[:6]]
    assert len(set(colours)) == 1  # the one that was clicked is not lit
    page.wait("media.currentTime > 6")
    page.keys(" ")
    time.sleep(0.5)  # for a smooth scroll to end
    page.run("document.querySelector('#transcript').scrollTop = 0")
    page.keys(" ")
    page.wait("media.currentTime > 8")
    assert page.value("$('#transcript').scrollTop") == 0
    page.keys(" " + Keys.DOWN)
    page.wait("media.paused")
    assert page.value("$('#transcript').scrollTop") > 500


def test_zoomed_timeline_follows_but_does_not_snap_back(page, show, talk):
    show(talk)
    width = page.value("$('#track').offsetWidth")
    page.all("#zoom input")[0].send_keys(Keys.END)
    assert page.value("$('#track').offsetWidth") == pytest.approx(2 * width, abs=2)
    page.click("article .time", 2)
    page.wait("$('#window').scrollLeft > 500 && media.currentTime > 6.8")
    page.run("document.querySelector('#window').scrollLeft = 0")
    page.wait("media.currentTime > 7.5")
    assert page.value("$('#window').scrollLeft") == 0


def test_twelve_speakers_and_the_words_fit_a_small_laptop(page, show, make_result, talk):
    rows = [(at, at + 1, f"Speaker {at}") for at in range(12)]
    show(make_result(*rows, duration=13.5, file=talk.file), transcript=[("Hello.", 0, 1)])
    for selector in "#people li:last-child", ".lane:last-child .turn", "article p":
        box = page.all(selector)[0].rect
        on_top = f"document.elementFromPoint({box['x'] + 8}, {box['y'] + 8})"
        assert page.value(f"$('{selector}').contains({on_top})")


def test_clearest_turn_is_sure_and_free_of_other_voices(page, show, make_result, talk):
    rows = (0, 4, "Ann", 0.6), (5, 9, "Ann"), (5, 8, "Bob"), (10.5, 12.5, "Ann", 0.95)
    show(make_result(*rows, duration=13.5, file=talk.file))
    page.click(".listen")
    page.wait("media.played.length")
    assert page.value("media.played.start(0)") == pytest.approx(10.5, abs=0.05)


def test_recording_is_found_beside_the_page_or_asked_for(page, show, talk, samples):
    path, recording = show(talk), Path(talk.file)
    beside = recording.rename(path.parent / recording.name)
    page.open(path)
    page.wait("media.duration > 13 && !$('#missing').offsetHeight")
    assert page.value("media.hidden")
    beside.unlink()
    page.open(path)
    page.wait("$('#missing').innerText.includes('not found')")
    [picker] = page.all("#missing input")
    picker.send_keys(str(samples / "b1.flac"))
    page.wait("$('#missing').innerText.includes('one that lasts 0:13')")
    assert picker.is_displayed()
    picker.send_keys(str(samples / "dialogue.m4a"))
    page.wait("media.duration > 13 && !$('#missing').offsetHeight")


@pytest.mark.parametrize("known", [True, False])
def test_longer_recording_fits_turns_of_unknown_duration(page, show, make_result, talk, known):
    show(make_result((0, 5, "Ann"), file=talk.file, duration_known=known))
    page.wait("media.duration > 13")
    page.frames()
    assert page.all("#missing")[0].is_displayed() == known


def test_video_shows_its_picture(page, show, talk, tmp_path):
    with av.open(tmp_path / "talk.webm", "w") as file:
        stream = file.add_stream("libvpx", rate=1)
        for _ in range(14):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
        file.mux(stream.encode())
    show(replace(talk, file=str(tmp_path / "talk.webm")))
    page.wait("media.videoWidth && media.offsetHeight > 40")


def test_users_text_stays_text(page, show, make_result):
    file = TRAP.replace("/", "")
    show(make_result((0, 5, TRAP), file=file), transcript=[{"text": TRAP, "start": 0, "end": 5}])
    page.click(".who")
    assert page.texts("title, h1") == [file] * 2
    assert page.texts("#people input, .who, article p, textarea") == [TRAP] * 4
    page.keys("e")
    page.retype(f"<b>{TRAP}")
    page.click("#people input")
    page.retype("__proto__")
    assert page.texts(".who, article p") == ["__proto__", f"<b>{TRAP}"]
    assert not page.all("img, b")


def test_empty_recording(page, show, make_result):
    show(make_result())
    page.keys("n1er " + Keys.DOWN)
    assert "no speech" in page.texts("#summary")[0]
