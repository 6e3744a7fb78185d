"""fit_generative and fit_sfm of the C API, beside the fits that Python makes."""

import ctypes
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse as sp
from native_calls import BAD_ARGUMENT, OK, OVER_LIMIT, Batch, call, predict
from numpy.testing import assert_allclose, assert_array_equal
from samples import documents, hide, sequences, table
from sklearn.base import clone

import csfm

pytestmark = pytest.mark.filterwarnings("ignore::csfm.FitWarning")

CANCELLED, ZERO = 3, -1
SETTINGS = np.dtype(
    [
        *[("kind", "i8"), ("n_hidden", "i8", 8), ("max_iter", "i8"), ("tol", "f8")],
        *[("topic_prior", "f8"), ("word_prior", "f8"), ("learn_word_prior", "i8"), ("seed", "u8")],
        *[(name, "f8") for name in ("C", "unlabeled_weight", "beta")],
        *[(name, "i8") for name in ("loss", "sampler", "n_draws", "n_rounds", "n_restarts")],
    ]
)
MODELS = [
    pytest.param(0, csfm.GMMEnsemble(), table, id="GMMEnsemble"),
    pytest.param(1, csfm.GMM(), table, id="GMM"),
    pytest.param(2, csfm.LDA(), documents, id="LDA"),
    pytest.param(3, csfm.HMM(), sequences, id="HMM"),
]


def as_symbols(X):
    """An HMM that C fits takes integers."""
    return [np.array(list(map(ord, row)), int) for row in X] if isinstance(X, list) else X


@contextmanager
def native_fit(X, codes=None, weights=None, prior=None, options=0, **fields):
    """Yield the status and the model's address. Without codes, it is a generative model alone."""
    settings, batch, out = np.zeros(1, SETTINGS), Batch(X), np.ones(1, np.uintp)
    for name, value in fields.items():
        settings[name] = np.pad(value, (0, 8 - len(value))) if name == "n_hidden" else value
    arrays = [None if codes is None else codes.astype(np.int32), weights, prior]
    sizes = [128 if isinstance(X, list) else X.shape[1], 0 if codes is None else codes.max() + 1]
    data = np.array([*batch.struct, *sizes, *(0 if a is None else a.ctypes.data for a in arrays)])
    status = call("fit_generative" if codes is None else "fit_sfm", options, data, settings, out)
    assert (status == OK) == (out[0] != 0)
    yield status, int(out[0])
    assert call("free_model", int(out[0])) == OK


def native_probabilities(address, X, n_columns):
    batch = Batch(X)
    out = np.empty((batch.struct[0], n_columns))
    assert call("predict_proba", 0, address, batch.struct, out) == OK
    return out


def check_same(address, X, expected):
    rows, handed = as_symbols(X), csfm.capi.to_estimator(address)
    probabilities = expected.predict_proba(rows)
    assert_array_equal(handed.coef_, expected.coef_)
    assert_array_equal(handed.transduction_, expected.transduction_)
    assert handed.history_ == expected.history_
    assert_array_equal(handed.predict_proba(rows), probabilities)
    assert_array_equal(native_probabilities(address, X, len(handed.classes_)), probabilities)
    return handed


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("kind", "model", "make"), MODELS)
def test_the_default_fit_has_pythons_bits(kind, model, make, n_classes, tmp_path):
    X, y = make(120, n_classes)
    if isinstance(X, list):
        X[1] = ""
    rows, few = as_symbols(X), hide(y, 4)
    expected = csfm.SFMClassifier(model, random_state=7).fit(rows, few)
    with native_fit(X, few, options=np.array([3, 0, 0, 0]), kind=kind, seed=7) as (_, address):
        handed = check_same(address, X, expected)
        assert csfm.capi.to_estimator(address, list("abc")[:n_classes]).predict(rows)[0] in "abc"
        with pytest.raises(ValueError, match="classes must name"):
            csfm.capi.to_estimator(address, ["b", "a"])
    assert_array_equal(clone(handed).fit(rows, few).coef_, expected.coef_)
    csfm.save(handed, tmp_path / "model.csfm")
    loaded = csfm.load(tmp_path / "model.csfm").partial_fit(rows[:9], y[:9])
    assert_array_equal(loaded.coef_, expected.partial_fit(rows[:9], y[:9]).coef_)


