"""Writing Arrow columns to an Excel workbook, with each value as exact as it was."""

import datetime
import math
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import openpyxl
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.writer.excel import ExcelWriter

from csfm.io._cells import as_text
from csfm.io._limits import SHEET_COLUMNS, SHEET_ROWS
from csfm.io._source import SHEET_CELL, ArrowArray
from csfm.io.readers._workbook import ESCAPE

SHEET_CELL_LENGTH, SHEET_DIGITS, FIRST_YEAR = 32_767, 15, 1900
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")  # Parsers drop a carriage return.


class _Cell(NamedTuple):
    value: Any
    stored_type: str | None = "s"  # None leaves it to openpyxl
    number_format: str | None = None


def write_sheet(file: BinaryIO, header: list[str], parts: Iterable[list[ArrowArray]]) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("predictions")
    blocks = (zip(*map(_cells, columns), strict=True) for columns in parts)
    try:
        for number, cells in enumerate(
            chain([list(map(_Cell, header))], chain.from_iterable(blocks)), 1
        ):
            if number > SHEET_ROWS or len(cells) > SHEET_COLUMNS:
                raise ValueError(
                    f"A sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns; "
                    "write .csv or .parquet."
                )
            sheet.append([_written(sheet, cell, number) for cell in cells])
        # Workbook.save would leave its archive open after an error, as on a full disk.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            ExcelWriter(workbook, archive).write_data()
    except BaseException:
        _abandon(sheet)
        raise


def _abandon(sheet: Any) -> None:
    """Close what openpyxl has open, which would fail noisily later, and free its temporary file."""
    for close in (sheet.close, lambda: sheet._writer.close(), lambda: sheet._writer.cleanup()):
        with suppress(Exception):
            close()


def _cells(column: ArrowArray) -> list[_Cell]:
    """Keep each value that a sheet can hold exactly, and turn the others into text."""
    if column.type == SHEET_CELL:
        return [
            _Cell(c["stored"] or c["text"], c["stored_type"] or "s", c["number_format"])
            for c in column.to_pylist()
        ]
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    texts = as_text(column).to_pylist()
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return [_date_cell(text) for text in texts]
    if pa.types.is_boolean(column.type):
        return [_Cell(value, None) for value in column.to_pylist()]
    # Left to itself, openpyxl rounds numbers to 16 digits.
    if pa.types.is_integer(column.type):
        return [_Cell(t, "n" if t and len(t.lstrip("-")) <= SHEET_DIGITS else "s") for t in texts]
    if pa.types.is_floating(column.type) or pa.types.is_duration(column.type):
        return [_Cell(t, "n" if t and math.isfinite(float(t)) else "s") for t in texts]
    return list(map(_Cell, texts))


def _date_cell(text: str | None) -> _Cell:
    """A sheet has no time zones, no years before 1900 and nothing finer than a millisecond."""
    if text and re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:]{8}(\.\d{3}0*)?)?", text):
        kind = datetime.datetime if " " in text else datetime.date
        if int(text[:4]) >= FIRST_YEAR:
            return _Cell(kind.fromisoformat(text), None)
    return _Cell(text)


def _written(sheet: Any, cell: _Cell, row: int) -> Any:
    value = cell.value
    if value is None or value == "":
        return None
    if cell.stored_type == "s":
        value = re.sub(f"(?={ESCAPE.pattern})_", "_x005F_", value) if "_x" in value else value
        value = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
        if len(value) > SHEET_CELL_LENGTH:
            raise ValueError(
                f"Row {row} of the output has a cell of over {SHEET_CELL_LENGTH:,} characters, "
                "which a sheet cannot hold; write .csv or .parquet."
            )
    written = WriteOnlyCell(sheet, value)
    if cell.stored_type:  # Otherwise "=A" would be a formula.
        written.data_type = cell.stored_type
    if cell.number_format:
        written.number_format = cell.number_format
    return written
