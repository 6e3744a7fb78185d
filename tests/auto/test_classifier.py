"""What AutoClassifier learns, and what it promises about resources."""

import pickle
import re
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_blobs, make_circles, make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils import shuffle
from sklearn.utils.estimator_checks import parametrize_with_checks

from csfm import AutoClassifier, MemoryLimitError
from csfm.auto._pool import Pool

WEIGHTS_ARE_TRUST = "Views are built from the rows, so a weight is not a repeat."


@parametrize_with_checks(
    [AutoClassifier(random_state=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": WEIGHTS_ARE_TRUST,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHTS_ARE_TRUST,
    },
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def first(n_labels, truth):
    return np.where(np.arange(len(truth)) < n_labels, truth, -1)


def fit(X, y, sample_weight=None, **arguments):
    return AutoClassifier(random_state=0, **arguments).fit(X, y, sample_weight)


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(truth))[:900]
    return X[rows], truth[rows]


def test_unlabeled_digits_help_old_rows_new_rows_and_probabilities(digits):
    X, truth = digits
    model = fit(X[:600], first(50, truth[:600]))
    peer = LogisticRegression(max_iter=1000).fit(X[:50] / 16, truth[:50])
    for rows in (slice(50, 600), slice(600, None)):
        assert model.score(X[rows], truth[rows]) > peer.score(X[rows] / 16, truth[rows]) + 0.03
        losses = [
            log_loss(truth[rows], chances)
            for chances in (model.predict_proba(X[rows]), peer.predict_proba(X[rows] / 16))
        ]
        assert losses[0] < losses[1]
    np.testing.assert_array_equal(model.transduction_[50:], model.predict(X[50:600]))


def test_rings_are_found_by_a_graph_and_not_by_a_plane():
    X, truth = make_circles(500, noise=0.04, factor=0.6, random_state=0)
    model = fit(X, first(16, truth))
    assert model.score(X, truth) > 0.99
    assert next(iter(model.view_weights_)).startswith("neighbour graph")
    assert sum(weight for name, weight in model.view_weights_.items() if "linear" in name) < 0.05


def test_two_clusters_are_found_among_many_noisy_columns():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    X = rng.normal(size=(600, 100)) + 0.35 * truth[:, None]
    peer = LogisticRegression().fit(X[:20], truth[:20])
    assert fit(X, first(20, truth)).score(X, truth) > max(0.9, peer.score(X, truth) + 0.05)


def test_a_few_columns_decide_among_many():
    X = np.random.default_rng(0).uniform(size=(900, 25))
    truth = ((X[:, 0] > 0.3) & (X[:, 1] > 0.3)).astype(int)
    model = fit(X, first(150, truth))
    assert "trees" in next(iter(model.view_weights_))
    assert model.score(X[150:], truth[150:]) > 0.93


def test_a_category_of_many_values_decides():
    shops = np.arange(2400) % 300
    truth = np.random.default_rng(0).integers(2, size=300)[shops]
    X = np.array([[f"shop {shop}", np.sin(row)] for row, shop in enumerate(shops)], dtype=object)
    assert fit(X, first(900, truth)).score(X[900:], truth[900:]) > 0.99


def test_rows_beyond_max_rows_are_predicted_alike():
    X, truth = make_classification(9000, 8, n_informative=4, random_state=0)
    model = fit(X, first(60, truth), max_rows=5000)
    assert model.plan_.n_rows == 5000
    assert "sample of 5,000 rows" in model.summary()
    np.testing.assert_array_equal(model.transduction_[60:], model.predict(X[60:]))
    X, y = np.zeros((150_000, 1)), first(20, np.arange(150_000) % 2)
    assert AutoClassifier().plan(X, y).n_rows == 100_000
    assert AutoClassifier(max_rows=None).plan(X, y).n_rows == 150_000


@pytest.mark.filterwarnings("error")
def test_one_label_for_each_of_many_classes():
    truth = np.arange(600) % 30
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 8))[truth] + 0.1 * rng.normal(size=(600, 8))
    assert fit(X, first(30, truth)).score(X, truth) > 0.99


