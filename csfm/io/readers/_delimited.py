"""Reading CSV and its kin, with every cell kept as the text that it is."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median, mode

from csfm._base import warn
from csfm.io import _limits as limits
from csfm.io._options import SPACES, Options, extension_of
from csfm.io._source import Source, next_group, text_column
from csfm.io.readers._aligned import Alignment, find_table, split_aligned
from csfm.io.readers._grid import SAMPLE_ROWS, Grid, read_grid
from csfm.io.readers._headers import Row
from csfm.io.readers._lines import BYTE_ORDER_MARK, read_lines

# Ties go to the first: cells often hold commas, and seldom tabs or semicolons.
DELIMITERS = ("\t", ";", ",", "|", SPACES)
MIN_SWALLOWED = 10  # Fewer lines of a message may well hold as many commas as a row each.


@dataclass(frozen=True)
class Lines:
    rows: Iterator[Row]
    delimiter: str | None  # None for runs of spaces, or for one text a line
    has_byte_order_mark: bool
    lacks_header: bool = False


def read_delimited(path: Path, options: Options) -> Source:
    candidates = (options.delimiter,) if options.delimiter else DELIMITERS
    split = partial(split_lines, path, options, candidates)
    lines = split()
    is_unnamed = lines.lacks_header and not (options.header_row or options.no_header)
    again = (lambda: split().rows) if path.is_file() else None
    options = replace(options, no_header=options.no_header or is_unnamed)
    source = read_grid(Grid(lines.rows, again, "line", text_column), options)
    if is_unnamed:
        source = replace(source, header=["text"], is_named=True)
    return replace(source, delimiter=lines.delimiter, has_byte_order_mark=lines.has_byte_order_mark)


def split_lines(path: Path, options: Options, candidates: tuple[str, ...]) -> Lines:
    """Split the lines at whichever of the candidate delimiters suits them best."""
    csv.field_size_limit(2**31 - 1)  # It is process-wide, so the limit is checked in `_split`.
    rest = read_lines(path, options.encoding)
    sample = next_group(rest, SAMPLE_ROWS, len) or [""]
    has_mark = sample[0].startswith(BYTE_ORDER_MARK)
    sample[0] = sample[0].removeprefix(BYTE_ORDER_MARK)
    if named := re.fullmatch(r'sep=([^"\r\n])\s*', sample[0]):  # A line that Excel reads.
        candidates, sample[0] = (named[1],), "\n"
    lines, n_skipped = chain(sample, rest), (options.header_row or 1) - 1
    is_table_by_name = extension_of(path) in (".csv", ".tsv")
    # csv.Sniffer is misled by titles and by decimal commas.
    scores = {mark: _longest_table(sample, mark) for mark in candidates if mark != SPACES}
    if SPACES in candidates and (not scores or _may_be_aligned(sample, scores)):
        table = find_table([""] * n_skipped + sample[n_skipped:])
        # Under these names, one column of words is likelier than a narrow or titled table.
        is_unclear = is_table_by_name and table and (table.start or table.width < 3)
        if (table and not is_unclear) or not scores:
            return Lines(split_aligned(lines, table or Alignment()), None, has_mark)
    is_one_column = "," in scores and max(scores.values()) == (0, 0)
    delimiter = "," if is_one_column else max(scores, key=scores.__getitem__)
    is_quoted_column = is_one_column and (is_table_by_name or options.quotes == "yes")
    if SPACES in candidates and not is_quoted_column and _are_texts(sample, delimiter):
        rows = ((number, [line.rstrip("\r\n")]) for number, line in enumerate(lines, 1))
        return Lines(rows, None, has_mark, lacks_header=not _begins_with_name(sample))
    return Lines(_split(lines, sample, delimiter, options.quotes), delimiter, has_mark)


def _are_texts(sample: list[str], mark: str) -> bool:
    """Whether each line is one text, in which the mark is only punctuation."""
    lines = [line.strip(" \r\n") for line in sample if line.strip()]
    if not lines or median(len(line.split()) for line in lines) < 3:
        return False
    if mark in lines[0] and all(len(name.split()) < 2 for name in lines[0].split(mark)):
        return False
    # Punctuation comes before a space or within a number, and not equally often in each line.
    as_separator = re.compile(rf"{re.escape(mark)}(?! |(?<=\d.)\d{{3}}\b)")
    n_separated = sum(bool(as_separator.search(line)) for line in lines)
    usual, n_usual = Counter(line.count(mark) for line in lines).most_common(1)[0]
    is_irregular = usual == 0 or (n_usual < 0.8 * len(lines) and mark in ",;")
    return is_irregular and n_separated <= len(lines) / 10 and not as_separator.search(lines[0])


def _begins_with_name(sample: list[str]) -> bool:
    first, *others = (line.split() for line in sample if line.strip())
    is_name = len(first) <= 2 and first[-1][-1].isalnum()
    if is_name and any(len(words) <= len(first) for words in others):
        if len(first) > 1:
            return False
        warn(f"The first line, {first[0]!r}, is taken as a header. If it is not, pass --no-header.")
    return is_name


def _may_be_aligned(sample: list[str], delimiters: Iterable[str]) -> bool:
    """Whether the lines are no prose, and each delimiter is in few or is only a mark in numbers."""
    filled = [line for line in sample if line.strip()]
    n_words = Counter(len(line.split()) for line in filled)
    is_ragged = sum(n for _, n in n_words.most_common(2)) < 0.8 * len(filled) - 2
    if is_ragged and sum("  " in line or '"' in line for line in filled) < len(filled) / 2:
        return False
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


def _split(
    lines: Iterator[str], sample: list[str], delimiter: str, quotes: str | None
) -> Iterator[Row]:
    """Yield each row. Many programs write TSV with no quoting, so a quote there may be text."""
    pads_quotes = any(f'{delimiter} "' in re.sub(r'"[^"]*"', '"', line) for line in sample)
    n_marks = mode([line.count(delimiter) for line in sample if delimiter in line] or [0])
    may_be_text = quotes is None and delimiter in "\t|"
    unread: deque[str] = deque()  # what a stray quote took, and gave back
    taken: list[str] = []

    def quoted_row(first: str) -> list[str]:
        def feed() -> Iterator[str]:
            size, line = 0, first
            while line:
                taken.append(line)
                if (size := size + len(line)) > limits.MAX_CHARACTERS:
                    raise csv.Error(f"the limit of a row is {limits.MAX_CHARACTERS:,} characters")
                yield line
                line = unread.popleft() if unread else next(lines, "")

        taken.clear()
        return next(
            csv.reader(feed(), delimiter=delimiter, skipinitialspace=pads_quotes, strict=True)
        )

    number, has_warned = 1, False
    while line := unread.popleft() if unread else next(lines, ""):
        if quotes != "no" and ('"' in line or pads_quotes):
            try:
                cells, flaw = quoted_row(line), ""
            except csv.Error as error:
                cells, flaw = [], f"is not closed at the end of its cell ({error})"
            if not flaw and quotes is None and _are_rows(taken, delimiter, n_marks):
                flaw = f"joins {len(taken):,} lines, each of which looks like a row"
                if may_be_text and not has_warned:
                    has_warned = True
                    warn(f"The quote in line {number} is taken as text. If not, pass --quotes yes.")
            if not flaw:
                yield number, cells
                number += len(taken)
                continue
            if not may_be_text:
                raise ValueError(
                    f"Line {number} has a quote that {flaw}. Correct it, or pass --quotes no if "
                    "quotes are only text" + (", or else --quotes yes." if cells else ".")
                )
            unread.extendleft(reversed(taken[1:]))
        yield number, line.rstrip("\r\n").split(delimiter)
        number += 1


def _are_rows(lines: list[str], delimiter: str, n_marks: int) -> bool:
    """Whether the lines of one quoted row would each be a row, perhaps without its last cell."""
    if len(lines) < (2 if delimiter in "\t|" else MIN_SWALLOWED) or n_marks == 0:
        return False
    counts = [line.count(delimiter) for line in lines if line.strip("\r\n")]
    allowed = {n_marks, n_marks - 1} if delimiter == "\t" else {n_marks}
    return set(counts) <= allowed and sum(counts) > n_marks
