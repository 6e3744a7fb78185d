"""Outliers, unlucky draws, and fits that must say that they went wrong."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from samples import hide
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from csfm import EfficientMarginClassifier, MarginClassifier, TransductiveClassifier

Efficient = EfficientMarginClassifier


def blobs(n_rows, n_classes=2):
    y = np.arange(n_rows) % n_classes
    return np.random.default_rng(0).normal(size=(n_rows, 5)) + 5 * np.eye(n_classes, 5)[y], y


@pytest.mark.parametrize("make", [Efficient, TransductiveClassifier])
@pytest.mark.parametrize("row", [7, 100], ids=["labeled", "unlabeled"])
@pytest.mark.parametrize(
    ("kernel", "n_rows", "n_classes", "convert"),
    [
        ("linear", 300, 2, np.asarray),
        ("linear", 1200, 2, np.asarray),
        ("linear", 1200, 2, sp.csr_array),
        ("linear", 300, 3, np.asarray),
        ("rbf", 300, 2, np.asarray),
        ("rbf", 300, 3, np.asarray),
    ],
)
def test_a_row_of_sentinels_changes_no_other_row(make, row, kernel, n_rows, n_classes, convert):
    X, y = blobs(n_rows, n_classes)
    few, spoiled = hide(y, 7), X.copy()
    spoiled[row] = -99_999
    clean, found = (make(kernel=kernel).fit(convert(rows), few) for rows in (X, spoiled))
    assert np.mean(found.predict(X) == clean.predict(X)) > 0.99
    assert found.transduction_.shape == y.shape


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_small_class_that_lies_far_out_is_no_outlier(n_classes):
    X, y = blobs(600, n_classes - 1)
    X[:30, 4] += 500
    y[:30] = n_classes - 1
    predicted = Efficient().fit(X, hide(y, 7)).predict(X)
    np.testing.assert_array_equal(predicted == n_classes - 1, y == n_classes - 1)


def test_a_solver_at_its_cap_has_not_solved():
    X, y = blobs(60)
    model = MarginClassifier("hinge", C=1e6, standardize=False, solver="smo")
    with pytest.warns(ConvergenceWarning, match="iteration cap"):
        model.fit(X[:, 2:] * [1, 100, 10_000], y)
    assert model.stop_reason_ == ["iteration cap"]


def test_one_class_for_every_unlabeled_row_is_reported():
    X, y = blobs(120)
    with pytest.warns(ConvergenceWarning, match="for every unlabeled row"):
        MarginClassifier(kernel="rbf", gamma=1e4).fit(X, hide(y, 7))


@pytest.mark.parametrize(("share", "most_error"), [(0.5, 0.17), (0.2, 0.15)])
def test_many_unlabeled_rows_tell_an_unlucky_draw_from_a_rare_class(share, most_error):
    rng = np.random.default_rng(0)
    y = (rng.random(30_000) < share).astype(int)
    y[:20] = np.arange(20) < 4
    X = rng.normal(size=(len(y), 10)) + y[:, None] * 2.5 / np.sqrt(10)
    model = Efficient(random_state=0).fit(X, np.where(np.arange(len(y)) < 20, y, -1))
    assert model.transduction_.mean() == pytest.approx(share, abs=0.07)
    assert np.mean(model.transduction_ != y) < most_error


def test_on_noisy_categories_the_defaults_keep_up_with_logistic_regression():
    errors = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.random((600, 8)) < 0.4, rng.normal(size=(600, 3))]
        y = (X[:, 8] + X[:, 0] + rng.logistic(size=600) > 1.8).astype(int)
        few = hide(y, 20)
        peer = LogisticRegression().fit(X[few >= 0], y[few >= 0])
        with warnings.catch_warnings(action="ignore"):
            fits = Efficient().fit(X, few), TransductiveClassifier().fit(X, few), peer
        errors.append([1 - fit.score(X, y) for fit in fits])
    ours, gaps_alone, logistic = np.mean(errors, axis=0)
    assert ours < logistic + 0.005
    assert ours < gaps_alone


def test_rare_classes_that_were_labeled_on_purpose_stay_rare():
    y = np.r_[2, 3, 4, 5, np.arange(1500) % 5 == 0]
    X = np.random.default_rng(0).normal(size=(len(y), 6)) + 5 * np.eye(6)[y]
    model = Efficient(kernel="rbf").fit(X, np.where(np.arange(len(y)) < 100, y, -1))
    assert model.score(X, y) > 0.985


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_counts_give_the_model_of_their_tf_idf(kernel):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    rates = rng.gamma(0.3, 0.5, (2, 80))[y] * rng.lognormal(size=(200, 1))
    counts = sp.csr_array(rng.poisson(rates) + np.eye(1, 80))
    weighted = TfidfTransformer().fit_transform(counts.log1p()).astype(np.float32)
    ours, theirs = (
        Efficient(kernel=kernel, tol=1e-6).fit(X, hide(y, 9)) for X in (counts, weighted)
    )
    assert theirs.idf_ is None
    for rows in (counts, counts.toarray()):
        found = ours.decision_function(rows)
        np.testing.assert_allclose(found, theirs.decision_function(weighted), atol=1e-3)
    empty, shares = sp.csr_array((1, 80)), np.bincount(y[::9]) / len(y[::9])
    np.testing.assert_allclose(ours.predict_proba(empty)[0], shares)
    assert ours.predict(empty) == ours.predict_proba(empty).argmax()


def test_sparse_categories_are_not_taken_for_counts():
    y = np.arange(60) % 2
    one_hot = OneHotEncoder().fit_transform(np.c_[y, np.arange(60) % 7, np.arange(60) % 5])
    assert Efficient().fit(one_hot, hide(y, 5)).idf_ is None
