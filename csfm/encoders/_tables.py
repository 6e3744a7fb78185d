"""Encoding tables, whose columns may hold text, have missing cells and come in any units."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from csfm._base.arrays import Floats, Indices, Matrix
from csfm._base.labels import _is_missing
from csfm._base.state import Stored
from csfm._base.validation import LARGEST_FEATURE
from csfm._native.encode import N_KNOTS, Numbers
from csfm._native.runtime import Context, Rows
from csfm.encoders._encoding import EncodedSizes, Encoding, Size, equal_rows
from csfm.encoders._values import as_categories, as_numbers, as_texts, as_times, find_date_formats

# The dense encodings flag a column's commonest values, and the sparse one all that are kept.
MAX_DENSE_CATEGORIES, MAX_CATEGORIES = 64, 10_000
SCALED, RANKS, FLAGS = range(3)
ENCODINGS = (
    Encoding("scaled columns", "scaled"),
    Encoding("column ranks", "ranks"),
    Encoding("every category", "flags"),
)
NUMERIC_KINDS = ("number", "date", "duration")


@dataclass(frozen=True)
class NumberColumn(Stored):
    """Encodes a number by its distance from the median, or by its rank."""

    median: float
    scale: float
    knots: Floats  # quantiles of the column
    ranks: Floats  # of the knots, from 0 to 1; ties share their middle rank
    has_gaps: bool  # whether a second output marks the missing cells

    kind = "number"

    @classmethod
    def fit(cls, values: Floats, *more: Any) -> Self:
        known = np.sort(values[~np.isnan(values)])
        has_gaps = len(known) < len(values)
        if len(known) == 0:
            known = np.zeros(1)
        knots = np.unique(known[np.linspace(0, len(known) - 1, N_KNOTS).astype(int)])
        ranks = (known.searchsorted(knots) + known.searchsorted(knots, "right")) / (2 * len(known))
        # Standardising a flag would let its rare value outweigh all other columns.
        span = known[-1] - known[0]
        is_flag = np.isin(known, knots[[0, -1]]).all()
        scale = span if is_flag else span * np.std((known - known[0]) / span)
        return cls(float(known[len(known) // 2]), float(scale), knots, ranks, has_gaps, *more)

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    def read(self, column: Any, name: Any) -> Floats:
        return _numbers(column, name)


@dataclass(frozen=True)
class TimeColumn(NumberColumn):
    """Dates or durations, as seconds."""

    date_format: str | None  # for dates that come as text; None for durations

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "date" if self.date_format else "duration"

    def read(self, column: Any, name: Any) -> Floats:
        return as_times(column, name, self.date_format)


@dataclass(frozen=True)
class TextColumn(Stored):
    """Encodes each common value as a flag. A rare or unseen value raises none."""

    categories: tuple[str, ...]

    kind = "category"

    @classmethod
    def fit(cls, values: list[str]) -> Self:
        common = Counter(values).most_common(MAX_CATEGORIES)
        return cls(tuple(value for value, count in common if count > 1))

    @property
    def width(self) -> int:
        return min(len(self.categories), MAX_DENSE_CATEGORIES)

    def read(self, column: Any) -> list[str]:
        return as_categories(column)

    def codes(self, column: Any) -> Indices:
        places = {category: place for place, category in enumerate(self.categories)}
        return np.array([places.get(value, -1) for value in self.read(column)])


@dataclass(frozen=True)
class ExactTextColumn(TextColumn):
    """That of format version 1, in which case and padding told categories apart."""

    def read(self, column: Any) -> list[str]:
        cells = np.asarray(column, dtype=object)
        return [
            "" if is_missing else str(cell).removesuffix(".0" if isinstance(cell, float) else "")
            for cell, is_missing in zip(cells, _is_missing(cells), strict=True)
        ]


@dataclass(frozen=True)
class SkippedColumn(Stored):
    """One that is left out, or has an encoder of its own."""

    kind: str

    width = 0


Column: TypeAlias = NumberColumn | TextColumn | SkippedColumn


@dataclass(frozen=True)
class ColumnsEncoder(Stored):
    columns: tuple[Column, ...]

    _caches = ("native", "_starts", "_text_columns", "_number_columns")

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        has_more = any(len(text.categories) > text.width for text in self._text_columns.values())
        return ENCODINGS[: FLAGS + has_more]

    @property
    def kinds(self) -> list[str]:
        return [column.kind for column in self.columns]

    @classmethod
    def fit(cls, X: Any, sample: Any, kinds: Sequence[str]) -> Self:
        """Learn from a sample of X's rows."""
        sample = _dense(sample)
        return cls(tuple(_fit_column(X, sample, place, kind) for place, kind in enumerate(kinds)))

    @staticmethod
    def footprint(X: Any, kinds: Sequence[str]) -> EncodedSizes:
        places = [place for place, kind in enumerate(kinds) if kind == "category"]
        levels = {place: len(set(as_texts(column_of(X, place)))) for place in places}
        places = [place for place, kind in enumerate(kinds) if kind in NUMERIC_KINDS]
        n_numbers = sum(1 + _may_have_gaps(X, place) for place in places)
        width = n_numbers + sum(min(count, MAX_DENSE_CATEGORIES) for count in levels.values())
        sizes = [Size("scaled", max(width, 1)), Size("ranks", max(width, 1))]
        if max(levels.values(), default=0) > MAX_DENSE_CATEGORIES:
            n_flags = sum(min(count, MAX_CATEGORIES) for count in levels.values())
            sizes.append(Size("flags", width + n_flags, n_numbers + 2 * len(levels)))
        return EncodedSizes(tuple(sizes), _row_bytes(X, width))

    def row_bytes(self, X: Any) -> Indices:
        return _row_bytes(X, int(self._starts[-1]))

    def find_moved(self, X: Any) -> list[int]:
        """Return the columns in which these rows have other categories than those of the fit."""
        X, moved = _dense(X), []
        for place, column in self._text_columns.items():
            if 1 < column.width < MAX_DENSE_CATEGORIES:
                found = set(column.read(column_of(X, place))) - {""}
                moved += [place] * (len(found) > 1 and found.isdisjoint(column.categories))
        return moved

    def name_outputs(self, names: Sequence[Any]) -> list[str]:
        outputs = []
        for name, column in zip(names, self.columns, strict=True):
            if isinstance(column, TextColumn):
                outputs += [f"{name}={value}" for value in column.categories[: column.width]]
            else:
                outputs += [str(name), f"{name} is missing"][: column.width]
        return outputs or ["nothing"]

    def encode(self, context: Context, X: Any, index: int) -> Matrix:
        if self._text_columns:
            X = _dense(X)
        encoded = self.native.encode(context, Rows(self._read_numbers(X)), index == RANKS)
        rare_flags = []
        for place, column in self._text_columns.items():
            codes = column.codes(column_of(X, place))
            rows = np.flatnonzero((codes >= 0) & (codes < column.width))
            # As high as the gap between the two values of a numeric flag.
            encoded[rows, self._starts[place] + codes[rows]] = 0.5 if index == RANKS else 1
            if index == FLAGS:
                rows, width = np.flatnonzero(codes >= column.width), len(column.categories)
                entries = np.ones(len(rows), np.float32), (rows, codes[rows] - column.width)
                rare_flags.append(sp.csr_array(entries, (len(codes), width - column.width)))
        return sp.hstack([sp.csr_array(encoded), *rare_flags], "csr") if rare_flags else encoded

    @property
    def is_numeric(self) -> bool:
        return not self._text_columns

    @cached_property
    def native(self) -> Numbers:
        numbers = self._number_columns
        sources = np.fromiter(numbers, np.int64)
        knots, ranks = np.empty((2, len(numbers), N_KNOTS))
        for row, column in enumerate(numbers.values()):
            padded = np.minimum(np.arange(N_KNOTS), len(column.knots) - 1)
            knots[row], ranks[row] = column.knots[padded], column.ranks[padded]
        targets = self._starts[sources]
        return Numbers(
            len(self.columns),
            max(int(self._starts[-1]), 1),
            sources,
            targets,
            np.where([column.has_gaps for column in numbers.values()], targets + 1, -1),
            np.array([column.median for column in numbers.values()], float),
            np.array([column.scale for column in numbers.values()], float),
            knots,
            ranks,
        )

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum([0, *(column.width for column in self.columns)], dtype=np.int64)

    @cached_property
    def _text_columns(self) -> dict[int, TextColumn]:
        return {p: text for p, text in enumerate(self.columns) if isinstance(text, TextColumn)}

    @cached_property
    def _number_columns(self) -> dict[int, NumberColumn]:
        return {p: c for p, c in enumerate(self.columns) if isinstance(c, NumberColumn)}

    def _read_numbers(self, X: Any) -> Matrix:
        """Return a matrix with the numeric columns in their places."""
        if sp.issparse(X):
            return X
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
            numbers = X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
            if not max(-np.fmin.reduce(numbers, None), np.fmax.reduce(numbers, None)) > 3e38:
                return numbers
        numbers = np.zeros(X.shape, order="F")
        for place, column in self._number_columns.items():
            numbers[:, place] = column.read(column_of(X, place), name_of(X, place))
        return numbers


