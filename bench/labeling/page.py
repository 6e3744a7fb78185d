"""The page in Chromium: how fast it answers on a large file, and the keys that a project takes."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from selenium.webdriver import Keys

from bench.report import command_line, print_table
from tests.browser.driver import Page, chromium
from tests.label_server import serving

N_CLASSES, N_LABELED, N_PRESSES, N_SEARCHES, PAUSE_SECONDS = 150, 1500, 60, 15, 0.3
MAX_FIXED_KEYS, N_LIKELIEST = 10, 9
# From the last key's event to the first frame after the card, or the list, has changed.
TIMER = """(() => {
  window.times = [];
  addEventListener("keydown", (event) => (window.pressed = event.timeStamp), true);
  const record = () => {
    const start = window.pressed;
    window.pressed = null;
    if (start) requestAnimationFrame(() => times.push(performance.now() - start));
  };
  let row = card.dataset.row;
  new MutationObserver(() => row !== (row = card.dataset.row) && record())
    .observe(card, { attributeFilter: ["data-row"] });
  new MutationObserver(record).observe(items, { childList: true });
})()"""


def make_texts(n_rows: int) -> tuple[list[str], np.ndarray]:
    """Twelve made-up words a row, of which three are typical of its class."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("aeioubdklmnprst"), 6)) for _ in range(6000)])
    classes = rng.integers(N_CLASSES, size=n_rows)
    typical = 3000 + 20 * classes[:, None] + rng.integers(20, size=(n_rows, 3))
    common = rng.zipf(1.3, size=(n_rows, 9)) % 3000
    texts = [" ".join(row) for row in words[rng.permuted(np.hstack([typical, common]), axis=1)]]
    return texts, words[3000 + 20 * classes]


def time_keys(folder: Path, n_rows: int) -> None:
    texts, truth = make_texts(n_rows)
    labels = np.where(np.arange(n_rows) < N_LABELED, truth, "")
    pd.DataFrame({"text": texts, "intent": labels}).to_csv(path := folder / "rows.csv", index=False)
    with serving(path, "--max-error", 0.05) as server, chromium() as browser:
        browser.set_script_timeout(1200)
        page = Page(browser, server.address)
        page.label(truth, 1)
        page.read(TIMER)
        for _ in range(N_PRESSES):
            time.sleep(PAUSE_SECONDS)
            page.choose(truth[page.row])
        times = {"The next row": page.read("times.splice(0)")}
        page.press("m")
        times["A search by words"] = []
        for text in texts[-N_SEARCHES:]:
            query = " ".join(text.split()[:2])
            page.press("/", query[:-1])
            time.sleep(PAUSE_SECONDS)
            page.press(query[-1])
            time.sleep(PAUSE_SECONDS)
            times["A search by words"].append(page.read("times.at(-1)"))
            page.press(Keys.ESCAPE)
    rows = [
        [name, len(ms), *np.percentile(ms, [50, 95, 100]).tolist()] for name, ms in times.items()
    ]
    title = f"Milliseconds after a key, on {n_rows:,} rows of {N_CLASSES} classes"
    print_table(title, ["Until", "Keys", "Median", "95th percentile", "Most"], rows)


def count_keys(folder: Path, source: Path) -> None:
    """Make the page's requests, and count the keys that each would take.

    A class with a key takes one. Any other takes N, the fewest letters that the page's own search
    needs, and Enter; or if it is new, N, its whole name, and Shift with Enter.
    """
    frame = pd.read_csv(source)
    frame[["text"]].to_csv(path := folder / "intents.csv", index=False)
    keys: dict[str, list[int]] = {"A new class": [], "A blind draw": [], "Any other": []}
    searches = []
    with serving(path, "--max-error", 0.05) as server:
        view = server.view()
        while card := view["card"]:
            label, known = frame["label"][card["row"]], [c["name"] for c in view["classes"]]
            likeliest = [name for name, _ in card["guess"]["likeliest"]] if card["guess"] else []
            kind = "A blind draw" if card["is_blind"] else "Any other"
            if label not in known:
                is_asked = "similar" in server.act("add_class", name=label)
                server.act("add_class", name=label, is_sure=True)
                keys["A new class"].append(3 + len(label) + 2 * is_asked)
            elif label in (known if len(known) <= MAX_FIXED_KEYS else likeliest[:N_LIKELIEST]):
                keys[kind].append(1)
            else:
                searches.append((kind, label, tuple(known)))
            view = server.act("label", row=card["row"], label=label)
            if view["n_labeled"] % 4 == 0 or not view["card"]:  # A person is slower than the model.
                view = server.view()
        with chromium() as browser:
            page = Page(browser, server.address)
            typed = {key: page.shortest_search(*key) for key in {s[1:] for s in searches}}
    for kind, label, classes in searches:
        keys[kind].append(2 + len(typed[label, classes]))
    keys["All"] = [n for counts in keys.values() for n in counts]
    rows = [[kind, len(counts), float(np.mean(counts))] for kind, counts in keys.items()]
    print_table(f"Finishing {source.name} at 5%", ["Answer", "Answers", "Keys each"], rows, 2)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("measure", choices=["speed", "keys"])
    parser.add_argument("--rows", type=int, default=100_000, help="for the speed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.measure == "speed":
            time_keys(Path(folder), arguments.rows)
        else:
            count_keys(Path(folder), arguments.data / "intents" / "hwu64.csv.gz")


if __name__ == "__main__":
    main()
