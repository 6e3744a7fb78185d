"""Skipping the rows of totals that end a table."""

import math
from collections.abc import Iterator

from csfm._base.warnings import warn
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
# Among more rows than this, a word that only the last one has is no category.
MAX_CHECKED_ROWS = 100
MAX_CHECKED_COLUMNS, LONGEST_NUMBER, MAX_TOTALS = 200, 50, 5


def without_totals(rows: Iterator[Row], unit: str) -> Iterator[Row]:
    """Hold back the rows that begin with such a word, until a later row shows them to be data."""
    first_rows: list[list[str]] = []
    held: list[Row] = []
    categories: set[str] = set()
    for row in rows:
        if not _WORDS_BY_SPELLING.keys().isdisjoint(map(str.strip, row[1][:N_COLUMNS])):
            if first_rows and len(held) < MAX_TOTALS and categories.isdisjoint(_words(row[1])):
                held.append(row)
                continue
            categories |= _words(row[1])
        while held:
            categories |= _words(held[0][1])
            yield held.pop(0)
        if len(first_rows) <= MAX_CHECKED_ROWS:
            first_rows.append([cell[:LONGEST_NUMBER] for cell in row[1][:MAX_CHECKED_COLUMNS]])
        yield row

    for place, cells in held:
        where = f"{unit.capitalize()} {place}"
        if len(first_rows) > MAX_CHECKED_ROWS or _sums_up(cells, first_rows):
            warn(f"{where} is taken to be a row of totals, and is skipped.")
        else:
            warn(f"{where} looks like a row of totals, and is read as data. If it is, delete it.")
            yield place, cells


def _words(cells: list[str]) -> set[str]:
    return {_WORDS_BY_SPELLING.get(cell.strip(), "") for cell in cells[:N_COLUMNS]} - {""}


def _sums_up(last: list[str], rows: list[list[str]]) -> bool:
    """Whether the word stands under numbers or alone, or a number is its column's sum or mean."""
    for place, cell in enumerate(last[:MAX_CHECKED_COLUMNS]):
        texts = [text for cells in rows if place < len(cells) and (text := cells[place].strip())]
        if _words([cell]) and texts and all(map(resembles_number, texts)):
            return True
        for mark in OTHER_MARK:
            values = [x for text in texts if math.isfinite(x := parse_number(text, mark))]
            if len(set(values)) > 1:
                total = sum(values) / (len(values) if _words(last) & {"mean", "average"} else 1)
                if math.isclose(parse_number(cell.strip(), mark), total, rel_tol=1e-3):
                    return True
    return sum(map(bool, last)) == 1 < len(last)
