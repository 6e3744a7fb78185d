"""Finish and Find: their guarantees, their guards, and what they report."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from bench.labeling import validity
from csfm import AutoClassifier, Find, Finish, Labeler
from csfm.labeling import similar_class

pytestmark = pytest.mark.filterwarnings("ignore:The rows have changed")


def blobs(sizes=(400, 400, 200), deviation=2.4):
    X, codes = make_blobs(list(sizes), centers=8 * np.eye(3), cluster_std=deviation, random_state=0)
    return X, np.array(["a", "<b>", "c"], dtype=object)[codes]


def finish(labeler, truth):
    asked = []
    while not labeler.is_done:
        rows = labeler.suggest(10)
        assert len(rows)
        labeler.label(rows, truth[rows])
        asked += rows.tolist()
    return asked


@pytest.fixture(scope="module")
def finished():
    X, truth = blobs()
    labeler = Labeler(X, goal=Finish(), author="<i>north", random_state=0)
    return labeler, truth, finish(labeler, truth)


@pytest.mark.parametrize("name", validity.GOALS)
def test_untidy_work_on_unseen_errors_fails_no_more_often_than_delta(name):
    with validity.standing_in():
        assert validity.count_failures(validity.GOALS[name], 25)[1] > 0.01


@pytest.mark.parametrize("keeps_wealth", [False, True])
def test_that_check_catches_wealth_that_is_kept_across_a_refit(keeps_wealth):
    with validity.refitting(keeps_wealth=keeps_wealth):
        p_value = validity.count_failures(validity.GOALS["Finish"], 200, is_tidy=True)[1]
    assert (p_value < 0.01) == keeps_wealth


def test_a_file_is_finished_with_a_small_part_of_its_labels(finished):
    labeler, truth, asked = finished
    result = labeler.result()
    assert len(set(asked)) == len(asked) == result.is_given.sum() < 250
    assert np.sum(result.labels != truth) <= result.most_wrong == 50
    assert np.array_equal(result.is_accepted, ~result.is_given)
    assert "With 95% confidence, at most 50" in str(result)
    for name, (proved, _) in result.recalls.items():
        assert 0.7 < proved <= np.mean(result.labels[truth == name] == name)
    assert (labeler.remaining(), len(labeler.suggest())) == (0, 0)
    assert labeler.remaining(0.01) > labeler.remaining(0.02) > 0
    shares, true = labeler.shares(), pd.Series(truth).value_counts(normalize=True).sort_index()
    assert ((shares["low"] <= true) & (true <= shares["high"])).all()
    assert (shares["high"] - shares["low"]).max() < 0.15  # A plain sample of 100 gives 0.2.


def test_the_report_keeps_text_as_text(finished):
    report = finished[0].report()
    page, data = (
        report.to_html("<script>"),
        json.loads(json.dumps(report.to_dict(), allow_nan=False)),
    )
    assert "&lt;b&gt;" in page
    assert not any(markup in page for markup in ("<script", "<i>", "<b><", "http:"))
    assert data["authors"][0]["answers"] == data["rows"]["given"] == len(finished[2])
    assert sum(row["share"] for row in data["classes"]) == pytest.approx(1)


def test_it_goes_on_after_a_renaming_a_stricter_goal_and_more_rows(tmp_path):
    (X, truth), store = blobs(), tmp_path / "store"
    labeler = Labeler(X[:800], goal=Finish(0.08), store=store, random_state=0)
    finish(labeler, truth)
    labeler.rename({"a": "first"})
    truth[truth == "a"] = "first"
    assert labeler.is_done
    assert np.mean(labeler.result().labels != truth[:800]) <= 0.08
    labeler.goal = Finish(0.03)
    assert finish(labeler, truth)
    labeler = Labeler(X[::-1], store=store, random_state=0)
    assert not labeler.result().is_accepted.any()
    assert "more labels are needed" in str(labeler.result())
    finish(labeler, truth[::-1])
    assert np.mean(labeler.result().labels != truth[::-1]) <= 0.03


def test_a_class_that_is_smaller_than_the_budget_is_not_traded_away():
    rng = np.random.default_rng(0)
    truth = (rng.random(1500) < 0.03).astype(int)
    X = rng.normal(size=(1500, 4)) + 1.1 * truth[:, None]
    labeler = Labeler(X, goal=Finish(), random_state=0)
    finish(labeler, truth)
    assert labeler.result().labels[truth == 1].mean() >= 0.75
    assert "only estimated for 1" in str(labeler.result())


def test_an_audit_that_shows_a_missed_class_holds_its_hiding_place_back():
    rng = np.random.default_rng(0)
    truth = rng.choice(["low", "high", "odd"], 8000, p=[0.49, 0.49, 0.02])
    X = rng.normal(size=(8000, 3)) + 6 * (truth != "low")[:, None]
    y = np.where((np.arange(8000) < 30) & (truth != "odd"), truth, None)
    labeler = Labeler(X, y, random_state=0)
    rows = labeler.audit(2400, random_state=0)
    labeler.label(rows, truth[rows])
    accepted = labeler.accept(0.075)
    assert np.sum(truth[accepted.rows] == "odd") < np.sum(truth == "odd") / 3
    assert np.sum(accepted.labels == "low") > 2000
    assert "held back" in str(accepted)


def test_a_search_reads_the_likeliest_first_and_stops_with_rows_unread():
    X, truth = blobs((900, 500, 120), 1.8)
    labeler = Labeler(X, goal=Find("c"), random_state=0)
    is_found = truth[finish(labeler, truth)] == "c"
    assert is_found[:160].sum() >= 114
    assert len(is_found) < 900
    assert labeler.remaining().recall > 0.95
    result = labeler.result()
    assert "c" not in result.labels[~result.is_given]
    assert labeler.shares().loc["c", "low"] <= 120 / 1520 <= labeler.shares().loc["c", "high"]
    labeler.goal = Find("c", recall=None)
    assert not labeler.is_done


def test_copies_are_asked_once_and_share_the_answer():
    X, truth = blobs((40, 40, 40))
    originals = np.random.default_rng(0).integers(120, size=600)
    labeler = Labeler(X[originals], goal=Finish(0.01), random_state=0)
    asked = originals[finish(labeler, truth[originals])]
    assert len(set(asked)) == len(asked)
    assert np.array_equal(labeler.result().is_given, np.isin(originals, asked))


PETS = np.resize(["cats", "dogs"], 60)
TEXTS_AND_BLANKS = [f"text number {row} about {pet}" for row, pet in enumerate(PETS)] + ["."] * 30


def test_blank_rows_of_an_ordinary_class_share_nothing_and_are_not_asked_on():
    labeler = Labeler(TEXTS_AND_BLANKS, random_state=0)
    labeler.label([0, 1, 60, 61, 62], ["cats", "dogs", "cats", "cats", "cats"])
    assert set(labeler.labels_[63:]) == {None}
    assert labeler.suggest(50).max() < 60
    labeler.label(range(60), PETS)
    assert len(labeler.suggest(50)) == 27


def test_a_search_finds_what_hides_among_blank_rows():
    truth = np.append(PETS, ["dogs"] * 25 + ["cats"] * 5)
    labeler = Labeler(TEXTS_AND_BLANKS, goal=Find("cats", recall=0.95), random_state=0)
    finish(labeler, truth)
    assert np.mean(labeler.labels_[truth == "cats"] == "cats") >= 0.95


def test_blank_rows_share_a_class_of_their_own_once_a_few_agree():
    labeler = Labeler(TEXTS_AND_BLANKS, random_state=0)
    labeler.label([0, 1], PETS[:2])
    for row in (60, 61, 62):
        assert np.sum(labeler.suggest(90) >= 60) == 1
        assert labeler.labels_[89] is None
        labeler.label(row, "empty")
    assert labeler.labels_[89] == "empty"


def test_authors_get_other_rows_but_for_the_overlap_and_conflicts_come_first(tmp_path):
    X, truth = blobs()
    settings = {"store": tmp_path / "store", "goal": Finish(), "random_state": 0}
    north = Labeler(X, author="north", **settings)
    south = Labeler(X, author="south", overlap=0.2, **settings)
    first, second = north.suggest(20), south.suggest(20)
    shared = np.intersect1d(first, second)
    assert len(shared) == 4
    north.label(first, truth[first])
    south.label(second, np.where(second == shared[0], "other", truth[second]))
    assert north.conflicts().tolist() == [shared[0]] == north.suggest(5)[:1].tolist()
    assert "other" not in north.classifier_.classes_
    assert list(north.report().agreement.values())[:2] == [4, 3]
    north.label(shared[0], truth[shared[0]])
    assert len(south.conflicts()) == 0


def test_a_class_is_split_by_reopening_it():
    X, truth = blobs()
    labeler = Labeler(X, np.where(np.arange(1000) < 30, np.where(truth == "a", "a", "rest"), None))
    rows = labeler.reopen("rest")
    assert set(labeler.suggest(len(rows))) == set(rows)
    labeler.undo()
    assert set(labeler.labels_[rows]) == {"rest"}


def test_rows_with_several_labels_are_finished():
    X = np.random.default_rng(0).normal(size=(600, 2)) + 5 * (np.arange(600)[:, None] // [1, 2] % 2)
    truth = np.fromiter((("x",) * (r % 2) + ("y",) * (r // 2 % 2) for r in range(600)), object)
    labeler = Labeler(X, multi_label=True, goal=Finish(), random_state=0)
    assert len(finish(labeler, truth)) < 200
    assert np.mean(labeler.result().labels != truth) <= 0.05
    assert labeler.shares()["estimate"].tolist() == pytest.approx([0.5, 0.5], abs=0.03)
    flags = pd.DataFrame({"x": [1, 0, 1] + [-1] * 597, "y": [1, 0, -1] + [-1] * 597})
    assert Labeler(X, flags, multi_label=True).labels_[:3].tolist() == [("x", "y"), (), None]
    with pytest.raises(ValueError, match="list of classes"):
        labeler.label([0], ["x"])


def test_another_sources_answers_are_audited_from_no_label_and_never_called_given():
    X, truth = blobs(deviation=6)
    frame = pd.DataFrame(X).add_prefix("x").assign(llm=np.where(np.arange(1000) % 100, truth, "a"))
    labeler = Labeler(frame, classifier=AutoClassifier(guesses="llm"), random_state=0)
    assert not labeler.result().is_given.any()
    rows = labeler.audit(200)
    labeler.label(rows, truth[rows])
    assert len(labeler.accept().rows) > 600
    labeler.end_audit()
    labeler.goal = Finish()
    labeler.rename({"a": "first"})
    truth[truth == "a"] = "first"
    assert len(finish(labeler, truth)) < 150
    assert set(labeler.result().labels) == set(labeler.probabilities([0])) == set(truth)


def test_the_names_of_the_classes_are_enough_to_start():
    truth = np.array(["refund", "parcel"], dtype=object)[np.arange(300) % 2]
    texts = [f"please see to my {name} with the number {row}" for row, name in enumerate(truth)]
    classifier = AutoClassifier(class_names=["refund", "parcel"])
    labeler = Labeler(texts, classifier=classifier, random_state=0)
    rows = labeler.audit(100)
    labeler.label(rows, truth[rows])
    assert len(labeler.accept().rows) == 200


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("biling", "billing"),
        ("Pin change", "pin_change"),
        ("billing; pin_change", "billing"),
        ("type 2", None),
        ("car", None),
        ("filing", None),
    ],
)
def test_a_slip_is_told_from_a_new_class(name, meant):
    assert similar_class(name, ["billing", "pin_change", "type 1", "cat"]) == meant


def test_no_proof_reaches_rows_that_were_edited_or_may_have_been(tmp_path):
    X, truth = blobs()
    frame, settings = (
        pd.DataFrame(X).add_prefix("x"),
        {"ids": range(1000), "store": tmp_path / "store"},
    )
    old = Labeler(frame, goal=Finish(), random_state=0, **settings)
    edited = Labeler(frame.assign(x0=frame["x0"] + (frame.index < 300)), **settings)
    with pytest.raises(ValueError, match="Open it again"):
        finish(old, truth)
    finish(edited, truth)
    assert not Labeler(frame.drop(columns="x1"), **settings).is_done


def test_an_audited_row_that_is_mended_before_its_answer_counts_as_wrong(tmp_path):
    X, truth = blobs()
    y, settings = (
        np.where(np.arange(1000) < 30, truth, None),
        {"ids": range(1000), "store": tmp_path / "s"},
    )
    rows = Labeler(X, y, **settings).audit(100)
    X[rows[:10]] += 0.1
    labeler = Labeler(X, y, **settings)
    labeler.label(rows, truth[rows])
    assert labeler.accept().n_unanswered == 10
