"""Skipping the rows of totals that end a table."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import islice, takewhile, zip_longest

from csfm._base import MISSING, warn
from csfm.io._numerals import OTHER_MARK, parse_number, resembles_number
from csfm.io.readers._headers import Row

WORDS = frozenset(
    (
        *("total", "totals", "grand total", "sum", "summe", "gesamt", "somme", "suma", "totale"),
        *("totaal", "итого", "合計", "合计", "总计", "합계", "mean", "average"),
    )
)
_WORDS_BY_SPELLING = {
    spell(word) + end: word
    for word in WORDS
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
}
N_COLUMNS = 3  # in which such a word is looked for
MAX_TOTALS = 5
MAX_CHECKED_ROWS, MAX_CHECKED_COLUMNS = 100, 200


def without_totals(
    rows: Iterator[Row], unit: str, all_rows: Callable[[], Iterator[Row]]
) -> Iterator[Row]:
    """Hold back the rows that begin with such a word, until a later row shows them to be data."""
    held: list[Row] = []
    categories: set[str] = set()
    for number, row in enumerate(rows):
        if not _WORDS_BY_SPELLING.keys().isdisjoint(map(str.strip, row[1][:N_COLUMNS])):
            if number and len(held) < MAX_TOTALS and categories.isdisjoint(_words(row[1])):
                held.append(row)
                continue
            categories |= _words(row[1])
        while held:
            categories |= _words(held[0][1])
            yield held.pop(0)
        yield row

    def rows_above() -> Iterator[list[str]]:
        return (cells for _, cells in takewhile(lambda row: row[0] < held[0][0], all_rows()))

    for line, cells in held:
        where = f"{unit.capitalize()} {line}"
        if _is_total([cell.strip() for cell in cells[:MAX_CHECKED_COLUMNS]], rows_above):
            warn(f"{where} is taken to be a row of totals, and is skipped.")
        else:
            warn(f"{where} looks like a row of totals, and is read as data. If it is, delete it.")
            yield line, cells


def _words(cells: list[str]) -> set[str]:
    return {_WORDS_BY_SPELLING.get(cell.strip(), "") for cell in cells[:N_COLUMNS]} - {""}


def _is_total(last: list[str], rows_above: Callable[[], Iterator[list[str]]]) -> bool:
    """Whether the word stands under numbers, or beside nothing but their sums and means."""
    first_rows = (cells[:MAX_CHECKED_COLUMNS] for cells in islice(rows_above(), MAX_CHECKED_ROWS))
    numeric = set()
    for index, column in enumerate(zip_longest(*first_rows, fillvalue="")):
        texts = [text for text in map(str.strip, column) if text not in ("", *MISSING)]
        if texts and all(map(resembles_number, texts)):
            numeric.add(index)
    filled = {index for index, cell in enumerate(last) if cell and cell not in MISSING}
    words = {index for index in filled if _words([last[index]])}
    if words & numeric or not numeric:
        return bool(words & numeric)
    if not all(resembles_number(last[index]) for index in filled - words):
        return False
    numbers = {
        (index, mark): parse_number(last[index], mark)
        for index in filled & numeric
        for mark in OTHER_MARK
    }
    sums, counts = dict.fromkeys(numbers, 0.0), dict.fromkeys(numbers, 0)
    for cells in rows_above() if numbers else ():
        for index, mark in numbers:
            if index < len(cells) and (text := cells[index].strip()) not in ("", *MISSING):
                sums[index, mark] += parse_number(text, mark)  # NaN under the wrong mark
                counts[index, mark] += 1
    matched = {
        key[0]
        for key, number in numbers.items()
        for total in (sums[key], sums[key] / max(counts[key], 1))
        if math.isclose(number, total, rel_tol=1e-4, abs_tol=_rounding(last[key[0]], key[1]))
    }
    return not numbers or 2 * len(matched) > len(filled & numeric)


def _rounding(text: str, decimal: str) -> float:
    """A whole number is not taken as rounded: a rating of 3 is near many a mean."""
    digits = re.search(rf"[{decimal}](\d+)", text)
    return float(0.5 * 0.1 ** len(digits[1])) if digits else 0.0
