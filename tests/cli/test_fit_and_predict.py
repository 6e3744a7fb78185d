import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import csfm
from csfm.certificates._fitting import final_step
from csfm.io import _source as source


@pytest.mark.parametrize("method", ["auto", "sfm", "margin"])
@pytest.mark.parametrize(
    ("file", "generative"),
    [("table.csv", "GMMEnsemble"), ("counts.svm", "LDA"), ("letters.fasta", "HMM")],
)
def test_fit_labels_the_rest_and_predict_agrees(run, cells, truth, file, generative, method):
    run(f"fit {file} --method {method} --out fit.csv --save model.csfm")
    assert cells("fit.csv")["predicted"].tolist() == truth
    assert cells("fit.csv")["confidence"].astype(float).between(0.5, 1).all()
    assert run(f"predict model.csfm {file}").out == Path("fit.csv").read_text("utf-8")
    if method == "sfm":
        assert type(final_step(csfm.load("model.csfm")).model_).__name__ == generative


def test_the_report(run):
    report = json.loads(run("fit table.csv --json").out)
    expected = {
        "rows": 90,
        "labeled": 24,
        "unlabeled_by": {"": 66},
        "classes": {"high": 12, "low": 12},
        "columns": {"x": "number", "town": "text", "y": "number"},
        "left_out": {"id": "an identifier"},
        "missing_cells": 1,
        "predicted": {"high": 33, "low": 33},
        "unlabeled_effect": {"compared": 66, "changed": 0},
        "disputed": [],
        "warnings": [],
    }
    assert {key: report[key] for key in expected} == expected
    assert len(report["label_next"]) == 10
    text = " ".join(run("fit table.csv").out.split())
    for row in report["label_next"]:
        assert row["index"] >= 24
        assert (row["place"], row["id"]) == (f"line {row['index'] + 2}", f"{7 * row['index']:05}")
        assert f"{row['place']} ({row['id']})" in text
    assert "90: 24 labeled, 66 unlabeled (66 empty)" in text
    assert "Left out id (an identifier)" in text


def test_a_wrong_label_is_pointed_out(run, cells):
    table = cells("table.csv")
    table.loc[4, "class"] = "high"
    table.to_csv("table.csv", index=False)
    report = json.loads(run("fit table.csv --method margin --json").out)
    assert [row["place"] for row in report["disputed"]] == ["line 6"]


def test_the_change_is_counted_against_the_labels_alone(run, cells):
    rows = np.random.default_rng(1).normal(size=(200, 4))
    y = np.where(np.arange(200) < 8, np.arange(200) % 2, -1)
    np.savez("noise.npz", X=rows, y=y)
    np.savez("few.npz", X=rows[:8], y=y[:8])
    report = json.loads(run("fit noise.npz --out all.csv --json").out)
    run("fit few.npz --save few.csfm")
    run("predict few.csfm noise.npz --out few.csv")
    changed = (cells("all.csv")["predicted"] != cells("few.csv")["predicted"])[8:].sum()
    assert report["unlabeled_effect"] == {"compared": 192, "changed": changed}
    assert changed > 0


def test_an_output_can_be_fitted_again(run, cells):
    run("fit table.csv --out one.csv")
    run("fit one.csv --out two.csv")
    one, two = cells("one.csv"), cells("two.csv")
    assert two[list(one)].equals(one)
    assert two["confidence_2"].tolist() == one["confidence"].tolist()


@pytest.fixture
def fitted(run, cells):
    run("fit table.csv --out fit.csv --save model.csfm")
    return cells("fit.csv")


def test_predict_matches_columns_by_name_in_any_dialect(run, cells, fitted):
    new = fitted[["y", "town", "x"]].assign(note="a;b").rename(columns={"x": " X "})
    Path("new.csv").write_text(new.to_csv(index=False, sep=";").replace(".", ","), "utf-8")
    run("predict model.csfm new.csv --out out.csv")
    found = cells("out.csv", sep=";")["confidence"].str.replace(",", ".")
    assert found.tolist() == fitted["confidence"].tolist()


def test_one_row_is_read_as_the_whole_file_would_be(run):
    Path("many.csv").write_text("x;class\n0,5;a\n1,5;a\n1200,5;b\n1300,5;b\n")
    Path("one.csv").write_text("x;note\n1,250;\n")
    run("fit many.csv --method margin --save model.csfm")
    assert run("predict model.csfm one.csv").out.splitlines()[1].startswith("1,250;;a;")
    Path("one.csv").write_text("x\n1250\n")
    assert run("predict model.csfm one.csv").out.splitlines()[1].startswith("1250,b,")


