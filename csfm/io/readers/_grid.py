"""Finding the table in a grid of cells, as a text file or a spreadsheet holds it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeAlias

import numpy as np

from csfm._base.warnings import warn
from csfm.io._limits import check_width
from csfm.io._options import Options
from csfm.io._source import (
    ArrowArray,
    Batch,
    Source,
    in_groups,
    next_group,
    numbered_names,
    rows_per_batch,
)
from csfm.io.readers._headers import Row, extent, split_header
from csfm.io.readers._totals import without_totals

SAMPLE_ROWS = 100
MakeColumn: TypeAlias = Callable[[Sequence[str]], ArrowArray]


def read_grid(
    rows: Iterator[Row], unit: str, options: Options, make_column: MakeColumn, cell_cost: int = 1
) -> Source:
    """Take the header, and skip blank rows, a title, units and totals.

    ``cell_cost`` is the memory that a cell takes, against one of plain text.
    """
    rows = filled_rows(rows, options.header_row or 1)
    sample = take_sample(rows)
    if options.header_row and not (sample and sample[0][0] == options.header_row):
        raise ValueError(f"--header-row names {unit} {options.header_row}, which is empty.")
    if not sample:
        raise ValueError("The file is empty.")
    check_width(max(extent(cells) for _, cells in sample))

    if options.no_header:
        header = numbered_names(max(len(cells) for _, cells in sample))
    else:
        header, sample = split_header(sample, unit, options)
    check_width(len(header))

    data = _squared(without_totals(chain(sample, rows), unit), header, unit)
    groups = in_groups(data, rows_per_batch(cell_cost * len(header)), _size_of)
    batches = (_as_batch(group, make_column) for group in groups)
    is_named = not options.no_header
    return Source("table", unit, header, batches, is_named=is_named, has_header_row=is_named)


def filled_rows(rows: Iterator[Row], first_line: int = 1) -> Iterator[Row]:
    return (row for row in rows if row[0] >= first_line and any(map(str.strip, row[1])))


def take_sample(rows: Iterator[Row]) -> list[Row]:
    return next_group(rows, SAMPLE_ROWS, _size_of)


def _size_of(row: Row) -> int:
    return len("".join(row[1])) + len(row[1])


def _squared(rows: Iterator[Row], header: list[str], unit: str) -> Iterator[Row]:
    """Give each row the header's width, where that loses nothing."""
    width, has_warned = len(header), False
    for line, cells in rows:
        if len(cells) != width:
            # A spreadsheet's cells know their columns, but a short line may have lost any cell.
            n_lost = width - len(cells) if unit == "line" else 0
            if n_lost > 1 or extent(cells) > width:
                raise ValueError(
                    f"{unit.capitalize()} {line} has {len(cells)} cells, but the header has "
                    f"{width}. Correct it, or pass --no-header, --header-row or --delimiter if "
                    "the header was misread."
                )
            if n_lost == 1 and not has_warned:
                has_warned = True
                warn(
                    f"Lines that end before the last column, {header[-1]!r:.40}, are read as empty "
                    f"there. The first is line {line}."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if cells == header:
            raise ValueError(
                f"{unit.capitalize()} {line} repeats the header. Delete it, or pass --no-header "
                "if the file has none."
            )
        yield line, cells


def _as_batch(rows: list[Row], make_column: MakeColumn) -> Batch:
    lines, cells = zip(*rows, strict=True)
    return Batch(np.array(lines), [make_column(column) for column in zip(*cells, strict=True)])