@pytest.mark.parametrize(("number", "sampler"), [(1, "rejection"), (2, "importance")])
@pytest.mark.parametrize(("kind", "model", "make"), MODELS)
def test_every_setting_reaches_the_fit(kind, model, make, number, sampler):
    X, y = make(80, 3)
    few, weights, prior = hide(y, 2), np.arange(80.0) % 5, np.array([0.7, 0.2, 0.1])
    sizes = [2, 3] if kind == 0 else [3]
    of_lda = {"topic_prior": 0.2, "word_prior": 0.3, "learn_word_prior": True} if kind == 2 else {}
    model = type(model)(sizes if kind == 0 else 3, max_iter=15, tol=0, **of_lda)
    shared = {
        "C": 2,
        "unlabeled_weight": 0.7,
        "beta": 2,
        "n_draws": 3,
        "n_rounds": 2,
        "n_restarts": 1,
    }
    expected = csfm.SFMClassifier(
        model, loss="convex", sampler=sampler, class_prior=prior, random_state=0, **shared
    )
    expected.fit(as_symbols(X), few, weights)
    fields = {
        "kind": kind,
        "n_hidden": sizes,
        "max_iter": 15,
        "tol": ZERO,
        "loss": 1,
        "sampler": number,
    }
    with native_fit(X, few, weights, prior, **fields, **shared, **of_lda) as (_, address):
        check_same(address, X, expected)


@pytest.mark.parametrize("shape", [(10_050, 3), (60, 300)])
def test_long_wide_and_sparse_tables(shape):
    X = np.maximum(np.random.default_rng(0).normal(size=shape), 0)
    few = hide((X[:, 0] > 0).astype(int), 7)
    expected = csfm.SFMClassifier(csfm.GMMEnsemble((2,)), random_state=0).fit(X, few)
    with native_fit(sp.csr_array(X), few, n_hidden=[2]) as (_, address):
        check_same(address, X, expected)


@pytest.mark.parametrize(("kind", "model", "make"), MODELS)
def test_a_generative_model_alone(kind, model, make):
    X, y = make(60)
    rows = as_symbols(X)
    shares = clone(model).set_params(random_state=3).fit(rows).transform(rows)
    with native_fit(X, kind=kind, seed=3) as (_, address):
        handed = csfm.capi.to_estimator(address)
        assert_allclose(native_probabilities(address, X, shares.shape[1]), shares, rtol=1e-13)
        batch, codes, out = Batch(X), y.astype(np.int32), np.zeros(9)
        given = address, batch.struct, codes, 1.0, 1.0, 0, out, out
        assert call("risk_and_gradient", 0, *given) == BAD_ARGUMENT
    assert type(handed) is type(model)
    assert_array_equal(handed.transform(rows), shares)


@pytest.mark.parametrize(("kind", "model", "make"), MODELS)
def test_progress_cancellation_and_the_limit(kind, model, make):
    X, y = make(60)
    reports = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    def report(data, done, total):
        reports.append((done, total))
        return len(reports) == data

    pointer = ctypes.cast(report, ctypes.c_void_p).value
    with native_fit(X, y, options=np.array([1, 0, pointer, 0]), kind=kind) as (status, _):
        done, totals = np.transpose(reports)
    assert status == OK
    assert (done[0], done[-1]) == (0, totals[0])
    assert len(set(done)) > 5
    assert np.all(np.diff(done) >= 0)
    reports.clear()
    with native_fit(X, y, options=np.array([1, 0, pointer, 3]), kind=kind) as (status, _):
        assert (status, len(reports)) == (CANCELLED, 3)
    with native_fit(X, y, options=np.array([1, 9000, 0, 0]), kind=kind) as (status, _):
        assert status == OVER_LIMIT


@pytest.mark.parametrize(
    "fields",
    [
        *[{"kind": 4}, {"kind": 2}, {"n_hidden": [3, 2]}, {"kind": 1, "n_hidden": [2, 3]}],
        *[{"max_iter": -1}, {"tol": np.nan}, {"seed": 2**32}, {"C": ZERO}, {"beta": np.inf}],
        *[{"loss": 3}, {"sampler": -1}, {"n_draws": -1}, {"n_rounds": -2}, {"n_restarts": -1}],
    ],
    ids=str,
)
def test_wrong_settings_are_refused(fields):
    with native_fit(*table(30), **fields) as (status, _):
        assert status == BAD_ARGUMENT


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("kind", "model", "make"), MODELS[1:])
def test_the_papers_recipe_predicts_as_in_python(kind, model, make, n_classes):
    X, y = make(50, n_classes)
    if isinstance(X, list):
        X[1] = ""
    model = clone(model).set_params(max_iter=10)
    classifier = csfm.SFMClassifier(model, recipe="paper", n_rounds=1, n_draws=3).fit(X, y)
    status, probabilities = predict(classifier, X)
    assert status == OK
    assert_allclose(probabilities, classifier.predict_proba(X), atol=1e-12)
