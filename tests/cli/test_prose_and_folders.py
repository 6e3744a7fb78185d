import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from PIL import Image
from samples import tickets
from sklearn.datasets import load_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import csfm

TEXTS = tickets(90)[0]


@pytest.fixture
def table(truth):
    frame = pd.read_csv("table.csv").assign(note=TEXTS)
    frame["day"] = [f"{1 + row % 28}.1.{2020 + 3 * (row % 2)}" for row in range(90)]
    frame.to_csv("mixed.csv", index=False)
    return frame


@pytest.mark.parametrize("method", ["auto", "margin", "sfm"])
def test_python_takes_the_commands_model_and_the_raw_frame(run, cells, table, truth, method):
    line = f"fit mixed.csv --target class --method {method} --out out.csv --save m.csfm --json"
    report = json.loads(run(line).out)
    assert (report["columns"]["note"], report["columns"]["day"]) == ("prose", "date")
    assert "--text-model" in report["advice"][0]
    found = csfm.load("m.csfm").predict_proba(table).max(axis=1)
    np.testing.assert_allclose(found, cells("out.csv")["confidence"].astype(float), atol=1e-4)
    assert np.mean(cells("out.csv")["predicted"] == truth) > 0.95


@pytest.mark.filterwarnings("ignore:Column 'id'")
@pytest.mark.parametrize("form", ["frame", "array", "list", "scaled", "counts", "sequences"])
def test_the_command_takes_a_model_from_python(run, cells, table, form):
    y = np.where(np.arange(90) < 24, np.arange(90) % 2, -1)
    model, X = csfm.AutoClassifier(random_state=0), table.drop(columns="class")
    X["flag"], file = X["y"] > 0, "new.csv"
    X = {"array": X[["x", "town"]], "list": X[["note"]], "scaled": X[["y"]]}.get(form, X)
    X.to_csv(file, index=False)
    if form in ("array", "list"):
        X = X.to_numpy() if form == "array" else TEXTS
    elif form == "scaled":
        model = make_pipeline(StandardScaler(), csfm.SFMClassifier(random_state=0))
    elif form == "counts":
        rows = [line.split(" ", 1)[1] for line in Path("counts.svm").read_text().splitlines()]
        Path(file := "new.svm").write_text("".join(f"0 {row}\n" for row in rows))
        X = sp.csr_array(load_svmlight_file(file)[0])
    elif form == "sequences":
        X = Path(file := "letters.fasta").read_text().split()[1::2]
    csfm.save(model.fit(X, y), "model.csfm")
    run(f"predict model.csfm {file} --out out.csv")
    assert cells("out.csv")["predicted"].tolist() == model.predict(X).astype(str).tolist()
    found = cells("out.csv")["confidence"].astype(float)
    np.testing.assert_allclose(found, model.predict_proba(X).max(axis=1), atol=1e-4)


def test_a_model_that_is_no_classifier_is_refused(run):
    csfm.save(csfm.TableEncoder().fit([[1.0], [2.0]]), "model.csfm")
    assert "holds a TableEncoder" in run("predict model.csfm table.csv", status=1).err


def test_predict_names_the_columns_that_moved(run, table):
    run("fit table.csv --save model.csfm")
    assert run("predict model.csfm table.csv").err == ""
    table.assign(y=table["y"] * 100).to_csv("new.csv", index=False)
    assert "far from those of the fit in the column 'y'." in run("predict model.csfm new.csv").err


def test_text_still_means_categories(run, table):
    report = json.loads(run("fit mixed.csv --target class --text note --prose town --json").out)
    assert (report["columns"]["note"], report["columns"]["town"]) == ("text", "prose")


def place(row, truth, extension):
    path = Path("files", truth[row] if row < 8 else "", f"{row:02}.{extension}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def test_a_folder_of_texts(run, cells, truth):
    for row, text in enumerate(TEXTS):
        place(row, truth, "txt").write_text(text, "utf-16" if row == 9 else "utf-8")
    Path("files/bad.txt").write_bytes(b"caf\xe9 au lait")
    Path("files/.DS_Store").touch()
    printed = run("fit files --out out.csv --save model.csfm")
    assert "bad.txt cannot be read" in printed.err
    assert "90: 8 labeled" in printed.out
    out = cells("out.csv")
    assert out["predicted"].tolist() == [truth[int(Path(name).stem)] for name in out["file"]]
    assert run("predict model.csfm files").out == Path("out.csv").read_text()


def test_a_folder_of_images_and_a_column_of_their_paths(run, cells, truth):
    rng = np.random.default_rng(0)
    for row in range(30):
        pixels = np.arange(32) % 8 * 25 + rng.integers(40, size=(32, 32), dtype=np.uint8)
        Image.fromarray(np.uint8(pixels.T if row % 2 else pixels)).save(place(row, truth, "PNG"))
    Path("files/broken.jpg").write_text("not a picture")
    Path("files/notes.md").touch()
    printed = run("fit files --out out.csv --save model.csfm")
    assert "broken.jpg cannot be read" in printed.err
    assert "notes.md" in printed.err
    assert "--image-model" in printed.out
    out = cells("out.csv")
    assert out["predicted"].tolist() == [truth[int(Path(name).stem)] for name in out["image"]]

    paths = out["image"].str.removeprefix("files/")
    pd.DataFrame({"photo": paths, "label": out["label"]}).to_csv("files/list.csv", index=False)
    run("fit files/list.csv --out again.csv")
    assert cells("again.csv")["confidence"].tolist() == out["confidence"].tolist()
    assert "no image, no .txt" in run(f"fit {Path('none').mkdir() or 'none'}", status=1).err
