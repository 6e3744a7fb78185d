"""EfficientMarginClassifier.partial_fit."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import hide
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import csfm
from csfm import EfficientMarginClassifier as Efficient

KERNELS = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def blobs(n_rows, n_classes=3, distance=5.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    return rng.normal(size=(n_rows, 6)) + distance * np.eye(n_classes, 6)[y], y


def stream(model, X, y, n_batches):
    for rows in np.array_split(np.arange(len(y)), n_batches):
        model.partial_fit(X[rows], y[rows])
    return model


@KERNELS
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_young_stream_ends_at_the_whole_fit(kernel, n_classes):
    X, y = blobs(300, n_classes)
    whole, streamed = Efficient(kernel=kernel).fit(X, hide(y, 10)), Efficient(kernel=kernel)
    stream(streamed, X, hide(y, 10), 5)
    assert_allclose(streamed.predict_proba(X), whole.predict_proba(X), atol=0.03)
    assert X[0, 0].tobytes() not in pickle.dumps(streamed)
    assert_array_equal(streamed.transduction_, whole.transduction_[-60:])


def test_a_long_stream_reaches_logistic_regression_in_constant_room():
    X, y = blobs(40_000, distance=1.5)
    X = X @ np.triu(np.ones((6, 6))) * [1, 10, 100, 1, 1, 0.01] + 50
    model, sizes = Efficient(), []
    for part in np.array_split(np.arange(len(y)), 4):
        stream(model, X[part], hide(y[part], 4), 10)
        sizes.append(len(pickle.dumps(model)))
    best = LogisticRegression(solver="newton-cholesky", C=1e4).fit(X, y).score(X, y)
    assert model.score(X, y) > best - 0.005
    assert max(sizes) < min(sizes) + 500
    assert X[0].tobytes() not in pickle.dumps(model)


@KERNELS
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_a_new_class_alone_does_not_claim_the_others(kernel, n_classes, convert):
    X, y = blobs(600, n_classes + 1)
    names, X, is_old = np.array(list("dcba"))[y], convert(X), y < n_classes
    few = np.where(np.arange(600) % 5 == 0, names, None)
    model = Efficient(kernel=kernel).fit(X[is_old], few[is_old])
    model.partial_fit(X[~is_old][:10], names[~is_old][:10])
    assert model.classes_.tolist() == sorted(set(names))
    assert model.score(X, names) > 0.95


def test_classes_too_small_to_have_a_mean_still_hold_their_ground():
    X, y = blobs(400, 4)
    first = np.concatenate([np.flatnonzero(y == code)[:4] for code in range(3)])
    model = Efficient().fit(X[first], y[first]).partial_fit(X[y == 3][:4], np.full(4, 3))
    assert model.score(X, y) > 0.9


@KERNELS
def test_small_batches_of_any_kind_keep_what_was_learned(kernel):
    X, y = blobs(500)
    model = Efficient(kernel=kernel).fit(X, hide(y, 5))
    for rows, labels in ((X[:200], None), (X[y == 1][:30], np.ones(30, int)), (X[:1], y[:1])):
        assert model.partial_fit(rows, labels).score(X, y) > 0.98
    assert X[0].tobytes() not in pickle.dumps(model) or kernel == "rbf"


@KERNELS
def test_labels_mend_a_poor_fit(kernel):
    X, y = blobs(1200, 2, distance=2)
    poor = np.r_[1 - y[:6], np.full(194, -1)]
    model = Efficient(kernel=kernel).fit(X[:200], poor)
    assert model.score(X, y) < 0.5 < 0.9 < stream(model, X[200:], y[200:], 5).score(X, y)


def test_a_stream_may_begin_without_labels_or_with_one_class():
    X, y = blobs(300)
    model = Efficient().partial_fit(X[:100])
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.partial_fit(X[y == 1][:5], np.ones(5, int))
    assert_array_equal(model.predict_proba(X[:2]), [[1.0], [1.0]])
    model.partial_fit(X[y == 2][:5], np.full(5, 2), classes=[0, 1, 2])
    assert model.predict_proba(X)[:, 0].max() < 1e-9
    assert model.partial_fit(X[y == 0][:5], np.zeros(5, int)).score(X, y) > 0.98


@KERNELS
@pytest.mark.parametrize("begin", ["fit", "partial_fit"])
def test_a_saved_model_goes_on_as_the_original_does(kernel, begin, tmp_path):
    X, y = blobs(400)
    model = getattr(Efficient(kernel=kernel), begin)(X[:200], hide(y[:200], 8))
    model.partial_fit(X[200:204])
    csfm.save(model, tmp_path / "model.csfm")
    copies = csfm.load(tmp_path / "model.csfm"), pickle.loads(pickle.dumps(model))
    for each in (model, *copies):
        stream(each, X[204:], hide(y[204:], 8), 2)
    for each in copies:
        assert_array_equal(each.predict_proba(X), model.predict_proba(X))


def test_a_refused_batch_changes_nothing():
    X, y = blobs(200)
    model = Efficient().partial_fit(X, hide(y, 8))
    before = pickle.dumps(model)
    for rows, labels in ((X[:, :3], y), (X, y + 0.5), (X, y[:5])):
        with pytest.raises(ValueError, match=r"features|continuous|must match"):
            model.partial_fit(rows, labels)
    assert pickle.dumps(model) == before


def test_labels_that_cannot_be_used_or_kept_are_refused():
    X, _ = blobs(20_000)
    with pytest.raises(csfm.MemoryLimitError):
        Efficient(memory_limit="2MB").partial_fit(X, np.zeros(20_000, int))


def test_a_large_batch_is_learned_in_parts_under_the_limit():
    X, y = blobs(60_000)
    model = Efficient(memory_limit="4MB").fit(X[:300], hide(y[:300], 10)).partial_fit(X, y)
    assert model.peak_memory_ < 4e6
    assert_allclose(model.label_counts_[0].sum(), 60_030)
    assert model.score(X, y) > 0.99
