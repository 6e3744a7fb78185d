"""Whole projects in Chromium, by keyboard. `make test-browser` runs this, and `make test` not."""

import time
from itertools import product

import numpy as np
import pandas as pd
import pytest
from browser.driver import SHIFT_ENTER, Page, chromium
from label_server import serving
from PIL import Image
from selenium.webdriver import Keys

MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
THINGS = ["alarm", "calendar", "email", "lights", "music", "radio", "taxi", "weather"]
VERBS = ["cancel", "change", "check", "repeat", "share", "start", "stop", "translate"]
FILLER = ["please", "could", "you", "now", "for", "me", "today", "again", "just", "maybe", "soon"]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture
def browser(downloads):
    """Each test has its own, since a page left open logs errors once its server has stopped."""
    with chromium(downloads) as driver:
        yield driver


def download(page, key, path):
    page.wait_for_model()
    page.press(key)
    page.wait(f"exported.textContent.includes({path.name!r})")
    for _ in range(200):
        time.sleep(0 if path.exists() else 0.05)
    return path


def assert_text_stayed_text(page):
    assert page.each("main script, main img[src=x], main i, dialog i, b b", "e.outerHTML") == []
    assert page.browser.title.endswith(" · csfm")
    assert page.browser.get_log("browser") == []


def assert_fits_and_is_named(page):
    """No screen is wider than a narrow window, and every control has a name to be read out."""
    page.resize(400, 800)
    for key in "lmhdcge":
        page.press(key)
        assert page.read("document.documentElement.scrollWidth") <= 400, key
        nodes = page.browser.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        roles = {"button", "textbox", "searchbox", "checkbox", "radio", "combobox", "spinbutton"}
        controls = [node for node in nodes if node.get("role", {}).get("value") in roles]
        assert controls
        assert all(node["name"]["value"] for node in controls), key
    page.resize(1366, 650)


def write_texts(path, topics, seed=0):
    rng = np.random.default_rng(seed)
    texts = [f"{topic} {' '.join(rng.choice(FILLER, 4))}" for topic in topics]
    pd.DataFrame({"<i>text</i>": texts}).to_csv(path, index=False)
    return texts


def test_64_intents_through_a_kill(browser, downloads, tmp_path):
    pairs = list(product(THINGS, VERBS)) * 5
    truth = [f"{thing}_{verb}".replace("taxi_", "<i>taxi</i>_") for thing, verb in pairs]
    topics = [f"{verb} the {thing} {thing[:3]}{verb}" for thing, verb in pairs]
    texts = write_texts(path := tmp_path / "intents.csv", topics)
    before = path.read_bytes()

    with serving(path) as server:
        page = Page(browser, server.address)
        assert page.screen == "goal"
        page.press(Keys.TAB, "20", Keys.ENTER)
        assert texts[page.row] in page.text("#card")
        given = page.label(truth, 80)
        assert "20%" in page.text("#progress-title")

        # Enter in the search never makes a class, and a near miss is asked about.
        row, known = page.row, truth[given[0]]
        page.press("n", "zzz", Keys.ENTER)
        assert page.text("#picker-note") == "No class matches."
        page.press(Keys.ESCAPE, "n", f"{known}x", SHIFT_ENTER)
        assert f"is nearly “{known}”" in page.text("#picker-note")
        page.press(Keys.ESCAPE, "n", known[:-1], Keys.ENTER)
        assert page.each("#list b", "e.textContent")[0] == known
        page.press("u")
        assert page.row == row
        assert_text_stayed_text(page)

        server.kill()
        page.press("s")
        assert "has stopped" in page.text("#message")
        assert page.row == row
        browser.get("about:blank")
        browser.get_log("browser")

    with serving(path) as server:
        page = Page(browser, server.address)
        assert page.row is not None
        assert set(page.each("#all-classes button", "e.dataset.label")) == {truth[r] for r in given}
        n_blind = n_guessed = 0
        while (row := page.row) is not None:
            keyed = page.each("#choices button", "e.dataset.label")
            if page.is_blind:
                n_blind += 1
                assert keyed == page.each("#card mark, #reasons li", "e.textContent") == []
                page.press(Keys.ENTER)
                assert page.row == row
            if keyed[:1] == [truth[row]]:
                n_guessed += 1
                page.press(Keys.ENTER)
            else:
                page.choose(truth[row])
            given.append(row)
            if len(given) % 8 == 0:
                page.wait_for_model()
        assert n_blind > 0
        assert n_guessed > 0
        out = pd.read_csv(download(page, "f", downloads / "intents.labeled.csv"))
        assert "20%" in page.text("#statement")
        report = download(page, "r", downloads / "intents.csv.report.html").read_text()
        assert_fits_and_is_named(page)
        assert_text_stayed_text(page)

    assert set(given) <= set(out.index[out["label_source"] == "given"])
    assert list(out["final_label"][given]) == [truth[row] for row in given]
    assert np.mean(out["final_label"] != truth) <= 0.2
    assert "&lt;i&gt;taxi" in report
    assert "<i>taxi" not in report
    assert path.read_bytes() == before
    assert sorted(p.name for p in tmp_path.iterdir()) == ["intents.csv", "intents.csv.csfm-project"]


