"""The loop in Python."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import NotFittedError

import csfm
from csfm import AutoClassifier, Labeler


def blobs(sizes=(200, 200, 200), deviation=1.0):
    centres = 8 * np.eye(len(sizes))
    return make_blobs(list(sizes), centers=centres, cluster_std=deviation, random_state=0)


def teach(labeler, truth, n_rounds, size=10):
    for _ in range(n_rounds):
        rows = labeler.suggest(size)
        labeler.label(rows, truth[rows])
    return labeler


@pytest.fixture(scope="module")
def taught():
    X, truth = blobs(deviation=2.5)
    return teach(Labeler(X, random_state=0), truth, 3), X, truth


@pytest.fixture
def audited(taught):
    labeler, truth = copy.deepcopy(taught[0]), taught[2]
    rows = labeler.audit(200, random_state=1)
    labeler.label(rows, truth[rows])
    return labeler, rows, truth


def test_the_first_suggestions_cover_the_clusters():
    X, truth = blobs((300, 150, 80, 50, 30))
    labeler = Labeler(X, random_state=0)
    assert set(truth[labeler.suggest(8)]) == set(range(5))
    assert not hasattr(labeler, "classifier_")
    with pytest.raises(NotFittedError, match="two classes"):
        labeler.audit(10)
    assert "No row is labeled" in str(labeler.progress())


def test_with_one_class_it_hunts_for_another():
    X, truth = blobs((990, 10))
    y = np.full(1000, -1)
    y[np.flatnonzero(truth == 0)[:10]] = 0
    assert 1 in truth[Labeler(X, y, random_state=0).suggest(10)]


@pytest.mark.parametrize("size", [1, 10])
def test_it_keeps_looking_for_classes_that_have_no_label(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    truth = (X[:, 0] > 0).astype(int)
    X[-15:] = [7, 7, 0, 0] + X[-15:] / 3  # far on one side of the boundary
    truth[-15:] = 2
    labeler = Labeler(X, np.where(np.arange(1000) < 30, truth, -1), random_state=0)
    assert 2 in teach(labeler, truth, 20 // size, size).labels_


def test_suggested_labels_beat_twice_as_many_random_ones():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    truth = (X[:, 0] + X[:, 1] > 0.7).astype(int)
    chosen = teach(Labeler(X, random_state=0), truth, 5).classifier_
    drawn = AutoClassifier(random_state=0).fit(X, np.where(np.arange(1000) < 100, truth, -1))
    assert chosen.score(X, truth) > drawn.score(X, truth)


def test_suggestions_are_distinct_open_rows_however_many_are_asked_for(audited):
    labeler, drawn, _ = audited
    labeler.label(drawn[:5], [None] * 5)
    skipped = labeler.suggest(3)
    labeler.skip(skipped)
    expected = set(np.flatnonzero(pd.isna(labeler.labels_))) - set(drawn) - set(skipped)
    assert sorted(labeler.suggest(10**6)) == sorted(expected)
    assert len(labeler.suggest(0)) == 0


def test_later_answers_replace_earlier_ones_and_reach_the_model():
    X, truth = blobs()
    names = np.array(["a", "b", "c"])[truth]
    labeler = teach(Labeler(X, random_state=0), names, 1)
    before = labeler.classifier_
    rows = np.flatnonzero(labeler.labels_ == "c")
    labeler.label(rows, ["d"] * len(rows))
    assert labeler.classifier_.classes_.tolist() == ["a", "b", "d"]
    assert before.classes_.tolist() == ["a", "b", "c"]
    assert labeler.classifier_ is labeler.classifier_


def test_minus_one_is_a_class_unless_it_marks_the_unlabeled_rows():
    X, truth = blobs((100, 100))
    assert teach(Labeler(X), 2 * truth - 1, 1).classifier_.classes_.tolist() == [-1, 1]
    labeler = Labeler(X, np.full(200, -1))
    labeler.label([0, 1], [1, -1])
    assert labeler.labels_[:2].tolist() == [1, None]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda labeler: labeler.label([600], [0]), "from 0 to 599"),
        (lambda labeler: labeler.label([-1], [0]), "from 0 to 599"),
        (lambda labeler: labeler.label([True], [0]), "positions in X"),
        (lambda labeler: labeler.label([0, 1], [0]), "each of the 2 rows"),
        (lambda labeler: labeler.label([0], ["cat"]), "one type"),
        (lambda labeler: labeler.label([0], [0.5]), "continuous"),
        (lambda labeler: labeler.audit(0), "n must be"),
        (lambda labeler: labeler.accept(), "No audit is open"),
        (lambda labeler: labeler.accept(5), "pass 0.05"),
        (lambda labeler: labeler.accept(label="cat"), "not one of the classes"),
    ],
)
def test_bad_calls_are_refused_and_change_nothing(taught, call, message):
    before = taught[0].labels_.tolist()
    with pytest.raises(ValueError, match=message):
        call(taught[0])
    assert taught[0].labels_.tolist() == before


def test_progress_settles_on_an_easy_problem_and_not_on_a_hard_one():
    X, truth = blobs()
    easy = teach(Labeler(X, random_state=0), truth, 2).progress()
    assert easy.is_settled
    assert sum(easy.counts.values()) == 20
    X, truth = make_classification(600, 20, n_informative=15, random_state=0)
    hard = teach(Labeler(X, random_state=0), truth, 2).progress()
    assert hard.changed > 0.05
    assert not hard.is_settled
    assert "unlikely" not in str(easy)


def test_flipped_labels_are_the_most_doubtful():
    X, truth = blobs(deviation=1.5)
    y = np.where(np.arange(600) < 90, truth, -1)
    y[:6] = (y[:6] + 1) % 3
    assert set(Labeler(X, y, random_state=0).doubtful(6)) == set(range(6))


def test_a_prediction_rests_on_its_reasons_more_than_on_other_labels(taught):
    labeler, X, _ = taught
    drops = []
    for row in np.flatnonzero(pd.isna(labeler.labels_))[:8]:
        label = labeler.classifier_.predict(X[[row]])[0]
        ranked = labeler.reasons(row, 100)
        assert set(labeler.labels_[ranked]) == {label}
        others = np.setdiff1d(np.flatnonzero(labeler.labels_ == label), ranked[:2])
        left = []
        for removed in (ranked[:2], others[:2]):
            labeler.label(removed, [None, None])
            left.append(labeler.classifier_.predict_proba(X[[row]])[0, label])
            labeler.label(removed, [label, label])
        drops.append(left[1] - left[0])
    assert np.mean(drops) > 0


@pytest.mark.parametrize("form", ["frame", "array", "sparse", "prose"])
def test_importances_find_what_decides(form):
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 2
    counts = rng.poisson(0.3, size=(300, 60))
    counts[:, 7] = 3 * truth
    words = np.array([f"word{'abcdefgh'[i // 8]}{'stuvwxyz'[i % 8]}" for i in range(60)])
    X, expected = {
        "frame": (pd.DataFrame(counts[:, :10], columns=words[:10]), words[7]),
        "array": (counts.astype(float), 7),
        "sparse": (sp.csr_array(counts), 7),
        "prose": ([" ".join(np.repeat(words, row)) for row in counts], f'"{words[7]}"'),
    }[form]
    found = Labeler(X, np.where(np.arange(300) < 60, truth, -1), random_state=0).importances(3)
    assert next(iter(found)) == expected


def test_the_audit_tests_the_model_and_does_not_train_it(taught, audited):
    labeler, rows, truth = audited
    X = taught[1]
    assert pd.isna(taught[0].labels_[rows]).all()
    assert np.array_equal(
        labeler.classifier_.predict_proba(X), taught[0].classifier_.predict_proba(X)
    )
    result = labeler.accept(max_error=0.05, delta=0.1)
    assert len(result.rows) > 200
    assert pd.isna(labeler.labels_[result.rows]).all()
    assert np.array_equal(result.labels, labeler.classifier_.predict(X[result.rows]))
    assert (
        np.sum(result.labels != truth[result.rows]) <= result.most_wrong <= 0.05 * len(result.rows)
    )
    assert 0 < labeler.error_bound() < 0.15
    assert 0.6 < labeler.recall_bound(1) < 1
    assert set(labeler.accept(0.2, label=2).labels) == {2}


def test_later_training_leaves_the_frozen_predictions_alone(audited):
    labeler, _, truth = audited
    before = labeler.accept(0.1)
    labeler.label(before.rows[:60], (truth[before.rows[:60]] + 1) % 3)
    after = labeler.accept(0.1)
    assert np.array_equal(after.rows, before.rows[60 : 60 + len(after.rows)])
    assert np.array_equal(after.labels, before.labels[60 : 60 + len(after.rows)])
    assert len(after.rows) > 0


def audit_of(labeler):
    return labeler.project.ledger.open_audit.audit


def test_a_second_audit_is_paid_for_and_a_finished_one_trains(audited):
    labeler, first, truth = audited
    more = labeler.audit(1)
    labeler.label(more, truth[more])
    assert labeler.accept(0.1).n_audited == 300
    assert (audit_of(labeler).number, audit_of(labeler).step) == (1, 2)

    teach(labeler, truth, 1)
    second = labeler.audit(50)
    assert not set(second) & {*first, *more}
    assert (audit_of(labeler).number, audit_of(labeler).step) == (2, 1)
    assert labeler.accept().n_unanswered == labeler.accept().n_audited == 50
    assert sum(labeler.progress().counts.values()) == 340
    labeler.end_audit()
    with pytest.raises(ValueError, match="No audit is open"):
        labeler.accept()


def saved(labeler, folder):
    csfm.save(labeler, folder / "labeler.csfm")
    return csfm.load(folder / "labeler.csfm")


COPIES = [saved, lambda x, _: copy.deepcopy(x), lambda x, _: pickle.loads(pickle.dumps(x))]


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_copy_goes_on_as_the_original_does_and_apart_from_it(audited, duplicate, tmp_path):
    labeler, _, truth = audited
    twin = duplicate(labeler, tmp_path)
    assert np.array_equal(twin.accept().rows, labeler.accept().rows)
    assert np.array_equal(twin.reasons(0), labeler.reasons(0))
    teach(twin, truth, 2)
    assert twin.labels_.tolist() != labeler.labels_.tolist()
    assert twin.labels_.tolist() == teach(labeler, truth, 2).labels_.tolist()


@pytest.mark.parametrize("form", ["frame", "sparse", "sequences"])
def test_every_form_of_x_is_saved_before_any_label(form, tmp_path):
    rng = np.random.default_rng(0)
    X = {
        "frame": pd.DataFrame(
            {"x": rng.normal(size=60), "town": pd.Categorical(rng.integers(3, size=60))}
        ),
        "sparse": sp.csr_matrix(rng.poisson(0.5, (60, 20))),
        "sequences": ["".join(rng.choice(list("ACGT"), 30)) for _ in range(60)],
    }[form]
    labeler = Labeler(X, random_state=0)
    assert np.array_equal(saved(labeler, tmp_path).suggest(5), labeler.suggest(5))
