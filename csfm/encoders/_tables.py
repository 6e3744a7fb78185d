"""Encoding tables, whose columns may hold text, have missing cells and come in any units."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from csfm._base import LARGEST_FEATURE, Floats, Indices, Matrix, Stored, find_missing, warn
from csfm._native.encode import N_KNOTS, Numbers
from csfm._native.runtime import Context, Rows
from csfm.encoders._dates import ISO_8601, find_date_formats, read_dates
from csfm.encoders._encoding import (
    EncodedSizes,
    Encoding,
    Size,
    equal_rows,
    min_sharing_rows,
    take,
)
from csfm.encoders._values import as_categories, as_numbers, as_texts, as_times

# The dense encodings flag a column's commonest values, and the sparse one all that are kept.
MAX_DENSE_CATEGORIES, MAX_CATEGORIES = 64, 10_000
# A category with fewer rows, and a smaller share of them, is stored as a digest of its name.
MIN_NAMED_ROWS, MIN_NAMED_SHARE = 20, 0.02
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
        quantiles = _hide_rare(known, np.linspace(0, len(known) - 1, N_KNOTS).astype(int))
        knots = np.unique(quantiles)
        # A knot may be a mean, whose rounding must not decide whether it ties with a cell.
        distinct, counts = np.unique(known, return_counts=True)
        ranks = np.interp(knots, distinct, (counts.cumsum() - counts / 2) / len(known))
        # Standardising a flag would let its rare value outweigh all other columns.
        span = known[-1] - known[0]
        is_flag = ((known == known[0]) | (known == known[-1])).all()
        scale = span if is_flag else span * np.std((known - known[0]) / span)
        return cls(float(quantiles[N_KNOTS // 2]), float(scale), knots, ranks, has_gaps, *more)

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    def read(self, column: Any, name: Any) -> Floats:
        return _numbers(column, name)


@dataclass(frozen=True)
class TimeColumn(NumberColumn):
    """Dates or durations, as seconds."""

    date_format: str | None  # for dates that come as text; None for durations
    with_clock: bool = True  # Models of format 2 read the time of day only in ISO 8601.
    skips_words: bool = False  # whether the fit had cells that are no dates

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "date" if self.date_format else "duration"

    def read(self, column: Any, name: Any) -> Floats:
        return as_times(
            column, name, self.date_format, with_clock=self.with_clock, skips_words=self.skips_words
        )


@dataclass(frozen=True)
class TextColumn(Stored):
    """Encodes each common value as a flag. A rare or unseen value raises none."""

    categories: tuple[str, ...]
    rare_share: float  # of the fit's filled cells, whose values were not kept

    kind = "category"
    _caches = ("_codes",)

    @classmethod
    def fit(cls, values: list[str]) -> Self:
        counts, min_rows = Counter(values), min_sharing_rows(len(values))
        kept = {value: n for value, n in counts.most_common(MAX_CATEGORIES) if n >= min_rows}
        min_named = min(MIN_NAMED_ROWS, MIN_NAMED_SHARE * len(values))
        names = [
            value if n >= min_named or not value else _digest(value) for value, n in kept.items()
        ]
        n_rare = sum(n for value, n in counts.items() if value and value not in kept)
        return cls(tuple(names), n_rare / max(len(values) - counts[""], 1))

    @property
    def width(self) -> int:
        return min(len(self.categories), MAX_DENSE_CATEGORIES)

    def read(self, column: Any) -> list[str]:
        return as_categories(column)

    def codes(self, values: list[str]) -> Indices:
        """Return each value's index among the categories, or -1."""
        known = self._codes
        codes = {v: known[v] if v in known else known.get(_digest(v), -1) for v in set(values)}
        return np.fromiter(map(codes.get, values), np.int64, len(values))

    def find_unknown(self, column: Any) -> str | None:
        """Return an unknown value, if there are more of them than the fit would lead to expect."""
        values = list(filter(None, self.read(column)))
        unknown = np.flatnonzero(self.codes(values) < 0)
        if len(unknown) and bdtrc(len(unknown) - 1, len(values), self.rare_share) < 0.005:
            return Counter(values[row] for row in unknown).most_common(1)[0][0]
        return None

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories)}


