"""Finding the header among a grid's first rows, and noticing that there is none."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, chain, repeat, zip_longest
from statistics import median, mode
from typing import TypeAlias

from csfm._base import MISSING, warn
from csfm.io._cells import ERRORS, as_text
from csfm.io._numerals import resembles_number
from csfm.io._options import Options
from csfm.io._source import Batch, Source

SAMPLE_ROWS, SAMPLE_COLUMNS = 200, 200
ALIKE, UNLIKE = 2, -3  # One name that is surely no cell outweighs one that recurs among its cells.
LABEL_NAMES = ("class", "label", "target", "category")
_SURVEY_CELL = re.compile(r"""\{["']ImportId["']:|Open-Ended Response$""")
Row: TypeAlias = tuple[int, list[str]]  # its line in the file, and its cells


def split_header(rows: list[Row], unit: str, options: Options) -> tuple[list[str], list[Row]]:
    """Return the names of the columns, and the rows of data below them."""
    start = 0 if options.header_row else _find_header([cells for _, cells in rows])
    end, names = start + 1, _trimmed(rows[start][1])
    missing = {"", *MISSING, *ERRORS, *options.missing}
    if n_more := _count_survey_rows([cells for _, cells in rows[start : start + 3]]):
        warn(
            f"The {n_more + 1} rows from {unit} {rows[start][0]} on are taken as a survey's header."
        )
        return names, rows[end + n_more :]
    if _is_second_header(names, [cells for _, cells in rows[end:]], missing):
        end += 1
        names = _combined(names, _trimmed(rows[start + 1][1]))
    elif start and _needs_groups(rows[start - 1], rows[start]):
        start -= 1
        names = _combined(_trimmed(rows[start][1]), names)

    first, last = rows[start][0], rows[end - 1][0]
    if end - start > 1:
        role = "units" if names == _trimmed(rows[start][1]) else "more names"
        warn(f"The header is taken to be two rows, {unit} {first} and {role} in {unit} {last}.")
    if start:
        warn(
            f"The header is taken to be {unit} {first}, and the text above it is skipped. "
            "--header-row names another."
        )
    return names, rows[end:]


def extent(cells: Sequence[str]) -> int:
    """Count the cells up to the last that holds something."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def count_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _trimmed(cells: Sequence[str]) -> list[str]:
    return [str(cell) for cell in cells[: extent(cells)]]


def _find_header(rows: list[list[str]]) -> int:
    """Return the first row that is about as full as the table's rows; a title is emptier."""
    fills = list(map(count_filled, rows))
    typical = sorted(fills)[3 * len(fills) // 4]
    # One less allows for an index column that has no name.
    least_length = mode(map(extent, reversed(rows))) - 1
    for number, (cells, fill) in enumerate(zip(rows, fills, strict=True)):
        fill += not cells[0].strip() and fill == typical - 1
        if fill >= max(0.75 * typical, 2) and len(cells) >= least_length:
            return number
    return 0


def _count_survey_rows(rows: list[list[str]]) -> int:
    """Count the rows that Qualtrics or SurveyMonkey puts under the names."""
    ends = [n for n, cells in enumerate(rows) if any(map(_SURVEY_CELL.match, cells))]
    return max(ends, default=0)


def _is_second_header(names: list[str], rows: list[list[str]], missing: Collection[str]) -> bool:
    """Whether the first row has words where the others have numbers, and nothing that they have."""
    n_words = 0
    columns = zip_longest(*(cells[:SAMPLE_COLUMNS] for cells in rows), fillvalue="")
    for name, (first, *others) in zip(chain(names, repeat("")), columns, strict=False):
        first, below = first.strip(), [t for t in map(str.strip, others) if t not in missing]
        if first in below or (resembles_number(first) and below):
            return False
        if len(below) >= 2 and all(map(resembles_number, below[:10])):
            is_word = first not in missing and not first[0].isdigit()
            n_words += is_word + (is_word and first == name.strip())
    # One word among other cells is more likely a typo in a row of data.
    return n_words >= 2 or (n_words == 1 and count_filled(rows[0]) == 1)


def _needs_groups(above: Row, header: Row) -> bool:
    """Whether the names repeat or have gaps, under a row that is more than a title."""
    groups, names = _trimmed(above[1]), _trimmed(header[1])
    if above[0] + 1 != header[0] or count_filled(groups) < 2:
        return False
    has_gap = len(groups) > len(names) or not all(map(str.strip, names[1 : len(groups)]))
    return has_gap or _has_repeats(names)


def _combined(upper: list[str], lower: list[str]) -> list[str]:
    """Name the columns by one of two rows if that tells them apart, and otherwise by both."""
    pairs = [(a.strip(), b.strip()) for a, b in zip_longest(upper, lower, fillvalue="")]
    if not _has_repeats(upper) and all(top or not name for top, name in pairs[1:]):
        return upper
    if not _has_repeats(names := [name or top for top, name in pairs]):
        return names
    groups: Iterable[str] = accumulate([top for top, _ in pairs], lambda last, top: top or last)
    return [
        name if name == group else f"{group} {name}".strip()
        for group, name in zip(groups, names, strict=True)
    ]


def _has_repeats(cells: Sequence[str]) -> bool:
    return len(set(map(str.strip, cells)) - {""}) < count_filled(cells)


def check_has_header(source: Source, rows: Batch) -> None:
    """Refuse a header that looks like one more row of data."""
    names = [name.strip() for name in source.header[:SAMPLE_COLUMNS]]
    if names[:3] == ["0", "1", "2"] or names[:4] == ["", "0", "1", "2"]:  # as pandas numbers them
        return
    if source.header[-1].strip().casefold() in LABEL_NAMES:  # after wavelengths or years, say
        return
    over_numbers, recurs, evidence = [], [], 0
    for index, (name, column) in enumerate(zip(names, rows.columns, strict=False)):
        cells = as_text(column[:SAMPLE_ROWS]).to_pylist()
        texts = [text.strip() for text in cells if text and text.strip()]
        if name and texts and all(map(resembles_number, texts[:10])):
            over_numbers.append(resembles_number(name))
        recurs.append(bool(name) and name in texts)
        # A blank is an unlabeled row's label, or else the name of pandas' index.
        evidence += _likeness(name, texts) if name else int(index > 0 and bool(texts))
    are_numbers = sum(over_numbers) > 0.9 * len(over_numbers) > 0
    if are_numbers or sum(recurs) > len(names) / 2 or evidence > 0:
        raise ValueError(
            f"The header, which begins {', '.join(names[:3]):.60}, looks like a row of data. Pass "
            f"--no-header if it is, or else --header-row with the header's {source.unit} number."
        )


def _likeness(name: str, texts: list[str]) -> int:
    """Score a name above 0 if it looks like one of the cells under it, and below 0 if not."""
    if not texts:
        return UNLIKE
    shapes = Counter(re.sub(r"\d+", "0", text) for text in texts)  # as dates, or P0042, share one
    shape = re.sub(r"\d+", "0", name)
    if name in texts or ("0" in shape and shapes[shape] > len(texts) / 10):
        return ALIKE
    if median(len(text.split()) for text in texts) >= 3:
        # A survey's question is as long as its answers.
        is_question = name[-1] in "?:" and sum(t[-1] in "?:" for t in texts) < len(texts) / 5
        n_words = len(name.split())
        return UNLIKE if is_question or n_words == 1 else int(n_words >= 4)
    are_names = len(shapes) > len(texts) / 2  # among which any word may stand
    return -1 if are_names else UNLIKE
