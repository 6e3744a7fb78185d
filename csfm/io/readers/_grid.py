"""Finding the table in a grid of cells, as a text file or a spreadsheet holds it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, count

import numpy as np

from csfm._base import silenced, warn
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
MAX_EMPTY_COLUMNS = 256  # More than this, with neither a name nor a cell, are dropped.


@dataclass(frozen=True)
class Grid:
    rows: Iterator[Row]
    read_again: Callable[[], Iterator[Row]] | None  # None for a pipe
    unit: str
    make_column: Callable[[Sequence[str]], ArrowArray]
    cell_cost: int = 1  # the memory that a cell takes, against one of plain text
    width: int = 0  # the most cells that a row has, if the file says so


def read_grid(grid: Grid, options: Options) -> Source:
    """Take the header, and skip blank rows, a title, units and totals."""
    unit, rows = grid.unit, filled_rows(grid.rows, options.header_row or 1)
    sample = take_sample(rows)
    # Row 1 stands for the first that holds something, such as that after Excel's sep= line.
    if (options.header_row or 1) > 1 and not (sample and sample[0][0] == options.header_row):
        raise ValueError(f"--header-row names {unit} {options.header_row}, which is empty.")
    if not sample:
        raise ValueError("The file is empty.")
    check_width(max(extent(cells) for _, cells in sample))

    if options.no_header:
        header, first_rows = [""] * max(len(cells) for _, cells in sample), sample
    else:
        header, first_rows = split_header(sample, unit, options)
    check_width(len(header))

    def all_rows() -> Iterator[Row]:
        with silenced():
            again = grid.read_again() if grid.read_again else iter(first_rows)
        return filled_rows(again, first_rows[0][0] if first_rows else sample[-1][0] + 1)

    # Columns without a name may have cells anywhere: in a sheet, or under a header's separators.
    if unit == "line":
        width = len(header if options.no_header else sample[-len(first_rows) - 1][1])
    else:
        width = max(grid.width, *(len(cells) for _, cells in sample))
    kept: Sequence[int] = range(len(header))
    if width > len(header) or (unit != "line" and header.count("") > MAX_EMPTY_COLUMNS):
        whole_rows = (cells for _, cells in all_rows() if unit != "line" or len(cells) == width)
        kept = _find_columns(header, whole_rows)
        header += [""] * (kept[-1] + 1 - len(header))

    data = without_totals(chain(first_rows, rows), unit, all_rows)
    if options.no_header:
        header = numbered_names(len(header))
    data = _squared(data, header, unit, max(width, len(header)))
    if len(kept) < len(header):
        data = ((line, [cells[index] for index in kept]) for line, cells in data)
    groups = in_groups(data, rows_per_batch(grid.cell_cost * len(kept)), _size_of)
    batches = (_as_batch(group, grid) for group in groups)
    is_named = not options.no_header
    names = [header[index] for index in kept]
    return Source("table", unit, names, batches, is_named=is_named, has_header_row=is_named)


def _find_columns(header: list[str], rows: Iterable[list[str]]) -> Sequence[int]:
    """Return the indices of the table's columns, which may have cells where they have no name."""
    used = {index for index, name in enumerate(header) if name.strip()}
    for cells in rows:
        used.update(compress(count(), map(str.strip, cells)))
    width = max(len(header), max(used, default=0) + 1)
    return range(width) if width - len(used) <= MAX_EMPTY_COLUMNS else sorted(used) or [0]


def filled_rows(rows: Iterator[Row], first_line: int = 1) -> Iterator[Row]:
    return (row for row in rows if row[0] >= first_line and any(map(str.strip, row[1])))


def take_sample(rows: Iterator[Row]) -> list[Row]:
    return next_group(rows, SAMPLE_ROWS, _size_of)


def _size_of(row: Row) -> int:
    return len("".join(row[1])) + len(row[1])


def _squared(rows: Iterator[Row], header: list[str], unit: str, max_cells: int) -> Iterator[Row]:
    """Give each row the header's width, where that loses nothing."""
    width, has_warned = len(header), False
    named, blanks = extent(header) or width, [""] * width
    for line, cells in rows:
        if len(cells) != width:
            # A spreadsheet's cells know their columns, but a line may have lost or gained any.
            n_lost = named - len(cells) if unit == "line" else 0
            is_too_long = extent(cells) > (named if len(cells) > max_cells else width)
            if n_lost > 1 or is_too_long:
                raise ValueError(
                    f"{unit.capitalize()} {line} has {len(cells)} cells, but the header has "
                    f"{width}. Correct it, or pass --no-header, --header-row or --delimiter if "
                    "the header was misread."
                )
            if n_lost == 1 and not has_warned:
                has_warned = True
                warn(
                    f"Lines that end before the last column, {header[named - 1]!r:.40}, are read "
                    f"as empty there. The first is line {line}."
                )
            cells = cells[:width] + blanks[len(cells) :]
        if cells == header:
            raise ValueError(
                f"{unit.capitalize()} {line} repeats the header. Delete it, or pass --no-header "
                "if the file has none."
            )
        yield line, cells


def _as_batch(rows: list[Row], grid: Grid) -> Batch:
    lines, cells = zip(*rows, strict=True)
    return Batch(np.array(lines), [grid.make_column(column) for column in zip(*cells, strict=True)])
