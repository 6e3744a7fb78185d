"""Reading a column, of whatever type, as numbers, times, texts, categories or vectors."""

import datetime
import os
from typing import Any

import numpy as np

from csfm._base import MISSING, Array, Floats, category_of, find_missing
from csfm.encoders._dates import as_seconds, is_date, read_dates, read_durations

_BLANKS = frozenset(("", *MISSING))
# Dask, for one, turns a column of booleans with a gap into text.
_SPELLED_NUMBERS = dict.fromkeys(_BLANKS, np.nan) | {"True": 1.0, "False": 0.0}
_SEPARATORS = str.maketrans("[]{}(),;", " " * 8)


def as_cells(column: Any) -> list[Any]:
    return column if isinstance(column, list) else list(np.asarray(column, dtype=object))


def as_texts(column: Any) -> list[str]:
    """Return each cell as text without padding, and "" for a missing one."""
    texts = (cell.strip() if type(cell) is str else _as_text(cell) for cell in as_cells(column))
    return ["" if text in _BLANKS else text for text in texts]


def as_categories(column: Any) -> list[str]:
    texts = as_texts(column)
    categories = {text: category_of(text) for text in set(texts)}
    return [categories[text] for text in texts]


def as_numbers(column: Any, name: Any) -> Floats:
    """Return floats, with NaN for a missing cell and times in seconds."""
    kind = column.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, in column {name!r} of X.")
    if kind in "mM":
        if hasattr(column.dtype, "pyarrow_dtype"):  # NumPy cannot convert its nulls.
            column = column.array.__arrow_array__().to_numpy()
        return as_seconds(np.asarray(column, dtype=f"{kind}8[us]"))
    cells = np.asarray(column)
    if cells.dtype.kind in "OUT":
        spelled = (_SPELLED_NUMBERS.get(c.strip(), c) if isinstance(c, str) else c for c in cells)
        cells = np.fromiter(spelled, object, len(cells))
        cells[find_missing(cells)] = np.nan
    try:
        return cells.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Column {name!r} of X should hold numbers: {error}") from None


def as_times(
    column: Any,
    name: Any,
    date_format: str | None,
    *,
    with_clock: bool = True,
    skips_words: bool = False,
) -> Floats:
    """Return dates, or durations if there is no format, in seconds.

    With ``skips_words``, a cell that is no date in any format, such as "never", is missing.
    """
    if column.dtype.kind in "mM":
        return as_numbers(column, name)
    texts = as_texts(column)
    seconds = read_dates(texts, date_format, with_clock) if date_format else read_durations(texts)
    for text in dict.fromkeys(texts[row] for row in np.flatnonzero(np.isnan(seconds))):
        if text and (not skips_words or is_date(text)):
            wanted = "dates as in the fit" if date_format else "durations"
            raise ValueError(f"Column {name!r} of X should hold {wanted}, but has {text!r:.40}.")
    return seconds


def as_vector(cell: Any) -> Array | None:
    """Return the numbers of a list, or of its text; none for a missing cell; else None."""
    if not isinstance(cell, list | tuple | np.ndarray):
        (text,) = as_texts([cell])
        if text and not (text[0] in "[{(" and text[-1] in "]})"):
            return None
        cell = text.translate(_SEPARATORS).split()
    elif len(cell) and isinstance(cell[0], str):
        return None  # such as tags that happen to be numerals
    try:
        vector = np.asarray(cell, dtype=np.float64)
    except (TypeError, ValueError):
        return None
    return vector if vector.ndim == 1 else None


def _as_text(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, os.PathLike):
        return os.fsdecode(cell)
    if not hasattr(cell, "__len__") and find_missing(np.fromiter([cell], object))[0]:
        return ""
    if isinstance(cell, datetime.timedelta):
        return f"{cell.total_seconds():f}"
    if type(cell).__name__ == "Period":  # of pandas
        return str(cell.start_time)
    # A missing cell turns a column of integers into floats, and 1.0 must still match 1.
    return str(cell).removesuffix(".0" if isinstance(cell, float) else "").strip()
