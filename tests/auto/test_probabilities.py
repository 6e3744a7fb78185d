"""AutoClassifier's probabilities, where the true ones are known."""

import numpy as np
import pytest
from scipy.special import expit

from csfm import AutoClassifier


def two_gaussians(n_rows, share, gap, seed=0):
    """Return the rows, their classes, and the true probabilities of class 1."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(n_rows) < share).astype(int)
    X = rng.normal(size=(n_rows, 4)) + truth[:, None] * gap / 2
    return X, truth, expit(gap * (X.sum(axis=1) / 2 - gap / 2) + np.log(share / (1 - share)))


def evenly(truth, n_each):
    y = np.full(len(truth), -1)
    for label in (0, 1):
        y[np.flatnonzero(truth == label)[:n_each]] = label
    return y


def fit(X, y, **arguments):
    return AutoClassifier(random_state=0, **arguments).fit(X, y)


@pytest.mark.parametrize("share", [0.5, 0.07])
def test_random_labels_give_nearly_the_true_probabilities(share):
    X, truth, expected = two_gaussians(2000, share, 2)
    found = fit(X, np.where(np.arange(2000) < 400, truth, -1)).predict_proba(X)[:, 1]
    assert np.abs(found - expected).mean() < 0.1 * share + 0.02
    assert found.mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("prior", [None, [0.99, 0.01]])
def test_even_labels_neither_inflate_nor_hide_a_distinct_rare_class(prior):
    X, truth, _ = two_gaussians(4000, 0.01, 8)
    model = fit(X, evenly(truth, 15), class_prior=prior)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.01, abs=0.005)
    assert np.count_nonzero(model.transduction_ != truth) <= 5
    assert "not the model's accuracy" in model.summary()


def test_even_labels_of_overlapping_classes_do_not_give_even_shares():
    samples = (two_gaussians(3000, 0.1, 2, seed) for seed in range(6))
    shares = [fit(X, evenly(truth, 60)).predict_proba(X)[:, 1].mean() for X, truth, _ in samples]
    # Sixty labels measure a class's confusions to about 0.05, and so too its share.
    assert np.mean(shares) == pytest.approx(0.1, abs=0.04)
    assert max(shares) < 0.25


def test_suggested_labels_of_overlapping_classes_do_not_run_to_one_class():
    for seed in range(3):
        X, truth, _ = two_gaussians(800, 0.3, 1.2, seed)
        y = np.where(np.arange(800) < 40, truth, -1)
        model = fit(X, y, warm_start=True)
        for _ in range(4):
            rows = model.suggest(20)
            y[rows] = truth[rows]
            model.fit(X, y)
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.3, abs=0.13)


def test_class_weight_multiplies_the_odds():
    X, truth, _ = two_gaussians(1000, 0.1, 2)
    y = np.where(np.arange(1000) < 300, truth, -1)
    plain, weighted = fit(X, y).predict_proba(X), fit(X, y, class_weight={1: 4}).predict_proba(X)
    middle = plain.min(axis=1) > 0.1
    ratios = (weighted / plain)[middle]
    np.testing.assert_allclose(ratios[:, 1] / ratios[:, 0], 4, rtol=0.02)

    balanced = fit(X, y, class_weight="balanced")
    np.testing.assert_array_equal(balanced.transduction_[300:], balanced.predict(X[300:]))
    recalls = [np.mean(balanced.predict(X[truth == label]) == label) for label in (0, 1)]
    assert min(recalls) > 0.75 > np.mean(plain[truth == 1, 1] > 0.5)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("even", "must be None, 'balanced' or a dict"),
        ({2: 1}, "names 2, but the classes are"),
        ({0: -1}, r"class_weight\[0\] must be a finite number"),
        ({0: 0, 1: 0}, "zero for every class"),
    ],
)
def test_bad_class_weights(class_weight, message):
    with pytest.raises(ValueError, match=message):
        fit([[0.0], [1.0]], [0, 1], class_weight=class_weight)
