import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import hide, table
from scipy.special import log_softmax, logsumexp, ndtr, softmax
from scipy.stats import norm
from sfm_reference import tilt_loss
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from csfm import GMM, FreeEnergyScores, GMMEnsemble, SFMClassifier
from csfm.generative._protocol import Tilt


def members_of(model, X):
    """Return the standardised rows, and each member's log posterior and residuals."""
    ensemble, members = model._ensemble, []
    x = (X - X.mean(axis=0)) / X.std(axis=0)
    for member in ensemble.members:
        view = x @ ensemble.axes[:, : member.n_axes] if member.n_axes else x
        mixture, d = member.mixture, view.shape[1]
        means, deviations = mixture.means[:, :d], np.sqrt(mixture.variances[:, :d])
        joint = np.log(mixture.weights) + norm.logpdf(view[:, None], means, deviations).sum(axis=2)
        members.append((log_softmax(joint, axis=1), (view[:, None] - means) / deviations))
    return x, members


def vectors(x, members, drawn=(None, None)):
    """The map of docs/sfm.md. A drawn (member, component) has all of that member's weight."""
    parts = [np.full((len(x), 1), 0.3), (1.4 if x.shape[1] <= 32 else 1) * x / np.sqrt(x.shape[1])]
    for number, (logs, r) in enumerate(members):
        r, d = np.clip(r, -3, 3), r.shape[2]
        w = np.exp(logs * min(0.5, 0.75 / np.sqrt(d)))
        w = np.eye(logs.shape[1])[[drawn[1]]] if number == drawn[0] else w
        w = w / np.linalg.norm(w, axis=1, keepdims=True) / np.sqrt(len(members))
        own = [np.ones_like(r[..., :1]), r / np.sqrt(d), 0.3 * (r**2 - 1) / np.sqrt(2 * d)]
        parts.append((w[..., None] * np.concatenate(own, axis=2)).reshape(len(x), -1))
    joined = np.hstack(parts)
    return joined / np.linalg.norm(joined, axis=1, keepdims=True)


@pytest.mark.parametrize("n_columns", [1, 7, 70])
def test_posteriors_features_and_votes(isa, n_columns):
    X = np.random.default_rng(0).standard_t(5, (150, n_columns))
    classifier = SFMClassifier(GMMEnsemble((2, 3)), random_state=0).fit(X, X[:, 0] > 0)
    x, members = members_of(classifier.model_, X)
    shares = np.exp(np.hstack([logs for logs, _ in members])) / len(members)
    assert_allclose(classifier.model_.transform(X), shares, atol=1e-9)
    expected = vectors(x, members)
    assert_allclose(classifier.transform(X), expected, atol=1e-6)
    votes = ndtr(expected @ classifier.coef_[0])
    assert_allclose(classifier.predict_proba(X)[:, 1], votes, atol=1e-6)
    # The weights are at a minimum of the objective on the written-out features.
    signs, u = 2.0 * (X[:, 0] > 0) - 1, classifier.coef_[0]
    gradient = u - 15 * (signs * norm.pdf(expected @ u)) @ expected
    assert np.linalg.norm(gradient) < 0.01 * np.linalg.norm(u)


def test_the_tilt_against_every_component_of_every_member(context):
    X, y = table(40)
    model = GMMEnsemble((2, 3), random_state=0).fit(X)
    x, members = members_of(model, X)
    draws = [(m, k) for m, (logs, _) in enumerate(members) for k in range(logs.shape[1])]
    features = np.stack([vectors(x, members, drawn) for drawn in draws], axis=1)
    u, codes = np.random.default_rng(0).normal(0, 3, (features.shape[2], 1)), hide(y, 2)
    losses = [
        [tilt_loss(a, code) for a in row] for row, code in zip(features @ u, codes, strict=True)
    ]
    expected = softmax(np.hstack([logs for logs, _ in members]) - 3 * np.array(losses), axis=1)
    listed, tilt = model._draws(context, X), Tilt(u, codes.astype(np.int32), 3, "exact", 1, 0)
    assert_allclose(listed.tilt(context, tilt, listed.log_posterior)[0], expected, atol=1e-5)


