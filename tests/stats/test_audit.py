"""The audit's bounds, against enumeration and simulation. No model is fitted here."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import binomtest

from csfm.stats._audit import Audit, share_of_delta
from csfm.stats._limits import crossing_probability, error_limits

NOTHING = np.empty(0, dtype=np.int64)


def frozen(predicted, max_error=0.05):
    return Audit(np.arange(len(predicted)), predicted, NOTHING, max_error, 1, 0)


def answered(truth, rows):
    codes = np.full(len(truth), -1, dtype=np.int32)
    codes[rows] = truth[rows]
    return codes


def accept(audit, truth):
    codes = answered(truth, audit.drawn)
    return audit.accept(codes, codes < 0, 0.05, 0.1)


def has_failed(result, truth):
    return np.sum(result.labels != truth[result.rows]) > result.max_error * len(result.rows)


def is_too_often(failures, delta):
    return binomtest(int(sum(failures)), len(failures), delta, "greater").pvalue < 0.01


@pytest.mark.parametrize("limits", [(0, 0, 0, 0, 8), (2, 3, 3, 6, 8), (4, 7, 8, 8, 8), (8,) * 5])
def test_the_crossing_probability_is_that_of_all_draws(limits):
    # The j-th drawn row, from 0, has place - j undrawn rows before it.
    crossed = [
        any(place - j > limits[j] for j, place in enumerate(drawn))
        for drawn in combinations(range(12), 4)
    ]
    assert crossing_probability(12, 4, np.array(limits)) == pytest.approx(np.mean(crossed))


@pytest.mark.parametrize(("n_rows", "n_drawn"), [(1400, 300), (10**7, 300), (5000, 1200)])
def test_the_limits_use_nearly_all_of_delta_and_no_more(n_rows, n_drawn):
    limits = error_limits(n_rows, n_drawn, 0.1, 0.05)
    rng = np.random.default_rng(0)
    places = (np.sort(rng.choice(n_rows, n_drawn, replace=False)) for _ in range(4000))
    crossed = [np.any(drawn - np.arange(n_drawn) > limits[:-1]) for drawn in places]
    assert 0.09 < crossing_probability(n_rows, n_drawn, limits) <= 0.1
    assert np.mean(crossed) == pytest.approx(0.1, abs=0.02)


def test_no_pattern_of_errors_fails_more_often_than_delta():
    n_rows, delta, predicted = 9, 0.3, np.zeros(9, dtype=np.int32)
    audits = [
        Audit(np.arange(n_rows), predicted, np.array(drawn), 0.5, 1, 1)
        for drawn in combinations(range(n_rows), 3)
    ]
    results = {}  # An audit sees only its own answers.
    worst = 0
    for truth in map(np.array, product((0, 1), repeat=n_rows)):
        failures = []
        for audit in audits:
            codes = answered(truth, audit.drawn)
            if (key := codes.tobytes()) not in results:
                results[key] = audit.accept(codes, codes < 0, 0.5, delta)
            failures.append(has_failed(results[key], truth))
        worst = max(worst, np.mean(failures))
    assert delta / 3 < worst <= delta


def barely_too_many(n_rows=2000):
    """The hardest case: every head of the pool is just over 5% wrong."""
    return (np.arange(n_rows) % 19 == 0).astype(np.int32), np.zeros(n_rows, dtype=np.int32)


def test_the_hardest_case_fails_at_most_delta_of_the_time():
    truth, predicted = barely_too_many()
    audits = (frozen(predicted).enlarged(300, seed) for seed in range(400))
    failures = [has_failed(accept(audit, truth), truth) for audit in audits]
    assert np.mean(failures) > 0.03
    assert not is_too_often(failures, 0.1)


def test_enlarging_until_something_is_accepted_is_paid_for():
    truth, predicted = barely_too_many()
    failures = []
    for seed in range(200):
        audit = frozen(predicted)
        for _ in range(4):
            audit = audit.enlarged(150, seed)
            if len((result := accept(audit, truth)).rows):
                break
        failures.append(has_failed(result, truth))
    assert not is_too_often(failures, 0.1)
    assert 0.999 < sum(share_of_delta(*draw) for draw in product(range(1, 200), repeat=2)) <= 1
    assert share_of_delta(1, 1) == pytest.approx(0.9)


def test_the_answers_cannot_choose_the_size_of_a_step():
    first = frozen(np.zeros(1000, np.int32)).enlarged(100, 0)
    audits = [first.enlarged(n, 0) for n in range(1, 1000, 7)]
    audits += [audit.enlarged(1, 0) for audit in audits if len(audit.drawn) < 1000]
    found = {(audit.step, len(np.unique(audit.drawn))) for audit in audits}
    assert found == {(2, 150), (3, 225), (4, 338), (5, 507), (6, 761), (7, 1000)}


@pytest.mark.parametrize("later", [{"step": 2}, {"number": 2}])
def test_a_later_draw_proves_less_from_the_same_answers(later):
    truth = np.zeros(2000, np.int32)
    audit = frozen(truth).enlarged(300, 0)
    assert accept(replace(audit, **later), truth).most_wrong > accept(audit, truth).most_wrong


def test_skipping_the_hard_rows_gains_nothing():
    truth, predicted = barely_too_many()
    for seed in range(20):
        audit = frozen(predicted).enlarged(300, seed)
        easy = audit.drawn[truth[audit.drawn] == 0]
        honest = audit.accept(codes := answered(truth, audit.drawn), codes < 0, 0.1, 0.1)
        skipping = audit.accept(codes := answered(truth, easy), codes < 0, 0.1, 0.1)
        assert np.array_equal(skipping.rows, honest.rows)
        assert skipping.n_unanswered == honest.n_wrong > 0


def test_the_bounds_on_error_precision_and_recall_hold_and_say_something():
    rng = np.random.default_rng(0)
    predicted = (rng.random(3000) < 0.3).astype(np.int32)
    truth = np.where(rng.random(3000) < np.linspace(0, 0.2, 3000), 1 - predicted, predicted)
    error_gaps, recall_gaps, failures, sizes = [], [], [], []
    for seed in range(60):
        audit = frozen(predicted, 0.1).enlarged(600, seed)
        codes = answered(truth, audit.drawn)
        error = np.mean((truth != predicted)[codes < 0])
        recall = predicted[(codes < 0) & (truth == 1)].mean()
        error_gaps.append(audit.error_bound(codes, codes < 0, 0.1) - error)
        recall_gaps.append(
            recall - audit.recall_bound(codes, codes < 0, np.array([False, True, False]), 0.1)
        )
        result = audit.accept(codes, codes < 0, 0.1, 0.1, only=1)
        assert np.all(result.labels == 1)
        failures.append(has_failed(result, truth))
        sizes.append(len(result.rows))
    for gaps in map(np.array, (error_gaps, recall_gaps)):
        assert not is_too_often(gaps < 0, 0.1)
        assert 0 < gaps.mean() < 0.08
    assert not is_too_often(failures, 0.1)
    assert np.mean(sizes) > 50


def test_the_advised_size_does():
    rng = np.random.default_rng(0)
    truth, predicted = (rng.random(20_000) < 0.015).astype(np.int32), np.zeros(20_000, np.int32)
    is_enough = []
    for seed in range(20):
        audit = frozen(predicted).enlarged(50, seed)
        result = accept(audit, truth)
        assert len(result.rows) == 0
        if result.audit_size:
            assert f"about {result.audit_size:,} rows" in str(result)
            is_enough.append(len(accept(audit.enlarged(result.audit_size - 50, seed), truth).rows))
    assert len(is_enough) > 12
    assert np.count_nonzero(is_enough) > len(is_enough) / 2


def test_no_size_is_advised_for_a_hopeless_model():
    truth = (np.arange(2000) % 2).astype(np.int32)
    result = accept(frozen(np.zeros(2000, np.int32)).enlarged(300, 0), truth)
    assert result.audit_size is None
    assert "label more rows" in str(result)
