"""The joint model of three or more classes."""

import numpy as np
import pytest
import scipy.sparse as sp
from samples import hide, table
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, logsumexp, rel_entr
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from csfm import EfficientMarginClassifier, MarginClassifier, TransductiveClassifier
from csfm._base.context import chosen_isa
from csfm._native.margin import JointProblem, fit_joint
from csfm._native.runtime import Context

MODELS = [
    MarginClassifier("hinge", C=10),
    MarginClassifier(C=10),
    TransductiveClassifier(),
    EfficientMarginClassifier(),
    EfficientMarginClassifier("svm"),
    EfficientMarginClassifier(LogisticRegression()),
]


def descend(X, problem, centre, scale):
    weights = np.zeros((X.shape[1] + 1, len(problem.shares)))
    context, variances = Context(2, 2**30, chosen_isa()), np.ones(X.shape[1])
    trace, _ = fit_joint(context, X, centre, scale, variances, problem, weights, 2000, 1e-14)
    return weights, trace.costs[-1]


def stated_cost(weights, X, problem, scale):
    """The formula in src_c/margin/joint.h."""
    f, is_labeled = X @ weights[:-1] + weights[-1], problem.codes >= 0
    is_own = problem.codes[is_labeled, None] == np.arange(f.shape[1])
    leads = f[is_labeled] - f[is_labeled][is_own][:, None]
    labeled = logsumexp(leads + problem.margin * ~is_own, axis=1)
    labeled -= problem.levels_off * logsumexp(leads, axis=1)
    squares, costs = np.exp(2 * log_softmax(f[~is_labeled], axis=1)), problem.costs[~is_labeled]
    shares = np.average(squares / squares.sum(axis=1, keepdims=True), axis=0, weights=costs)
    return (
        np.sum((weights[:-1] / scale[:, None]) ** 2) / 2
        + problem.costs[is_labeled] @ labeled
        - costs @ np.log(squares.sum(axis=1)) / 2
        + problem.balance_cost * rel_entr(problem.shares, shares).sum()
    )


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize(("n_classes", "margin", "levels_off"), [(3, 2.0, True), (9, 1.0, False)])
def test_the_core_finds_a_minimum_of_the_stated_cost(convert, n_classes, margin, levels_off):
    rng = np.random.default_rng(0)
    X, y = rng.normal(1, size=(77, 11)), np.arange(77) % n_classes
    centre, scale = X.mean(axis=0), rng.uniform(0.5, 2, 11)
    shares = rng.dirichlet(np.full(n_classes, 9))
    codes = hide(y, 2).astype(np.int32)
    problem = JointProblem(codes, rng.random(77), margin, levels_off, shares, 4.0)
    weights, cost = descend(convert(X), problem, centre, scale)

    def cost_at(point):
        return stated_cost(point.reshape(weights.shape), X - centre, problem, scale)

    assert cost == pytest.approx(cost_at(weights))
    assert np.abs(approx_fprime(weights.ravel(), cost_at)).max() < 1e-3


def test_offsets_and_stiffness_change_the_cost_as_stated():
    rng, (X, y) = np.random.default_rng(0), table(50, 3)
    offsets, stiffness = rng.normal(size=(50, 3)), rng.uniform(0.5, 5, (7, 3))
    given = y.astype(np.int32), np.ones(50), 0.0, False, np.full(3, 1 / 3), 0.0
    weights, cost = descend(X, JointProblem(*given, offsets, stiffness), np.zeros(6), np.ones(6))

    def cost_at(point):
        W = point.reshape(7, 3)
        chances = log_softmax(X @ W[:-1] + W[-1] + offsets, axis=1)
        return np.sum(stiffness * W**2) / 2 - chances[np.arange(50), y].sum()

    assert cost == pytest.approx(cost_at(weights))
    assert np.abs(approx_fprime(weights.ravel(), cost_at)).max() < 1e-3


def test_labeled_rows_without_a_margin_give_logistic_regression():
    X, y = table(100, 4)
    problem = JointProblem(y.astype(np.int32), np.full(100, 0.3), 0.0, False, np.full(4, 0.25), 0.0)
    weights, _ = descend(X, problem, np.zeros(6), np.ones(6))
    expected = LogisticRegression(C=0.3, tol=1e-10, max_iter=5000).fit(X, y)
    np.testing.assert_allclose(weights[:-1].T, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_class_between_two_others_is_not_masked(model):
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, 2)) + np.outer(y, [5, 5])
    predicted = clone(model).fit(X, hide(y, 10)).predict(X)
    assert np.mean(predicted[y == 1] == 1) > 0.9


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_attributes_have_an_entry_for_each_class(model):
    X, y = table(200, 4)
    model = clone(model).fit(X, hide(y, 5))
    assert (model.solver_, model.coef_.shape) == ("lbfgs", (4, 6))
    assert model.intercept_.shape == model.n_iter_.shape == model.gap_.shape == (4,)
    assert model.stop_reason_ == ["cost settled"] * 4
    assert [len(costs) for costs in model.costs_] == model.n_iter_.tolist()
    np.testing.assert_allclose(X @ model.coef_.T + model.intercept_, model.decision_function(X))


def test_the_iteration_cap_is_reported():
    X, y = table(200, 8)
    with pytest.warns(ConvergenceWarning, match="iteration cap"):
        model = EfficientMarginClassifier(C=1e4, tol=1e-12, max_iter=1).fit(X, hide(y, 3))
    assert model.stop_reason_ == ["iteration cap"] * 8


def test_class_prior_moves_the_predicted_shares():
    y = np.arange(900) % 3
    X = np.random.default_rng(0).normal(size=(900, 3)) + np.eye(3)[y]
    for prior in np.eye(3) * 0.55 + 0.15:
        model = EfficientMarginClassifier(class_prior=prior).fit(X, hide(y, 29))
        np.testing.assert_allclose(np.bincount(model.predict(X)) / 900, prior, atol=0.1)
