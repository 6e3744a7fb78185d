import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelSpreading

import csfm
from csfm import SFMClassifier
from csfm.evaluation import LabeledKFold, out_of_fold_proba


@given(st.lists(st.integers(-1, 3), max_size=60), st.integers(2, 8), st.booleans())
def test_folds_partition_the_labeled_rows_evenly(more, n_splits, shuffle):
    y = np.array([*more, 0, 1, 2, 3, 0, 1, 2, 3])
    folds = list(LabeledKFold(n_splits, shuffle=shuffle).split(y, y))
    assert sorted(row for _, test in folds for row in test) == list(np.flatnonzero(y >= 0))
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in folds)
    counts = np.array([np.bincount(y[test], minlength=4) for _, test in folds])
    assert len(counts) == n_splits
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_a_seed_fixes_the_shuffle():
    y = np.arange(40) % 3 - 1
    first, same, other = (
        next(LabeledKFold(shuffle=True, random_state=seed).split(y, y))[1] for seed in (0, 0, 1)
    )
    assert list(first) == list(same) != list(other)


@pytest.mark.parametrize(
    ("names", "unlabeled"),
    [
        ([0, 1, 2, -1], "auto"),
        ([0, 1, 2, np.nan], "auto"),
        ([*"abc", None], "auto"),
        ([*"abc?"], "?"),
    ],
)
def test_cross_validation_and_grid_search(names, unlabeled):
    X, truth = load_wine(return_X_y=True)
    y = np.array(names)[np.where(np.arange(len(X)) % 6 == 0, truth, -1)]
    model = SFMClassifier(C=10.0, unlabeled=unlabeled, random_state=0)
    folds = LabeledKFold(3, unlabeled=unlabeled)
    scores = cross_val_score(model, X, y, cv=folds, scoring="accuracy", error_score="raise")
    assert scores.mean() > 0.85
    search = GridSearchCV(model, {"C": [10.0]}, cv=folds, error_score="raise").fit(X, y)
    assert search.best_score_ == pytest.approx(scores.mean())


def test_another_librarys_classifier_is_not_scored_on_unlabeled_rows():
    X, truth = load_wine(return_X_y=True)
    X, y = X / X.std(axis=0), np.where(np.arange(len(X)) % 6 == 0, truth, -1)
    assert cross_val_score(LabelSpreading(gamma=1), X, y, cv=LabeledKFold()).mean() > 0.85


def test_mistakes_say_what_to_do():
    X, y = np.zeros((6, 1)), [0, 0, 1, -1, -1, -1]
    with pytest.raises(ValueError, match="lower n_splits"):
        next(LabeledKFold(4).split(X, y))
    with pytest.raises(ValueError, match="requires y"):
        next(LabeledKFold().split(X))
    with pytest.raises(ValueError, match="n_splits"):
        LabeledKFold(1)
    with pytest.raises(ValueError, match="shuffle=True"):
        LabeledKFold(random_state=0)
    with pytest.warns(UserWarning, match=r"classes \[1\] have one labeled row"):
        next(LabeledKFold(2).split(X, y))
    with pytest.warns(UserWarning, match="ignores groups"):
        next(LabeledKFold(2).split(X, [0, 1] * 3, groups=range(6)))


def test_out_of_fold_probabilities_never_saw_their_own_label():
    X = np.array([[0.0], [1.0], [10.0], [11.0], [0.4], [20.0], [10.2]])
    y = ["a", "a", "b", "b", "b", "c", None]
    with pytest.warns(csfm.DataWarning, match=r"\['c'\] have one labeled row"):
        found = out_of_fold_proba(KNeighborsClassifier(1), X, y, n_splits=6)
    assert found.argmax(axis=1).tolist() == [1, 1, 1, 1, 0, 1, 1]
    assert found[-1].tolist() == [0, 1, 0]


def test_out_of_fold_probabilities_are_those_of_fits_with_the_unlabeled_rows():
    X, y = load_iris(return_X_y=True)
    y[np.arange(150) % 5 > 0] = -1
    model = csfm.SFMClassifier(csfm.GMM(3, random_state=0), random_state=0)
    found = out_of_fold_proba(model, X, y, n_splits=2, random_state=1)
    means = 0
    for train, test in csfm.LabeledKFold(2, shuffle=True, random_state=1).split(X, y):
        expected = model.fit(X[train], y[train]).predict_proba(X)
        np.testing.assert_allclose(found[test], expected[test])
        means += expected / 2
    np.testing.assert_allclose(found[y < 0], means[y < 0])
