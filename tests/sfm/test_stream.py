"""SFMClassifier.partial_fit, and generative models that are reused frozen."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import documents, hide, sequences, table
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

import csfm
from csfm import GMM, HMM, LDA, GMMEnsemble, SFMClassifier
from csfm.sfm import _stream

MODELS = [
    pytest.param(GMMEnsemble((2, 4)), table, id="GMMEnsemble"),
    pytest.param(GMM(), table, id="GMM"),
    pytest.param(LDA(4, max_iter=40), documents, id="LDA"),
    pytest.param(HMM(max_iter=30, tol=0), sequences, id="HMM"),
]


def take(X, rows):
    return [X[row] for row in rows] if isinstance(X, list) else X[rows]


def stream(classifier, X, y, n_batches):
    for rows in np.array_split(np.arange(len(y)), n_batches):
        classifier.partial_fit(take(X, rows), y[rows])
    return classifier


@pytest.mark.parametrize("n_kept", [2048, 30])
@pytest.mark.parametrize(("model", "make"), MODELS)
def test_batches_end_near_one_fit(model, make, n_kept, monkeypatch):
    monkeypatch.setattr(_stream, "MAX_KEPT_ROWS", n_kept)
    X, y = make(600, 3)
    classifier = SFMClassifier(model, random_state=0)
    streamed = stream(clone(classifier), X, hide(y, 7), 10)
    assert streamed.score(X, y) > classifier.fit(X, hide(y, 7)).score(X, y) - 0.03
    assert len(streamed.transduction_) == 60
    assert_allclose(streamed.class_shares_, classifier.class_shares_)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]])
@pytest.mark.parametrize(("model", "make"), MODELS)
def test_no_labels_and_then_one_class_at_a_time(model, make, order):
    X, y = make(300, 3)
    names = np.array(["ash", "birch", "cedar"])
    # A sampler's chain differs between instruction sets, and one in hundreds ends badly.
    classifiers = [SFMClassifier(model, random_state=seed).partial_fit(X) for seed in range(3)]
    with pytest.raises(NotFittedError):
        classifiers[0].predict(X)
    for count, code in enumerate(order, 1):
        rows, met = np.flatnonzero(y == code)[:20], np.flatnonzero(np.isin(y, order[:count]))
        for classifier in classifiers:
            classifier.partial_fit(take(X, rows), names[y[rows]])
            assert classifier.predict_proba(X).shape == (300, count)
        assert np.median([each.score(take(X, met), names[y[met]]) for each in classifiers]) > 0.9


@pytest.mark.parametrize(("model", "make"), MODELS)
def test_a_new_class_after_fit_and_load(model, make, tmp_path):
    X, y = make(450, 3)
    old, new = np.flatnonzero(y != 1), np.flatnonzero(y == 1)[:20]
    classifier = SFMClassifier(model, random_state=0).fit(take(X, old), y[old])
    for rows in (new, np.arange(12)):
        csfm.save(classifier, tmp_path / "model.csfm")
        loaded = csfm.load(tmp_path / "model.csfm").partial_fit(take(X, rows), y[rows])
        classifier.partial_fit(take(X, rows), y[rows])
        assert_array_equal(loaded.predict_proba(X), classifier.predict_proba(X))
        assert classifier.score(X, y) > 0.85


@pytest.mark.parametrize("model", [GMM(1), GMMEnsemble((1,))], ids=str)
def test_online_em_pools_the_batches_of_one_component(model, context):
    X = np.random.default_rng(0).normal(size=(900, 2)) + np.linspace(0, 3, 900)[:, None]
    fitted = clone(model).fit(X[:300])
    for n_past in (300, 600):
        fitted._update(context, X[n_past : n_past + 300], n_past, 0)
    assert_allclose(fitted.means_[0], X.mean(axis=0))
    scale = X[:300].var(axis=0)
    assert_allclose(fitted.variances_[0], (900 * X.var(axis=0) + scale) / 901 + 0.01 * scale)


def test_online_em_pools_the_batches_of_one_topic_or_state(context):
    X = np.random.default_rng(0).multinomial(10, [0.1, 0.2, 0.7], 40)
    X[30:] = X[30:, ::-1]
    topics = LDA(1, max_iter=5).fit(X[:30])
    topics._update(context, topics._read(X[30:], reset=False), 30, 0)
    assert_allclose(topics.components_[0], (X.sum(axis=0) + 0.05) / 400.15)

    rows = [np.repeat(np.arange(3), counts) for counts in X]
    chain = HMM(1).fit(rows[:30])
    chain._update(context, chain._read(rows[30:], reset=False), 30, 0)
    assert_allclose(chain.emissions_[0], (X.sum(axis=0) + 0.1) / 400.3)


def test_memory_stays_flat_and_under_the_limit():
    X, y = table(12_000)
    classifier, sizes = SFMClassifier(GMM(2), memory_limit="1MB"), []
    for rows in np.split(np.arange(12_000), 24):
        classifier.partial_fit(X[rows], hide(y[rows], 3))
        assert classifier.peak_memory_ <= classifier.plan_.nbytes <= 1e6
        sizes.append(len(pickle.dumps(classifier)))
    assert max(sizes[12:]) < 1.05 * max(sizes[:12])
    assert classifier.label_counts_[0].sum() == 24 * 167


def test_labels_that_do_not_fit_are_refused_and_change_nothing():
    X, y = table(20_000)
    classifier = SFMClassifier(memory_limit="3MB", random_state=0).partial_fit(X[:50], y[:50])
    before = pickle.dumps(classifier)
    with pytest.raises(ValueError, match="features"):
        classifier.partial_fit(X[:9, :2], y[:9])
    with pytest.raises(csfm.MemoryLimitError) as caught:
        classifier.partial_fit(X, y)
    assert pickle.dumps(classifier) == before
    classifier.set_params(memory_limit=caught.value.required).partial_fit(X, y)
    assert classifier.plan_.n_rows == 20_050


def test_single_rows_of_any_layout_and_no_cell_kept():
    X, y = table(40)
    classifier = SFMClassifier(random_state=0)
    for row in range(40):
        cells = sp.csr_array(X[[row]]) if row % 2 else X[[row]].astype(np.float32)
        classifier.partial_fit(cells, y[[row]], classes=[0, 1])
    assert classifier.score(*table(300)) > 0.95
    kept = classifier._stream.rows.toarray()
    assert not np.isin(kept, X).any()
    assert np.all(abs(kept - X) < 0.3 * X.std(axis=0))


def test_fit_forgets_the_stream():
    X, y = table()
    streamed = stream(SFMClassifier(random_state=0), X, 1 - y, 2).fit(X, y).partial_fit(X[:5])
    assert_array_equal(streamed.coef_, clone(streamed).fit(X, y).partial_fit(X[:5]).coef_)
    with pytest.raises(ValueError, match="has no partial_fit"):
        SFMClassifier(recipe="paper").partial_fit(X, y)


@pytest.mark.parametrize(("model", "make"), MODELS)
def test_a_frozen_model_is_used_as_it_is(model, make):
    X, y = make(300)
    fitted = clone(model).set_params(random_state=0).fit(X)
    before, frozen = deepcopy(fitted), FrozenEstimator(fitted)
    classifier = clone(SFMClassifier(frozen)).fit(X[:60], y[:60]).partial_fit(X[60:90], y[60:90])
    assert classifier.score(X, y) > 0.93
    assert_array_equal(classifier.model_.transform(X), before.transform(X))
    assert vars(fitted).keys() == vars(before).keys()
    assert stream(SFMClassifier(frozen), X, y, 3).model_.score(X) == before.score(X)
    with pytest.raises(ValueError, match="n_rounds must be 0"):
        SFMClassifier(frozen, n_rounds=1).fit(X, y)
    with pytest.raises(NotFittedError):
        SFMClassifier(FrozenEstimator(clone(model))).fit(X, y)
