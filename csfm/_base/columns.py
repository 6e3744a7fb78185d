"""Holding new rows against the columns of the fit: their names, ranges and missing cells.

An estimator keeps a ``ColumnProfile`` as ``column_profile_``. ``check_matrix`` records and checks
it for those that take numbers, and the encoders' readers do so for those that take any table.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from csfm._base.arrays import Array, Floats, Indices, Mask, row_slices
from csfm._base.notebook import list_some
from csfm._base.state import Stored
from csfm._base.warnings import warn

MAX_PROFILED_ROWS, MAX_CHECKED_ROWS, MAX_COLUMNS, BLOCK_CELLS = 2048, 200, 1024, 2**13
MIN_ROWS = 20  # Fewer say little about a column's range, in the fit or in a batch.
# A cell this many widths past the range is suspect alone, and so is a column with this share of
# them. A quarter of a width past the range can be chance, unless it holds for much of a batch.
# bench/serving/input_checks.py measures the false alarms and the misses that these give.
FAR_WIDTHS, FAR_SHARE = 10, 0.05
NEAR_WIDTHS, NEAR_SHARE = 0.25, 0.4
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class ColumnProfile(Stored):
    """What a sample of each column looked like. Its limits are rounded outwards, to hide cells."""

    n_rows: int
    n_missing: Indices
    n_nonzero: Indices
    low: Floats
    high: Floats
    smallest: Floats  # the least size of a number other than 0
    is_used: Mask

    _caches = ("_far_fences",)

    @classmethod
    def measure(cls, X: Any, is_used: Mask) -> Self:
        rows, n_columns = _spread_rows(X.shape[0], MAX_PROFILED_ROWS), X.shape[1]
        n_missing, n_nonzero = np.zeros((2, n_columns), np.int64)
        low, high, smallest = np.full((3, n_columns), np.nan)
        # A frame is slow to cut, and a matrix may be under a tight memory limit.
        size = len(rows) if hasattr(X, "iloc") else BLOCK_CELLS // n_columns
        for block in row_slices(len(rows), size):
            numbers, is_missing = _read_cells(_take(X, rows[block]))
            sizes = np.abs(numbers)
            is_nonzero = sizes > 0
            sizes[~is_nonzero] = np.nan
            n_missing += is_missing.sum(axis=0)
            n_nonzero += is_nonzero.sum(axis=0)
            low, high = (
                np.fmin(low, np.fmin.reduce(numbers)),
                np.fmax(high, np.fmax.reduce(numbers)),
            )
            smallest = np.fmin(smallest, np.fmin.reduce(sizes))
        with np.errstate(all="ignore"):
            width = np.where(high > low, high - low, np.where(low == 0, 1, np.abs(low)))
            step = 2 ** np.floor(np.log2(width / 8))
            low, high = np.floor(low / step) * step, np.ceil(high / step) * step
            smallest = 2 ** np.floor(np.log2(smallest))
        return cls(len(rows), n_missing, n_nonzero, low, high, smallest, is_used)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.n_rows + other.n_rows,
            self.n_missing + other.n_missing,
            self.n_nonzero + other.n_nonzero,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            np.fmin(self.smallest, other.smallest),
            self.is_used,
        )

    def find_moved(self, numbers: Floats) -> Indices:
        """Return the columns whose numbers are too large or too small for the fit's units."""
        is_moved = _count_outside(numbers, self._far_fences) > FAR_SHARE * len(numbers)
        if len(numbers) >= MIN_ROWS:
            n_outside = _count_outside(numbers, self._fences(NEAR_WIDTHS, self.smallest))
            n_nonzero = np.count_nonzero(np.abs(numbers) > 0, axis=0)
            is_moved |= n_outside > NEAR_SHARE * np.maximum(n_nonzero, MIN_ROWS)
        return np.flatnonzero(is_moved)

    def find_emptied(self, is_missing: Mask) -> Indices:
        """Return the columns that were always filled and have gaps, or seldom empty and now are."""
        n_rows, counts = len(is_missing), is_missing.sum(axis=0)
        has_new_gaps = (self.n_missing == 0) & (counts > FAR_SHARE * n_rows)
        is_gone = (counts == n_rows) & ((self.n_missing / self.n_rows) ** n_rows < 1e-6)
        return np.flatnonzero((has_new_gaps | is_gone) & self.is_used & (self.n_rows >= MIN_ROWS))

    @cached_property
    def _far_fences(self) -> Floats:
        """A number is far too small if it is as many times under the least as that is under all."""
        with np.errstate(all="ignore"):
            ratio = np.fmax(np.fmax(self.high, -self.low) / self.smallest, FAR_WIDTHS)
            # A column that passes through 0 comes as close to it as chance has it.
            is_signed = (self.low < 0) & (self.high > 0)
            return self._fences(FAR_WIDTHS, np.where(is_signed, 0, self.smallest / ratio))

    def _fences(self, n_widths: float, least_size: Floats) -> Floats:
        """Return the limits of the numbers and of their sizes; NaN where there is no range."""
        margin = n_widths * (self.high - self.low)
        rounding_error = 1e-9 * self.smallest
        fences = np.array([self.low - margin, self.high + margin, rounding_error, least_size])
        has_range = self.is_used & (self.n_nonzero >= MIN_ROWS) & (margin > 0)
        return np.where(has_range, fences, np.nan)


