"""The web page, in a real browser."""

import shutil

import pytest

import voice_detect as vd

ROWS = (0.5, 4.5, "Ann"), (4.7, 5.5, "Bob"), (8.5, 13, "Ann")
WORDS = [("Hello.", 1, 2), ("Hi.", 4.8, 5.2), ("Bye.", 9, 10)]
TRAP = """<img src=x onerror="document.title='run'"><script>document.title='run'</script>$x&lt;"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = "chromium", "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def page(browser):
    page, errors, urls = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    page.close()
    assert not errors
    assert all(url.startswith(("file:", "data:", "blob:")) for url in urls)


@pytest.fixture
def saved(make_result, samples, tmp_path):
    """A page in one folder, and its recording, which has a name unlike a URL, in another."""
    recording = shutil.copy(samples / "dialogue.m4a", tmp_path / "会議 #1 100%.m4a")
    (tmp_path / "out").mkdir()
    result = make_result(*ROWS, duration=13.5, file=str(recording))
    vd.save(result, tmp_path / "out" / "page.html", transcript=WORDS)
    return tmp_path / "out" / "page.html", recording


def wait_for(page, condition):
    """Polls from outside, since the page's policy forbids the eval of `wait_for_function`."""
    for _ in range(600):
        if page.locator("audio").evaluate(f"audio => {condition}"):
            return
        page.wait_for_timeout(50)
    pytest.fail(f"never true: {condition}")


def test_timeline_shares_and_transcript(page, saved):
    page.goto(saved[0].as_uri())
    assert page.locator("#people b").all_inner_texts() == ["Ann", "Bob"]
    assert page.locator("#people span").all_inner_texts() == ["0:09 · 91%", "0:01 · 9%"]
    assert page.locator("article p").all_inner_texts() == ["Hello.", "Hi.", "Bye."]
    track, turn = (page.locator(s).last.bounding_box() for s in ("#track", ".turn"))
    assert (turn["x"] - track["x"]) / track["width"] == pytest.approx(4.7 / 13.5, abs=0.005)
    assert turn["width"] / track["width"] == pytest.approx(0.8 / 13.5, abs=0.005)
    page.get_by_label("Zoom").fill("1")
    assert page.locator("#track").bounding_box()["width"] == pytest.approx(2 * track["width"])


def test_click_plays_the_turn_and_stops(page, saved):
    page.goto(saved[0].as_uri())
    page.get_by_title("Bob, 0:04 to 0:05").click()
    wait_for(page, "audio.paused && audio.currentTime >= 5.5")
    start, ended = page.locator("audio").evaluate("a => [a.played.start(0), a.ended]")
    assert (start, ended) == (pytest.approx(4.7, abs=0.05), False)
    page.get_by_text("Bye.").click()
    page.locator("article.current", has_text="Bye.").wait_for()
    assert page.locator("#missing").is_hidden()


def test_recording_is_found_beside_the_page_or_asked_for(page, saved, samples):
    path, recording = saved
    beside = recording.rename(path.parent / recording.name)
    page.goto(path.as_uri())
    wait_for(page, "audio.duration > 13")
    page.locator("#missing").wait_for(state="hidden")
    beside.unlink()
    page.reload()
    page.locator("#missing").wait_for()
    page.get_by_label("Choose the recording").set_input_files(samples / "dialogue.m4a")
    wait_for(page, "audio.duration > 13")


def test_users_text_stays_text(page, make_result, tmp_path):
    file = TRAP.replace("/", "")
    words = [{"text": TRAP, "start": 0, "end": 5}]
    vd.save(make_result((0, 5, TRAP), file=file), tmp_path / "a.html", transcript=words)
    page.goto((tmp_path / "a.html").as_uri())
    assert page.title() == page.inner_text("h1") == file
    assert page.locator("#people b, article b, article p").all_text_contents() == [TRAP] * 3
    assert page.locator(".turn").get_attribute("title").startswith(TRAP)
    assert page.locator("img, script").count() == 1


def test_empty_recording(page, make_result, tmp_path):
    vd.save(make_result(), tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    assert "no speech" in page.inner_text("header")