@pytest.mark.parametrize("out", ["out.csv.gz", "out.parquet", "out.xlsx"])
def test_batches_do_not_change_the_result(run, cells, fitted, monkeypatch, out):
    monkeypatch.setattr(source, "BATCH_ROWS", 7)
    run(f"predict model.csfm table.csv --out {out}")
    run(f"predict model.csfm {out} --out back.csv")
    back = cells("back.csv")
    assert back[list(fitted)[:-1]].equals(fitted.iloc[:, :-1])
    assert back["confidence_2"].tolist() == fitted["confidence"].tolist()


def test_predict_streams_and_a_late_fault_leaves_the_old_output(run, fitted, monkeypatch, folder):
    monkeypatch.setattr(source, "BATCH_ROWS", 10)
    Path("bad.csv").write_bytes(Path("table.csv").read_bytes() + b"1,oops,Bern,0.5,\n")
    printed = run("predict model.csfm bad.csv", status=1)
    assert len(printed.out.splitlines()) == 91
    assert "line 92 has 'oops'" in printed.err
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for out in ("fit.csv", "new.xlsx", "new.parquet"):
        run(f"predict model.csfm bad.csv --out {out}", status=1)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_predict_says_what_the_model_never_saw(run, fitted):
    fitted.replace("Bern", "Bonn").to_csv("new.csv", index=False)
    assert "such as 'bonn'" in run("predict model.csfm new.csv").err
    run("fit counts.svm --save counts.csfm")
    Path("new.svm").write_text("1:5 3:4\n1:5 3:4 99:7\n")
    printed = run("predict counts.csfm new.svm")
    assert "indices from 1 to 20" in printed.err
    assert len({line.split(",", 2)[2] for line in printed.out.splitlines()[1:]}) == 1


def test_predict_says_when_the_new_file_is_of_another_sort(run, fitted):
    fitted.assign(x="", y=fitted["y"] + "%").to_csv("new.csv", index=False)
    printed = run("predict model.csfm new.csv").err
    assert "'x' is empty" in printed
    assert "'y' has percent signs in only one" in printed
    run("fit letters.fasta --save letters.csfm")
    Path("protein.fa").write_text(">p\nMKVLAAGIW\n")
    assert "not among the model's, ACGT" in run("predict letters.csfm protein.fa").err


def test_columns_without_names_must_be_as_many(run):
    rows = np.column_stack([np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 2])
    for name, array in {"rows": rows, "bare": rows[:, :3], "wide": np.tile(rows, 2)}.items():
        np.save(f"{name}.npy", array)
    run("fit rows.npy --save model.csfm")
    assert len(run("predict model.csfm bare.npy").out.splitlines()) == 21
    assert "this one has 8" in run("predict model.csfm wide.npy", status=1).err


def test_version_2_of_the_metadata(run):
    run("fit table.csv --missing=- --save model.csfm")
    model, metadata = csfm.load("model.csfm", return_metadata=True)
    fields = {
        "version": 2,
        "kind": "table",
        "columns": {"x": "number", "town": "text", "y": "number"},
        "categories": {},
        "missing": ["-"],
        "decimal": ".",
        "widths": [],
        "indices": [0, 0],
        "percentages": [],
        "alphabet": "",
        "integer_labels": False,
    }
    assert metadata == {"command_line": fields | {"separator": None}}
    for other, message in [
        ({"command_line": fields | {"version": 3}}, "newer csfm"),
        ({"command_line": fields | {"columns": {"x": 3}}}, "damaged"),
    ]:
        csfm.save(model, "other.csfm", metadata=other)
        assert message in run("predict other.csfm table.csv", status=1).err


def test_a_saved_model_predicts_several_labels_a_row(run, cells, truth):
    table, sets = cells("table.csv"), [{"low": "a;b", "high": "c"}[name] for name in truth]
    table.assign(**{"class": sets[:24] + [""] * 66}).to_csv("table.csv", index=False)
    run("fit table.csv --multi-label ';' --save model.csfm")
    run("predict model.csfm table.csv --out out.csv")
    assert cells("out.csv").iloc[:, -2].tolist() == sets
    csfm.save(csfm.load("model.csfm"), "plain.csfm")
    run("predict plain.csfm table.csv --out out.csv")
    assert cells("out.csv").iloc[:, -2].tolist() == [text.replace(";", "|") for text in sets]


def test_a_model_from_python_is_given_its_column_of_guesses(run, cells, truth):
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=90), "llm": truth})
    X.to_csv("rows.csv", index=False)
    csfm.save(csfm.AutoClassifier(guesses="llm").fit(X, truth[:24] + [None] * 66), "model.csfm")
    assert run("predict model.csfm rows.csv --out out.csv").err == ""
    assert cells("out.csv").iloc[:, -2].tolist() == truth
