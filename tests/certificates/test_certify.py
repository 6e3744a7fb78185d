from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_blobs
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

import csfm
from csfm import SFMClassifier
from csfm.certificates import binomial_bound, certify, hypergeometric_bound

METHODS = ["holdout", "best-of-three", "transductive", "pac-bayes"]


def blobs(n_labels=60, n_classes=3):
    X, truth = make_blobs(240, 4, centers=n_classes, cluster_std=4, random_state=0)
    return X, np.where(np.arange(240) % (240 // n_labels) == 0, truth, -1), truth


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


@pytest.mark.parametrize(
    "estimator",
    [
        SFMClassifier(),
        csfm.AutoClassifier(),
        csfm.MAPClassifier(csfm.GMM()),
        csfm.EfficientMarginClassifier(),
        csfm.TransductiveClassifier(kernel="rbf"),
        csfm.MarginClassifier(),
        LogisticRegression(),
        make_pipeline(StandardScaler(), SVC()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_holdout_is_the_clopper_pearson_limit_of_the_returned_model(estimator):
    X, y, _ = blobs()
    found = certify(estimator, X, y, 0.1, random_state=0)
    rows = found.held_out_rows
    n_errors = np.count_nonzero(found.estimator.predict(X[rows]) != y[rows])
    limit = binomtest(n_errors, 30, alternative="less").proportion_ci(0.9).high
    assert found.bound == pytest.approx(limit)
    assert (found.held_out_error, found.gibbs_bound) == (n_errors / 30, None)
    assert not hasattr(estimator, "classes_")
    again = clone(found.estimator).fit(X[found.training_rows], y[found.training_rows])
    assert np.array_equal(again.predict(X), found.estimator.predict(X))


@pytest.mark.parametrize("use_unlabeled", ["auto", True])
@pytest.mark.parametrize("method", METHODS[:3])
def test_what_another_librarys_fit_is_given(method, use_unlabeled):
    _, y, _ = blobs()
    found = certify(
        Recorder(), np.arange(240), y, method=method, use_unlabeled=use_unlabeled, random_state=0
    )
    rows, given = found.estimator.X_, found.estimator.y_
    assert np.array_equal(rows, found.training_rows)
    assert sorted([*rows[given >= 0], *found.held_out_rows]) == list(np.flatnonzero(y >= 0))
    assert np.array_equal(given[given >= 0], y[rows[given >= 0]])
    pool = (y < 0) | (np.isin(np.arange(240), found.held_out_rows) & (method == "transductive"))
    assert np.array_equal(rows[given < 0], np.flatnonzero(pool & (use_unlabeled is True)))


def test_the_split_never_reads_the_labels():
    X, y, _ = blobs()
    lopsided = np.where(y < 0, -1, np.arange(240) == 0) * 2
    for seed in range(10):
        first = certify(Recorder(), X, y, random_state=seed)
        second = certify(Recorder(), X, lopsided, random_state=seed, unlabeled=-2)
        assert np.array_equal(first.held_out_rows, second.held_out_rows)


def test_best_of_three_pays_for_its_choice():
    X, y, _ = blobs()
    found = certify(LogisticRegression(), X, y, 0.06, "best-of-three", random_state=0)
    rows = found.held_out_rows
    n_errors = np.count_nonzero(found.estimator.predict(X[rows]) != y[rows])
    assert (found.bound, found.delta) == (binomial_bound(n_errors, 40, 0.02), 0.06)


def test_transductive_covers_the_unlabeled_rows():
    X, y, _ = blobs()
    found = certify(LabelSpreading(gamma=0.1), X, y, method="transductive", use_unlabeled=True)
    rows = found.held_out_rows
    n_errors = np.count_nonzero(found.estimator.predict(X[rows]) != y[rows])
    assert found.bound == hypergeometric_bound(n_errors, 30, 180)
    assert "of the unlabeled rows" in str(found)


@pytest.mark.parametrize("method", METHODS)
def test_every_form_of_x_and_y_gives_the_same_bound(method):
    X, y, _ = blobs()
    names = np.array(["a", "b", "c", None])[y]
    index = np.arange(240)[::-1]
    forms = [
        (X, y),
        (X.tolist(), y.tolist()),
        (pd.DataFrame(X, index, list("pqrs")), pd.Series(names, index, dtype="string")),
        (sp.coo_array(X), np.where(y < 0, np.nan, y)),
        (sp.csc_matrix(X), y.astype(str)),
        (X, [None if label < 0 else label - 1 for label in y]),
    ]
    bounds = [
        certify(SFMClassifier(), *form, method=method, random_state=0).bound for form in forms
    ]
    assert bounds == pytest.approx([bounds[0]] * len(forms))


def test_the_marker_is_resolved_once():
    X, y, _ = blobs(n_classes=2)
    expected = certify(SFMClassifier(), X, y, random_state=0).bound
    signs = np.array([-1, 1, 0])[y]
    assert certify(SFMClassifier(unlabeled=0), X, signs, random_state=0).bound == expected
    assert certify(SFMClassifier(), X, signs, unlabeled=0, random_state=0).bound == expected
    with_none = np.array([-1, 1, None])[y]
    assert certify(LogisticRegression(), X, with_none).estimator.classes_.tolist() == [-1, 1]


@pytest.mark.parametrize("method", METHODS)
def test_a_pipeline_of_text_columns_ending_in_csfm(method):
    X, y, _ = blobs()
    frame = pd.DataFrame(X, columns=list("pqrs")).assign(kind=np.where(X[:, 0] > 0, "u", "v"))
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(columns, "passthrough", make_pipeline(SFMClassifier()))
    found = certify(pipeline, frame, y, method=method, random_state=0)
    assert found.beats_guessing
    assert (y[found.training_rows] < 0).sum() >= 120


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [1, 3])
def test_the_certified_model_survives_a_model_file(method, n_classes, tmp_path):
    X, y, _ = blobs(n_classes=n_classes)
    model = certify(SFMClassifier(), X, y, method=method, random_state=0).estimator
    csfm.save(model, tmp_path / "model")
    assert np.array_equal(csfm.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("method", METHODS[:3])
@pytest.mark.parametrize("kind", [SVC, csfm.TransductiveClassifier])
def test_a_precomputed_kernel_is_cut_both_ways(kind, method):
    X, y, truth = blobs()
    kernel = X @ X.T
    found = certify(kind(kernel="precomputed"), kernel, y, method=method, random_state=0)
    assert found.estimator.score(kernel[:, found.training_rows], truth) > 0.7
    with pytest.raises(ValueError, match="square"):
        certify(kind(kernel="precomputed"), X, y)


def test_the_seed_reaches_the_estimator_unless_it_has_its_own():
    X, y, _ = blobs()
    forest = make_pipeline(ExtraTreesClassifier(3))
    first, second = (certify(forest, X, y, random_state=1).estimator for _ in range(2))
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X))
    assert certify(SFMClassifier(random_state=7), X, y, random_state=1).estimator.random_state == 7


@pytest.mark.parametrize("method", ["holdout", "transductive", "pac-bayes"])
@pytest.mark.parametrize("prior", [None, [0.4, 0.4, 0.2], {0: 0.4, 1: 0.4, 9: 0.2}])
def test_a_class_that_was_only_held_out_counts_as_errors(method, prior):
    X, y, _ = blobs(n_classes=2)
    y[certify(Recorder(), X, y, random_state=0).held_out_rows[:12]] = 9
    found = certify(SFMClassifier(class_prior=prior), X, y, method=method, random_state=0)
    assert found.estimator.classes_.tolist() == [0, 1]
    assert (found.gibbs_bound or found.bound) > found.held_out_error >= 12 / 30


@pytest.mark.parametrize("method", ["holdout", "pac-bayes"])
def test_one_class_to_fit_to_certifies_a_constant(method):
    X, y, _ = blobs()
    names = np.where(y < 0, None, "common")
    names[certify(Recorder(), X, y, random_state=0).held_out_rows[:2]] = "rare"
    found = certify(SFMClassifier(), X, names, method=method, random_state=0)
    assert found.bound == binomial_bound(2, 30)
    assert found.estimator.predict(["any", "rows"]).tolist() == ["common", "common"]
    assert found.estimator.score(X, names) == 58 / 60
    assert "no better than guessing" in str(found)


def test_the_sentence_rounds_against_the_model():
    found = replace(certify(Recorder(), *blobs()[:2]), guessing_error=0.4)
    assert str(replace(found, bound=0.12301, delta=0.001)) == (
        "With 99.9% confidence, this model is wrong on at most 12.4% of new rows, provided that "
        "the labeled rows were drawn at random from the data to be predicted."
    )
    assert "at most 0.00124% of" in str(replace(found, bound=1.231e-5))
    assert "With 90% confidence" in str(replace(found, delta=0.1))
    assert "100%" not in str(replace(found, bound=0.1, delta=1e-40))
    assert "at most 100% of" in str(replace(found, bound=1.0))
    assert "no better than guessing" in str(replace(found, bound=0.4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"delta": delta}, "pass 0.05") for delta in (0, 1, -0.1, 95, np.nan, "0.05", None)),
        ({"method": "bootstrap"}, "method must be one of"),
        ({"method": "pac-bayes", "estimator": SVC()}, "use method='holdout'"),
        ({"method": "transductive", "y": blobs()[2]}, "y has none"),
        ({"y": blobs(n_labels=6)[1]}, "at least 8 labeled rows.*label more"),
        ({"y": blobs(n_labels=15)[1], "method": "pac-bayes"}, "at least 16"),
        ({"y": np.full(240, -1)}, "no labeled row"),
        ({"y": [0, 1]}, "must match"),
        ({"X": "rows.csv"}, "X must be"),
        ({"estimator": LinearRegression()}, "classifier"),
        ({"estimator": csfm.GMM()}, "classifier"),
        ({"estimator": SFMClassifier}, "instance"),
        ({"use_unlabeled": "yes"}, "use_unlabeled"),
        ({"estimator": SFMClassifier(C=-1)}, "was given 30 of the 60 labels"),
        ({"estimator": KNeighborsClassifier(40)}, "n_neighbors"),
    ],
)
def test_mistakes_say_what_to_do(change, message):
    X, y, _ = blobs()
    with pytest.raises(ValueError, match=message):
        certify(**{"estimator": SFMClassifier(), "X": X, "y": y, **change})


def test_a_frozen_estimator_warns():
    X, y, truth = blobs()
    with pytest.warns(UserWarning, match="void"):
        certify(FrozenEstimator(SVC().fit(X, truth)), X, y)


def test_the_marker_is_found_inside_a_search():
    X, y = load_iris(return_X_y=True)
    few = np.where(np.arange(150) % 2, y + 1, 0)
    search = GridSearchCV(csfm.SFMClassifier(unlabeled=0), {"C": [1, 10]}, cv=2)
    certificate = csfm.certify(search, X, few, random_state=0)
    assert certificate.estimator.classes_.tolist() == [1, 2, 3]
