"""Deciding what each column of a table means. No label has a say in it."""

import datetime
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from csfm._base.arrays import Floats
from csfm._base.labels import _is_missing
from csfm.encoders._images import EXTENSIONS
from csfm.encoders._values import as_numbers, as_texts, find_date_formats
from csfm.encoders._words import count_words

Kind: TypeAlias = Literal[
    "number", "category", "date", "duration", "prose", "image", "sequence", "identifier", "ignored"
]
KINDS: tuple[str, ...] = get_args(Kind)
# A column that is left out has one of these reasons in place of a kind.
LEFT_OUT = {
    "identifier": "an identifier",
    "ignored": "ignored",
    "empty": "empty",
    "constant": "the same in every row",
    "unclear dates": "dates in an unclear format",
    "nested": "neither numbers nor text",
}
SAMPLE_ROWS, SAMPLE_VALUES = 20_000, 200
MIN_IDENTIFIERS = 10  # Fewer values can all differ by chance.
MAX_SET_PHRASES = 12  # such as the answers that a survey offers
# On average. People's names have fewer.
MIN_WORDS = 2.5

_NESTED = list, tuple, set, dict, np.ndarray
_TEXTUAL = str, bytes, os.PathLike, datetime.date, datetime.time
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|key|row|no\.?|nr\.?|#|unnamed: 0|)|.*[a-z](Id|ID)"
)
_SEQUENCE = re.compile(r"[A-Z]{30,}\*?|[ACGTUN]{12,}|[acgtun]{12,}")
_NUMBER = re.compile(r"(?!0\d|\d{16})[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_NUMERAL = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_DURATION = re.compile(r"(-?\d{1,5} days?,? \+?)?\d{1,6}:[0-5]\d:[0-5]\d(\.\d{1,9})?", re.ASCII)
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d|\d{4})"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})([T ]\d\d?:.{2,30})?"
)


def choose_kinds(
    names: Sequence[Any],
    column_at: Callable[[int], Any],
    overrides: Mapping[int, str],
    media: Collection[str] = (),
) -> list[str]:
    """Return each column's kind, or its key in LEFT_OUT. ``overrides`` gives some by position.

    ``media`` holds "text" and "image" if the user named a model for them, and so expects some.
    """
    kinds = [
        overrides.get(place) or _choose_kind(name, column_at(place), media)
        for place, name in enumerate(names)
    ]
    if all(kind in LEFT_OUT for kind in kinds):
        # With nothing else to learn from, what merely looks like an identifier is the data.
        for place, name in enumerate(names):
            if kinds[place] == "identifier" and place not in overrides and not _is_named_id(name):
                if (column := column_at(place)).dtype.kind in "iuf":
                    kinds[place] = "number"
                elif choose_list_kind(column, ()) == "prose":
                    kinds[place] = "prose"
    return kinds


def choose_list_kind(items: Any, media: Collection[str]) -> Kind:
    """Tell what a list of strings holds. Those of a single word are sequences of letters."""
    texts = _common(_texts(items))
    if _are_images(texts, media) or (set(media) == {"image"}):
        return "image"
    return "prose" if media or _mostly(lambda t: count_words(t) > 1, texts, 0.2) else "sequence"


def has_stray_text(column: Any) -> bool:
    """Whether a column would be numbers, but for some words or the way they are written."""
    if column.dtype.kind in "iuf" or column.dtype.name == "category":
        return False
    texts = _common(_texts(column))
    is_numeric = len(texts) > MIN_IDENTIFIERS and _mostly(_NUMERAL.fullmatch, texts, 0.8)
    return is_numeric and not all(map(str.isdecimal, texts))


def _choose_kind(name: Any, column: Any, media: Collection[str]) -> str:
    if column.dtype.kind in "mM":
        return "date" if column.dtype.kind == "M" else "duration"
    if column.dtype.kind in "biufc" and column.dtype.name != "category":
        return _kind_of_numbers(name, as_numbers(column, name))
    cells = np.asarray(_spread(column), dtype=object)
    types = set(map(type, cells))
    if isinstance(name, str) and any(issubclass(type_, _NESTED) for type_ in types):
        return "nested"
    if any(issubclass(type_, datetime.timedelta) for type_ in types):
        return "duration"
    is_text = column.dtype.name == "category" or any(issubclass(t, _TEXTUAL) for t in types)
    if not (is_text or _is_missing(cells).all()):
        return _kind_of_numbers(name, as_numbers(column, name))
    return _kind_of_texts(name, column, media)


