"""The parts of AutoClassifier, each against a slower and plainer way to the same result."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct
from sklearn.linear_model import Ridge as ScikitRidge

from csfm.auto._calibration import Link, balance
from csfm.auto._space import Space
from csfm.auto._suggest import MIN_UNCERTAINTY, choose_queries
from csfm.auto._targets import Targets
from csfm.auto._weighing import weigh
from csfm.auto.views._linear import FOLD_NOISE, N_FOLDS, Ridge
from csfm.auto.views._regression import NOISE, regress_on_features
from csfm.auto.views._view import Budget, EncodedRows, FeatureView
from csfm.auto.views._views import VIEWS

ALL_VIEWS = sorted({view for views in VIEWS.values() for view in views}, key=repr)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def budget(max_solved=3000):
    return Budget(600, 600, 2, 128, max_solved, 8000, 10**8)


def targets_of(codes, weights=None):
    weights = np.ones(len(codes)) if weights is None else weights
    return Targets(codes.astype(np.int32), weights, codes.max() + 1, None)


@pytest.mark.parametrize(
    ("width", "container"), [(9, np.array), (600, np.array), (9, sp.csr_array)]
)
def test_principal_axes_match_pca(context, rng, width, container):
    points = rng.normal(size=(150, 4)) * [5, 3, 2, 1] @ rng.normal(size=(4, width)) + 1
    space = Space(context, container(points.astype(np.float32)), 128, 0)
    expected = PCA(4).fit_transform(points)
    np.testing.assert_allclose(np.abs(space.sample), np.abs(expected), atol=0.02)


@pytest.mark.parametrize("n_features", [3, 30])
def test_regression_matches_refitted_gaussian_processes(rng, n_features):
    features = rng.normal(size=(14, n_features)).astype(np.float32) / n_features**0.5
    targets = targets_of(np.minimum(np.arange(14) % 5, 2), rng.uniform(0.5, 2, 14))
    coefficients, fitted = regress_on_features(features, targets)

    def refit(kept, variance):
        kernel = DotProduct(0, "fixed") + ConstantKernel(variance, "fixed")
        process = GaussianProcessRegressor(kernel, alpha=NOISE / targets.weights[kept])
        return process.fit(features[kept], targets.indicators[kept]).predict(features)

    def log_evidence(variance):
        covariance = features @ features.T + variance + np.diag(NOISE / targets.weights)
        misfit = np.vdot(targets.indicators, np.linalg.solve(covariance, targets.indicators))
        return -np.linalg.slogdet(covariance)[1] - 14 * np.log(misfit)

    freedom = expit(log_evidence(2 / 3) - log_evidence(0))
    assert 0.02 < freedom < 0.98

    def predict(kept):
        return (1 - freedom) * refit(kept, 0) + freedom * refit(kept, 2 / 3)

    scores = features @ coefficients + fitted.intercept
    np.testing.assert_allclose(scores, predict(np.arange(14)), atol=1e-4)
    held_out = [predict(np.arange(14) != row)[row] for row in range(14)]
    np.testing.assert_allclose(fitted.held_out, held_out, atol=1e-4)


@pytest.mark.parametrize("view_class", ALL_VIEWS, ids=lambda view: view.__name__)
@pytest.mark.parametrize("max_solved", [3000, 60])
def test_each_view_learns_and_its_held_out_scores_are_honest(context, rng, view_class, max_solved):
    truth = rng.integers(2, size=600)
    rows = (rng.normal(size=(600, 40)) + 0.6 * truth[:, None]).astype(np.float32)
    view = view_class(context, Space(context, rows, 128, 0), budget(max_solved), 0)
    labeled = EncodedRows(rows[:200], np.arange(200))

    fitted = view.fit(context, labeled, targets_of(truth[:200]), budget(max_solved))
    scores = fitted.term(context, rows)
    assert np.mean((scores + fitted.intercept).argmax(axis=1) == truth) > 0.9
    np.testing.assert_array_equal(
        view.scores(context, fitted.term, EncodedRows(rows, slice(600))), scores
    )
    np.testing.assert_array_equal(fitted.term(context, rows[7:8]), scores[7:8])

    noise = rng.integers(2, size=200)
    held_out = view.fit(context, labeled, targets_of(noise), budget(max_solved)).held_out
    assert np.mean(held_out.argmax(axis=1) == noise) < 0.6
    if isinstance(view, FeatureView):
        features = view.features(context, EncodedRows(rows))
        np.testing.assert_allclose(features.mean(axis=0), 0, atol=1e-3)
        assert features.var(axis=0).sum() == pytest.approx(1, abs=1e-2)


def test_ridge_by_folds_matches_scikit_learn(context, rng):
    rows = sp.random_array((300, 80), density=0.1, format="csr", rng=rng, dtype=np.float32)
    targets, dense = targets_of(rng.integers(3, size=300)), rows.toarray()
    view = Ridge(context, Space(context, rows, 128, 0), budget(), 0)
    fitted = view.fit(context, EncodedRows(rows), targets, budget(max_solved=100))
    seen, centred = np.arange(300) % N_FOLDS > 0, dense - dense.mean(axis=0)
    peer = ScikitRidge(FOLD_NOISE * dense.var(axis=0).sum(), fit_intercept=False)
    peer.fit(centred[seen], targets.indicators[seen] - fitted.intercept)
    expected = peer.predict(centred[~seen]) + fitted.intercept
    np.testing.assert_allclose(fitted.held_out[~seen], expected, atol=1e-3)


def test_a_views_lead_counts_for_more_with_more_labels(rng):
    def weight_of_better_view(n_labels):
        targets = targets_of(np.arange(n_labels) % 2)
        return weigh([0.1 * targets.indicators, 0 * targets.indicators], [0, 0], targets)[0]

    assert 0.5 < weight_of_better_view(2) < weight_of_better_view(40)


def test_views_with_independent_errors_share_the_weight(rng):
    targets = targets_of(rng.integers(2, size=4000))
    noises = rng.normal(size=(2, 4000, 1)) * [1, -1]
    held_out = [
        0.3 * targets.indicators + size * noise
        for size, noise in zip([0.15, 0.2], noises, strict=True)
    ]
    # The best blend weighs each by the inverse of its variance.
    np.testing.assert_allclose(weigh(held_out, [0, 0], targets), [0.64, 0.36], atol=0.04)


def test_balance_reaches_the_shares(rng):
    logits, shares = 1.5 * rng.normal(size=(500, 3)) + [4, 0, -2], np.array([0.1, 0.3, 0.6])
    balanced = softmax(logits + balance(logits, shares, 50), axis=1)
    np.testing.assert_allclose(balanced.mean(axis=0), shares, atol=1e-6)


def test_link_matches_scipy(context, rng):
    scores, link = (
        rng.normal(size=(50, 3)),
        Link(2.0, rng.normal(size=3), np.array([0.01, 0, 0.03])),
    )
    expected = link.floor + 0.96 * softmax(2 * scores + link.offsets, axis=1)
    np.testing.assert_allclose(link(context, scores), expected, atol=1e-6)


def test_queries_match_a_greedy_search_on_the_covariance(rng):
    features, uncertainty = rng.normal(size=(60, 8)), rng.random(60)
    covariance, expected = features @ features.T, []
    novelties = covariance.diagonal() ** 2
    for turn in range(12):
        weights = novelties if turn == 9 else uncertainty + MIN_UNCERTAINTY * novelties
        gains = weights * (covariance**2 @ weights) / (covariance.diagonal() + NOISE)
        gains[expected] = -1
        expected.append(pick := gains.argmax())
        covariance -= np.outer(covariance[pick], covariance[pick]) / (
            covariance[pick, pick] + NOISE
        )
    assert choose_queries(features @ features.T, uncertainty, 12).tolist() == expected
