"""What becomes the labels, and what never does."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

N_ROWS = 40
Y = ["a", "b"] * 5 + [None] * 30
X = [row % 7 + 0.5 for row in range(N_ROWS)]
NOTES = [["urgent", "repeat"][row % 2] if row % 3 == 0 else None for row in range(N_ROWS)]


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize(
    "columns",
    [
        {"label": Y, "follow-up": NOTES},
        {"topic": Y, "Reviewer comments": NOTES},
        {"Class": Y, "size": X[::-1]},
        {"topic": Y, "predicted": ["b"] * N_ROWS},
    ],
    ids=lambda columns: list(columns)[-1],
)
@pytest.mark.filterwarnings("ignore:.*looks like labels too")
def test_the_last_column_gives_way_to_the_plain_labels(read, columns):
    data = read(csv(x=X, **columns), warns="not from the last column")
    assert data.labels.y.tolist() == Y


def test_a_feature_named_class_is_no_rival(read):
    assert read(csv(**{"class": [1, 2] * 20, "survived": Y})).labels.y.tolist() == Y


def test_a_reason_given_beside_some_labels_is_asked_about(read):
    reasons = [["old", "short"][row % 4 // 2] if y == "a" else None for row, y in enumerate(Y)]
    with pytest.raises(ValueError, match=r"'why', is filled only where 'included' is.*--target"):
        read(csv(x=X, included=Y, why=reasons))


@pytest.mark.parametrize("spell", [json.dumps, repr, lambda y: json.dumps({"choices": y})])
def test_a_list_of_one_class_is_that_class(read, spell):
    assert read(csv(x=X, label=[spell([y] if y else []) for y in Y])).labels.y.tolist() == Y


def test_lists_in_parquet(read, tmp_path):
    pq.write_table(pa.table({"x": X, "label": [[y] if y else [] for y in Y]}), tmp_path / "a.pq")
    assert read(tmp_path / "a.pq").labels.y.tolist() == Y


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ('["a", "b"]', "list several classes.*--multi-label"),
        ("a; c", "--multi-label ';'"),
        ("b, a", "--multi-label ','"),
        ('[[0, 4, "PERSON"]]', "spans"),
    ],
)
def test_several_classes_never_become_one(read, cell, message):
    with pytest.raises(ValueError, match=message):
        read(csv(x=X, label=[*Y[:-1], cell]))


def test_classes_that_only_look_like_several(read):
    for classes in (["[0,10]", "[10,20]"], ["Yes", "Yes, often"]):
        assert list(read(csv(x=X, label=classes * 20)).labels.counts) == classes
    assert "a; b" in read(csv(x=X, label=[*Y[:-1], "a; b"]), multi_label="").labels.counts


@pytest.mark.parametrize(
    "cells",
    [["fee; card", "None", "card;", ""], ['["fee", "card"]', "[]", "['card']", ""]],
)
def test_several_labels_a_row(read, cells):
    labels = read(csv(x=X[:4], label=cells), multi_label=";").labels
    assert labels.y.tolist() == [("card", "fee"), (), ("card",), None]
    assert (labels.counts, labels.n_labeled, labels.n_rows) == ({"card": 2, "fee": 1}, 3, 4)
    assert labels.for_fit().to_dict("list") == {"card": [1, 0, 1, -1], "fee": [1, 0, 0, -1]}


def test_an_empty_list_is_unlabeled_where_nothing_else_is(read):
    labels = read(csv(x=X[:3], label=["['a' 'b']", "[]", "['a']"]), multi_label=";").labels
    assert labels.y.tolist() == [("a", "b"), None, ("a",)]


def test_guesses_are_spelled_like_the_classes_and_are_never_the_labels(read):
    llm = ["Late ", "lost", "-1", "other"] * 10
    topic = [{"a": "late", "b": "lost"}.get(y) for y in Y]
    data = read(
        csv(x=X, topic=topic, llm=llm, p=X), guesses=["llm:p"], unlabeled="-1", warns="no row"
    )
    assert (data.guesses, data.kinds) == ({"llm": "p"}, {"x": "number"})
    assert data.X["llm"].tolist()[:4] == ["late", "lost", None, "other"]
    assert (data.X["p"].tolist(), data.labels.y.tolist()) == (X, topic)
    data = read(csv(x=X, llm=llm), guesses=["llm"])
    assert (data.labels.n_labeled, list(data.X)) == (0, ["x", "llm"])
    with pytest.raises(ValueError, match="--guesses names 'llm', which holds the labels"):
        read(csv(x=X, llm=topic), guesses=["llm"], target="llm")


def test_the_named_identifier_is_neither_a_feature_nor_the_labels(read):
    data = read(csv(x=X, y=Y, Ticket=[row**2 + 0.5 for row in range(N_ROWS)]), id="ticket")
    assert (data.id_column, list(data.X), data.identify(2)) == ("Ticket", ["x"], "4.5")
    assert data.labels.y.tolist() == Y


OUTPUT = {
    "predicted": ["a"] * N_ROWS,
    "confidence": [0.9] * N_ROWS,
    "final_label": [y or "a" for y in Y],
    "label_source": ["given"] * 10 + ["accepted", "to review"] * 15,
}


def test_only_given_and_corrected_labels_come_back_from_an_output(read):
    moved = dict(reversed(OUTPUT.items()))
    assert read(csv(x=X, **moved), target="final_label").labels.y.tolist() == Y
    assert read(csv(x=X, **OUTPUT), warns="from 'final_label'").labels.y.tolist() == Y
    moved["final_label"] = [*OUTPUT["final_label"][:-1], "b"]
    data = read(csv(x=X, **moved), target="final_label")
    assert (data.labels.y.tolist(), list(data.X)) == ([*Y[:-1], "b"], ["x"])


@pytest.mark.parametrize(("target", "lost"), [("predicted", ""), ("final_label", "label_source")])
def test_a_column_of_csfms_guesses_is_refused_as_labels(read, target, lost):
    columns = {name: cells for name, cells in OUTPUT.items() if name != lost}
    with pytest.raises(ValueError, match="csfm's own guesses"):
        read(csv(x=X, **columns), target=target)