@dataclass(frozen=True)
class ExactTextColumn(TextColumn):
    """That of format version 1, in which case and padding told categories apart."""

    def read(self, column: Any) -> list[str]:
        cells = np.asarray(column, dtype=object)
        return [
            "" if is_missing else str(cell).removesuffix(".0" if isinstance(cell, float) else "")
            for cell, is_missing in zip(cells, find_missing(cells), strict=True)
        ]


@dataclass(frozen=True)
class SkippedColumn(Stored):
    """One that is left out, or has a separate encoder."""

    kind: str

    width = 0


FittedColumn: TypeAlias = NumberColumn | TextColumn | SkippedColumn


@dataclass(frozen=True)
class ColumnsEncoder(Stored):
    columns: tuple[FittedColumn, ...]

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
        return cls(tuple(_fit_column(X, sample, index, kind) for index, kind in enumerate(kinds)))

    @staticmethod
    def footprint(X: Any, kinds: Sequence[str]) -> EncodedSizes:
        indices = [index for index, kind in enumerate(kinds) if kind == "category"]
        levels = {index: len(set(as_texts(column_of(X, index)))) for index in indices}
        indices = [index for index, kind in enumerate(kinds) if kind in NUMERIC_KINDS]
        n_numbers = sum(1 + _may_have_gaps(X, index) for index in indices)
        width = n_numbers + sum(min(count, MAX_DENSE_CATEGORIES) for count in levels.values())
        sizes = [Size("scaled", max(width, 1)), Size("ranks", max(width, 1))]
        if max(levels.values(), default=0) > MAX_DENSE_CATEGORIES:
            n_flags = sum(min(count, MAX_CATEGORIES) for count in levels.values())
            sizes.append(Size("flags", width + n_flags, n_numbers + 2 * len(levels)))
        return EncodedSizes(tuple(sizes), _row_bytes(X, width))

    def row_bytes(self, X: Any) -> Indices:
        return _row_bytes(X, int(self._starts[-1]))

    def describe_changes(self, X: Any) -> Iterator[str]:
        """Say how these rows are unlike those of the fit. Numbers are checked in _base.columns."""
        for index, column in self._text_columns.items():
            if unknown := column.find_unknown(column_of(_dense(X), index)):
                yield (
                    f"Column {name_of(X, index)!r} has categories that the fit never or seldom "
                    f"saw, such as {unknown!r:.40}. Check their spelling."
                )

    def find_blank_rows(self, X: Any) -> Indices:
        """Return the rows with no number and no known category."""
        rows = np.arange(0 if sp.issparse(X) else X.shape[0])
        for index, column in (self._number_columns | self._text_columns).items():
            if not len(rows):  # As a rule, the first column leaves none.
                break
            cells = column_of(X, index)
            cells = cells if len(rows) == len(cells) else take(cells, rows)
            if isinstance(column, NumberColumn):
                rows = rows[np.isnan(column.read(cells, name_of(X, index)))]
            else:
                values = column.read(cells)
                rows = rows[(column.codes(values) < 0) | np.array([not v for v in values])]
        return rows

    def name_outputs(self, names: Sequence[Any]) -> list[str]:
        outputs = []
        for name, column in zip(names, self.columns, strict=True):
            if isinstance(column, TextColumn):
                outputs += [f"{name}={value}" for value in column.categories[: column.width]]
            else:
                outputs += [str(name), f"{name} is missing"][: column.width]
        return outputs or ["nothing"]

    def encode(self, context: Context, X: Any, encoding: int) -> Matrix:
        if self._text_columns:
            X = _dense(X)
        encoded = self.native.encode(context, Rows(self._read_numbers(X)), encoding == RANKS)
        rare_flags = []
        for index, column in self._text_columns.items():
            codes = column.codes(column.read(column_of(X, index)))
            rows = np.flatnonzero((codes >= 0) & (codes < column.width))
            # As high as the gap between the two values of a numeric flag.
            encoded[rows, self._starts[index] + codes[rows]] = 0.5 if encoding == RANKS else 1
            if encoding == FLAGS:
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
        return {i: text for i, text in enumerate(self.columns) if isinstance(text, TextColumn)}

    @cached_property
    def _number_columns(self) -> dict[int, NumberColumn]:
        return {i: c for i, c in enumerate(self.columns) if isinstance(c, NumberColumn)}

    def _read_numbers(self, X: Any) -> Matrix:
        """Return a matrix with the numeric columns where X has them."""
        if sp.issparse(X):
            return X
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
            numbers = X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
            if not max(-np.fmin.reduce(numbers, None), np.fmax.reduce(numbers, None)) > 3e38:
                return numbers
        numbers = np.zeros(X.shape, order="F")
        for index, column in self._number_columns.items():
            numbers[:, index] = column.read(column_of(X, index), name_of(X, index))
        return numbers


