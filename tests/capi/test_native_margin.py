"""fit_margin of the C API, beside the fits that Python makes."""

import ctypes
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse as sp
from native_calls import BAD_ARGUMENT, OK, OVER_LIMIT, Batch, call, predict
from numpy.testing import assert_allclose, assert_array_equal
from samples import documents, hide, table
from sklearn.base import clone

import csfm
from csfm import EfficientMarginClassifier as Efficient
from csfm import MarginClassifier, TransductiveClassifier

CANCELLED = 3
INTEGERS = [
    "method",
    "start",
    "kernel",
    "solver",
    "recipe",
    "keeps_scale",
    "probability",
    "max_iter",
]
SETTINGS = np.dtype(
    [(name, "i8") for name in INTEGERS]
    + [(name, "f8") for name in ("C", "C_unlabeled", "gamma", "tol")]
    + [("seed", "u8")]
)
Progress = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


@contextmanager
def native_fit(X, y, weights=None, prior=None, limit=0, on_progress=None, **fields):
    """Yield the status and the model's address."""
    settings, batch, out = np.zeros(1, SETTINGS), Batch(X), np.ones(1, np.uintp)
    for name, value in fields.items():
        settings[name] = value
    arrays, callback = [y.astype(np.int32), weights, prior], on_progress and Progress(on_progress)
    pointers = [0 if array is None else array.ctypes.data for array in arrays]
    data = np.array([*batch.struct, X.shape[1], y.max() + 1, *pointers])
    options = np.array([2, limit, ctypes.cast(callback, ctypes.c_void_p).value or 0, 0])
    status = call("fit_margin", options, data, settings, out)
    assert (status == OK) == (out[0] != 0)
    yield status, int(out[0])
    assert call("free_model", int(out[0])) == OK


def assert_same_model(address, expected, X):
    found = csfm.capi.to_estimator(address)
    assert type(found) is type(expected)
    assert found.plan_ == expected.plan_
    assert_array_equal(found.decision_function(X), expected.decision_function(X))
    assert_array_equal(found.transduction_, expected.transduction_)
    assert_array_equal(np.concatenate(found.costs_), np.concatenate(expected.costs_))
    batch, chances = Batch(X), np.empty((X.shape[0], len(expected.classes_)))
    assert call("predict_proba", 0, address, batch.struct, chances) == OK
    assert_allclose(chances, predict(expected, X)[1], rtol=1e-8)
    if hasattr(expected, "predict_proba"):
        assert_array_equal(found.bracket_proba(X), expected.bracket_proba(X))
        assert_allclose(chances, expected.predict_proba(X), rtol=1e-8)
    return found


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("make", [table, documents])
@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (Efficient(), {}),
        (Efficient("spsi", recipe="paper", C=0.5), {"start": 5, "recipe": 1, "C": 0.5}),
        (MarginClassifier(), {"method": 2}),
        (MarginClassifier("hinge", probability=True), {"method": 1, "probability": 1}),
        (TransductiveClassifier(solver="cd"), {"method": 3, "solver": 2}),
        (
            TransductiveClassifier("ssvm", C_unlabeled=0.1, standardize=False),
            {"method": 4, "C_unlabeled": 0.1, "keeps_scale": 1},
        ),
    ],
    ids=repr,
)
def test_a_fit_from_c_has_the_bits_of_python_s(model, fields, make, kernel, n_classes):
    X, y = make(70, n_classes)
    if sp.issparse(X):
        X = sp.vstack([X[:-1], sp.csr_array((1, X.shape[1]))], format="csr")
    expected = clone(model).set_params(kernel=kernel, random_state=0).fit(X, hide(y, 4))
    with native_fit(X, hide(y, 4), kernel=kernel == "rbf", **fields) as (status, address):
        assert status == OK
        assert assert_same_model(address, expected, X).get_params() == expected.get_params()


def test_weights_a_prior_and_a_precomputed_kernel():
    X, y = table(60)
    K, weights, prior = X @ X.T, np.linspace(0, 2, 60), np.array([0.25, 0.75])
    expected = Efficient(kernel="precomputed", class_prior=prior).fit(K, hide(y, 3), weights)
    with native_fit(K, hide(y, 3), weights, prior, kernel=2) as (_, address):
        assert_same_model(address, expected, K)


def test_a_tight_limit_takes_python_s_subsample():
    X, y = table(30_000)
    expected = Efficient(memory_limit=5_000_000, random_state=7).fit(X, hide(y, 1001))
    assert "subsample" in expected.plan_.strategy
    with native_fit(X, hide(y, 1001), limit=5_000_000, seed=7) as (_, address):
        assert assert_same_model(address, expected, X).peak_memory_ <= 5_000_000
    with native_fit(X, hide(y, 1001), limit=100_000) as (status, _):
        assert status == OVER_LIMIT


def test_the_estimator_outlives_the_model_is_saved_and_goes_on_learning(tmp_path):
    (X, y), names = table(90, 3), np.array(["a", "b", "c"])
    with native_fit(X, hide(y, 4)) as (_, address):
        model = csfm.capi.to_estimator(address, names)
        for wrong in (names[::-1], names[:2]):
            with pytest.raises(ValueError, match="rising order"):
                csfm.capi.to_estimator(address, wrong)
    csfm.save(model, tmp_path / "model.csfm")
    loaded = csfm.load(tmp_path / "model.csfm")
    assert_array_equal(loaded.predict(X), Efficient().fit(X, names[y].astype(object)).predict(X))
    assert loaded.partial_fit(X[:9], names[y[:9]]).score(X, names[y]) > 0.95


def test_the_callback_sees_each_step_and_can_cancel_at_any():
    (X, y), seen = table(60, 3), []
    with native_fit(X, y, solver=1, on_progress=lambda _, *step: seen.append(step) or 0):
        assert sorted(set(seen)) == [(done, 4) for done in range(5)]
        assert seen == sorted(seen)
    for last in range(5):
        stops = lambda _, done, __, last=last: done >= last  # noqa: E731
        with native_fit(X, y, solver=1, on_progress=stops) as (status, _):
            assert status == CANCELLED


@pytest.mark.parametrize(
    "fields",
    [
        *({name: 99} for name in ("method", "start", "kernel", "solver", "recipe")),
        *({name: -1} for name in ("method", "max_iter", "C", "gamma", "tol")),
        *({"start": 2}, {"method": 1, "start": 1}, {"solver": 3}, {"kernel": 2}),
        *({"C_unlabeled": 1}, {"C": np.nan}, {"C": 1e308}, {"max_iter": 201}),
    ],
    ids=str,
)
def test_bad_settings_are_refused(fields):
    X, y = table(30)
    with native_fit(X, hide(y, 2), **fields) as (status, _):
        assert status == BAD_ARGUMENT
