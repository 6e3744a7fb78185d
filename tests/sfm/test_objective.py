from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from sfm_reference import (
    class_chances,
    mixture_log_posterior,
    mixture_vectors,
    objective_value,
    table_of,
)

from csfm import GMM, SFMClassifier
from csfm._base.labels import read_labels
from csfm.generative._protocol import MapChoice
from csfm.sfm._objective import Objective
from csfm.sfm._recipes import read_settings
from csfm.sfm._training import train


def mixture_features(context, X, is_raw=False):
    model = GMM(3, random_state=0).fit(X)
    model._fix_map(context, X, MapChoice(is_raw))
    weights = np.exp(mixture_log_posterior(model, X))
    return model._encode(context, X), mixture_vectors(model, X, is_raw), weights


def random_features(context, kind, rng, n_rows=70):
    if kind in ("mixture", "paper"):
        return mixture_features(context, rng.standard_t(4, (n_rows, 11)), kind == "paper")
    vectors = rng.normal(0, 0.3, (n_rows, 2, 21)).astype(np.float32).astype(float)
    vectors *= rng.random(vectors.shape) < 0.6
    weights = rng.dirichlet([1, 1], n_rows)
    return table_of(vectors, weights, kind == "sparse"), vectors, weights


def random_objective(rng, n_classes, loss, n_rows=70):
    return Objective(
        rng.integers(-1, n_classes, n_rows, dtype=np.int32),
        labeled_cost=2,
        loss=loss,
        weights=rng.random(n_rows),
        disagreement_cost=0.7,
        share_cost=50,
        shares=rng.dirichlet(np.ones(n_classes)),
    )


def labeled_part(objective):
    rows = np.flatnonzero(objective.codes >= 0)
    return replace(objective, rows=rows, disagreement_cost=0, shares=None)


@pytest.mark.parametrize("kind", ["mixture", "paper", "dense", "sparse"])
@pytest.mark.parametrize(
    ("n_classes", "loss"), [(2, "gibbs"), (2, "convex"), (2, "joint"), (3, "convex"), (15, "gibbs")]
)
def test_value_and_gradient(context, kind, n_classes, loss):
    rng = np.random.default_rng(n_classes)
    features, vectors, weights = random_features(context, kind, rng)
    u, prior_mean = rng.normal(size=(2, vectors.shape[2], 1 if n_classes == 2 else n_classes))
    objective = replace(random_objective(rng, n_classes, loss), prior_mean=prior_mean)
    objective = replace(objective, prior_directions=rng.normal(0, 0.1, (2, len(u))))

    value, gradient = features.evaluate(context, objective, u)
    assert value == pytest.approx(objective_value(vectors, weights, objective, u), rel=1e-11)
    for step in 1e-6 * rng.normal(size=(5, *u.shape)):
        ahead, behind = (features.evaluate(context, objective, u + s)[0] for s in (step, -step))
        assert (ahead - behind) / 2 == pytest.approx(np.sum(gradient * step), abs=1e-11)


def test_a_selection_of_rows(context):
    rng = np.random.default_rng(0)
    features, vectors, weights = random_features(context, "mixture", rng)
    u = rng.normal(size=(vectors.shape[2], 1))
    objective = labeled_part(random_objective(rng, 2, "gibbs"))
    expected = objective_value(vectors, weights, objective, u)
    assert features.evaluate(context, objective, u)[0] == pytest.approx(expected, rel=1e-11)
    with pytest.raises(ValueError, match="indices"):
        features.evaluate(context, replace(objective, rows=np.array([70])), u)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_integer_weights_equal_repeated_rows(context, n_classes):
    rng = np.random.default_rng(0)
    _, vectors, weights = random_features(context, "dense", rng)
    y, repeats = rng.integers(-1, n_classes, 70), rng.integers(0, 4, 70)
    settings, prior = read_settings(SFMClassifier(), GMM()), np.full(n_classes, 1 / n_classes)

    def evaluate(rows, sample_weight):
        labels = read_labels(y[rows], len(rows), -1, sample_weight, prior)
        model = SimpleNamespace(_encode=lambda *_: table_of(vectors[rows], weights[rows]))
        trained = train(context, model, None, labels, replace(settings, n_rounds=0), 0)
        return trained.history[0].objective, trained.u

    weighted, repeated = (
        evaluate(np.arange(70), repeats),
        evaluate(np.arange(70).repeat(repeats), None),
    )
    assert weighted[0] == pytest.approx(repeated[0], rel=1e-9)
    assert_allclose(weighted[1], repeated[1], atol=1e-6)


@pytest.mark.parametrize("n_outputs", [1, 5])
def test_the_vote_against_drawn_classifiers(context, n_outputs):
    rng = np.random.default_rng(0)
    features, vectors, weights = mixture_features(context, rng.normal(size=(20, 2)))
    u = rng.normal(size=(vectors.shape[2], n_outputs))
    scores = vectors @ (u + rng.normal(size=(20_000, 1, *u.shape)))
    named = (scores[..., 0] > 0).astype(int) if n_outputs == 1 else scores.argmax(axis=-1)
    shares = [(named == c).mean(axis=0) for c in range(max(n_outputs, 2))]
    expected = np.einsum("cik,ik->ic", shares, weights)
    assert_allclose(features.vote(context, u), expected, atol=4.5 * 0.5 / np.sqrt(20_000))


@pytest.mark.parametrize(("n_outputs", "spread"), [(3, 0.1), (3, 8), (30, 0.1), (120, 0.5)])
def test_the_vote_against_quadrature(context, n_outputs, spread):
    u = np.random.default_rng(0).normal(0, spread, (1, n_outputs))
    vote = table_of(np.ones((1, 1, 1)), np.ones((1, 1))).vote(context, u)[0]
    assert_allclose(vote[:3], class_chances(u[0], 3), atol=1e-6)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_minimum_is_scipys(context, n_outputs):
    rng = np.random.default_rng(0)
    features, vectors, _ = random_features(context, "mixture", rng)
    objective = labeled_part(random_objective(rng, max(n_outputs, 2), "convex"))
    u = np.zeros((vectors.shape[2], n_outputs))

    def function(flat):
        value, gradient = features.evaluate(context, objective, flat.reshape(u.shape))
        return value, gradient.ravel()

    theirs = scipy.optimize.minimize(function, u.ravel(), jac=True, method="L-BFGS-B", tol=1e-14)
    value, converged, n_evaluations = features.minimize(context, objective, u, 500, 1e-14)
    assert converged
    assert n_evaluations < 2 * theirs.nfev
    assert value == pytest.approx(theirs.fun, rel=1e-10)
    assert_allclose(u.ravel(), theirs.x, atol=1e-5)


@pytest.mark.parametrize("prior", [None, [0.5, 0.3, 0.2]])
def test_a_fit_reports_the_objective_of_the_manual(context, prior):
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(90, 4)), np.where(np.arange(90) < 20, np.arange(90) % 3, -1)
    classifier = SFMClassifier(GMM(3), C=2, n_rounds=0, class_prior=prior).fit(X, codes)
    vectors = mixture_vectors(classifier.model_, X, False)
    weights = np.exp(mixture_log_posterior(classifier.model_, X))
    objective = Objective(
        codes, 2, disagreement_cost=0.3 * 2 * 20 / 70, share_cost=10 * 2 * 20, shares=prior
    )
    expected = objective_value(vectors, weights, objective, classifier.coef_.T)
    assert classifier.history_[0].objective == pytest.approx(expected, rel=1e-9)
    assert_allclose(classifier._mean_features, classifier.transform(X[:20]).mean(axis=0), atol=1e-7)