def _kind_of_numbers(name: Any, values: Floats) -> str:
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return "empty"
    if len(known) == len(values) and known.min() == known.max() and np.isfinite(known[0]):
        return "constant"
    head = known[:SAMPLE_VALUES]
    if not isinstance(name, str) or np.any(np.floor(head) < head):
        return "number"
    sample = known[:SAMPLE_ROWS]
    n_values = len(np.unique(sample))
    if _is_named_id(name) and n_values > len(sample) / 2:
        return "identifier"
    if not _are_unique(n_values, len(sample)) or not 0 <= known.min() <= known.max() < 1e25:
        return "number"
    # Whole numbers that are long, rise down the table, or fill a range in any order.
    counts_rows = len(known) == len(values) and (
        np.all(np.diff(known) > 0) or np.all(np.diff(np.sort(known)) == 1)
    )
    return "identifier" if counts_rows or known.min() >= 1e9 else "number"


def _kind_of_texts(name: Any, column: Any, media: Collection[str]) -> str:
    counts = _texts(column)
    if len(counts) < 2 and len(column) > SAMPLE_ROWS:  # The sample may have missed rare values.
        counts = Counter(filter(None, as_texts(column)))
    texts, n_filled = _common(counts), counts.total()
    if not counts:
        return "empty"
    if len(counts) == 1 and n_filled == len(column):
        return "constant"
    if _are_images(texts, media):
        return "image"
    is_declared = column.dtype.name == "category"
    if not is_declared:
        if len(counts) > MIN_IDENTIFIERS and all(map(_NUMBER.fullmatch, counts)):
            return _kind_of_numbers(name, as_numbers(column, name))
        if all(map(_DURATION.fullmatch, counts)):
            return "duration"
        if _mostly(_DATE.fullmatch, texts):
            return "date" if len(find_date_formats(list(counts))) == 1 else "unclear dates"
    if _is_named_id(name) and len(counts) > n_filled / 2:
        return "identifier"
    if len(counts) > min(MAX_SET_PHRASES, max(n_filled / 2, 3)):
        if _mostly(_SEQUENCE.fullmatch, texts):
            return "sequence"
        if np.mean(list(map(count_words, texts))) >= (1.5 if "text" in media else MIN_WORDS):
            return "prose"
    return "identifier" if _are_unique(len(counts), n_filled) else "category"


def _are_images(texts: Sequence[str], media: Collection[str]) -> bool:
    """Names of files that are not at hand only identify their rows."""
    is_named_so = _mostly(lambda text: text.lower().endswith(EXTENSIONS), texts)
    return is_named_so and ("image" in media or _mostly(os.path.isfile, texts))


def _is_named_id(name: Any) -> bool:
    return isinstance(name, str) and bool(_IDENTIFIER_NAME.fullmatch(name.strip()))


def _are_unique(n_values: int, n_filled: int) -> bool:
    return n_values > 0.95 * n_filled and n_filled >= MIN_IDENTIFIERS


def _mostly(test: Callable[[str], object], texts: Sequence[str], share: float = 0.5) -> bool:
    return sum(bool(test(text)) for text in texts) > share * len(texts)


def _spread(column: Any) -> Any:
    """Return at most SAMPLE_ROWS cells, from all over the column."""
    if len(column) <= SAMPLE_ROWS:
        return column
    rows = np.sort(np.random.default_rng(0).choice(len(column), SAMPLE_ROWS, replace=False))
    return [column[row] for row in rows] if isinstance(column, list) else column.take(rows)


def _texts(column: Any) -> Counter[str]:
    return Counter(filter(None, as_texts(_spread(column))))


def _common(counts: Counter[str]) -> list[str]:
    """Return some of the values, from the commonest to the rarest."""
    return [text for text, _ in counts.most_common()[:: len(counts) // SAMPLE_VALUES + 1]]
