"""From a table's cells to typed columns: numbers, timestamps, durations, booleans and text.

A type says how the cells are written. What a column means, and whether it is of use, is not
decided here.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from csfm._base.arrays import Floats, Indices, Mask
from csfm._base.validation import LARGEST_FEATURE
from csfm._base.warnings import warn
from csfm.encoders._values import MISSING
from csfm.io._cells import ERRORS, Cells, Missing, holds_values, is_duration
from csfm.io._formulas import unescaped
from csfm.io._numerals import CURRENCIES, find_decimal
from csfm.io._options import Options
from csfm.io._source import Batch, Column, Source, text_column

NUMBERS, TEXTS, BOOLEANS = pa.float64(), pa.large_string(), pa.bool_()
TIMES, ZONED_TIMES, DURATIONS = pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.duration("us")
# Text that the file itself declares to be categories, even if they are written as numbers.
CATEGORIES = pa.dictionary(pa.int32(), TEXTS)
MAX_DECIMAL_VOTES = 5_000

# A float would drop the leading zero or the last digits.
_CODE = re.compile(r"0\d+|\d{16,}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
_DURATION = re.compile(r"(-?\d{1,5} days?,? \+?)?\d{1,6}:[0-5]\d:[0-5]\d(\.\d{1,9})?", re.ASCII)


class TableReader:
    """Gives a table's batches their types, reading numbers one way throughout."""

    def __init__(self, source: Source, options: Options, usual_decimal: str | None = None) -> None:
        self.source = source
        self.decimal = options.decimal
        self._usual_decimal = usual_decimal
        self._missing = Missing([*MISSING, *(text.strip() for text in options.missing)])
        self._warned: set[str] = set()

    def cells(self, column: Column) -> Cells:
        return Cells(column, self._missing)

    def infer_schema(self, sample: Batch) -> Any:
        """Return the Arrow schema that some of the rows call for, as a rule the first batch."""
        return pa.schema(zip(self.source.names, map(self._infer_type, sample.columns), strict=True))

    def typed(self, batch: Batch, schema: Any, places: Sequence[int] | None = None) -> Any:
        """Return an Arrow record batch, with null for a missing cell.

        ``places`` gives each field's column in the file; by default, the schema lists them all.
        """
        columns = batch.columns if places is None else [batch.columns[place] for place in places]
        cells = [self.cells(column) if holds_values(column) else None for column in columns]
        self.settle_decimal(
            c for f, c in zip(schema, cells, strict=True) if c and f.type == NUMBERS
        )
        arrays = [
            self._convert(field, own, batch.places) if own else column
            for field, own, column in zip(schema, cells, columns, strict=True)
        ]
        return pa.record_batch(arrays, schema=schema)

    def settle_decimal(self, columns: Iterable[Cells]) -> None:
        """Find the decimal mark from columns of numbers, unless it is known."""
        if self.decimal:
            return
        texts = chain.from_iterable(cells.marked_texts() for cells in columns)
        self.decimal, doubtful = find_decimal(texts, MAX_DECIMAL_VOTES)
        if self.decimal or doubtful is None:
            return
        mark = "," if "," in doubtful else "."
        if mark != self._usual_decimal and (mark == "," or self.source.delimiter == ";"):
            raise ValueError(
                f"In numbers such as {doubtful}, {mark!r} may mark decimals or thousands. "
                "Pass --decimal , or --decimal . to say which mark is the decimal one."
            )
        self.decimal = mark

    def numbers(self, name: str, cells: Cells, places: Indices) -> Floats:
        """Return each row's number, or NaN if it is missing."""
        values = cells.numbers(self.decimal or ".")
        self._check_strays(name, "numbers", cells, ~(np.abs(values) <= LARGEST_FEATURE), places)
        texts = [] if cells.is_plain_numbers else cells.sample[0]
        if len(signs := set(CURRENCIES) & set("".join(texts))) > 1:
            raise ValueError(
                f"Column {name!r} mixes {' and '.join(sorted(signs))}; convert to one."
            )
        return values

    def _infer_type(self, column: Column) -> Any:
        if not holds_values(column):
            return column.type
        if pa.types.is_dictionary(column.type):
            return CATEGORIES
        if is_duration(column):
            return DURATIONS
        cells = self.cells(column)
        texts = [text for text in cells.sample[0] if text not in ERRORS]
        if not texts:
            return NUMBERS if pa.types.is_floating(column.type) else TEXTS
        if cells.are_mostly_numbers:
            is_code = not pa.types.is_floating(column.type) and any(map(_CODE.fullmatch, texts))
            return TEXTS if is_code and all(map(str.isdecimal, texts)) else NUMBERS
        if all(text.lower() in ("true", "false") for text in texts):
            return BOOLEANS
        if all(map(_DURATION.fullmatch, texts)):
            return DURATIONS
        if all(map(_ISO_DATE.fullmatch, texts)):
            for type_ in (TIMES, ZONED_TIMES):
                if not _parse_times(texts, type_).null_count:
                    return type_
        return TEXTS

    def _convert(self, field: Any, cells: Cells, places: Indices) -> Column:
        if field.type == NUMBERS:
            return pa.array(self.numbers(field.name, cells, places), from_pandas=True)
        if field.type in (TEXTS, CATEGORIES):
            texts = text_column([unescaped(text) or None for text in cells.texts]).take(cells.codes)
            return texts if field.type == TEXTS else texts.dictionary_encode()
        if field.type == BOOLEANS:
            meanings = {"true": True, "false": False}
            kind = "true or false"
            values = pa.array([meanings.get(t.lower()) for t in cells.texts], BOOLEANS).take(
                cells.codes
            )
        elif field.type == DURATIONS:
            kind, values = "durations", _parse_durations(cells, self.decimal or ".")
        else:
            kind, values = "dates", _parse_times(cells.texts, field.type).take(cells.codes)
        self._check_strays(field.name, kind, cells, np.asarray(values.is_null()), places)
        return values

    def _check_strays(
        self, name: str, kind: str, cells: Cells, is_unread: Mask, places: Indices
    ) -> None:
        """Refuse the cells that were not understood, unless they are a spreadsheet's errors."""
        strays = np.flatnonzero(is_unread & ~cells.is_missing[cells.codes])
        if len(strays) == 0:
            return
        is_error = np.array([text in ERRORS for text in cells.texts])[cells.codes[strays]]
        if not is_error.all():
            self._refuse(name, kind, cells, strays[~is_error], places)
        if name not in self._warned:
            self._warned.add(name)
            warn(
                f"Column {name!r} has errors such as {cells.text_at(strays[0])} in "
                f"{self.source.unit} {places[strays[0]]}, which are read as missing."
            )

    def _refuse(
        self, name: str, kind: str, cells: Cells, rows: Indices, places: Indices
    ) -> NoReturn:
        text = cells.text_at(rows[0])
        has_mark = self.decimal and kind == "numbers" and re.fullmatch(r"-?[\d.,]+", text)
        mark = f" with {self.decimal!r} for decimals" if has_mark else ""
        more = f", and {len(rows) - 1:,} more are not {kind}" if len(rows) > 1 else ""
        raise ValueError(
            f"Column {name!r} holds {kind}{mark}, but {self.source.unit} {places[rows[0]]} "
            f"has {text!r:.40}{more}. Correct it, or pass --missing={text!r:.40} to read it as "
            "missing. When fitting, --text or --ignore can name the column."
        )


def _parse_times(texts: list[str], type_: Any) -> Column:
    """Read ISO 8601, with null for anything else. Other orders of day and month stay text."""
    column = text_column([text or None for text in texts])
    column = pc.replace_substring_regex(column, r"(\.\d{6})\d+", r"\1")
    with suppress(pa.ArrowInvalid):
        return column.cast(type_)
    if len(texts) == 1:
        return pa.nulls(1, type_)
    halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
    return pa.concat_arrays([_parse_times(half, type_) for half in halves])


def _parse_durations(cells: Cells, decimal: str) -> Column:
    """Read 1:30:00 as Python and pandas write it, or a number of seconds."""
    clocked = [text if _DURATION.fullmatch(text) else None for text in cells.texts]
    seconds = pd.to_timedelta(clocked, errors="coerce").total_seconds().to_numpy()[cells.codes]
    microseconds = np.rint(1e6 * np.where(np.isnan(seconds), cells.numbers(decimal), seconds))
    is_held = np.abs(microseconds) < 2**63
    return pa.array(np.where(is_held, microseconds, 0).astype(np.int64), DURATIONS, mask=~is_held)
