"""Numba functions that train a classifier and descend on SFM's objective, without the GIL."""

import numba
import numpy as np
from llvmlite.binding import add_symbol
from numba.types import ExternalFunction, Type, float64, int32, intp

import csfm


def declare(name: str, *arguments: Type) -> ExternalFunction:
    """A call by name, unlike one through ctypes, lets Numba cache the compiled function."""
    add_symbol(f"csfm_{name}", csfm.capi.function_address(name))
    return ExternalFunction(f"csfm_{name}", int32(*arguments))


fit_margin = declare("fit_margin", intp, intp, intp, intp)
predict_proba = declare("predict_proba", intp, intp, intp, intp)
free_model = declare("free_model", intp)
risk_and_gradient = declare(
    "risk_and_gradient", intp, intp, intp, intp, float64, float64, intp, intp, intp
)


@numba.njit(nogil=True, cache=True)
def label_rows(X: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Fit the efficient margin classifier, and return its probabilities for the same rows."""
    if len(codes) != len(X):
        raise ValueError("X must have a row for each code")
    # A csfm_dataset, whose first four fields are the csfm_batch of its dense rows.
    data, model = np.zeros(9, np.int64), np.zeros(1, np.intp)
    data[0], data[1] = len(X), X.ctypes.data
    data[4], data[5], data[6] = X.shape[1], n_classes, codes.ctypes.data
    probabilities = np.empty((len(X), n_classes))
    status = fit_margin(0, data.ctypes.data, 0, model.ctypes.data)
    if status == 0:
        status = predict_proba(0, model[0], data.ctypes.data, probabilities.ctypes.data)
    free_model(model[0])
    if status != 0:
        raise ValueError("csfm refused the arguments")
    # Numba frees an array after its last use, so this one is used once more after the calls.
    return probabilities[: data[0]]


@numba.njit(nogil=True, cache=True)
def descend(model: int, X: np.ndarray, codes: np.ndarray, u: np.ndarray, n_steps: int) -> float:
    """Move u in place, and return the last objective. X is contiguous, and codes are int32."""
    batch = np.array([len(X), X.ctypes.data, 0, 0], dtype=np.int64)  # a csfm_batch of dense rows
    value, gradient = np.zeros(1), np.empty_like(u)
    for _ in range(n_steps):
        inputs = 0, model, batch.ctypes.data, codes.ctypes.data, 1.0, 0.0, u.ctypes.data
        if risk_and_gradient(*inputs, value.ctypes.data, gradient.ctypes.data) != 0:
            raise ValueError("csfm refused the arguments")
        u -= gradient / batch[0]
    return value[0]
