"""A project through the commands: changing files, several people, classes, and old journals."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from csfm.cli import _suggest

SHEET = Path("rows.to-label.csv")
JOURNALS = Path(__file__).parent / "permanent/journal-1"


@pytest.fixture
def rows():
    x, y = np.random.default_rng(0).normal(6 * (np.arange(300) % 2), size=(2, 300)).round(3)
    frame = pd.DataFrame({"id": [f"a{row}" for row in range(300)], "x": x, "y": y, "class": ""})
    frame.to_csv("rows.csv", index=False)
    return frame


def truth_of(ids):
    return [["low", "high"][int(name[1:]) % 2] for name in ids]


@pytest.fixture
def fill(cells):
    def fill_sheet(path=SHEET, **answers):
        sheet = cells(path)
        sheet["class"] = [
            answers.get(i, t) for i, t in zip(sheet["id"], truth_of(sheet["id"]), strict=True)
        ]
        sheet.to_csv(path, index=False)
        return sheet["id"].tolist()

    return fill_sheet


@pytest.fixture
def given(run, cells):
    def read_given(name="rows.csv"):
        run(f"fit {name} --final --out out.csv")
        out = cells("out.csv").query("label_source == 'given'")
        return dict(zip(out["id"], out["final_label"], strict=True))

    return read_given


def test_the_default_goal_ends_in_a_statement_and_a_report(run, rows, fill, cells):
    while not json.loads(run("suggest rows.csv --json").out)["done"]:
        fill()
    assert "at most 15 of them" in " ".join(run("fit rows.csv --final --out out.csv").out.split())
    out = cells("out.csv")
    assert set(out["label_source"]) == {"given", "accepted"}
    assert out["final_label"].tolist() == truth_of(out["id"])
    run("report rows.csv")
    assert "at most 15 of them" in Path("rows.report.html").read_text("utf-8")
    assert json.loads(run("report rows.csv --json").out)["is_done"]
    Path("rows.report.html").write_text("mine")
    assert "left as it is" in run("report rows.csv", 1).err
    assert not json.loads(run("suggest rows.csv --max-error 0.01 --json").out)["done"]


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.parquet"])
def test_a_sheet_that_is_out_follows_the_rows_into_another_file(run, rows, fill, given, name):
    run("suggest rows.csv --ignore y --delimiter ,")
    asked = fill()
    new = pd.DataFrame({"id": ["a300"], "x": [0.1], "y": [0.2], "class": ""})
    changed = pd.concat([new, rows.sort_values("x")]).assign(note="")
    getattr(changed, {"csv": "to_csv", "xlsx": "to_excel"}.get(name[5:], "to_parquet"))(
        name, index=False
    )
    assert given(name) == dict(zip(asked, truth_of(asked), strict=True))
    assert "y" in json.loads(run(f"fit {name} --json").out)["left_out"]
    assert "1 new, 0 gone, and 0 edited" in run(f"suggest {name}").err
    assert run(f"suggest {name}").err == ""


def test_answers_for_rows_that_are_away_return_with_them(run, rows, fill, given):
    run("suggest rows.csv")
    asked = fill()
    rows[~rows["id"].isin(asked[:3])].to_csv("rows.csv", index=False)
    assert "3 rows that are not in the data" in run("suggest rows.csv").err
    rows.to_csv("rows.csv", index=False)
    assert given().keys() == set(asked)


def test_two_authors_and_a_conflict(run, rows, fill, given, cells):
    run("suggest rows.csv --author north")
    run("suggest rows.csv --author south --overlap 0.1")
    north = fill("rows.north.to-label.csv")
    shared = sorted(set(north) & set(cells("rows.south.to-label.csv")["id"]))
    south = fill("rows.south.to-label.csv", **{shared[0]: "neither"})
    assert len(shared) == 2
    assert given().keys() == {*north, *south} - {shared[0]}
    assert "authors disagree" in run("suggest rows.csv --author north").out
    assert "south said neither" in cells("rows.north.to-label.csv")["csfm_note"][0]
    fill("rows.north.to-label.csv")
    assert given()[shared[0]] == truth_of(shared)[0]


def test_a_slip_is_asked_about_and_is_a_class_if_typed_again(run, rows, fill, given, cells):
    run("suggest rows.csv")
    slip, meant, listed = cells(SHEET)["id"][:3]
    fill(**{slip: "hihg", meant: "highs", listed: "low; high"})
    assert set(json.loads(run("suggest rows.csv --json").out)["classes"]) == {"low", "high"}
    assert cells(SHEET)["id"][:3].tolist() == [slip, meant, listed]
    fill(**{meant: "highs"})
    assert (given()[slip], given()[meant]) == (truth_of([slip])[0], "highs")


def test_a_renaming_costs_an_audit_nothing_and_a_sheet_may_use_the_old_name(run, rows, fill, given):
    for flags in ("", "--audit 120 --max-error 0.1"):
        run(f"suggest rows.csv {flags}")
        fill()
    before = json.loads(run("suggest rows.csv --json").out)["accepted"]
    assert "tall" in run("classes rows.csv --rename high=tall --add 'odd=neither one'").out
    assert json.loads(run("suggest rows.csv --json").out)["accepted"] == before > 100
    fill()
    assert set(given().values()) == {"low", "tall"}
    assert "OLD=NEW" in run("classes rows.csv --rename middle=tall", 1).err
    assert "asked first" in run("classes rows.csv --split tall").out


@pytest.mark.parametrize(
    "change",
    [
        lambda sheet: sheet.assign(notes="typed"),
        lambda sheet: sheet.assign(x="typed"),
        lambda sheet: pd.concat([sheet, pd.DataFrame({"y": ["typed"]})]),
    ],
)
def test_whatever_else_was_typed_is_kept(run, rows, fill, cells, change):
    run("suggest rows.csv")
    fill()
    change(cells(SHEET)).rename(columns=str.upper).to_csv(SHEET, index=False)
    before = SHEET.read_bytes()
    assert json.loads(run("suggest rows.csv --json").out)["merged"] == 20
    assert Path("rows.to-label.kept-1.csv").read_bytes() == before


def test_answers_on_a_second_tab_are_merged(run, rows):
    run("suggest rows.csv --out todo.xlsx")
    workbook = openpyxl.load_workbook("todo.xlsx")
    for _, name, *_, label in workbook.copy_worksheet(workbook.active).iter_rows(min_row=2):
        label.value = truth_of([name.value])[0]
    workbook.save("todo.xlsx")
    assert json.loads(run("suggest rows.csv --json").out)["merged"] == 20
    assert not Path("todo.kept-1.xlsx").exists()


def test_a_sheet_that_is_saved_during_the_fit_is_merged(run, rows, fill, given, monkeypatch):
    run("suggest rows.csv")
    asked = []
    monkeypatch.setattr(_suggest, "_set_audit", lambda *_: asked.extend(fill()))
    run("suggest rows.csv")
    assert given().keys() == set(asked)


def test_a_search_and_several_labels_a_row(run, rows, fill, cells, given):
    run("suggest rows.csv --multi-label ';' --find high")
    both, neither = cells(SHEET)["id"][:2]
    fill(**{both: "Low; high", neither: "none"})
    assert "rows are found" in run("suggest rows.csv").out
    assert (given()[both], given()[neither]) == ("high;low", "none")


def test_the_answers_are_not_mixed_with_another_columns_labels(run, rows, fill):
    rows.assign(mood=["glad", "sad"] + [""] * 298).to_csv("rows.csv", index=False)
    run("suggest rows.csv --target class")
    fill()
    run("suggest rows.csv")
    assert "--store" in run("fit rows.csv --target mood", 1).err


@pytest.mark.parametrize("name", ["table.csv", "book.xlsx", "rated.csv", "photos"])
def test_a_released_journal_migrates_whole_and_is_left_as_it_was(run, cells, name):
    shutil.copytree(JOURNALS, ".", dirs_exist_ok=True)
    expected = json.loads(Path(f"{name}.expected.json").read_text())
    for _ in range(2):  # from the journal, and then from the store
        run(f"fit {name} --final --out out.csv")
        out = cells("out.csv").rename(index=str)
        found = {s: out["final_label"][out["label_source"] == s].to_dict() for s in expected}
        assert found == expected
        run(f"suggest {name}")
    journal = f"{name}.csfm-journal"
    assert Path(journal).read_bytes() == (JOURNALS / journal).read_bytes()


def test_a_journal_is_not_given_to_rows_that_have_moved(run):
    shutil.copytree(JOURNALS, ".", dirs_exist_ok=True)
    header, *lines = Path("table.csv").read_bytes().splitlines(keepends=True)
    Path("table.csv").write_bytes(b"".join([header, *lines[::-1]]))
    assert "by position" in run("suggest table.csv", 1).err
    Path("table.csv").write_bytes(b"".join([header, *lines, lines[0]]))
    assert "1 new" in run("suggest table.csv").err


def test_a_stored_project_keeps_its_answers_and_its_proof(run, cells):
    """The rows are from the UCI Wine set (Aeberhard and Forina, 1991)."""
    shutil.copytree(JOURNALS.with_name("project-1"), ".", dirs_exist_ok=True)
    run("fit wines.csv --final --out out.csv")
    columns = ["final_label", "label_source"]
    assert cells("out.csv")[columns].equals(cells("expected.csv"))
    assert json.loads(run("report wines.csv --json").out)["is_done"]