def test_a_review_by_two_authors_at_once(browser, downloads, tmp_path):
    truth = ["relevant" if row % 5 == 0 else "not relevant" for row in range(150)]
    topics = {"relevant": "a randomised trial of aspirin", "not relevant": "a letter on soil"}
    texts = write_texts(path := tmp_path / "papers.csv", [f"{topics[t]} {MARKUP}" for t in truth])
    flags = [path, "--find", "relevant", "--recall", 0.8, "--author"]

    with serving(*flags, "north") as north, serving(*flags, "south") as south:
        page = Page(browser, north.address)
        assert texts[page.row] in page.text("#card")
        assert page.each("#choices button", "e.dataset.label") == ["relevant", "not relevant"]
        page.press("w", "Aspir, soi", Keys.ENTER)
        assert page.each("#card .keyword", "e.textContent")[0] in ("aspirin", "soil")
        page.label(truth, 12)
        assert page.each("#choices button", "e.dataset.label") == ["relevant", "not relevant"]

        # South has the same row open in another tab, and answers otherwise.
        row, first_tab = page.row, browser.current_window_handle
        browser.switch_to.new_window("tab")
        other = Page(browser, south.address)
        other.wait("window.card.dataset.row")
        wrong = next(label for label in topics if label != truth[row])
        south.act("label", row=row, label=wrong)
        browser.switch_to.window(first_tab)
        page.choose(truth[row])
        page.press("x")
        assert page.row == row
        assert f"{wrong}, by south" in page.text("#location")
        page.choose(truth[row])
        assert page.text("#n-conflicts") == "0"

        browser.switch_to.window(browser.window_handles[-1])
        other.press("l")
        other.label(truth, 5)
        browser.close()
        browser.switch_to.window(first_tab)
        page.press("l")
        page.wait_for_model()
        assert "found" in page.text("#headline")
        assert page.read("document.querySelector('#plot polyline').points.length") > 1
        page.label(truth)
        out = pd.read_csv(download(page, "f", downloads / "papers.labeled.csv"))
        report = download(page, "r", downloads / "papers.csv.report.html").read_text()
        assert_text_stayed_text(page)

    is_given = out["label_source"] == "given"
    assert list(out["final_label"][is_given]) == list(np.array(truth)[is_given])
    assert (out["final_label"][is_given] == "relevant").sum() >= 0.8 * 30
    assert not is_given.all()
    assert "north" in report
    assert "south" in report


