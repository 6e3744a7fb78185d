"""Checks of arguments and feature matrices, with errors that name the cause."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from csfm._base.arrays import Matrix, RandomState
from csfm._base.columns import check_columns, match_columns, record_columns
from csfm._base.partitions import is_partitioned
from csfm._native.runtime import Rows

# Sums of squares of larger values would overflow.
LARGEST_FEATURE = 1e100


def check_choice(name: str, value: Any, choices: Collection[object]) -> None:
    if np.ndim(value) != 0 or value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    check_choice(name, value, (True, False))


def check_integer(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ValueError(f"{name} must be an integer from {least} to {most:,}; got {value!r}.")
    return int(value)


def check_number(name: str, value: Any, *, zero_allowed: bool = False) -> float:
    """Return a finite number above zero, or at least zero."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (zero_allowed and number == 0)):
        bound = "of at least 0" if zero_allowed else "above 0"
        raise ValueError(f"{name} must be a finite number {bound}; got {value!r}.")
    return number


def draw_seed(random_state: RandomState) -> int:
    """Return the one seed from which all of a fit's random streams derive."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**32, dtype=np.int64))
    return check_integer("random_state", random_state, 0, 2**32 - 1)


def check_matrix(estimator: Any, X: Any, *, reset: bool, order: str | None = None) -> Matrix:
    """Return X as finite float32 or float64, dense or CSR, copied only if it is neither.

    With ``reset``, record its columns on the estimator; otherwise check them against those.
    """
    if is_partitioned(X):
        raise TypeError(
            f"{type(estimator).__name__} cannot do this on Dask partitions. Only SFMClassifier and "
            "AutoClassifier, and the generative models, fit on them; pass X.compute()."
        )
    if reset and _is_plain_matrix(X, order):  # scikit-learn's check would be much of a small fit.
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        record_columns(estimator, X)
        return X
    if sp.issparse(X) and X.format == "csr" and X.dtype.kind == "f" and X.dtype.itemsize in (4, 8):
        Rows(X)  # Checks the indices, which SciPy's own routines trust.
    if not reset:
        X = match_columns(estimator, X)
    types = [np.float64, np.float32]
    try:
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=types, order=order)
    except (TypeError, ValueError) as error:
        if any(sign in str(error) for sign in ("convert string", "contains NaN", "DateTime")):
            error.add_note(
                "This estimator takes numbers only. csfm.AutoClassifier takes text columns and "
                "missing cells; it and csfm.HMM take lists of sequences."
            )
        raise
    if sp.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    values = X.data if sp.issparse(X) else X
    if X.dtype == np.float64 and values.size and max(values.max(), -values.min()) > LARGEST_FEATURE:
        raise ValueError(f"X has values beyond {LARGEST_FEATURE:g} in size; rescale its columns.")
    if reset:
        record_columns(estimator, X)
    else:
        check_columns(estimator, X)
    return X


def _is_plain_matrix(X: Any, order: str | None) -> bool:
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64 and X.size > 0
    is_in_order = is_plain and (order is None or X.flags[order])
    return is_in_order and bool(X.min() >= -LARGEST_FEATURE and X.max() <= LARGEST_FEATURE)
