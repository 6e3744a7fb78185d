"""Answers follow their rows, and never pass to another."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from csfm.project import Project, Table, hash_cells


def frame(n=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"t{row}" for row in range(n)],
            "x": rng.normal(size=n),
            "town": rng.choice(["Bern", "=Orléans", None], n),
            "day": pd.date_range("2020-01-01", periods=n),
            "paid": rng.random(n) < 0.5,
        }
    )


def table(rows, ids="none", **more):
    columns = {name: rows[name] for name in rows}
    names = None if ids == "none" else rows["id"]
    return Table(len(rows), columns, names, ids == "given", unused=["id"], **more)


def labeled(rows, ids="none", **more):
    """Each row's answer is its first position."""
    project = Project()
    project.attach(table(rows, ids, **more))
    project.add("answer", "north", rows=list(range(len(rows))), labels=list(range(len(rows))))
    return project


def labels(project, rows, ids="none", **more):
    project.attach(table(rows, ids, **more))
    answers = project.answers()
    return answers.names(answers.codes).tolist()


def through_csv(rows, **options):
    text = rows.to_csv(index=False, **options)
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("ids", ["none", "found", "given"])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.sort_values("x"),
        lambda rows: rows.iloc[3:].iloc[::-1, ::-1],
        lambda rows: rows.assign(more=np.arange(40) % 3).iloc[::-1],
        lambda rows: rows.rename(columns={"x": "width"}),
        lambda rows: through_csv(rows, float_format="%.15g", na_rep="N/A"),
        lambda rows: through_csv(rows, date_format="%Y-%m-%dT%H:%M:%S"),
    ],
)
def test_answers_follow_their_rows(ids, change):
    project, changed = labeled(frame(), ids), change(frame())
    assert labels(project, changed, ids) == changed.index.tolist()
    assert (len(project.changes.new), len(project.changes.edited)) == (0, 0)
    assert labels(project, frame(), ids) == list(range(40))


@pytest.mark.parametrize("ids", ["none", "found", "given"])
def test_new_gone_and_edited_rows_are_counted(ids):
    project, rows = labeled(frame(), ids), frame(43).drop([0, 1])
    rows.loc[:39] = frame().drop([0, 1])
    rows.loc[7, "x"] = 99
    kept = None if ids == "none" else 7
    assert labels(project, rows, ids) == [*range(2, 7), kept, *range(8, 40), None, None, None]
    found = len(project.changes.new), project.changes.n_gone, project.changes.edited.tolist()
    assert found == ((4, 3, []) if ids == "none" else (3, 2, [5]))


@pytest.mark.parametrize("ids", ["found", "given"])
def test_ids_that_were_numbered_anew_take_no_answer_with_them(ids):
    project, rows = labeled(frame(), ids), frame()
    moved = pd.concat([rows.iloc[1:], rows.iloc[:1].assign(x=99)]).assign(id=rows["id"].to_numpy())
    assert labels(project, moved, ids) == [*range(1, 40), None]


def test_other_rows_under_the_same_found_ids_are_refused():
    project, others = labeled(frame(), "found"), frame().assign(x=np.arange(40.0))
    with pytest.raises(ValueError, match="--id"):
        labels(project, others, "found")
    assert labels(project, others, "given") == list(range(40))


def test_a_removed_column_needs_ids_and_an_ignored_one_may_change():
    without = frame().drop(columns="town")
    assert labels(labeled(frame(), "found"), without, "found") == list(range(40))
    with pytest.raises(ValueError, match="'town' is missing"):
        labels(labeled(frame()), without)
    project = labeled(frame(), ignored=["town"])
    assert labels(project, frame().assign(town=range(40)), ignored=["town"]) == list(range(40))


def test_rows_that_only_a_later_column_tells_apart_keep_their_own_answers():
    rows, project = pd.DataFrame({"x": [1, 1, 2, 2]}), Project()
    project.attach(table(rows))
    project.attach(table(rows := rows.assign(y=[1, 2, 1, 2])))
    project.add("answer", "north", rows=[0, 1, 2, 3], labels=[0, 1, 2, 3])
    assert labels(project, rows[::-1]) == [3, 2, 1, 0]
    assert labels(project, rows.assign(y=[1, 3, 1, 2])) == [0, None, 2, 3]


def test_of_equal_rows_the_answered_one_is_the_last_to_go():
    rows, project = pd.DataFrame({"x": [1, 1, 1, 2]}), Project()
    project.attach(table(rows))
    project.add("answer", "north", rows=[2], labels=["a"])
    assert labels(project, rows.iloc[[0, 3]]) == ["a", None]


@pytest.mark.parametrize(("names", "message"), [("aab", "rows 0 and 1"), (["a", "", "b"], "row 1")])
def test_given_ids_must_tell_the_rows_apart(names, message):
    rows = pd.DataFrame({"id": list(names), "x": [1, 2, 3]})
    with pytest.raises(ValueError, match=message):
        Project().attach(table(rows, "given"))
    Project().attach(table(rows, "found"))


def test_different_values_have_different_hashes():
    values = ["1", "1.0000001", "1700000000", "1700000001", "a", "A", "-1", "0", "1e-30"]
    values += ["12345678901234567890", "12345678901234567891"]
    assert len(set(hash_cells(values).tolist()) - {0}) == len(values)
    assert len(np.unique(hash_cells(sp.csr_array(np.eye(50)[:, ::-1])))) == 50


def test_the_hashes_that_stores_hold_never_change():
    assert hash_cells(["text", "1.50", "", "2020-01-02T00:00:00"]).tolist() == [
        2024992729630503895,
        15481881892811333770,
        0,
        6187124717098492375,
    ]


def test_one_coincidence_does_not_overrule_given_ids():
    project, rows = labeled(frame(), "given"), frame()
    newcomer = rows.iloc[[3]].assign(id="new")
    rows.loc[:9, "x"] = 99
    assert labels(project, pd.concat([rows, newcomer]), "given") == [*range(40), None]


def test_a_column_that_was_constant_tells_new_rows_from_old():
    project = labeled(old := frame().assign(site=1))
    rows = pd.concat([old.assign(site=2), old])
    for _ in range(2):
        assert labels(project, rows) == [None] * 40 + list(range(40))
    assert labels(labeled(old), old.assign(site=2)) == list(range(40))


def test_an_edited_rows_answer_does_not_spread_to_its_new_copies():
    rows, project = pd.DataFrame({"id": list("abcd"), "x": [1, 2, 2, 3]}), Project()
    project.attach(table(rows, "given"))
    project.add("answer", "north", rows=[0], labels=["a"])
    assert labels(project, rows.assign(x=[2, 2, 2, 3]), "given") == ["a", None, None, None]
