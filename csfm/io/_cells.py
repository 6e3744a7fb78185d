"""A column's cells as clean text or as numbers. Each distinct value is looked at once."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csfm._base import MISSING, Array, Floats, Indices, Mask, category_of
from csfm.io._formulas import unescaped
from csfm.io._numerals import OTHER_MARK, parse_number, resembles_number
from csfm.io._source import SHEET_CELL, ArrowArray, text_column

# What a spreadsheet shows for a formula that failed, in English, German, French and Spanish.
ERRORS = frozenset(
    (
        *("#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
        *("#ERROR!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA"),
        *("#WERT!", "#BEZUG!", "#ZAHL!", "#NV", "#VALEUR!", "#NOM?", "#NOMBRE!"),
        *("#¡DIV/0!", "#¡REF!", "#¡VALOR!", "#¿NOMBRE?", "#¡NUM!", "#N/D"),
    )
)
SAMPLE_VALUES, MANY_VALUES = 200, 4096
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# Made once: converting a Python value costs more than a short column's work.
_NO_TEXT = pa.scalar(None, pa.large_string())


class Missing:
    """The texts that stand for a missing cell, besides a blank."""

    def __init__(self, texts: Collection[str] = MISSING) -> None:
        self.lookup = pc.SetLookupOptions(text_column([None, "", *texts]))
        self.has_numbers = any(re.search(r"\d|inf", text) for text in texts)


class Cells:
    """``codes`` gives each row's index among the distinct ``texts``, where missing is ""."""

    def __init__(self, column: ArrowArray, missing: Missing | None = None) -> None:
        read = _distinct_in_sheet if column.type == SHEET_CELL else _distinct_in_arrow
        # `_stored` holds the values that the file stores as numbers, and NaN for the others.
        self._values, self._stored, self.codes = read(column)
        self._casts: dict[str, Floats | None] = {}
        missing = missing or Missing()
        # Stored numbers are turned into text only on demand, which wide tables cannot afford.
        self.is_missing: Mask = np.isnan(self._stored)
        if missing.has_numbers or not _is_binary(self._values):
            is_nan = self.is_missing & _is_binary(self._values)
            self._values = pc.utf8_trim_whitespace(as_text(self._values))
            is_listed = pc.is_in(self._values, options=missing.lookup).to_numpy(
                zero_copy_only=False
            )
            self.is_missing = is_listed | is_nan
        self.is_stored_as_numbers = not np.isnan(self._stored[~self.is_missing]).any()

    @cached_property
    def _texts(self) -> ArrowArray:
        texts = as_text(self._values)
        return pc.if_else(self.is_missing, _NO_TEXT, texts) if self.is_missing.any() else texts

    @cached_property
    def texts(self) -> list[str]:
        return [text or "" for text in self._texts.to_pylist()]

    @cached_property
    def counts(self) -> Indices:
        """How many rows hold each value, with 0 for the missing ones."""
        return np.where(self.is_missing, 0, np.bincount(self.codes))

    @property
    def has_percent_signs(self) -> bool:
        if self.is_plain_numbers:
            return False
        return bool(pc.any(pc.match_substring_regex(self._texts, "[%\uff05]$")).as_py())

    def text_at(self, row: int) -> str:
        return str(self._texts[self.codes[row]].as_py() or "")

    @cached_property
    def sample(self) -> tuple[list[str], Indices]:
        """The commonest values and their counts, with ties spread over the file."""
        present = np.flatnonzero(self.counts)
        if len(present) > SAMPLE_VALUES:
            present = np.random.default_rng(0).permutation(present)
            present = present[np.argsort(-self.counts[present], kind="stable")[:SAMPLE_VALUES]]
        return self._texts.take(present).to_numpy(zero_copy_only=False).tolist(), self.counts[
            present
        ]

    def are_mostly(self, test: Callable[[str], object]) -> bool:
        """Whether most values pass, or the values of half the rows. Errors have no say."""
        texts, counts = self.sample
        counted = [number for number, text in enumerate(texts) if text not in ERRORS]
        passes, counts = np.array([bool(test(texts[n])) for n in counted], bool), counts[counted]
        return bool(counted and (passes.mean() > 0.5 or counts[passes].sum() >= counts.sum() / 2))

    @property
    def are_mostly_numbers(self) -> bool:
        return self.is_plain_numbers or self.are_mostly(resembles_number)

    @property
    def is_plain_numbers(self) -> bool:
        return self.is_stored_as_numbers or any(self._cast(mark) is not None for mark in OTHER_MARK)

    @property
    def are_mostly_fractions(self) -> bool:
        """Whether most values are plainly written numbers that are not whole."""
        values = self._stored if self.is_stored_as_numbers else self._cast(".")
        return values is not None and bool(np.mean(np.floor(values) < values) > 0.5)

    def marked_texts(self) -> list[str]:
        """Return some values that are written with a point or a comma."""
        if self.is_stored_as_numbers:
            return []
        is_marked = pc.match_substring_regex(self._texts, "[.,\uff0e\uff0c]").fill_null(False)
        is_marked = np.asarray(is_marked) & np.isnan(self._stored)
        return list(self._texts.take(np.flatnonzero(is_marked)[:SAMPLE_VALUES]).to_pylist())

    def numbers(self, decimal: str) -> Floats:
        """Return each row's number: NaN if it is missing, or is not a number."""
        values = self._stored
        if not self.is_stored_as_numbers:
            values = np.where(np.isnan(values), self._parse(decimal), values)
        return np.where(self.is_missing, np.nan, values)[self.codes]

    def categories(self) -> Array:
        """Return each row's category, which is "" if it is missing."""
        return self.each_row(category_of)

    def each_row(self, convert: Callable[[str], str] = str) -> Array:
        """Return each row's text, which is "" if it is missing."""
        texts = [convert(unescaped(text)) for text in self.texts]
        return np.asarray(np.array(texts, dtype=object)[self.codes])

    def _parse(self, decimal: str) -> Floats:
        values = self._cast(decimal)
        return (
            np.array([parse_number(t, decimal) for t in self.texts]) if values is None else values
        )

    def _cast(self, decimal: str) -> Floats | None:
        """Read plain numbers, which nearly all are, at the speed of C."""
        if decimal not in self._casts:
            self._casts[decimal], texts = None, self._texts
            if decimal == ",":  # Swap the marks, so that a point fails the cast.
                texts = pc.replace_substring(pc.replace_substring(texts, ".", "'"), ",", ".")
            with suppress(pa.ArrowInvalid):
                self._casts[decimal] = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return self._casts[decimal]


