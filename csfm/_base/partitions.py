"""Dask arrays and frames, whose partitions may lie on several machines. Dask is imported late."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

Method = TypeVar("Method", bound=Callable[..., Any])


def is_partitioned(X: Any) -> bool:
    return type(X).__module__.startswith("dask.array") or _is_frame(X)


def _is_frame(X: Any) -> bool:
    return type(X).__module__.startswith(("dask.dataframe", "dask_expr"))


def first_row(X: Any) -> Any:
    """Return it as NumPy or pandas holds it."""
    row = X.head(1, npartitions=-1) if _is_frame(X) else whole_rows(X)[:1].compute()
    if row.shape[0] == 0:
        raise ValueError("X is empty: it has no rows.")
    return row


def whole_rows(X: Any) -> Any:
    """Return a Dask matrix cut into known numbers of whole rows, with no partition empty."""
    if _is_frame(X):
        X = X.to_dask_array(lengths=True)
    if X.ndim != 2:
        raise ValueError(f"X must be a matrix of rows x columns; got shape {X.shape}.")
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise ValueError(f"X is empty: its shape is {X.shape}.")
    return X.rechunk((tuple(size for size in X.chunks[0] if size), -1))


def partition_sizes(X: Any) -> list[int]:
    return list(X.map_partitions(len).compute() if _is_frame(X) else whole_rows(X).chunks[0])


def gather_rows(X: Any, sizes: list[int], rows: Any) -> Any:
    """Return these rows, which are in order, as NumPy, SciPy or pandas holds them."""
    import dask

    starts = np.cumsum([0, *sizes])
    wanted = np.split(rows, rows.searchsorted(starts[1:-1]))
    partitions = X.to_delayed() if _is_frame(X) else whole_rows(X).to_delayed().ravel()
    parts = dask.compute(
        *(
            (partition.iloc if _is_frame(X) else partition)[numbers - start]
            for partition, numbers, start in zip(partitions, wanted, starts, strict=False)
            if len(numbers)
        )
    )
    if _is_frame(X):
        import pandas as pd

        return pd.concat(parts)
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def for_a_task(estimator: Any, *, takes_frames: bool = False) -> Any:
    """Return a light copy that runs on one thread, since Dask runs a task on each core."""
    light = copy(estimator)
    if not takes_frames:  # The caller has checked the columns' names, which an array lacks.
        vars(light).pop("feature_names_in_", None)
    light.n_threads, light.verbose = 1, False
    if hasattr(light, "transduction_"):
        light.transduction_ = light.transduction_[:0]
    return light


def over_partitions(method: Method) -> Method:
    """Let a method that maps rows to rows take a Dask array or frame, and return a lazy array."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_partitioned(X):
            return method(self, X)
        import dask

        check_is_fitted(self)
        # One row tells the result's shape and type, and brings up errors now rather than later.
        first, name = np.asarray(method(self, first_row(X))), method.__name__
        if _is_frame(X):
            return _over_frames(X, for_a_task(self, takes_frames=True), name, first)
        X = whole_rows(X)
        return X.map_blocks(
            _call,
            dask.delayed(for_a_task(self)),
            name,
            chunks=(X.chunks[0], *first.shape[1:]),
            drop_axis=[1] if first.ndim == 1 else [],
            meta=first[:0],
        )

    return cast(Method, dispatch)


def _over_frames(X: Any, estimator: Any, name: str, first: Any) -> Any:
    """Each task gets a pandas frame, so that text and dates stay what they are."""
    import dask
    import dask.array as da

    shared, call = dask.delayed(estimator), dask.delayed(_call)
    parts = [
        da.from_delayed(call(rows, shared, name), (size, *first.shape[1:]), first.dtype)
        for rows, size in zip(X.to_delayed(), partition_sizes(X), strict=True)
        if size
    ]
    return da.concatenate(parts)


def _call(rows: Any, estimator: Any, name: str) -> Any:
    return np.asarray(getattr(estimator, name)(rows))
