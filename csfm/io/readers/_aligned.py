"""Splitting lines whose cells are set apart by runs of spaces.

pandas' ``read_fwf`` cuts short a cell that is wider than those it sampled, and splitting at spaces
alone moves the cells after a blank one. So the two are combined, and a line that suits neither is
refused.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from statistics import mode
from typing import NamedTuple, TypeAlias

import numpy as np

from csfm.io._limits import MAX_COLUMNS
from csfm.io.readers._headers import Row

Span: TypeAlias = tuple[int, int]  # a column's first position in the line, and one past its last
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
MAX_TITLE_LINES = 10


class Alignment(NamedTuple):
    start: int = 0  # the number of lines above it
    width: int = 0
    spans: Sequence[Span] = ()  # its columns, if the words alone do not tell them
    extra_words: int = 0  # 1 if its header has a word too many, and -1 if too few


def find_table(sample: list[str]) -> Alignment | None:
    """Return None if the lines are no such table."""
    numbers = [n for n, line in enumerate(sample) if line.strip() and not _is_rule(line)]
    lines = [sample[n].rstrip().expandtabs() for n in numbers]
    counts = [len(_WORD.findall(line)) for line in lines]
    starts = range(min(MAX_TITLE_LINES, len(lines) // 2))
    # A line that has a blank one below it is more likely a title.
    for start in sorted(starts, key=lambda start: not sample[numbers[start] + 1].strip()):
        # Two columns under a title would more likely be one column of names under its header.
        min_width, above = 3 if start else 2, numbers[start]
        first, others, width = counts[start], set(counts[start + 1 :]), max(counts[start + 1 :])
        if width < min_width or 3 * first < 2 * min(others):
            continue
        if others == {first}:
            return Alignment(above, width)
        if others == {first - 1} and lines[start].startswith("# "):  # as NumPy writes a header
            return Alignment(above, width, extra_words=1)
        spans = _find_spans(lines[start:]) if first >= min_width and width <= MAX_COLUMNS else []
        if max(min_width, mode(counts) / 2) <= len(spans) <= first + 1:
            return Alignment(above, len(spans), spans)
        if others == {first + 1} and first > 1:  # R gives its row names no header.
            return Alignment(above, width, extra_words=-1)
        if first >= 3 and others <= {first, first - 1}:  # The last cell may be blank.
            return Alignment(above, first)
    return None


def split_aligned(lines: Iterable[str], table: Alignment) -> Iterator[Row]:
    begins, ends = [begin for begin, _ in table.spans], [end for _, end in table.spans]
    for line_number, line in enumerate(lines, 1):
        if _is_rule(line):
            continue
        if line_number <= table.start:
            cells = [line.strip()]
        elif not table.spans:
            cells = _by_words(line)
        else:
            cells = _by_position(line.expandtabs(), begins, ends) or _by_words(line)
            if len(cells) != table.width:
                raise ValueError(f"Line {line_number} does not line up with the columns above it.")
        if line_number == table.start + 1:
            cells = [""] * -table.extra_words + cells[max(table.extra_words, 0) :]
        yield line_number, cells


def _is_rule(line: str) -> bool:
    return not line.strip("-=_+ \r\n") and any(mark * 3 in line for mark in "-=_")


def _find_spans(lines: list[str]) -> list[Span]:
    """Return the stretches between the positions at which every line is blank."""
    is_used = np.zeros((2, max(map(len, lines)) + 1), bool)  # by the header, and by the other lines
    for number, line in enumerate(lines):
        for word in _WORD.finditer(line):
            is_used[min(number, 1), word.start() : word.end()] = True
    edges = np.flatnonzero(np.diff(is_used.any(axis=0), prepend=False)).reshape(-1, 2).tolist()

    spans: list[Span] = []
    joins_next = False
    for number, (begin, end) in enumerate(edges):
        # The space in "sepal length" or "2024-01-31 12:00" may be blank in every line too.
        has_name, has_cells = (row[begin:end].any() for row in is_used)
        is_last = number == len(edges) - 1
        is_part = not (has_name and (has_cells or is_last))
        is_close = not is_last and edges[number + 1][0] == end + 1
        if joins_next or (is_part and not is_close and spans and spans[-1][1] + 1 == begin):
            begin = spans.pop()[0]
        spans.append((begin, end))
        joins_next = is_part and is_close and (number > 0 or bool(has_name))
    return spans


def _by_position(line: str, begins: list[int], ends: list[int]) -> list[str] | None:
    """Return None unless each word reaches into exactly one column, and lines up with it."""
    cells: list[list[str]] = [[] for _ in begins]
    for word in _WORD.finditer(line):
        column = bisect_right(ends, word.start())
        if bisect_left(begins, word.end()) != column + 1:
            return None
        overhangs = begins[column] - word.start(), word.end() - ends[column]
        if max(overhangs) > 0 and 0 not in overhangs and not cells[column]:
            return None
        cells[column].append(_unquoted(word[0]))
    return list(map(" ".join, cells))


def _by_words(line: str) -> list[str]:
    return list(map(_unquoted, _WORD.findall(line))) if '"' in line else line.split()


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word