class ObjectCells(Cells):
    """Vectors or images, which are neither numbers nor text."""

    def __init__(self, column: ArrowArray) -> None:
        super().__init__(pa.nulls(len(column), pa.float64()))
        column = _unwrapped(column)
        self.objects: Array = column.to_numpy(zero_copy_only=False)


def holds_objects(column: ArrowArray) -> bool:
    """Whether the cells are lists of numbers, or images as Hugging Face stores them."""
    if holds_values(column):
        return False
    stored = _unwrapped(column).type
    if pa.types.is_struct(stored):
        return sorted(field.name for field in stored) == ["bytes", "path"]
    items = getattr(stored, "value_type", pa.null())
    return bool(pa.types.is_integer(items) or pa.types.is_floating(items))


def holds_values(column: ArrowArray) -> bool:
    """Whether the cells are single values, unlike Parquet's lists and structures."""
    return column.type == SHEET_CELL or not pa.types.is_nested(_unwrapped(column[:0]).type)


def is_duration(column: ArrowArray) -> bool:
    """Whether the file stores lengths of time there, which are read as seconds."""
    if column.type != SHEET_CELL:
        return bool(pa.types.is_duration(column.type))
    numbers = column.field("text").filter(column.field("number").is_valid())
    return bool(pc.all(pc.match_substring(numbers, ":")).as_py())


def _unwrapped(column: ArrowArray) -> ArrowArray:
    """Return the values in a type that Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        return _unwrapped(column.dictionary_decode())
    if isinstance(column.type, pa.BaseExtensionType):
        if pa.types.is_fixed_size_list(column.type.storage_type):  # a tensor
            return column.storage
        # Its storage means nothing to a reader: the month 2020-01 is stored as 600.
        if column.type.extension_name.startswith("pandas."):
            cells = column.to_pandas()
            return text_column(
                None if gap else str(c) for c, gap in zip(cells, cells.isna(), strict=True)
            )
        return text_column(None if cell is None else str(cell) for cell in column.to_pylist())
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_duration(column.type):
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, float(_TICKS_PER_SECOND[column.type.unit]))
    return column


def _is_binary(column: ArrowArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _distinct_in_arrow(column: ArrowArray) -> tuple[ArrowArray, Floats, Array]:
    column = _unwrapped(column)
    encoded = (column if _is_binary(column) else as_text(column)).dictionary_encode("encode")
    values = encoded.dictionary
    if len(values) > MANY_VALUES:  # glibc does not reuse the aligned block of a freed hash table.
        pa.default_memory_pool().release_unused()
    if _is_binary(column):
        stored = values.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    elif pa.types.is_decimal(column.type):
        stored = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    else:
        stored = np.full(len(values), np.nan)
    return values, stored, encoded.indices.to_numpy()


def _distinct_in_sheet(column: ArrowArray) -> tuple[ArrowArray, Floats, Array]:
    texts, numbers = column.field("text"), column.field("number").to_numpy(zero_copy_only=False)
    # The number 1.234 and the text "1.234", which may be thousands, are different values.
    keys = 2 * texts.dictionary_encode("encode").indices.to_numpy() + np.isnan(numbers)
    _, first_rows, codes = np.unique(keys, return_index=True, return_inverse=True)
    return texts.take(first_rows), numbers[first_rows], codes


def as_text(column: ArrowArray) -> ArrowArray:
    """Return a column as Arrow text, with nulls where it has them."""
    if column.type == pa.large_string():
        return column
    if column.type == SHEET_CELL:
        return column.field("text")
    column = _unwrapped(column)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column.cast(pa.large_string())
    try:
        return text_column([None if value is None else str(value) for value in column.to_pylist()])
    except (OverflowError, KeyError, pa.ArrowException) as error:
        raise ValueError(f"A column of {column.type} cannot be read: {error}.") from None
