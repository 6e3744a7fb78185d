"""The page in Chromium, driven by its keys. The benchmark of the page uses this too."""

import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

SHIFT_ENTER = object()
WAIT = """
const done = arguments[0];
const check = () => (%s) ? done() : setTimeout(check, 15);
check();
"""
# Types the name's start, a word's start or its initials, whichever first puts it at the top.
FEWEST_KEYS = """
const [name, names, done] = arguments;
Promise.all([import("./static/match.js"), import("./static/session.js")]).then(([a, b]) => {
  const words = name.split(/[_ ]/);
  const starts = (text) => [...text].map((_, n) => text.slice(0, n + 1));
  const tried = [name, ...words].flatMap(starts).concat(words.map((word) => word[0]).join(""));
  tried.sort((x, y) => x.length - y.length);
  const classes = names?.map((name) => ({ name, description: "" })) ?? b.session.view.classes;
  done(tried.find((typed) => a.matches(typed, classes)[0]?.name === name) ?? null);
});
"""


@contextmanager
def chromium(downloads=None):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # Chromium's sandbox does not start as root, which CI is.
    for flag in ("--headless", "--no-sandbox", "--disable-background-networking", "--disable-gpu"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.set_script_timeout(120)
        if downloads:
            behavior = {"behavior": "allow", "downloadPath": str(downloads)}
            driver.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
        yield driver


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        self.resize(1366, 650)  # What a browser's own bars leave of 1366 x 768.
        browser.get(address)
        self.wait("document.body.dataset.screen")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def read(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def text(self, selector):
        return self.read(f"document.querySelector({selector!r}).innerText")

    def each(self, selector, expression):
        """Evaluate an expression of `e` for each element."""
        return self.read(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")

    def wait(self, condition="true"):
        self.browser.execute_async_script(
            WAIT % f"document.body.ariaBusy == 'false' && ({condition})"
        )

    def wait_for_model(self):
        self.wait("document.body.dataset.isWorking == 'false'")

    def press(self, *keys):
        chain = ActionChains(self.browser, duration=0)
        for key in keys:
            if key is SHIFT_ENTER:
                chain.key_down(Keys.SHIFT).send_keys(Keys.ENTER).key_up(Keys.SHIFT)
            else:
                chain.send_keys(key)
        chain.perform()
        self.wait()

    @property
    def screen(self):
        return self.read("document.body.dataset.screen")

    @property
    def row(self):
        """The row on the screen, once there is one, or None if the goal is reached."""
        self.wait("document.body.dataset.screen == 'result' || window.card.dataset.row")
        return self.read("document.body.dataset.screen == 'result' ? null : +card.dataset.row")

    @property
    def is_blind(self):
        return "drawn at random" in self.text("#hint")

    def choose(self, name):
        """Give a class by its key if it has one, or else by a search, or else as a new class."""
        keys = dict(self.each("#choices button", "[e.dataset.label, e.dataset.key]"))
        if name in keys:
            self.press(keys[name])
        else:
            self.pick(name)

    def shortest_search(self, name, classes=None):
        return self.browser.execute_async_script(FEWEST_KEYS, name, classes)

    def pick(self, name):
        if typed := self.shortest_search(name):
            self.press("n", typed, Keys.ENTER)
        else:
            self.press("n", name, SHIFT_ENTER)
            if self.read("picker.open"):  # The name is nearly a known one.
                self.press(SHIFT_ENTER)

    def label(self, truth, n_rows=None):
        """Answer until the goal is reached, or so many rows. Return the rows."""
        rows = []
        while len(rows) != n_rows and (row := self.row) is not None:
            self.choose(truth[row])
            rows.append(row)
            if len(rows) % 8 == 0:  # A person is slow enough for the model to keep up.
                self.wait_for_model()
        return rows