def test_random_labels_give_modest_probabilities():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(400, 10)), rng.integers(2, size=400)
    assert log_loss(truth[100:], fit(X, first(100, truth)).predict_proba(X[100:])) < 0.75


def test_a_known_prior_overrules_the_labels_shares():
    X, truth = make_blobs([540, 60], centers=[[0, 0], [2, 0]], random_state=0)
    y = np.full(600, -1)
    for label in (0, 1):
        y[np.flatnonzero(truth == label)[:10]] = label
    assert fit(X, y, class_prior=[0.9, 0.1]).transduction_.mean() < 0.13
    assert fit(X, y, class_prior=[0.5, 0.5]).transduction_.mean() > 0.4


def test_weights_discount_labels_and_zero_removes_a_row():
    X, truth = make_blobs(300, centers=[[0, 0], [5, 0]], random_state=0)
    y = first(60, truth)
    y[20:60] = 1 - y[20:60]
    weights = np.where((np.arange(300) >= 20) & (y >= 0), 1e-3, 1)
    assert fit(X, y).score(X, truth) < 0.5
    assert fit(X, y, weights).score(X, truth) > 0.95
    weights[20:60] = 0
    spoiled = np.where(weights[:, None] == 0, 1e3, X)
    np.testing.assert_array_equal(
        fit(X, y, weights).predict_proba(X), fit(spoiled, y, weights).predict_proba(X)
    )


def test_labels_beyond_the_pool_are_used():
    X = np.random.default_rng(0).uniform(0, 5, size=(8000, 2))
    truth = X.astype(int).sum(axis=1) % 2  # A chessboard, whose edges take many labels to place.
    with pytest.raises(MemoryLimitError) as refusal:
        fit(X[:6000], truth[:6000], memory_limit="5MB")
    model = fit(X[:6000], truth[:6000], memory_limit=refusal.value.required)
    n_rows = model.plan_.n_rows
    assert n_rows < 500
    assert "of 6,000 labels are predicted" in model.summary()
    without = fit(X[:n_rows], truth[:n_rows])
    assert model.score(X[6000:], truth[6000:]) > without.score(X[6000:], truth[6000:]) + 0.02


def test_same_bits_for_any_threads_and_any_company(digits, isa):
    X, y = digits[0][:300], first(40, digits[1][:300])
    model = fit(X, y, n_threads=1)
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(fit(X, y, n_threads=3).predict_proba(X), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    np.testing.assert_array_equal(model.predict_proba(X[7:8]), expected[7:8])


@pytest.mark.parametrize("memory_limit", [None, "10MB"])
def test_refitting_with_suggested_labels_reuses_the_views(monkeypatch, memory_limit):
    X, truth = make_classification(700, 8, random_state=0)
    y = first(20, truth)
    model = fit(X, y, warm_start=True, memory_limit=memory_limit)
    rows = model.suggest(30)
    y[rows] = truth[rows]
    fresh = fit(X, y, warm_start=True, memory_limit=memory_limit)
    monkeypatch.setattr(Pool, "__init__", lambda *_: pytest.fail("The views were built again."))
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), fresh.predict_proba(X))


def test_views_are_not_reused_for_other_data():
    X, truth = make_classification(200, 8, random_state=0)
    y = first(20, truth)
    refitted = fit(X**2, y, warm_start=True).fit(X, y)
    np.testing.assert_array_equal(refitted.predict_proba(X), fit(X, y).predict_proba(X))


def test_suggestions_reach_each_unlabeled_cluster():
    centres = [[0, 0], [0, 20], [20, 0], [20, 20], [40, 10]]
    X, cluster = make_blobs(400, centers=centres, random_state=0)
    y = np.where(cluster < 2, first(50, cluster), -1)
    model = fit(X, y)
    assert set(cluster[model.suggest(6)]) == {2, 3, 4}
    np.testing.assert_array_equal(np.sort(model.suggest(1000)), np.flatnonzero(y < 0))
    with pytest.raises(ValueError, match="n must be an integer"):
        model.suggest(-1)


