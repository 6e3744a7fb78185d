"""`csfm label` over HTTP. tests/browser drives the page itself."""

import io
import json
import mimetypes
import os
import sys
import time
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from label_server import serving
from PIL import Image

from csfm.page._server import STATIC

TRUTH = ["red", "green"] * 100


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """The browser is a script that records its arguments, and .js is known as plain text."""
    root = tmp_path_factory.mktemp("label")
    (root / "photos" / "red").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for number in range(24):
        pixels = rng.integers(60, size=(16, 16, 3)) + np.roll([190, 0, 0], number % 2)
        folder = root / "photos" / ("red" if number == 0 else "")
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number:02}.tif")
    (root / "browser.py").write_text(
        f"import sys\nopen({str(root / 'arguments')!r}, 'w').write(sys.argv[1])"
    )
    environment = os.environ | {"BROWSER": f"'{sys.executable}' '{root / 'browser.py'}' %s"}
    with serving(root / "photos", "--classes", "Red,green", environment=environment) as server:
        yield server, root


@pytest.fixture(scope="module")
def colors(tmp_path_factory):
    """Texts under a goal, labeled until a row is drawn blind."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("label") / "colors.csv"
    filler = [
        "the",
        "a",
        "my",
        "old",
        "new",
        "small",
        "large",
        "round",
        "heavy",
        "Café",
        "box",
        "cup",
        "hat",
        "bag",
        "car",
    ]
    texts = [f"{' '.join(rng.choice(filler, 6))} is {label}" for label in TRUTH]
    pd.DataFrame({"text": texts}).to_csv(path, index=False)
    flags = ["--classes", "red,green", "--max-error", 0.1]
    with serving(path, *flags) as server:
        while not (card := server.view()["card"])["is_blind"]:
            server.act("label", row=card["row"], label=TRUTH[card["row"]])
        yield server, texts, card["row"]


def test_only_the_printed_address_is_served(photos):
    server, _ = photos
    address, view = urlsplit(server.address), json.dumps({"action": "view"})
    assert address.hostname == "127.0.0.1"
    page = server.request("")[0]
    assert page.status == 200
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert server.request("api", view, {"Origin": f"http://{address.netloc}"})[0].status == 200
    for path, body, headers in [
        ("/", None, {}),
        ("/api", view, {}),
        (address.path[:-2] + "/image/0?column=image", None, {}),
        ("", None, {"Host": f"example.test:{address.port}"}),
        ("api", view, {"Origin": "http://example.test"}),
        ("api", view, {"Origin": "null"}),
    ]:
        assert server.request(path, body, headers)[0].status == 403
    for path in ("static/../_server.py", "image/24?column=image", "image/0?column=label"):
        assert server.request(path)[0].status == 404


def test_the_browser_gets_an_address_that_works_once(photos):
    server, root = photos
    record, token_path = root / "arguments", urlsplit(server.address).path
    for _ in range(200):
        time.sleep(0 if record.exists() and record.read_text() else 0.05)
    assert token_path.strip("/") not in record.read_text()
    path = urlsplit(record.read_text()).path
    assert server.request(path)[0].headers["Location"] == token_path
    assert server.request(path)[0].status == 403


def test_scripts_are_javascript_whatever_the_system_says(monkeypatch):
    from csfm.page._server import make_app

    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    static = make_app(None, "token").routes[0].routes[1].endpoint
    for path in STATIC.glob("*.js"):
        request = type("Request", (), {"path_params": {"name": path.name}})
        assert static(request).media_type == "text/javascript"


def test_a_long_request_is_refused_even_in_chunks(photos):
    server, _ = photos
    body = json.dumps({"action": "view", "padding": "x" * 70_000})
    assert server.request("api", body)[0].status == 413
    headers = {"Content-Length": "5", "Transfer-Encoding": "chunked"}
    chunked = f"{len(body):x}\r\n{body}\r\n0\r\n\r\n"
    assert server.request("api", chunked, headers)[0].status in (400, 413)


@pytest.mark.parametrize(
    "fields",
    [
        {"action": "label", "row": 24, "label": "red"},
        {"action": "label", "row": "1", "label": "red"},
        {"action": "label", "row": 1, "label": "blue"},
        {"action": "label", "row": 1, "label": ["red"]},
        {"action": "label", "row": 1, "label": "red", "view": {"row": -1}},
        {"action": "bulk", "rows": [1, 24], "label": "red", "wrong": []},
        {"action": "add_class", "name": " "},
        {"action": "add_class", "name": "\ud800"},
        {"action": "rename", "name": "red", "new": "N/A"},
        {"action": "view", "view": {"screen": "many", "words": 3}},
        {"action": "goal", "goal": {"kind": "finish", "max_error": 5.0, "delta": 0.1}},
        {"action": "goal", "goal": {"kind": "finish", "max_error": "a", "delta": None}},
        {"action": "dance"},
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(photos, fields):
    server, _ = photos
    before = server.act("view")
    assert server.act(status=400, **fields)["refusal"]
    after = server.act("view")
    assert (after["classes"], after["goal"]) == (before["classes"], before["goal"])


def test_an_export_replaces_no_file(photos):
    server, root = photos
    counts = {known["name"]: known["count"] for known in server.view()["classes"]}
    assert counts == {"red": 1, "green": 0}
    assert "another class" in server.act("export", 400)["refusal"]
    for _ in range(6):
        row = server.view()["card"]["row"]
        pixels = np.asarray(Image.open(io.BytesIO(server.request(f"image/{row}?column=image")[1])))
        server.act("label", row=row, label=TRUTH[pixels.mean((0, 1)).argmax()])
    (root / "photos.labeled.csv").write_text("reviewed by hand")
    assert server.act("export")["exported"] == str(root / "photos.labeled-2.csv")
    assert (root / "photos.labeled.csv").read_text() == "reviewed by hand"
    assert server.request("download/labeled")[1] == (root / "photos.labeled-2.csv").read_bytes()
    out = pd.read_csv(root / "photos.labeled-2.csv")
    assert list(out["final_label"]) == [TRUTH[int(name[-6:-4])] for name in out["image"]]
    assert (out["label_source"] == "given").sum() == 7


def test_a_blind_row_has_no_hint_and_takes_no_bulk_answer(colors):
    server, texts, blind = colors
    for screen in ("label", "row", "history", "doubtful"):
        card = server.view(screen=screen, row=blind)["card"]
        assert (card["guess"], card["words"], card["reasons"]) == (None, [], [])
    found = server.view(screen="many", words=f'"{texts[blind]}"')["many"]["rows"]
    assert blind not in [item["row"] for item in found]

    listed = server.view(screen="many", guess=TRUTH[blind])
    rows = [item["row"] for item in listed["many"]["rows"]]
    assert {TRUTH[row] for row in rows} == {TRUTH[blind]}
    reply = server.act("bulk", rows=[blind, *rows[1:]], label=TRUTH[blind], wrong=rows[:1])
    assert (reply["n_taken"], reply["n_withheld"]) == (len(rows) - 1, 1)
    assert reply["card"]["row"] == rows[0]
    assert server.view(row=blind)["card"]["label"] is None
    assert server.act("undo")["n_labeled"] == listed["n_labeled"]


def test_a_search_needs_every_word_in_any_case_and_form(colors):
    server, texts, _ = colors
    rows, start = [], 0
    while True:
        found = server.view(screen="many", words='CAFE\u0301 "is red"', start=start)["many"]
        rows += [item["row"] for item in found["rows"]]
        if (start := start + found["size"]) >= found["n_found"]:
            break
    expected = {row for row, text in enumerate(texts) if "Café" in text and "is red" in text}
    cards = [server.act("view", view={"screen": "row", "row": row})["card"] for row in expected]
    assert rows == sorted(c["row"] for c in cards if c["label"] is None and not c["is_blind"])
    assert rows
