"""Times the page on a made-up meeting of four hours, with words, in each browser.

PYTHONPATH=tests:scripts python tests/formats/page/bench.py [--write]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import voice_detect as vd
from browsers import PROGRAMS, Browser
from markdown_tables import Table, add_write_option, duration
from speed.inputs import WORDS_A_TURN, meeting

TABLE = Table("page", "Job | Chromium | Firefox")
# Each job is what is done first, untimed, and what is timed. `n` counts the rounds.
SELECT = "all('.who')[600 * n + 5].click()"
JOBS = {
    "Scroll by a screen": ("", "all('#transcript')[0].scrollBy(0, 300)"),
    "Jump to a turn far off": ("", "all('.time')[600 * n + 5].click()"),
    "Give a paragraph to someone else": (SELECT, "all('#takers button')[n].click()"),
    "Correct words": (SELECT, "type(all('textarea')[0], 'other words')"),
    "Name a speaker": ("", "type(all('#people input')[n], `Name ${n}`)"),
    "Undo": ("", "all('#undo')[0].click()"),
    "Zoom": ("", "type(all('#zoom input')[0], (n + 1) / 5)"),
}
_TIMED = """
const n = arguments[0], all = (selector) => document.querySelectorAll(selector);
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
const type = (field, value) => {
  field.value = value;
  for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, { bubbles: true }));
};
return (async () => {
  %s;
  await painted();
  const start = performance.now();
  %s;
  await painted();
  return performance.now() - start;
})();
"""


def measure(name, path):
    """The median milliseconds of each job, up to the end of the next frame."""
    browser = Browser(name, path.parent)
    try:
        browser.resize(1366, 650)
        loads = []
        for _ in range(3):
            browser.open(path)
            loads.append(browser.value("performance.now()"))
        times = {"Open": loads}
        for job, steps in JOBS.items():
            times[job] = [browser.run(_TIMED % steps, n) for n in range(5)]
        assert browser.texts("#summary")[0].endswith("10 edits")
        return {job: statistics.median(each) for job, each in times.items()}
    finally:
        browser.driver.quit()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_write_option(parser)
    args = parser.parse_args()
    result = meeting(4, 0)
    words = [
        (f"word{n}", turn.start + 0.3 * n, turn.start + 0.3 * n + 0.25)
        for turn in result.turns
        for n in range(WORDS_A_TURN)
    ]
    with tempfile.TemporaryDirectory() as folder:
        vd.save(result, Path(folder, "page.html"), transcript=words)
        columns = [measure(name, Path(folder, "page.html")) for name in PROGRAMS]
    rows = [[job, *(duration(times[job] / 1000) for times in columns)] for job in columns[0]]
    TABLE.report(rows, write=args.write, setup="2 cores, no GPU")


if __name__ == "__main__":
    main()
