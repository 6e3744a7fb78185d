"""Reading CSV and its kin, with every cell kept as the text that it is."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import mode

from csfm.io import _limits as limits
from csfm.io._options import SPACES, Options, extension_of
from csfm.io._source import Source, next_group, text_column
from csfm.io.readers._aligned import Table, find_table, split_aligned
from csfm.io.readers._grid import SAMPLE_ROWS, read_grid
from csfm.io.readers._headers import Row
from csfm.io.readers._lines import BYTE_ORDER_MARK, read_lines

# Ties go to the first: cells often hold commas, and seldom tabs or semicolons.
DELIMITERS = ("\t", ";", ",", "|", SPACES)


@dataclass(frozen=True)
class Lines:
    rows: Iterator[Row]
    delimiter: str | None  # None for runs of spaces
    has_byte_order_mark: bool


def read_delimited(path: Path, options: Options) -> Source:
    candidates = (options.delimiter,) if options.delimiter else DELIMITERS
    lines = split_lines(path, options.encoding, candidates, options.header_row or 1)
    source = read_grid(lines.rows, "line", options, text_column)
    return replace(source, delimiter=lines.delimiter, has_byte_order_mark=lines.has_byte_order_mark)


def split_lines(
    path: Path, encoding: str | None, candidates: tuple[str, ...], first_line: int = 1
) -> Lines:
    """Split the lines at whichever of the candidate delimiters suits them best."""
    csv.field_size_limit(2**31 - 1)  # It is process-wide, so the limit is checked in `_split`.
    lines = read_lines(path, encoding)
    sample = next_group(lines, SAMPLE_ROWS, len) or [""]
    has_mark = sample[0].startswith(BYTE_ORDER_MARK)
    sample[0] = sample[0].removeprefix(BYTE_ORDER_MARK)
    if named := re.fullmatch(r'sep=([^"\r\n])\s*', sample[0]):  # A line that Excel reads.
        candidates, sample[0] = (named[1],), "\n"
    # csv.Sniffer is misled by titles and by decimal commas.
    scores = {mark: _longest_table(sample, mark) for mark in candidates if mark != SPACES}
    if SPACES in candidates and _may_be_aligned(sample, scores):
        table = find_table([""] * (first_line - 1) + sample[first_line - 1 :])
        # Under these names, one column of words is likelier than a narrow or titled table.
        is_unclear = (
            extension_of(path) in (".csv", ".tsv") and table and (table.start or table.width < 3)
        )
        if (table and not is_unclear) or not scores:
            return Lines(split_aligned(chain(sample, lines), table or Table()), None, has_mark)
    is_one_column = "," in scores and max(scores.values()) == (0, 0)
    delimiter = "," if is_one_column else max(scores, key=scores.__getitem__)
    pads_quotes = any(f'{delimiter} "' in re.sub(r'"[^"]*"', '"', line) for line in sample)
    return Lines(_split(chain(sample, lines), delimiter, pads_quotes), delimiter, has_mark)


def _may_be_aligned(sample: list[str], delimiters: Iterable[str]) -> bool:
    """Whether each delimiter is in few of the lines, or is only a mark inside numbers."""
    filled = [line for line in sample if line.strip()]
    common = {mark for mark in delimiters if 2 * sum(mark in line for line in filled) > len(filled)}
    if common == {","} and "," not in filled[0]:
        return not re.search(r"(?<!\d),|,(?!\d)", "".join(filled))
    return not common


def _longest_table(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Score the longest run of lines that are cut into the usual number of cells, give or take one.

    The score is its length and then how early it starts.
    """
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [(reader.line_num, len(row)) for row in reader if len(row) > 1 or "".join(row).strip()]
    usual = mode([width for _, width in rows if width > 1] or [0])
    best, start = (0, 0), 0
    for end, width in rows:
        if width > 1 and abs(width - usual) <= 1:
            best = max(best, (end - start, -start))
        else:
            start = end
    return best


def _split(lines: Iterable[str], delimiter: str, pads_quotes: bool) -> Iterator[Row]:
    def bounded() -> Iterator[str]:
        size = 0
        for number, line in enumerate(lines, 1):
            size = len(line) + (size if number > line_number else 0)
            if size > limits.MAX_CHARACTERS:
                raise csv.Error(f"the limit of a row is {limits.MAX_CHARACTERS:,} characters")
            yield line

    reader = csv.reader(bounded(), delimiter=delimiter, skipinitialspace=pads_quotes, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"Line {line_number} has a quote that is not closed at the end of its cell ({error})."
        ) from None