def test_the_density_integrates_to_one():
    """One member lies on two of the three axes, so the direction away from them counts too."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3)) @ [[1, 0.5, 0], [0, 2, 1], [0, 0, 3]]
    model = GMMEnsemble((1, 2), random_state=0).fit(X)
    spread = 2 * X.std(axis=0)
    points = rng.normal(0, spread, (100_000, 3))
    ratios = model.score_samples(points) - norm.logpdf(points, 0, spread).sum(axis=1)
    assert logsumexp(ratios) - np.log(len(points)) == pytest.approx(0, abs=0.03)
    assert_allclose(model.weights_ @ model.means_, X.mean(axis=0), atol=1e-6)
    scores = FreeEnergyScores(model).fit(X)
    assert_allclose(scores.transform(X).sum(axis=1), -scores.model_.score_samples(X))


@pytest.mark.parametrize("shape", [(400, 3), (400, 20), (400, 300), (9, 20), (9, 300)])
def test_the_axes_are_the_principal_ones(isa, shape):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (shape[0], 4)) * [3, 2.5, 2, 1.5] @ rng.normal(size=(4, shape[1]))
    X += rng.uniform(-1, 1, X.shape)
    ensemble = GMMEnsemble((2,)).fit(X)._ensemble
    peer = PCA(min(4, shape[1]), svd_solver="full").fit(scale(X))
    axes = ensemble.axes * np.sqrt(ensemble.axis_variances)
    assert_allclose(abs(peer.components_ @ axes), np.eye(axes.shape[1]), atol=1e-4)
    assert_allclose(ensemble.axis_variances, peer.explained_variance_ * (1 - 1 / len(X)), 1e-6)


def test_axes_stop_at_the_rank():
    X = np.random.default_rng(0).normal(size=(50, 2))
    for n_copies in (3, 200):
        assert GMMEnsemble().fit(np.tile(X, n_copies))._ensemble.axes.shape[1] == 2
    assert GMMEnsemble().fit(np.ones((3000, 70)))._ensemble.axes.shape[1] == 0


def test_flags_keep_their_scale_however_common():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((500, 3)) < [0.02, 0.4, 0.9], rng.normal(0, 50, 500)]
    inverse_scale = GMMEnsemble().fit(X)._ensemble.inverse_scale
    assert_allclose(inverse_scale[:4], [1, 1, 1, 1 / X[:, 3].std()])


def test_threads_and_layouts_change_no_bits():
    X, y = table(700, 3)
    X = np.where(X > 0, X, 0).astype(np.float32).astype(float)
    classifier = SFMClassifier(n_rounds=1, random_state=0)
    expected = classifier.set_params(n_threads=1).fit(X, hide(y, 20)).predict_proba(X)
    for same in (X, X.astype(np.float32), np.asfortranarray(X), sp.csr_array(X)):
        fitted = classifier.set_params(n_threads=3).fit(same, hide(y, 20))
        assert_array_equal(fitted.predict_proba(same), expected)


@pytest.mark.parametrize("shape", [(30_000, 5), (300, 1000)])
@pytest.mark.parametrize("n_rounds", [0, 1])
def test_the_peak_is_within_the_plan(shape, n_rounds):
    X = np.random.default_rng(0).normal(size=shape)
    classifier = SFMClassifier(GMMEnsemble(tol=1), C=1, n_rounds=n_rounds, n_threads=4)
    classifier.fit(X, hide(X[:, :3].argmax(axis=1), 10))
    assert classifier.plan_.nbytes / 4 < classifier.peak_memory_ <= classifier.plan_.nbytes


def test_the_default_and_an_explicit_mixture():
    X, y = table()
    assert isinstance(SFMClassifier().fit(X, y).model_, GMMEnsemble)
    explicit = SFMClassifier(GMM(3)).fit(X, y)
    assert (type(explicit.model_), explicit.model_.means_.shape) == (GMM, (3, 6))


@pytest.mark.parametrize("sizes", [(), 4, (2, 0), (2.5,), "24", [1] * 33])
def test_wrong_sizes_are_named(sizes):
    with pytest.raises(ValueError, match=r"^sizes"):
        GMMEnsemble(sizes).fit(np.eye(3))


@parametrize_with_checks([GMMEnsemble((1, 2))])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
