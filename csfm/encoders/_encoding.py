"""What every encoder says of its encodings, and of the memory that they take."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from csfm._base import Array, Indices, row_slices

# AutoClassifier builds the same views on every encoding of one kind.
EncodingKind: TypeAlias = Literal["scaled", "ranks", "flags", "terms", "topics", "embedding"]

MAX_ROWS_A_BLOCK = 2**15
MIN_SHARING_ROWS = 5


@dataclass(frozen=True)
class Encoding:
    name: str
    kind: EncodingKind


@dataclass(frozen=True)
class Size:
    """Bounds on one encoding, known before the encoder is fitted."""

    kind: EncodingKind
    width: int
    entries: float | None = None  # in the mean row, if the rows are sparse


@dataclass(frozen=True)
class EncodedSizes:
    sizes: tuple[Size, ...]
    row_bytes: Indices  # what fitting on each row, or encoding it, takes for a moment
    fixed_bytes: int = 0  # what the encoder holds, where that is more than a little


def min_sharing_rows(n_rows: int) -> int:
    """Return how many rows must have a word or a value before an encoder stores it.

    What fewer have could identify them. Among under 100 rows, that would leave too little.
    """
    return min(max(n_rows // 20, 2), MIN_SHARING_ROWS)


def count_rows(X: Any) -> int:
    return len(X) if isinstance(X, list) else int(X.shape[0])


def take(X: Any, rows: Indices | slice) -> Any:
    if isinstance(X, list) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def unit_rows(rows: Array) -> Array:
    """Scale to length 1, but leave at 0 a row that differs from it only by rounding."""
    lengths = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 1e-6, lengths, np.inf), np.float32)


def equal_rows(n_rows: int, nbytes: int) -> Indices:
    """Return row_bytes for rows that all cost the same, as a view that takes no memory."""
    return np.broadcast_to(np.int64(nbytes), n_rows)


def are_equal(row_bytes: Indices) -> bool:
    return row_bytes.strides == (0,)


def cut_blocks(row_bytes: Indices, budget: int, extra_row_bytes: int = 0) -> list[slice]:
    """Cut the rows into blocks within the budget. A row that passes it alone is a block."""
    if are_equal(row_bytes):
        size = budget // (int(row_bytes[0]) + extra_row_bytes + 1)
        return row_slices(len(row_bytes), min(max(size, 1), MAX_ROWS_A_BLOCK))
    blocks, start = [], 0
    while start < len(row_bytes):
        max_rows = min(MAX_ROWS_A_BLOCK, budget // (extra_row_bytes + 64) + 1)
        totals = np.cumsum(row_bytes[start : start + max_rows] + extra_row_bytes)
        size = max(1, int(totals.searchsorted(budget, "right")))
        blocks.append(slice(start, start := start + size))
    return blocks
