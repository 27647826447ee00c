"""Stock Chromium and Firefox through Selenium, with their own networking off."""

import shutil
import time

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
# Where a piece of the transcript's text begins and ends on the screen.
_PLACE = """
const paragraphs = [...document.querySelectorAll("article p")];
const p = paragraphs.find((p) => p.textContent.includes(arguments[0]));
const range = new Range(), at = p.textContent.indexOf(arguments[0]);
range.setStart(p.firstChild, at);
range.setEnd(p.firstChild, at + arguments[0].length);
const boxes = [...range.getClientRects()], first = boxes[0], last = boxes.at(-1);
return [[first.left + 2, first.top + 8], [last.right - 2, last.top + 8]];
"""


def installed(name):
    """The browser's path and its driver's, or None. Selenium fetches nothing when given both."""
    names, driver = PROGRAMS[name]
    paths = next(filter(None, map(shutil.which, names)), None), shutil.which(driver)
    return paths if all(paths) else None


class Browser:
    """What a user does with a page: real clicks and keys."""

    def __init__(self, name, downloads, dark=False):
        program, driver = installed(name)
        self.downloads = downloads
        if name == "chromium":
            options = webdriver.ChromeOptions()
            options.binary_location = program
            flags = "headless no-sandbox disable-gpu disable-dev-shm-usage mute-audio"
            for flag in f"{flags} disable-background-networking disable-component-update".split():
                options.add_argument(f"--{flag}")
            options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
            options.add_argument("--no-proxy-server")
            options.add_argument(f"--blink-settings=preferredColorScheme={int(not dark)}")
            options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
            self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))
        else:
            options = webdriver.FirefoxOptions()
            options.binary_location = program
            options.add_argument("-headless")
            options.preferences.update(
                {
                    "network.dns.disabled": True,
                    "network.proxy.type": 0,
                    "network.captive-portal-service.enabled": False,
                    "network.connectivity-service.enabled": False,
                    "browser.download.folderList": 2,
                    "browser.download.dir": str(downloads),
                    "browser.download.alwaysOpenPanel": False,
                    "layout.css.prefers-color-scheme.content-override": int(not dark),
                    "media.cubeb.force_mock_context": True,  # or it needs a sound card to play
                }
            )
            self.driver = webdriver.Firefox(options, webdriver.FirefoxService(driver))

    def resize(self, width, height):
        """Of the page itself, without the window's frame."""
        self.driver.set_window_size(width, height + 200)
        self.frames()
        self.driver.set_window_size(width, 2 * height + 200 - self.value("innerHeight"))

    def open(self, path):
        self.driver.get(path.as_uri())
        self.run("window.errors = []; window.onerror = (message) => window.errors.push(message)")
        assert self.texts("#summary") != [""], "the script did not run to its end"
        self.frames()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def value(self, expression):
        prelude = "const $ = (s) => document.querySelector(s), media = $('video');"
        return self.run(f"{prelude} return {expression}")

    def frames(self):
        """Waits until what has happened is painted."""
        self.run("return new Promise((r) => requestAnimationFrame(() => requestAnimationFrame(r)))")

    def wait(self, condition):
        """For a JavaScript expression or a function to be true."""
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            if found := condition() if callable(condition) else self.value(condition):
                return found
            time.sleep(0.02)
        raise AssertionError(f"never true: {condition}")

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])]"
        return self.run(
            script + ".map((e) => e.matches('input, textarea') ? e.value : e.textContent)", selector
        )

    def click(self, selector, index=0):
        self.all(selector)[index].click()

    def mouse(self, *points, double=False):
        """A click at one point, or a drag between two."""
        chain = ActionChains(self.driver, duration=0)
        pointer = chain.w3c_actions.pointer_action
        pointer.move_to_location(*points[0]).pointer_down()
        pointer.move_to_location(*points[-1]).pointer_up()
        if double:
            pointer.click()
        chain.perform()
        self.frames()

    def place(self, text):
        return self.run(_PLACE, text)

    def keys(self, keys, hold=""):
        chain = ActionChains(self.driver)
        for key in hold:
            chain.key_down(key)
        chain.send_keys(keys)
        for key in hold:
            chain.key_up(key)
        chain.perform()

    def retype(self, text):
        """Replaces what the field with the focus holds."""
        self.keys("a", Keys.CONTROL)
        self.keys((text or Keys.BACKSPACE) + Keys.ENTER)

    def save(self):
        for old in self.downloads.iterdir():
            old.unlink()
        self.click("#save")
        return self.wait(lambda: [p for p in self.downloads.glob("*.json") if p.stat().st_size])[0]
