import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sfm_reference import frequencies_match, mixture_log_joint, mixture_log_posterior
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from csfm import GMM


def blobs(n_rows=300, n_columns=5):
    X, _ = make_blobs(n_rows, n_columns, centers=3, cluster_std=4, random_state=1)
    return X * np.logspace(-3, 3, n_columns) + 100


@pytest.mark.parametrize("n_columns", [1, 3, 8, 21, 75])
@pytest.mark.parametrize("n_components", [1, 6])
def test_posteriors_and_one_em_step(isa, n_columns, n_components):
    X = blobs(131, n_columns)  # In 75 columns most posteriors are negligible, and are skipped.
    before, after = (GMM(n_components, max_iter=n, tol=0, random_state=0).fit(X) for n in (2, 3))
    shares = np.exp(mixture_log_posterior(before, X))
    assert_allclose(before.transform(X), shares, atol=1e-9)
    assert_allclose(before.score_samples(X), logsumexp(mixture_log_joint(before, X), 1), atol=1e-9)

    counts = shares.sum(axis=0)[:, None]
    means = shares.T @ X / counts
    scatter = np.einsum("ik,ikj->kj", shares, (X[:, None] - means) ** 2)
    variances = (scatter + X.var(axis=0)) / (counts + 1) + 0.01 * X.var(axis=0)
    assert_allclose(after.weights_, counts[:, 0] / len(X), rtol=1e-8)
    assert_allclose(after.means_, means, rtol=1e-8)
    assert_allclose(after.variances_, variances, rtol=1e-8)


def test_it_finds_scikit_learns_mixture():
    X, _ = make_blobs(5000, 5, centers=3, cluster_std=2, random_state=1)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    ours = GMM(3, tol=1e-8, random_state=0).fit(X)
    theirs = GaussianMixture(3, covariance_type="diag", reg_covar=0.01, tol=1e-8, random_state=0)
    theirs.fit(X)
    assert ours.score(X) == pytest.approx(theirs.score(X), abs=1e-3)
    assert_allclose(np.sort(ours.means_, axis=0), np.sort(theirs.means_, axis=0), atol=0.01)


def test_em_starts_from_the_cells_own_variances():
    X = np.random.default_rng(0).normal(size=(4000, 1)) + 8 * (np.arange(4000) % 4)[:, None]
    model = GMM(max_iter=1, tol=0, random_state=0).fit(X)
    assert_allclose(np.sort(model.means_[:, 0]), [0, 8, 16, 24], atol=0.1)
    assert_allclose(model.variances_, 1 + 0.011 * X.var(), rtol=0.1)


def test_draws_follow_the_posterior():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = GMM(random_state=0).fit(X)
    draws = model.sample_hidden(X[:5], 20_000)
    for row, posterior in zip(draws, model.transform(X[:5]), strict=True):
        assert frequencies_match(np.bincount(row, minlength=4), posterior)


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.asfortranarray,
        sp.csr_array,
        wide_indices,
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    ],
)
def test_every_layout_gives_the_same_bits(isa, convert):
    X = blobs(200, 11).astype(np.float32).astype(float)
    expected = GMM(random_state=0).fit_transform(X)
    assert_array_equal(GMM(random_state=0).fit_transform(convert(X)), expected)


def test_constant_columns_are_ignored():
    X = blobs()
    padded = np.c_[X, np.full(len(X), 0.1)]
    expected = GMM(random_state=0).fit(X).score_samples(X)
    assert_allclose(GMM(random_state=0).fit(padded).score_samples(padded), expected)


def test_fewer_distinct_rows_than_components():
    shares = GMM(5, random_state=0).fit([[1.0], [2.0]]).transform([[1.0], [1e90]])
    assert_allclose(shares.sum(axis=1), 1)


def test_the_iteration_cap_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        GMM(max_iter=1).fit(blobs())


@parametrize_with_checks([GMM()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
