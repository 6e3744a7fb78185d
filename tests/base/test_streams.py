"""What ``partial_fit`` does alike in the three classifiers that have it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import csfm

CLASSIFIERS = csfm.AutoClassifier, csfm.SFMClassifier, csfm.EfficientMarginClassifier
NAMES = np.array(["oak", "pine", "ash"], object)  # The last to come sorts first.
CENTRES = 20 + 6 * np.eye(3, 4)


def batch(seed, n_rows=120, n_labels=12, n_classes=2):
    codes = np.arange(n_rows) % n_classes
    X = pd.DataFrame(np.random.default_rng(seed).normal(CENTRES[codes]), columns=list("abcd"))
    return X, np.where(np.arange(n_rows) < n_labels, NAMES[codes], None)


def stored(model, folder):
    csfm.save(model, folder / "model.csfm")
    return csfm.load(folder / "model.csfm")


def accuracy(model, n_classes=2):
    return model.score(*batch(99, 300, 300, n_classes))


@pytest.fixture(params=CLASSIFIERS, ids=lambda cls: cls.__name__)
def model(request):
    return request.param(random_state=0)


def test_batches_may_hold_no_label_one_class_or_one_row(model, tmp_path):
    assert model.partial_fit(batch(0)[0]) is model
    with pytest.raises(NotFittedError):
        model.predict(batch(0)[0])
    model.partial_fit(*batch(1, n_labels=1))
    assert set(stored(model, tmp_path).predict(batch(0)[0])) == {"oak"}
    for X, y in (batch(2), batch(3, n_labels=0), batch(4, 1), batch(5, 6, 6)):
        model.partial_fit(X, y)
        assert len(model.transduction_) == len(X)
    assert accuracy(model) > 0.97


def test_a_new_class_is_learned_after_fit_and_the_old_ones_are_kept(model, tmp_path):
    model.fit(*batch(0))
    X, y = batch(1, n_labels=18, n_classes=3)
    model.partial_fit(X, np.where(y == "ash", y, None))
    assert model.classes_.tolist() == ["ash", "oak", "pine"]
    assert accuracy(stored(model, tmp_path), 3) > 0.95


def test_classes_may_be_named_before_they_come(model, tmp_path):
    model.partial_fit(*batch(0), classes=NAMES)
    probabilities = stored(model, tmp_path).predict_proba(batch(1)[0])
    assert probabilities.shape == (120, 3)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert accuracy(model) > 0.97


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_stored_model_goes_on_as_if_it_had_not_been_stored(model, start, tmp_path):
    getattr(model, start)(*batch(0))
    copies = [model, pickle.loads(pickle.dumps(model)), stored(model, tmp_path)]
    found = [m.partial_fit(*batch(1, n_classes=3)).predict_proba(batch(2)[0]) for m in copies]
    assert_array_equal(found[1], found[0])
    assert_array_equal(found[2], found[0])


@pytest.mark.filterwarnings("ignore:These rows lie far")
def test_a_refused_batch_leaves_the_model_as_it_was(model):
    X, y = batch(1)
    before = pickle.loads(pickle.dumps(model.partial_fit(*batch(0))))
    for bad in ((X[["a", "b"]], y), (X, y[1:]), (X, np.arange(120) % 2), (X.assign(a=np.inf), y)):
        with pytest.raises(ValueError, match=r"feature names|rows|mix text|infinity"):
            model.partial_fit(*bad)
    assert_array_equal(*(m.partial_fit(X, y).predict_proba(X) for m in (model, before)))


def test_a_batch_is_checked_like_any_new_rows(model):
    X, y = batch(1)
    twin = clone(model).partial_fit(*batch(0)).partial_fit(X, y)
    model.partial_fit(*batch(0)).partial_fit(X[list("dcba")], y)
    assert_array_equal(model.predict_proba(X), twin.predict_proba(X))
    with pytest.warns(csfm.DataWarning, match="far from those of the fit in the column 'a'"):
        model.partial_fit(X.assign(a=1000 * X["a"]), y)


def test_fit_forgets_the_stream(model):
    fresh = clone(model).fit(*batch(1))
    model.partial_fit(*batch(0, n_classes=3)).fit(*batch(1))
    assert_array_equal(model.predict_proba(batch(2)[0]), fresh.predict_proba(batch(2)[0]))


def test_memory_stays_under_the_limit(model):
    model.set_params(memory_limit="8MB")
    sizes = []
    for seed in range(16):
        model.partial_fit(*batch(seed, 4000, 4))
        assert model.peak_memory_ <= 8_000_000
        sizes.append(len(pickle.dumps(model)))
    assert sizes[-1] < 1.2 * sizes[8]
    assert accuracy(model) > 0.97