def test_a_folder_of_images_in_the_grid(browser, downloads, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "photos"
    folder.mkdir()
    truth = ["red", "green", "blue"] * 50
    for row in range(150):
        pixels = rng.integers(60, size=(16, 16, 3)) + np.roll([190, 0, 0], row % 3)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{row:03}.png")
    (folder / "notes.doc").write_text("not an image")

    with serving(folder, "--max-error", 0.1) as server:
        page = Page(browser, server.address)
        assert "notes.doc" in page.text("#warnings")
        page.label(truth, 9)
        page.press("z")
        page.wait("document.querySelector('#viewed img').naturalWidth == 16")
        page.press(Keys.ESCAPE, "m")
        page.wait("items.children.length == 24 && items.querySelector('img').naturalWidth")
        rows = page.each("#items label", "+e.dataset.row")
        page.press(Keys.RIGHT, Keys.SPACE)
        assert f"Label 23 rows as {truth[rows[0]]}" in page.text("#confirm-many")
        page.press(Keys.ENTER)
        assert page.text("#status").startswith("32 of 150")
        page.press("u")
        assert page.text("#status").startswith("9 of 150")

        page.press("f")
        seed = int(page.text("#found")[-7:-4])
        assert {truth[r] for r in page.each("#items label", "+e.dataset.row")[:5]} == {truth[seed]}

        # A mistake in bulk, which is found among the doubtful labels or in the history.
        page.wait_for_model()
        page.press("/", f"{rows[2]:03}.png", Keys.ENTER)
        page.press("a", "a")
        page.pick(truth[rows[2] - 1])
        page.press(Keys.ENTER, "d")
        assert page.row == rows[2]
        page.press("h")
        assert page.row == rows[2]
        page.choose(truth[rows[2]])
        assert page.text("#location b").startswith(truth[rows[2]])

        page.press("l")
        page.label(truth)
        out = pd.read_csv(download(page, "f", downloads / "photos.labeled.csv"))
        page.press("w")
        page.wait("exported.textContent.startsWith('Wrote')")
        assert page.text("#exported") == f"Wrote {tmp_path / 'photos.labeled.csv'}"
    assert list(out["final_label"]) == truth


def test_several_labels_a_row_and_classes_that_change(browser, tmp_path):
    write_texts(path := tmp_path / "notes.csv", ["הודעה על כסף", "a note on a parcel"] * 20)

    def classes():
        return {c["name"]: (c["count"], c["description"]) for c in server.act("view")["classes"]}

    with serving(
        path, "--multi-label", "|", "--classes", "money,post", "--max-error", 0.1
    ) as server:
        page = Page(browser, server.address)
        row = page.row
        direction = page.read("getComputedStyle(document.querySelector('.text')).direction")
        assert direction == ["rtl", "ltr"][row % 2]
        page.press("1", "2", "1")
        page.pick("urgent")
        assert (page.row, page.text("#confirm span")) == (row, "post + urgent")
        page.press(Keys.ENTER)
        assert classes() == {"money": (0, ""), "post": (1, ""), "urgent": (1, "")}

        page.press("c")
        page.press("/", "post", Keys.TAB * 3, "mail", Keys.TAB, "Sent to us", Keys.ENTER)
        page.wait("message.textContent.includes('saved')")
        assert classes()["mail"] == (1, "Sent to us")
        page.press(Keys.ESCAPE, "/", "urgent", Keys.TAB * 3, "money", Keys.ENTER)
        assert "Merge “urgent”" in page.text("#question")
        page.press(Keys.TAB, Keys.ENTER)
        page.wait("!document.querySelector('tr[data-label=urgent]')")
        assert classes() == {"money": (1, ""), "mail": (1, "Sent to us")}

        page.press("/", "mail", Keys.TAB * 6, Keys.ENTER)
        page.press(Keys.TAB, Keys.ENTER)
        page.wait("document.body.dataset.screen == 'label'")
        assert (page.row, classes()["mail"][0]) == (row, 0)
        page.press("u")
        assert classes()["mail"][0] == 1
