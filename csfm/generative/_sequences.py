"""Reading strings or integer arrays of any lengths into one array of symbols."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Codes, Indices, warn

MAX_SYMBOLS = 100_000
GROUP_SYMBOLS = 2**16
WANTED = "X must be a list of strings, or a list of integer arrays"


@dataclass(frozen=True)
class Sequences:
    starts: Indices
    symbols: Codes  # an index into the alphabet, or its length for an unseen symbol

    @property
    def shape(self) -> tuple[int]:
        return (len(self.starts) - 1,)

    @property
    def lengths(self) -> Indices:
        return np.diff(self.starts)

    @property
    def reading_bytes(self) -> int:
        """The most that read_sequences held to make these."""
        return 5 * len(self.symbols) + 24 * int(self.lengths.max(initial=0)) + 64 * self.shape[0]

    def __sizeof__(self) -> int:
        """Dask leaves a partition on its worker only if it knows that moving it is costly."""
        return self.starts.nbytes + self.symbols.nbytes

    def __getitem__(self, rows: slice | Indices) -> Self:
        lengths = self.lengths[rows]
        starts = _starts_of(lengths)
        shifts = np.repeat(self.starts[:-1][rows] - starts[:-1], lengths)
        return type(self)(starts, self.symbols[np.arange(starts[-1]) + shifts])


def read_sequences(X: Any, alphabet: Array | None = None) -> tuple[Sequences, Array]:
    """Return X coded by the alphabet, which is learned if None: characters, or integers."""
    rows, starts, groups = _cut(X)
    if alphabet is None:
        alphabet = join_alphabets([_distinct(rows, groups)])
    is_text = alphabet.dtype.kind == "U"
    if isinstance(rows[0], str) != is_text:
        fitted = "strings" if is_text else "integer arrays"
        raise ValueError(f"The model was fitted on {fitted}, and X must hold the same.")
    symbols = np.empty(starts[-1], np.int32)
    for first, end in groups:
        known = alphabet.view(np.uint32) if is_text else alphabet
        symbols[starts[first] : starts[end]] = _look_up(_join(rows[first:end]), known)
    if 2 * np.count_nonzero(symbols == len(alphabet)) > len(symbols):
        warn(
            "Most of the symbols in X were not seen in training, and count as missing. Check that "
            "the sequences are of the same kind, and in the same case."
        )
    return Sequences(starts, symbols), alphabet


def distinct_symbols(X: Any) -> Array:
    rows, _, groups = _cut(X)
    return _distinct(rows, groups)


def join_alphabets(parts: Sequence[Array]) -> Array:
    if len({part.dtype for part in parts}) > 1:
        raise ValueError(f"{WANTED}; it holds both.")
    alphabet = np.unique(np.concatenate(parts))
    if len(alphabet) == 0:
        raise ValueError("Every sequence in X is empty.")
    if len(alphabet) > MAX_SYMBOLS:
        raise ValueError(f"X has over {MAX_SYMBOLS:,} distinct symbols, which is the limit.")
    return alphabet


def _cut(X: Any) -> tuple[list[Any] | Array, Indices, list[tuple[int, int]]]:
    """Return the rows, their starts, and groups of them: only coded symbols are ever held whole."""
    rows = _as_rows(X)
    if isinstance(rows, np.ndarray):
        starts = _starts_of(np.full(len(rows), rows.shape[1]))
    else:
        is_text = isinstance(rows[0], str)
        starts = _starts_of([_length_of(row, number, is_text) for number, row in enumerate(rows)])
    cuts = np.unique([*np.searchsorted(starts, range(0, starts[-1], GROUP_SYMBOLS)), len(rows)])
    return rows, starts, list(pairwise(cuts))


def _distinct(rows: list[Any] | Array, groups: list[tuple[int, int]]) -> Array:
    """Stop early once there are too many."""
    is_text = isinstance(rows[0], str)
    known = np.empty(0, np.uint32 if is_text else np.int64)
    for first, end in groups:
        known = np.union1d(known, _join(rows[first:end]))
        if len(known) > MAX_SYMBOLS:
            break
    return known.view("U1") if is_text else known


def _look_up(values: Array, known: Array) -> Codes:
    if 0 <= known[0] <= known[-1] < min(len(values), 2**17):
        # A table is ten times as fast as a search. Its two ends catch the values outside it.
        table = np.full(int(known[-1]) + 3, len(known), np.int32)
        table[known + 1] = np.arange(len(known))
        return table.take(np.add(values, 1, dtype=np.int64), mode="clip")
    symbols = np.searchsorted(known, values).astype(np.int32)
    symbols[known.take(symbols, mode="clip") != values] = len(known)
    return symbols


def _starts_of(lengths: Any) -> Indices:
    return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)


def _as_rows(X: Any) -> list[Any] | Array:
    """A matrix of integers stays whole, which spares a step of Python for each row."""
    if isinstance(X, str | bytes | dict | set) or sp.issparse(X) or not np.iterable(X):
        raise ValueError(f"{WANTED}; got {type(X).__name__}.")
    if hasattr(X, "__array__"):
        X = np.asarray(X)
        if X.shape[1:] == (1,) and X.dtype.kind in "OUT":  # a table's one column of sequences
            X = X[:, 0]
        elif X.ndim == 2 and X.size and X.dtype.kind in "iub":
            return np.asarray(X)
    rows = list(X)
    if not rows:
        raise ValueError("X has no rows.")
    return rows


def _length_of(row: Any, number: int, is_text: bool) -> int:
    if is_text:
        is_valid = isinstance(row, str)
    else:
        array = np.asarray(row)
        is_valid = array.ndim == 1 and (array.dtype.kind in "iub" or array.size == 0)
    if not is_valid:
        raise ValueError(f"{WANTED}; row {number} is {row!r:.40}.")
    return len(row)


def _join(rows: list[Any] | Array) -> Array:
    if isinstance(rows, np.ndarray):
        return rows.astype(np.int64, copy=False).ravel()
    if isinstance(rows[0], str):
        return np.frombuffer("".join(rows).encode("utf-32-le", "surrogatepass"), "<u4")
    return np.concatenate(rows, dtype=np.int64, casting="unsafe")
