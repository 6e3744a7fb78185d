"""Several labels a row."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import csfm
from csfm import AutoClassifier
from csfm.auto._label_sets import _fit_logistic
from csfm.auto._learner import Learner

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 4))
CHANCES = expit(4 * X[:, :3] - [0, 2, 4])
TRUTH = (RNG.random(CHANCES.shape) < CHANCES).astype(int)
Y = np.where(np.arange(700)[:, None] < 300, TRUTH, -1)


def fit(Y, **arguments):
    return AutoClassifier(random_state=0, **arguments).fit(X, Y)


def test_probabilities_are_near_the_true_ones_and_survive_a_file(tmp_path):
    model = fit(pd.DataFrame(np.where(Y < 0, np.nan, Y), columns=["c", "a", "b"]), max_rows=500)
    assert model.classes_.tolist() == ["c", "a", "b"]
    found = model.predict_proba(X)
    assert np.abs(found - CHANCES)[300:].mean() < 0.05
    np.testing.assert_array_equal(model.transduction_, np.where(Y < 0, found > 0.5, Y))
    assert model.score(X, TRUTH) == np.mean((model.predict(X) == TRUTH).all(axis=1))
    csfm.save(model, tmp_path / "model.csfm")
    np.testing.assert_array_equal(csfm.load(tmp_path / "model.csfm").predict_proba(X), found)
    with pytest.warns(UserWarning, match="missing cells"):
        blank = model.predict_proba(np.full((1, 4), np.nan))
    np.testing.assert_allclose(blank[0], Y[:300].mean(axis=0), atol=0.01)


def test_an_unknown_cell_is_not_a_zero():
    partial = Y.copy()
    partial[60:, 0] = -1
    found = fit(partial).predict_proba(X)[60:, 0]
    assert found.mean() == pytest.approx(0.5, abs=0.1)
    assert np.mean((found > 0.5) == (X[60:, 0] > 0)) > 0.85


def test_class_weight_multiplies_a_labels_odds_and_sparse_y_is_read():
    plain, weighted = fit(TRUTH), fit(sp.csr_array(TRUTH), class_weight={2: 3})
    odds = [1 / (1 / model.predict_proba(X) - 1) for model in (plain, weighted)]
    np.testing.assert_allclose(np.median(odds[1] / odds[0], axis=0), [1, 1, 3], rtol=0.1)


def test_a_learner_finds_a_flipped_cell_and_takes_one_class():
    learner, flipped = Learner(AutoClassifier(random_state=0), X), Y.copy()
    flipped[row := X[:300, 0].argmax(), 0] = 0
    model = learner.fit(flipped, suggested=True, classes=["a", "b", "c"])
    assert row in learner.mistakes(model)[:3]  # Other labels are unlikely by chance.
    assert learner.suggest(model, Y[:, 0] >= 0, Y[:, 0] < 0, 5).min() >= 300
    assert len(learner.reasons(model, [400], 3)[0]) == 3
    first = np.where(np.arange(700)[:, None] < 1, 1, -1)
    assert learner.fit(first, suggested=True, classes=["a"]).transduction_.shape == (700, 1)


def test_logistic_regressions_match_scikit_learn():
    found = _fit_logistic(X[None], TRUTH.T[:1], np.ones((1, 700)), np.zeros((1, 4)), np.ones(4))
    peer = LogisticRegression(fit_intercept=False, tol=1e-9).fit(X, TRUTH[:, 0])
    np.testing.assert_allclose(found, peer.coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (2 * TRUTH, "must hold 0, 1"),
        (2 * TRUTH - 1, "needs both a 0 and a 1"),
        (TRUTH[:5], "has 700 rows but y has 5"),
        (np.full((700, 2), "yes"), "a matrix of 0 and 1"),
    ],
)
def test_bad_label_sets(labels, message):
    with pytest.raises(ValueError, match=message):
        fit(labels)
