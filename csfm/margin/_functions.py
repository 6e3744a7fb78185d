"""Fitted decision functions, as plain arrays, and the way from their values to probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, log_expit, softmax

from csfm._base import Array, Floats, Indices, Matrix, Stored, chosen_isa, join_blocks, row_slices
from csfm._native import margin as core
from csfm._native.runtime import Context

Link = Literal["sigmoid", "softmax"]

BLOCK_BYTES = 2**20
# For up to this many rows, packing a kernel's points takes longer than using them.
FEW_ROWS = 16


@dataclass(frozen=True)
class KernelShape(Stored):
    """A kernel function. Dense rows become (x - shift) * scale before it sees them."""

    kind: str
    gamma: float = 0.0
    shift: Floats | None = None
    scale: Floats | None = None


@dataclass(frozen=True)
class Functions(Stored):
    """f(x) = coefficients @ basis(x) + intercepts, one function a row of coefficients.

    The basis is the kernel against ``points``, or the listed ``columns`` of x, or else all of x.
    """

    coefficients: Floats
    intercepts: Floats
    kernel: KernelShape | None = None
    points: Matrix | None = None
    columns: Indices | None = None

    _caches = ("_packed",)

    @classmethod
    def from_fit(cls, fit: core.Fit) -> Self:
        kernel = None if fit.points is None else KernelShape("rbf", *fit.kernel)
        return cls(fit.coefficients, fit.intercepts, kernel, fit.points, fit.columns)

    def take(self, which: slice | Indices) -> Self:
        coefficients, intercepts = self.coefficients[which].copy(), self.intercepts[which].copy()
        return replace(self, coefficients=coefficients, intercepts=intercepts)

    def map_rows(
        self,
        context: Context,
        X: Matrix,
        finish: Callable[[Floats], Array] = np.asarray,
        idf: Floats | None = None,
    ) -> Array:
        """Return finish(the functions' values), working on one block of rows at a time."""
        is_few = self.points is not None and X.shape[0] <= FEW_ROWS
        native = self._packed if is_few else core.Functions(context, self, X.shape[1])
        blocks = self._blocks(X, min(BLOCK_BYTES, context.memory_limit // 8), idf is not None)
        values = (native.values(context, weigh_counts(context, block, idf)) for block in blocks)
        return np.asarray(join_blocks(map(finish, values), X.shape[0]))

    @cached_property
    def _packed(self) -> core.Functions:
        assert self.points is not None
        return core.Functions(Context(1, 2**62, chosen_isa()), self, self.points.shape[1])

    def _blocks(self, X: Matrix, nbytes: int, is_copied: bool) -> Iterator[Matrix]:
        """Cut X so that a block's copy and its values take about nbytes, even in uneven rows."""
        n_rows, is_sparse = X.shape[0], sp.issparse(X)
        row_bytes = 48 * len(self.intercepts) + 16 * (X.shape[1] if is_copied > is_sparse else 1)
        for rows in row_slices(n_rows, max(1, nbytes // row_bytes)):
            start, stop = rows.start, rows.stop
            while start < rows.stop:
                if is_sparse:
                    reach = min(int(X.indptr[start]) + nbytes // 16, X.nnz)
                    n_fitting = np.searchsorted(X.indptr[start + 1 : rows.stop + 1], reach, "right")
                    stop = start + max(1, int(n_fitting))
                yield X if stop - start == n_rows else X[start:stop]
                start = stop


def weigh_counts(context: Context, X: Matrix, idf: Floats | None) -> Matrix:
    """Return the rows as a model with these inverse document frequencies, if any, reads them."""
    if idf is None:
        return X
    X = sp.csr_array(X)
    return sp.csr_array((core.weigh_counts(context, X, idf), X.indices, X.indptr), shape=X.shape)


def class_probabilities(values: Floats, slope: float, link: Link) -> Floats:
    """Return exp(t f) or sigmoid(t f) for each class, normalised. One f stands for two classes."""
    if values.shape[1] == 1:
        return np.asarray(expit(values * [-slope, slope]))
    logits = slope * values if link == "softmax" else log_expit(slope * values)
    return np.asarray(softmax(logits, axis=1))


def bracket_probabilities(values: Floats, n_tasks: int) -> Floats:
    """Return Algorithm 0's estimate from its classifiers' values, normalised over the classes."""
    is_positive = values.reshape(len(values), n_tasks, -1) >= 0
    m = is_positive.shape[2] + 1
    levels = np.arange(1, m)
    last_positive = np.where(is_positive, levels, 0).max(axis=2)
    first_negative = np.where(is_positive, m, levels).min(axis=2)
    shares: Floats = (last_positive + first_negative) / (2 * m)
    if n_tasks == 1:
        return np.hstack([1 - shares, shares])
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
