"""Encoding sparse counts and tf-idf."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Floats, Indices, Matrix, Stored, row_slices
from csfm._native.encode import Counts
from csfm._native.runtime import Context
from csfm.encoders._encoding import EncodedSizes, Encoding, Size

MAX_TERMS = 30_000
BYTES_AN_ENTRY = 48
POWERS = (0.75, 0.5)


@dataclass(frozen=True)
class CountEncoder(Stored):
    """Damps large values by a power, and scales each row to unit length."""

    terms: Indices  # the columns that are kept, in order
    term_weights: Floats

    encodings = (
        Encoding("term weights", "scaled"),
        Encoding("square roots of term weights", "ranks"),
    )
    _caches = ("natives",)

    @classmethod
    def fit(cls, X: Matrix, sample: Matrix) -> Self:
        terms, n_rows_with = common_terms(sample.indices[sample.data != 0])
        # Values with fractions are taken to be weighted already.
        are_counts = not np.any(sample.data % 1)
        idf = 1 + np.log((1 + sample.shape[0]) / (1 + n_rows_with))
        return cls(terms, idf if are_counts else np.ones(len(terms)))

    @classmethod
    def footprint(cls, X: Matrix) -> EncodedSizes:
        width, entries = min(X.shape[1], MAX_TERMS, X.nnz // 2 + 1), X.nnz / X.shape[0]
        sizes = tuple(Size(encoding.kind, width, entries) for encoding in cls.encodings)
        return EncodedSizes(sizes, cls.row_bytes(X))

    @staticmethod
    def row_bytes(X: Matrix) -> Indices:
        lengths = np.diff(X.indptr) if sp.issparse(X) else np.full(len(X), X.shape[1])
        return BYTES_AN_ENTRY * np.asarray(lengths, np.int64)

    @cached_property
    def natives(self) -> list[Counts]:
        return [Counts(self.terms, self.term_weights, power) for power in POWERS]

    def encode(self, context: Context, X: Any, index: int) -> Matrix:
        return self.natives[index].encode(X if sp.issparse(X) else sp.csr_array(X))

    def describe_changes(self, X: Matrix) -> Iterator[str]:
        return iter(())

    def find_blank_rows(self, X: Matrix) -> Indices:
        """Return the rows with no known term. A row's first entry mostly settles that."""
        if not X.nnz:
            return np.arange(X.shape[0])
        firsts = X.indptr[:-1].clip(max=X.nnz - 1)
        is_known = np.isin(X.indices[firsts], self.terms) & (X.data[firsts] != 0)
        rows = np.flatnonzero(~is_known | (np.diff(X.indptr) == 0))
        blank = [rows[:0]]
        for block in row_slices(len(rows), 1024):
            encoded = self.natives[0].encode(X[rows[block]])
            blank.append(rows[block][abs(encoded).sum(axis=1) == 0])
        return np.concatenate(blank)


def common_terms(occurrences: Indices) -> tuple[Indices, Indices]:
    """Return the terms that occur twice or more, sorted, and how often each does."""
    terms, counts = np.unique(occurrences, return_counts=True)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_TERMS])
    kept = commonest[counts[commonest] > 1]
    return terms[kept].astype(np.int64), counts[kept]
