"""Reading the table in a workbook."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from csfm._base import plain, warn
from csfm.io._options import Options
from csfm.io._source import SHEET_CELL, ArrowArray, Source, reading_as
from csfm.io.readers._grid import Grid, filled_rows, read_grid, take_sample
from csfm.io.readers._headers import Row, count_filled
from csfm.io.readers._other_workbooks import OtherWorkbook
from csfm.io.readers._workbook import Sheet, Workbook

HEADER_ROWS = 10  # among which a sheet's header is expected
AnyWorkbook: TypeAlias = Workbook | OtherWorkbook


def read_spreadsheet(kind: type[AnyWorkbook], path: Path, options: Options) -> Source:
    with path.open("rb") as file:
        with reading_as(kind.FORMAT):
            workbook = kind(file)
        if options.sheet is None:
            sheet = _find_table(workbook, options)
        else:
            sheet = _find_named(workbook.sheets, options.sheet)
        with reading_as(kind.FORMAT):
            width = workbook.width(sheet)
    rows = partial(_rows, kind, path, sheet)
    return read_grid(Grid(rows(), rows, "row", _column, cell_cost=5, width=width), options)


def _rows(kind: type[AnyWorkbook], path: Path, sheet: Sheet) -> Iterator[Row]:
    with path.open("rb") as file, reading_as(kind.FORMAT):
        workbook = kind(file)
        yield from _unmerged(workbook.rows(sheet), workbook.merged_ranges(sheet))
    if workbook.uncalculated:
        first, count = workbook.uncalculated
        warn(
            f"{count:,} cells, the first in row {first}, hold formulas that were never calculated, "
            "and are read as empty or 0. Open the file in a spreadsheet and save it."
        )


def _find_named(sheets: list[Sheet], name: str) -> Sheet:
    for sheet in sheets:
        if sheet.title.casefold() == name.casefold():
            return sheet
    raise ValueError(f"--sheet names {name!r}, but the sheets are {[s.title for s in sheets]}.")


def _find_table(workbook: AnyWorkbook, options: Options) -> Sheet:
    """Return the first sheet that has the columns wanted, or else is more than notes."""
    if len(workbook.sheets) == 1:
        return workbook.sheets[0]
    sizes, words = {}, {}
    with reading_as(workbook.FORMAT):
        for sheet in (sheet for sheet in workbook.sheets if sheet.is_visible):
            if rows := [cells for _, cells in take_sample(filled_rows(workbook.rows(sheet)))]:
                sizes[sheet] = sum(map(count_filled, rows))
                words[sheet] = [
                    {plain(c).casefold() for c in row} - {""} for row in rows[:HEADER_ROWS]
                ]
    if not sizes:
        raise ValueError("The file is empty.")

    largest = max(sizes, key=sizes.__getitem__)
    names = {plain(name).casefold() for name in options.wanted_columns}
    # A short sheet with the header of the largest is a table too.
    names = names or max(words[largest], key=len)
    matching = [sheet for sheet in sizes if any(names <= row for row in words[sheet])]
    chosen = next(
        sheet
        for sheet in sizes
        if sheet in matching
        or (4 * sizes[sheet] >= sizes[largest] and not (options.wanted_columns and matching))
    )
    if len(sizes) > 1:
        titles = [sheet.title for sheet in sizes]
        warn(f"Of the sheets {titles}, {chosen.title!r} is read. --sheet names another.")
    return chosen


def _unmerged(rows: Iterator[Row], ranges: list[tuple[int, int, int]]) -> Iterator[Row]:
    """Repeat a merged cell down its first column. Across, it is a title or a group's name."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for top, bottom, column in ranges:
        starts.setdefault(top, []).append((bottom, column))
    running: dict[int, tuple[int, str]] = {}  # by column: the last row, and the cell
    for row_number, cells in rows:
        for column, (bottom, cell) in list(running.items()):
            if row_number > bottom:
                del running[column]
            else:
                cells += [""] * (column - len(cells))
                cells[column - 1] = cell
        for bottom, column in starts.get(row_number, ()):
            if column <= len(cells) and cells[column - 1]:
                running[column] = bottom, cells[column - 1]
        yield row_number, cells


def _column(cells: Sequence[str]) -> ArrowArray:
    text_only = (None,) * (SHEET_CELL.num_fields - 1)
    return pa.array([(c or None, *getattr(c, "fields", text_only)) for c in cells], SHEET_CELL)
