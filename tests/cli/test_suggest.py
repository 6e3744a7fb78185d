"""`csfm suggest`, from a file with no labels to accepted rows, and `csfm fit` on its answers."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

SHEET, STORE = Path("rows.to-label.csv"), Path("rows.csv.csfm-project")


@pytest.fixture
def rows():
    codes = np.arange(400) % 2
    x, y = np.random.default_rng(0).normal(6 * codes, size=(2, 400)).round(2)
    frame = pd.DataFrame({"id": [f"a{row}" for row in range(400)], "x": x, "y": y, "class": ""})
    frame.to_csv("rows.csv", index=False)
    return frame


def truth_of(ids):
    return [["low", "high"][int(name[1:]) % 2] for name in ids]


@pytest.fixture
def fill(cells):
    def fill_sheet(path=SHEET, column="class", change=lambda sheet: sheet):
        sheet = cells(path)
        sheet[column] = truth_of(sheet["id"])
        change(sheet).to_csv(path, index=False)
        return sheet

    return fill_sheet


def test_from_no_labels_to_accepted_rows(run, rows, fill, cells):
    before = Path("rows.csv").read_bytes()
    error = run("fit rows.csv", 1).err
    assert error.index("csfm suggest") < error.index("--target")
    assert "No row is labeled yet" in run("suggest rows.csv -n 10").out
    given = list(fill(change=lambda sheet: sheet.sort_values("x"))["id"])
    assert "Merged          10 answers" in run("suggest rows.csv -n 10").out
    given += list(fill()["id"])
    assert "150 rows of the audit" in run("suggest rows.csv --audit 150").out
    given += list(fill()["id"])
    report = json.loads(run("suggest rows.csv --audit 150 --json").out)
    assert (report["accepted"], sum(report["classes"].values())) == (230, 20)

    run("fit rows.csv --out out.csv --final --probabilities")
    out = cells("out.csv")
    added = ["final_label", "label_source", "probability_of_high", "probability_of_low"]
    assert list(out) == [*rows, "predicted", "confidence", *added]
    assert list(out["final_label"]) == truth_of(out["id"])
    assert list(out["label_source"]) == ["given" if i in given else "accepted" for i in out["id"]]
    assert np.allclose(out[added[2:]].astype(float).sum(axis=1), 1, atol=2e-4)
    assert Path("rows.csv").read_bytes() == before


def test_fit_reads_a_filled_sheet_and_writes_nothing_to_it(run, rows, fill):
    run("suggest rows.csv --out todo.csv")
    fill("todo.csv")
    before = STORE.read_bytes()
    assert json.loads(run("fit rows.csv --json").out)["labeled"] == 20
    assert STORE.read_bytes() == before
    assert json.loads(run("suggest rows.csv --json").out)["out"] == "todo.csv"


def test_a_file_with_no_column_of_labels(run, rows, fill):
    rows.drop(columns="class").to_csv("rows.csv", index=False)
    assert "taken as a feature" in run("suggest rows.csv").err
    fill(column="label")
    report = json.loads(run("fit rows.csv --json").out)
    assert (list(report["columns"]), report["labeled"]) == (["x", "y"], 20)


def test_blanks_come_back_and_skips_do_not_and_spellings_are_one(run, rows, cells):
    run("suggest rows.csv -n 5")
    sheet = cells(SHEET).assign(**{"class": ["?", "Low", " low ", "=high", ""]})
    sheet.to_csv(SHEET, index=False, sep=";", encoding="utf-8-sig")
    report = json.loads(run("suggest rows.csv -n 400 --json").out)
    assert report["classes"] == {"Low": 2, "=high": 1}
    assert set(rows["id"]) - set(cells(SHEET)["id"]) == set(sheet["id"][:4])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.drop(columns="csfm_row"), "not a sheet"),
        (lambda sheet: sheet.assign(csfm_row="r1-000000"), "names no row"),
        (lambda sheet: sheet.assign(csfm_row=sheet["csfm_row"][0]), "second, different label"),
    ],
)
def test_a_sheet_that_cannot_be_merged_is_not_replaced(run, rows, fill, change, message):
    run("suggest rows.csv")
    fill(change=change)
    before = SHEET.read_bytes()
    assert message in run("suggest rows.csv", 1).err
    assert SHEET.read_bytes() == before


def test_no_other_file_is_written_over(run, rows):
    before = Path("table.csv").read_bytes()
    assert "is an input" in run("suggest rows.csv --out rows.csv", 1).err
    assert "not a sheet" in run("suggest rows.csv --out table.csv", 1).err
    assert Path("table.csv").read_bytes() == before


def test_formulas_in_the_data_stay_text_in_the_sheet(run, rows, cells):
    rows.assign(id="=1+" + rows["id"]).to_csv("rows.csv", index=False)
    run("suggest rows.csv")
    assert cells(SHEET)["id"].str.startswith("'=1+").all()
    run("suggest rows.csv --out todo.xlsx")
    workbook = openpyxl.load_workbook("todo.xlsx")
    for _, name, *_, label in workbook.active.iter_rows(min_row=2):
        assert name.data_type == "s"
        label.value = int(name.value[4:]) % 2
    workbook.save("todo.xlsx")
    assert sorted(json.loads(run("suggest rows.csv --json").out)["classes"]) == ["0", "1"]


@pytest.mark.parametrize("name", ["counts.svm", "letters.fasta", "table.csv"])
def test_the_labels_of_a_file_are_the_start(run, name):
    report = json.loads(run(f"suggest {name} -n 3 --json").out)
    assert report["classes"] == {"high": 12, "low": 12}
    assert [row["index"] >= 24 for row in report["label_next"]] == [True] * 3


def test_fit_takes_shares_and_weights(run, rows):
    rows["x"] = np.linspace(0, 1, 400)
    rows.loc[::10, "class"] = np.where(rows["x"][::10] > 0.5, "high", "low")
    rows.drop(columns="y").to_csv("rows.csv", index=False)

    def n_high(flags):
        return json.loads(run(f"fit rows.csv --json {flags}").out)["predicted"]["high"]

    plain = n_high("")
    assert n_high("--class-shares high=0.3,low=0.7") < plain < n_high("--class-weights high=1000")
    assert "is not one of the classes" in run("fit rows.csv --class-weights hihg=2", 1).err
    assert "add up to 1" in run("fit rows.csv --class-shares high=0.3,low=0.3", 1).err


def test_a_last_column_with_a_few_gaps_is_a_feature(run, rows):
    rows.assign(**{"class": ["", *truth_of(rows["id"])[1:]]}).to_csv("rows.csv", index=False)
    printed = run("suggest rows.csv --json")
    assert "--target" in printed.err
    assert json.loads(printed.out)["classes"] == {}


def test_fit_warns_when_the_last_column_has_no_gap(run, rows):
    rows.assign(**{"class": truth_of(rows["id"])}).to_csv("rows.csv", index=False)
    assert "csfm suggest" in run("fit rows.csv").err
    assert run("fit rows.csv --target class").err == ""
