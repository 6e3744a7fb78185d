"""Reading the cells of a table one way throughout, whichever batch they are in."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import NoReturn

import numpy as np

from csfm._base import LARGEST_FEATURE, MISSING, Floats, Indices, Mask, warn
from csfm.io import (
    CURRENCIES,
    ERRORS,
    ArrowArray,
    Cells,
    Missing,
    ObjectCells,
    Options,
    Source,
    find_decimal,
    holds_objects,
)

MAX_DECIMAL_VOTES = 5_000


class TableReader:
    """Knows a file's missing cells and its decimal mark, and refuses text among numbers."""

    def __init__(self, source: Source, options: Options, usual_decimal: str | None = None) -> None:
        self.source = source
        self.decimal = options.decimal
        self._usual_decimal = usual_decimal
        self._missing = Missing([*MISSING, *(text.strip() for text in options.missing)])
        self._warned: set[str] = set()

    def cells(self, column: ArrowArray) -> Cells:
        return ObjectCells(column) if holds_objects(column) else Cells(column, self._missing)

    def settle_decimal(self, columns: Iterable[Cells]) -> None:
        """Find the decimal mark from columns of numbers, unless it is known."""
        if self.decimal:
            return
        texts = chain.from_iterable(cells.marked_texts() for cells in columns)
        self.decimal, ambiguous = find_decimal(texts, MAX_DECIMAL_VOTES)
        if self.decimal or ambiguous is None:
            return
        mark = "," if "," in ambiguous else "."
        if mark != self._usual_decimal and (mark == "," or self.source.delimiter == ";"):
            raise ValueError(
                f"In numbers such as {ambiguous}, {mark!r} may mark decimals or thousands. "
                "Pass --decimal , or --decimal . to say which mark is the decimal one."
            )
        self.decimal = mark

    def numbers(self, name: str, cells: Cells, lines: Indices) -> Floats:
        """Return each row's number, or NaN if it is missing."""
        values = cells.numbers(self.decimal or ".")
        self._check_invalid(name, cells, ~(np.abs(values) <= LARGEST_FEATURE), lines)
        texts = [] if cells.is_plain_numbers else cells.sample[0]
        if len(signs := set(CURRENCIES) & set("".join(texts))) > 1:
            raise ValueError(
                f"Column {name!r} mixes {' and '.join(sorted(signs))}; convert to one."
            )
        return values

    def _check_invalid(self, name: str, cells: Cells, is_unread: Mask, lines: Indices) -> None:
        """Refuse the cells that were not understood, unless they are a spreadsheet's errors."""
        invalid = np.flatnonzero(is_unread & ~cells.is_missing[cells.codes])
        if len(invalid) == 0:
            return
        is_error = np.array([text in ERRORS for text in cells.texts])[cells.codes[invalid]]
        if not is_error.all():
            self._refuse(name, cells, invalid[~is_error], lines)
        if name not in self._warned:
            self._warned.add(name)
            warn(
                f"Column {name!r} has errors such as {cells.text_at(invalid[0])} in "
                f"{self.source.unit} {lines[invalid[0]]}, which are read as missing."
            )

    def _refuse(self, name: str, cells: Cells, rows: Indices, lines: Indices) -> NoReturn:
        text = cells.text_at(rows[0])
        has_mark = self.decimal and re.fullmatch(r"-?[\d.,]+", text)
        mark = f" with {self.decimal!r} for decimals" if has_mark else ""
        more = f", and {len(rows) - 1:,} more are not numbers" if len(rows) > 1 else ""
        raise ValueError(
            f"Column {name!r} holds numbers{mark}, but {self.source.unit} {lines[rows[0]]} "
            f"has {text!r:.40}{more}. Correct it, or pass --missing={text!r:.40} to read it as "
            "missing. When fitting, --text or --ignore can name the column."
        )
