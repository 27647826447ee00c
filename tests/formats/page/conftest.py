import shutil

import pytest

import voice_detect as vd
from browsers import PROGRAMS, Browser, installed


@pytest.fixture(scope="package", params=PROGRAMS)
def browser(request, tmp_path_factory):
    if not installed(request.param):
        pytest.skip(f"needs {request.param} and {PROGRAMS[request.param][1]} on the PATH")
    browser = Browser(request.param, tmp_path_factory.mktemp("downloads"))
    try:
        browser.resize(1366, 650)
        yield browser
    finally:
        browser.driver.quit()


@pytest.fixture
def page(browser):
    yield browser
    assert not browser.value("window.errors")
    browser.run("localStorage.clear()")


@pytest.fixture
def talk(make_result, samples, tmp_path):
    """A result with words and a doubtful turn. Its recording has a name unlike a URL."""
    recording = shutil.copy(samples / "dialogue.m4a", tmp_path / "会議 #1 100%.m4a")
    rows = (0.5, 4.5, "Ann", 0.9), (4.7, 5.5, "Bob", 0.3), (6, 8, "Cy"), (8.5, 13, "Ann")
    result = make_result(*rows, duration=13.5, file=str(recording))
    cues = {1: "Hello there my friend.", 4.8: "Hi.", 6: "Good day.", 9: "Bye for now."}
    spoken = []
    for start, text in cues.items():
        words = tuple(
            vd.Word(word, start + at / 2, start + at / 2 + 0.5, extra={"probability": 0.5})
            for at, word in enumerate(text.split())
        )
        spoken.append(vd.Cue(text, start, words[-1].end, words=words))
    return result.with_transcript(vd.assign_speakers(result, vd.Transcript(tuple(spoken))))


@pytest.fixture
def show(page, tmp_path):
    """Writes a result's page into a folder of its own, and opens it."""

    def show(result, **options):
        path = tmp_path / "out" / "page.html"
        path.parent.mkdir(exist_ok=True)
        vd.save(result, path, **options)
        page.open(path)
        return path

    return show
