"""The test by betting, against enumeration. No model is fitted here."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from csfm.stats import Draws, calibrate, capital_after, draw_rows, schedule_labels

CHANCES = np.array([0.1, 0.15, 0.2, 0.25, 0.3])


def every_path(is_wrong, target, n_draws):
    """Yield each way to draw one row a batch, its probability, and the errors that it leaves."""
    for path in product(range(5), repeat=n_draws):
        if len(set(path)) == n_draws:
            left = [1 - CHANCES[list(path[:step])].sum() for step in range(n_draws)]
            chances, wrong = CHANCES[list(path)] / left, is_wrong[list(path)]
            stakes = 0.9 / (np.array(left) / CHANCES.min() - target)
            found = wrong[::-1].cumsum()[::-1]
            draws = Draws(target, np.arange(n_draws), stakes, chances, wrong, found)
            yield draws, chances.prod(), is_wrong.sum() - wrong.sum()


@pytest.mark.parametrize("target", [1, 2])
def test_the_wealth_is_fair_whichever_guesses_are_wrong(target):
    for is_wrong in map(np.array, product((False, True), repeat=5)):
        paths = list(every_path(is_wrong, target, 3))
        assert sum(p * np.exp(draws.log_floor()) for draws, p, _ in paths) <= 1 + 1e-12
        for level in (1.2, 1.6, 2.5):
            is_fooled = [n >= target and d.log_gain(target) >= np.log(level) for d, _, n in paths]
            assert np.dot(is_fooled, [p for _, p, _ in paths]) <= 1 / level
        if is_wrong.sum() >= target + 3:
            assert sum(p * d.factors(n).prod() for d, p, n in paths) == pytest.approx(1)


def test_all_the_rounds_together_are_given_no_more_than_one():
    nothing = Draws(1, *[np.empty(0, dtype=kind) for kind in (int, float, float, bool, int)])
    assert 0.999 < capital_after([nothing] * 100) <= 1


def test_rows_are_drawn_with_the_stated_chances_and_no_draw_can_ruin():
    rates = np.array([0.0, 0.01, 0.5, 0.9] * 5)
    rows, chances, stake = draw_rows(np.random.default_rng(0), rates, 2, 2, 0.97, 200_000)
    assert np.allclose(np.bincount(rows)[rows] / len(rows), chances, rtol=0.06)
    assert 1 + stake * (2 - 1 / chances.min()) == pytest.approx(0.03)


def test_with_no_error_the_schedule_nears_the_least_that_any_test_needs():
    schedule = schedule_labels(np.full(3000, 1e-6), 10, lambda n: np.full_like(n, np.log(20)))
    least = 3000 * (1 - 0.05 ** (1 / 10))
    assert schedule.n_reviews == 0
    assert least <= schedule.n_labels <= 1.06 * least


def test_errors_that_the_model_can_point_at_are_reviewed_first():
    rates = np.append(np.full(300, 0.6), np.full(2700, 1e-3))
    assert 150 < schedule_labels(rates, 60, lambda n: np.full_like(n, 3.0)).n_reviews < 340


def test_calibration_is_a_weighted_logistic_regression():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=500)
    is_wrong = rng.logistic(size=500) < 2 * scores - 1
    peer = LogisticRegression(C=1e9, tol=1e-9)
    peer.fit(scores[:, None], is_wrong, sample_weight=(weights := rng.random(500)))
    found = calibrate(scores, is_wrong, weights, (0, 1), (1e-9, 1e-9))
    assert found == pytest.approx((peer.intercept_[0], peer.coef_[0, 0]), abs=1e-3)