def _row_bytes(X: Any, width: int) -> Indices:
    return equal_rows(X.shape[0], 24 * X.shape[1] + 12 * width + 100)


def _fit_column(X: Any, sample: Any, place: int, kind: str) -> Column:
    column, name = column_of(sample, place), name_of(X, place)
    if kind == "number":
        return NumberColumn.fit(_numbers(column, name))
    if kind == "category":
        return TextColumn.fit(as_categories(column))
    if kind not in NUMERIC_KINDS:
        return SkippedColumn(kind)
    date_format = _choose_date_format(column_of(X, place), name) if kind == "date" else None
    return TimeColumn.fit(as_times(column, name, date_format), date_format)


def _choose_date_format(column: Any, name: Any) -> str:
    formats = find_date_formats([] if column.dtype.kind == "M" else list(set(as_texts(column))))
    if not formats:
        raise ValueError(f"Column {name!r} of X should hold dates, all written in one way.")
    return formats[0]


def name_of(X: Any, place: int) -> Any:
    return X.columns[place] if hasattr(X, "iloc") else place


def column_of(X: Any, place: int) -> Any:
    return X.iloc[:, place] if hasattr(X, "iloc") else X[:, place]


def _dense(X: Any) -> Any:
    return X.toarray() if sp.issparse(X) else X


def _may_have_gaps(X: Any, place: int) -> bool:
    """Only a float's gaps are cheap to find."""
    if sp.issparse(X):
        return False
    column = column_of(X, place)
    is_numpy = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    return not is_numpy or bool(np.isnan(np.asarray(column).min()))


def _numbers(column: Any, name: Any) -> Floats:
    values = as_numbers(column, name)
    if (np.abs(values) > LARGEST_FEATURE).any():
        raise ValueError(
            f"Column {name!r} of X has infinity or values beyond {LARGEST_FEATURE:g} in size."
        )
    return values