def _hide_rare(ordered: Floats, indices: Indices) -> Floats:
    """Return these of the sorted values, with the mean of a few in place of one that few share."""
    size, values = min_sharing_rows(len(ordered)), ordered[indices]
    if len(ordered) < 5 * size:
        return values
    is_rare = ordered.searchsorted(values, "right") - ordered.searchsorted(values) < size
    first = (len(ordered) - size) // 2  # of the run around the median
    starts = (indices - (indices - first) % size).clip(0, len(ordered) - size)
    return np.where(is_rare, ordered[starts[:, None] + np.arange(size)].mean(axis=1), values)


def _row_bytes(X: Any, width: int) -> Indices:
    return equal_rows(X.shape[0], 24 * X.shape[1] + 12 * width + 100)


def _fit_column(X: Any, sample: Any, index: int, kind: str) -> FittedColumn:
    column, name = column_of(sample, index), name_of(X, index)
    if kind == "number":
        return NumberColumn.fit(_numbers(column, name))
    if kind == "category":
        return TextColumn.fit(as_categories(column))
    if kind == "duration":
        return TimeColumn.fit(as_times(column, name, None), None)
    if kind != "date":
        return SkippedColumn(kind)
    date_format, has_words = _choose_date_format(column_of(X, index), name)
    seconds = as_times(column, name, date_format, skips_words=has_words)
    return replace(TimeColumn.fit(seconds, date_format), skips_words=has_words)


def _choose_date_format(column: Any, name: Any) -> tuple[str, bool]:
    """Return the format, and whether some cells are no dates."""
    if column.dtype.kind == "M":
        return ISO_8601, False
    texts = [text for text in dict.fromkeys(as_texts(column)) if text]
    if not (formats := find_date_formats(texts)):
        raise ValueError(f"Column {name!r} of X should hold dates, all written in one way.")
    if len(unread := np.flatnonzero(np.isnan(read_dates(texts, formats[0])))):
        warn(
            f"Column {name!r} holds dates; cells such as {texts[unread[0]]!r:.40} count as missing."
        )
    return formats[0], len(unread) > 0


def _digest(category: str) -> str:
    return "#" + hashlib.sha256(category.encode(errors="replace")).hexdigest()[:12]


def name_of(X: Any, index: int) -> Any:
    return X.columns[index] if hasattr(X, "iloc") else index


def column_of(X: Any, index: int) -> Any:
    return X.iloc[:, index] if hasattr(X, "iloc") else X[:, index]


def _dense(X: Any) -> Any:
    return X.toarray() if sp.issparse(X) else X


def _may_have_gaps(X: Any, index: int) -> bool:
    """Only a float's gaps are cheap to find."""
    if sp.issparse(X):
        return False
    column = column_of(X, index)
    is_numpy = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    return not is_numpy or bool(np.isnan(np.asarray(column).min()))


def _numbers(column: Any, name: Any) -> Floats:
    values = as_numbers(column, name)
    if (np.abs(values) > LARGEST_FEATURE).any():
        raise ValueError(
            f"Column {name!r} of X has infinity or values beyond {LARGEST_FEATURE:g} in size."
        )
    return values