def record_columns(estimator: Any, X: Any, unused: Collection[int] = ()) -> None:
    """Begin the estimator's profile with a fit's checked X, which may be of any form."""
    vars(estimator).pop("column_profile_", None)
    if _is_table(X):
        is_used = np.ones(X.shape[1], bool)
        is_used[list(unused)] = False
        estimator.column_profile_ = ColumnProfile.measure(X, is_used)


def extend_columns(estimator: Any, X: Any) -> None:
    """Add a checked batch of ``partial_fit`` to the profile."""
    if (profile := _profile_for(estimator, X)) is not None:
        estimator.column_profile_ = profile.merge(ColumnProfile.measure(X, profile.is_used))


def check_columns(estimator: Any, X: Any) -> None:
    """Warn of the columns of a checked X that seem to be in other units, or have gone missing."""
    if (profile := _profile_for(estimator, X)) is None:
        return
    if X.shape[0] > MAX_CHECKED_ROWS:
        X = _take(X, _spread_rows(X.shape[0], MAX_CHECKED_ROWS))
    numbers, is_missing = _read_cells(X)
    if len(moved := profile.find_moved(numbers)):
        warn(
            f"These rows lie far from those of the fit in {_name(estimator, moved)}. Check the "
            "units, and trust the predictions less."
        )
    if is_missing.any() and len(emptied := profile.find_emptied(is_missing)):
        warn(
            f"These rows have missing cells in {_name(estimator, emptied)}, where the fit had few "
            "or none. Check their source, and trust the predictions less."
        )


def find_blank_rows(estimator: Any, X: Any) -> Indices:
    """Return the rows of a checked X that hold no evidence: every cell that is used is missing.

    A sparse matrix of counts has them where a row has no entry, and a list where an item is empty.
    """
    if sp.issparse(X):
        is_counts = not getattr(estimator, "column_kinds_", None)
        return np.flatnonzero((np.diff(X.indptr) == 0) & is_counts)
    if isinstance(X, list):
        return np.flatnonzero([len(item) == 0 for item in X])
    profile = _profile_for(estimator, X)
    used = np.arange(X.shape[1]) if profile is None else np.flatnonzero(profile.is_used)
    rows: Any = slice(None)
    for column in used:  # As a rule the first column leaves no row to look at.
        cells = np.asarray(X.iloc[rows, column] if hasattr(X, "iloc") else X[rows, column])
        missing = np.flatnonzero(_find_missing(cells))
        if not len(rows := missing if isinstance(rows, slice) else rows[missing]):
            break
    return np.arange(X.shape[0]) if isinstance(rows, slice) else rows


def match_columns(estimator: Any, X: Any) -> Any:
    """Return the fit's columns of a frame, in the fit's order, if it has them all by name."""
    names = getattr(estimator, "feature_names_in_", None)
    if names is None or not hasattr(X, "columns"):
        return X
    frame = X if hasattr(X, "iloc") else nw.from_native(X, eager_only=True, pass_through=True)
    given, wanted = list(frame.columns), names.tolist()
    if given == wanted or not set(wanted) <= set(given):
        return X  # scikit-learn's check names the columns that it lacks.
    return X[wanted] if frame is X else frame[wanted].to_native()


def _is_table(X: Any) -> bool:
    return getattr(X, "ndim", 0) == 2 and not sp.issparse(X) and X.shape[1] <= MAX_COLUMNS


def _profile_for(estimator: Any, X: Any) -> ColumnProfile | None:
    profile: ColumnProfile | None = getattr(estimator, "column_profile_", None)
    return profile if profile is not None and _is_table(X) else None


def _spread_rows(n_rows: int, most: int) -> Indices:
    """Steps of the golden ratio cover the rows evenly, and fall in with no period of theirs."""
    if n_rows <= most:
        return np.arange(n_rows)
    return (np.arange(most) * _GOLDEN_RATIO % 1 * n_rows).astype(np.int64)


def _take(X: Any, rows: Indices) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def _read_cells(X: Any) -> tuple[Floats, Mask]:
    """Return a table's numbers, with NaN for every other cell, and which cells are missing."""
    cells: Array = np.asarray(X)
    if cells.dtype.kind in "biuf":
        numbers = cells.astype(np.float64, copy=False)
        return numbers, np.isnan(numbers)
    is_missing, numbers = _find_missing(cells), np.full(cells.shape, np.nan)
    for index, column in enumerate(cells.T):
        filled = np.flatnonzero(~is_missing[:, index])
        if all(_is_number(cls) for cls in set(map(type, column[filled]))):
            numbers[filled, index] = column[filled]
    return numbers, is_missing


def _find_missing(cells: Array) -> Mask:
    if cells.dtype.kind not in "OUT":
        return np.asarray(cells != cells)
    return np.fromiter(map(_is_blank, cells.flat), bool, cells.size).reshape(cells.shape)


def _is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _is_number(cls: type) -> bool:
    return cls is not np.timedelta64 and issubclass(cls, Real)  # NumPy counts it as an integer.


def _count_outside(numbers: Floats, fences: Floats) -> Indices:
    low, high, rounding_error, least_size = fences
    sizes = np.abs(numbers)
    is_small = (sizes < least_size) & (sizes > rounding_error)
    return np.asarray(((numbers < low) | (numbers > high) | is_small).sum(axis=0))


def _name(estimator: Any, columns: Indices) -> str:
    names = getattr(estimator, "feature_names_in_", None)
    listed = list_some(list(map(repr, (columns if names is None else names[columns]).tolist())))
    return f"the column {listed}" if len(columns) == 1 else f"the columns {listed}"
