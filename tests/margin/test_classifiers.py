"""The three classifiers, through their public interface."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import hide, table
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from csfm import EfficientMarginClassifier, MarginClassifier, TransductiveClassifier, margin_path

Efficient = EfficientMarginClassifier


def gaussians(n_rows, distance=3.0, share=0.5, n_columns=5, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=(n_rows, n_columns)) + y[:, None] * distance / n_columns**0.5, y


def keep_first(y, *counts):
    rows = np.concatenate([np.flatnonzero(y == code)[:count] for code, count in enumerate(counts)])
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


@pytest.mark.parametrize(
    ("kernel", "solver", "n_rows"),
    [
        ("linear", "smo", 200),
        ("linear", "cd", 200),
        ("linear", "auto", 1200),
        ("rbf", "auto", 200),
        ("rbf", "auto", 3100),
        ("rbf", "quadprog", 80),
        ("precomputed", "auto", 200),
    ],
)
def test_the_hinge_is_svc(kernel, solver, n_rows):
    X, y = gaussians(n_rows + 50, distance=2)
    X = rbf_kernel(X, X[50:]) if kernel == "precomputed" else X + 1
    weights = np.linspace(0.5, 2, n_rows)
    ours = MarginClassifier(
        "hinge", kernel=kernel, C=0.7, standardize=False, solver=solver, tol=1e-7
    )
    ours.fit(X[50:], y[50:], weights)
    theirs = SVC(kernel=kernel, C=0.7, tol=1e-7).fit(X[50:], y[50:], weights)
    most = 1e-4 if ours.solver_ in ("smo", "quadprog") else 5e-3
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=most)


def test_psi_ignores_far_outliers_that_tilt_the_hinge():
    X, y = gaussians(300, distance=5, n_columns=2)
    wrong = np.vstack([X, np.full((4, 2), 20.0)]), np.r_[y, np.zeros(4, int)]

    def tilt(loss):
        model = MarginClassifier(loss, standardize=False)
        return np.abs(model.fit(*wrong).coef_ - model.fit(X, y).coef_).max()

    assert tilt("psi") < 0.01
    assert tilt("hinge") > 0.3


def test_margin_classifier_ignores_unlabeled_rows():
    X, y = table(n_classes=3)
    few = hide(y, 5)
    model, alone = MarginClassifier(kernel="rbf").fit(X, few), MarginClassifier(kernel="rbf")
    alone.fit(X[few >= 0], y[few >= 0])
    np.testing.assert_array_equal(model.decision_function(X), alone.decision_function(X))
    assert not hasattr(model, "predict_proba")


def test_algorithm_0_estimates_the_true_probabilities_at_new_points():
    X, y = gaussians(4000, distance=2, n_columns=1)
    model = MarginClassifier("hinge", probability=True).fit(X, y)
    new = np.linspace(-1, 3, 41)[:, None]
    truth = 1 / (1 + np.exp(2 - 2 * new[:, 0]))
    assert np.abs(model.bracket_proba(new)[:, 1] - truth).max() < 0.08
    assert np.abs(model.predict_proba(new)[:, 1] - truth).max() < 0.08


def test_class_prior_reweights_a_supervised_fit():
    X, y = gaussians(400, distance=1.5)
    rare, common = (MarginClassifier(class_prior=[1 - p, p]).fit(X, y) for p in (0.3, 0.7))
    assert rare.transduction_.tolist() == y.tolist()
    assert rare.predict(X).mean() + 0.2 < common.predict(X).mean()


@pytest.mark.parametrize(
    "model",
    [
        *(TransductiveClassifier(method) for method in ("tsvm", "ssvm", "spsi")),
        *(Efficient(init) for init in ("svm", "tsvm", "ssvm", "spsi")),
        Efficient("spsi", recipe="paper", C=0.1),
    ],
    ids=repr,
)
def test_unlabeled_rows_lower_the_error(model):
    errors = []
    for seed in range(6):
        X, y = gaussians(300, distance=4, n_columns=20, seed=seed)
        few = keep_first(y, 4, 4)
        fits = clone(model).fit(X, few), MarginClassifier("hinge").fit(X, few)
        errors.append([np.mean(fit.transduction_ != y) for fit in fits])
    with_unlabeled, without = np.mean(errors, axis=0)
    assert with_unlabeled < 0.8 * without


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("init", ["tsvm", "spsi"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_all_solvers_fit_the_same_model(kernel, init, n_classes):
    X, y = table(70, n_classes)
    models = [
        Efficient(init, kernel=kernel, solver=solver, tol=1e-6).fit(X, hide(y, 5))
        for solver in ("smo", "cd", "quadprog")
    ]
    for model in models[1:]:
        np.testing.assert_allclose(
            model.decision_function(X), models[0].decision_function(X), atol=0.03
        )


@pytest.mark.parametrize("make", [TransductiveClassifier, Efficient, MarginClassifier])
def test_precomputed_and_sparse_input_give_the_dense_model(make):
    X, y = gaussians(150)
    few, arguments = hide(y, 8), {"standardize": False, "gamma": 0.1, "tol": 1e-6}
    for kernel, K in (("linear", X @ X.T), ("rbf", rbf_kernel(X, gamma=0.1))):
        expected = make(kernel=kernel, **arguments).fit(X, few).decision_function(X)
        for name, rows in (("precomputed", K), (kernel, sp.csr_array(X))):
            found = make(kernel=name, **arguments).fit(rows, few).decision_function(rows)
            np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_defaults_do_not_depend_on_the_columns_units(kernel):
    X, y = load_breast_cancer(return_X_y=True)
    rescaled = np.c_[scale(X) * np.logspace(-8, 8, 30) + np.logspace(-4, 12, 30), np.full(569, 0.1)]
    first, second = (Efficient(kernel=kernel).fit(rows, hide(y, 28)) for rows in (X, rescaled))
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(rescaled), atol=0.02)
    assert first.score(X, y) > 0.9


@pytest.mark.parametrize(("prior", "mean"), [(None, 0.0), ([0.3, 0.7], 0.4)])
def test_a_transductive_fit_holds_the_mean_of_f_to_the_shares(prior, mean):
    X, y = gaussians(200, distance=6, share=0.6)
    few = keep_first(y, 5, 5)
    model = TransductiveClassifier(kernel="rbf", class_prior=prior).fit(X, few)
    assert model.decision_function(X[few < 0]).mean() == pytest.approx(mean, abs=1e-5)


@pytest.mark.parametrize("distance", [0.0, 1.5])
def test_a_rare_overlapping_class_is_predicted_sparingly_but_never_dropped(distance):
    for seed in range(5):
        X, y = gaussians(500, distance, share=0.15, seed=seed)
        few = keep_first(y, 17, 3)
        share = Efficient().fit(X, few).transduction_[few < 0].mean()
        assert 0.04 < share < 0.2


def test_a_clear_gap_overrules_skewed_labels():
    X, y = gaussians(600, distance=6, share=0.4)
    assert Efficient().fit(X, keep_first(y, 16, 4)).score(X, y) > 0.98


@pytest.mark.parametrize(
    "init",
    [
        LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.99, max_iter=2000),
        make_pipeline(StandardScaler(), LabelSpreading(gamma=40, alpha=0.9, max_iter=2000)),
    ],
    ids=["bare", "pipeline"],
)
def test_a_semisupervised_start_sees_the_unlabeled_rows(init):
    X, y = make_moons(300, noise=0.05, random_state=0)
    names, few = np.array(["up", "down", None], dtype=object), keep_first(y, 2, 2)
    model = Efficient(init, kernel="rbf", gamma=3.0, C=10).fit(X, names[few])
    assert model.score(X, names[y]) > 0.99


def test_any_classifier_can_start_the_fit():
    X, y = gaussians(200, distance=5)
    frame, names = pd.DataFrame(X, columns=list("abcde")), np.array(["no", "yes", "?"])
    by_name = make_column_transformer((StandardScaler(), ["a", "b", "c"]))
    for init in (
        make_pipeline(by_name, LogisticRegression()),
        FrozenEstimator(LogisticRegression().fit(frame, names[y])),
        TransductiveClassifier(),
    ):
        model = Efficient(init, unlabeled="?").fit(frame, names[hide(y, 20)])
        assert model.score(frame, names[y]) > 0.97
    on_kernel = Efficient(SVC(kernel="precomputed"), kernel="precomputed")
    assert on_kernel.fit(X @ X.T, hide(y, 20)).score(X @ X.T, y) > 0.97


def test_the_start_decides_between_two_gaps():
    corners = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    X = corners + np.random.default_rng(0).normal(0, 0.05, (200, 2))
    few = np.r_[0, -1, -1, 1, np.full(196, -1)]
    for side in corners.T:
        start = FrozenEstimator(LogisticRegression().fit(X, side))
        np.testing.assert_array_equal(Efficient(start, C=10).fit(X, few).transduction_, side)


def test_the_fit_reports_its_costs_gap_and_stop():
    X, y = gaussians(400, distance=2)
    model = Efficient("svm").fit(X, hide(y, 40))
    (costs,), (gap,) = model.costs_, model.gap_
    assert len(costs) == model.n_iter_[0] > 1
    assert np.all(np.diff(costs) <= 0)
    assert 0 <= gap < 1e-3 * costs[-1]
    assert model.stop_reason_[0] in ("signs settled", "cost settled", "cost rose")
    np.testing.assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X))
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.bracket_proba(X), model.bracket_proba(X))
    with pytest.warns(ConvergenceWarning, match="iteration cap"):
        model.set_params(max_iter=1).fit(X, hide(y, 40))
    assert model.stop_reason_ == ["iteration cap"]


def test_the_paper_s_recipe_takes_its_sigma_and_its_number_of_levels():
    X, y = gaussians(400)
    few = keep_first(y, 3, 3)
    model = Efficient(kernel="rbf", recipe="paper", standardize=False).fit(X, few)
    distances = np.linalg.norm(X[few == 0][:, None] - X[few == 1], axis=2)
    assert model.gamma_ == pytest.approx(np.median(distances) ** -2)
    assert len(model.brackets_.intercepts) == 19


def test_the_paper_s_supervised_recipe_is_svc_on_standardised_columns():
    X, y = gaussians(150, distance=2)
    X = np.c_[X * [1, 10, 100, 1, 1], X[:, 0] > 1]
    ours = MarginClassifier("hinge", recipe="paper", tol=1e-7).fit(X, y)
    theirs = SVC(kernel="linear", tol=1e-7).fit(scale(X), y)
    np.testing.assert_allclose(
        ours.decision_function(X), theirs.decision_function(scale(X)), atol=1e-3
    )


def test_the_paper_s_transductive_recipe_minimises_the_stated_cost():
    X, y = gaussians(200)
    few = keep_first(y, 3, 9)
    model = TransductiveClassifier(C=2, C_unlabeled=0.1, recipe="paper", standardize=False)
    f = model.fit(X, few).decision_function(X)
    hinges = np.maximum(0, 1 - np.where(few < 0, np.abs(f), (2 * y - 1) * f))
    cost = np.sum(model.coef_**2) / 2 + np.where(few < 0, 0.1, 2) @ hinges
    assert model.costs_[0][-1] == pytest.approx(cost, rel=1e-4)


def test_a_start_keeps_its_own_costs():
    X, y = gaussians(200, distance=2)
    few, start = keep_first(y, 4, 4), TransductiveClassifier(C=0.02, C_unlabeled=3, recipe="paper")
    own, fitted, tied = (
        Efficient(init, recipe="paper").fit(X, few).coef_
        for init in (start, FrozenEstimator(clone(start).fit(X, few)), "tsvm")
    )
    np.testing.assert_array_equal(own, fitted)
    assert not np.allclose(own, tied, atol=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("kernel", "n_classes"), [("linear", 2), ("linear", 3), ("rbf", 3)])
@pytest.mark.parametrize(
    "model", [MarginClassifier("hinge"), TransductiveClassifier(), Efficient()]
)
def test_a_path_gives_the_separate_fits(model, kernel, n_classes):
    X, y = table(150, n_classes)
    model = clone(model).set_params(kernel=kernel)
    Cs = [3.0, 0.01, 0.02, 1.0]
    for C, found in zip(Cs, margin_path(model, X, hide(y, 4), Cs), strict=True):
        alone = clone(model).set_params(C=C).fit(X, hide(y, 4))
        assert found.get_params() == alone.get_params()
        np.testing.assert_array_equal(found.decision_function(X), alone.decision_function(X))
    assert not hasattr(model, "classes_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["smo", "cd"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "X",
    [np.zeros((9, 2)), np.eye(9) * 1e90, np.eye(9) * 1e-200, sp.csr_array((9, 3)), np.ones((2, 1))],
    ids=["constant", "huge", "tiny", "empty", "two rows"],
)
def test_degenerate_rows_give_probabilities(X, kernel, solver):
    few = np.r_[0, 1, np.full(X.shape[0] - 2, -1)]
    probabilities = Efficient(kernel=kernel, solver=solver).fit(X, few).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (Efficient(kernel="poly"), None, "kernel must be"),
        (Efficient(solver="lbfgs"), None, "solver must be"),
        (Efficient(C=0), None, "C must be"),
        (Efficient(gamma="scale"), None, "gamma must be"),
        (Efficient(tol=1.0), None, "tol must be"),
        (Efficient(max_iter=0), None, "max_iter must be"),
        (Efficient(recipe="best"), None, "recipe must be"),
        (Efficient("knn"), None, "init must be"),
        (Efficient(LinearRegression()), None, "init must be"),
        (Efficient(FrozenEstimator(DummyClassifier().fit([[0]], [7]))), None, "init predicted 7"),
        (Efficient(C=1e308), None, "lower C"),
        (TransductiveClassifier("svm"), None, "method must be"),
        (MarginClassifier("log"), None, "loss must be"),
        (Efficient(kernel="precomputed"), None, "square"),
        (Efficient(kernel="precomputed"), np.triu(np.ones((6, 6))), "symmetric"),
        (Efficient(kernel="precomputed", solver="cd"), np.eye(6), "needs columns"),
        (Efficient(standardize=False), np.eye(6) * 1e30, "rescale X"),
        (Efficient(), np.full((6, 2), np.nan), "NaN"),
    ],
)
def test_bad_input_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.arange(12.0).reshape(6, 2) if X is None else X, [0, 0, -1, -1, 1, 1])


def test_a_path_names_bad_input():
    with pytest.raises(TypeError, match="margin_path takes"):
        margin_path(SVC(), [[0], [1]], [0, 1], [1.0])
    for Cs in ([], 1.0, [1.0, -1.0]):
        with pytest.raises(ValueError, match="Cs must"):
            margin_path(Efficient(), [[0], [1]], [0, 1], Cs)


def test_a_missing_quadprog_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "quadprog", None)
    with pytest.raises(ImportError, match="pip install quadprog"):
        MarginClassifier(solver="quadprog").fit([[0], [1]], [0, 1])