def test_suggested_labels_beat_random_ones():
    gains = []
    for seed in range(8):
        X, truth = shuffle(*load_digits(return_X_y=True), random_state=seed)
        y = first(30, truth[:600])
        rows = fit(X[:600], y).suggest(30)
        y[rows] = truth[rows]
        suggested, random = fit(X[:600], y), fit(X[:600], first(60, truth[:600]))
        gains.append(suggested.score(X[600:], truth[600:]) - random.score(X[600:], truth[600:]))
    assert np.mean(gains) > 0.02


def test_summary_names_the_rows_and_the_views():
    X, truth = make_circles(400, noise=0.04, factor=0.5, random_state=0)
    summary = fit(X, first(30, truth)).summary()
    assert "400 rows, 30 of them labeled" in summary
    assert "neighbour graph" in summary
    for method in (AutoClassifier().summary, AutoClassifier().suggest):
        with pytest.raises(NotFittedError):
            method()


MAKERS = {
    "narrow": lambda rng: rng.normal(size=(40_000, 20)),
    "wide": lambda rng: rng.normal(size=(1500, 600)),
    "counts": lambda rng: sp.random_array((3000, 2000), density=0.02, format="csr", rng=rng),
    "sequences": lambda rng: [rng.integers(20, size=rng.integers(50, 90)) for _ in range(1500)],
}


@pytest.mark.parametrize("n_labels", [20, 1500])
@pytest.mark.parametrize(
    ("kind", "limit"), [("narrow", 12e6), ("wide", 32e6), ("counts", 30e6), ("sequences", 30e6)]
)
def test_memory_stays_within_the_plan(kind, limit, n_labels):
    rng = np.random.default_rng(0)
    X = MAKERS[kind](rng)
    y = first(n_labels, rng.integers(2, size=len(X) if kind == "sequences" else X.shape[0]))
    model = AutoClassifier(memory_limit=limit, random_state=0)
    plan = model.plan(X, y)
    assert not hasattr(model, "n_features_in_")
    model.fit(X, y)
    assert plan == model.plan_
    assert plan.strategy == f"views on {plan.n_rows:,} rows"
    assert model.peak_memory_ <= plan.nbytes <= limit


@pytest.mark.parametrize("n_labels", [20, 1500])
def test_suggesting_takes_at_most_half_of_the_limit(n_labels):
    X, truth = make_classification(8000, random_state=0)
    model = fit(X, first(n_labels, truth), memory_limit="40MB")
    tracemalloc.start()
    rows = model.suggest(300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 20e6
    assert len(set(rows)) == 300
    assert rows.min() >= n_labels


def test_a_limit_that_is_too_small_names_one_that_works():
    X, truth = make_classification(1000, random_state=0)
    with pytest.raises(MemoryLimitError) as refusal:
        fit(X, first(20, truth), memory_limit="100KB")
    assert fit(X, first(20, truth), memory_limit=refusal.value.required).plan_.n_rows == 200


def test_long_rows_together_keep_the_limit():
    rng = np.random.default_rng(0)
    X = [rng.integers(4, size=length) for length in [5000] * 60 + [40, 41] * 1500]
    model = fit(X, first(20, np.arange(len(X)) % 2), memory_limit="25MB")
    assert model.peak_memory_ <= model.plan_.nbytes <= 25e6


def test_the_only_label_of_a_class_is_not_counted_as_held_out():
    X, truth = make_blobs(90, centers=3, random_state=0, shuffle=False)
    y = np.full(90, -1)
    y[[0, 30, 60]] = 0, 1, 2
    assert "Held out" not in fit(X, y).summary()
    y[1:4] = truth[1:4]
    assert re.search(r"\d of 4 labels", fit(X, y).summary())
