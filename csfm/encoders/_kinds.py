"""Deciding what each column of a table means. No row's class has a say in it."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from numbers import Number
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from scipy.stats import hypergeom

from csfm._base import Floats, Indices, Mask
from csfm.encoders._dates import find_date_formats, is_date, is_duration
from csfm.encoders._encoding import MIN_SHARING_ROWS
from csfm.encoders._images import EXTENSIONS, is_held_image
from csfm.encoders._values import as_categories, as_cells, as_numbers, as_texts, as_vector
from csfm.encoders._words import count_words

Kind: TypeAlias = Literal[
    "number",
    "category",
    "date",
    "duration",
    "prose",
    "image",
    "sequence",
    "vector",
    "identifier",
    "ignored",
]
KINDS: tuple[str, ...] = get_args(Kind)
# A column that is left out has one of these reasons in place of a kind.
LEFT_OUT = {
    "identifier": "an identifier",
    "ignored": "ignored",
    "guesses": "guesses, which are read apart",
    "empty": "empty",
    "constant": "the same in every row",
    "unclear dates": "dates in an unclear format",
    "nested": "neither numbers nor text",
    "labeled only": "filled in only where there is a label",
}
SAMPLE_ROWS, SAMPLE_VALUES = 20_000, 200
MIN_IDENTIFIERS = 10  # Fewer values can all differ by chance.
MAX_SET_PHRASES = 12  # such as the answers that a survey offers
MIN_WORDS = 2.5  # on average, in prose. People's names have fewer.
MIN_WORD_SHARE = 0.005  # of short texts, for a word to be common among them. Few names reach it.
MIN_DATE_SHARE = 0.9  # of a column's different values. The others, such as "never", are missing.
MIN_UNLABELED_ROWS = 10  # to tell that they lack a column

_NESTED = list, tuple, set, dict, np.ndarray
_NUMERIC = Number, Decimal, np.bool_
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|key|row|no\.?|nr\.?|#|unnamed: 0|)|.*[a-z](Id|ID)"
)
_TIME_NAME = re.compile(r"(?i)(?<![a-z])(date|day|year|time|timestamp|created|updated)(?![a-z])")
_SEQUENCE = re.compile(r"[A-Z]{30,}\*?|[ACGTUN]{12,}|[acgtun]{12,}")
_NUMBER = re.compile(r"(?!0\d|\d{16})[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_NUMERAL = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{2,}(?![^\W_])")
_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+")
_UNTICKED = ("0", "false", "no", "No", "NO", "n", "N", "none", "-")


def choose_kinds(
    names: Sequence[Any],
    column_at: Callable[[int], Any],
    overrides: Mapping[int, str],
    media: Collection[str] = (),
    is_labeled: Mask | None = None,
) -> list[str]:
    """Return each column's kind, or its key in LEFT_OUT. ``overrides`` gives some by position.

    ``media`` holds "text" and "image" if the user named a model for them, and so expects some.
    """
    kinds = [
        overrides.get(index) or _choose_kind(name, column_at(index), media)
        for index, name in enumerate(names)
    ]
    if is_labeled is not None:
        suspects = [i for i, kind in enumerate(kinds) if not (kind in LEFT_OUT or i in overrides)]
        for index in find_labeled_only(suspects, column_at, is_labeled):
            kinds[index] = "labeled only"
    if all(kind in LEFT_OUT for kind in kinds):
        # With nothing else to learn from, what merely looks like an identifier is the data.
        for index, name in enumerate(names):
            if kinds[index] == "identifier" and index not in overrides and not _is_named_id(name):
                if (column := column_at(index)).dtype.kind in "iuf":
                    kinds[index] = "number"
                elif choose_list_kind(column, ()) == "prose":
                    kinds[index] = "prose"
    return kinds


def choose_list_kind(items: Any, media: Collection[str]) -> Kind:
    """Tell what a list holds. Strings of a single word are sequences of letters."""
    if any(map(is_held_image, _spread(items, SAMPLE_VALUES))):
        return "image"
    texts = _common(_count_texts(items))
    if _are_images(texts, media) or (set(media) == {"image"}):
        return "image"
    return "prose" if media or _mostly(lambda t: count_words(t) > 1, texts, 0.2) else "sequence"


def find_labeled_only(
    suspects: Sequence[int], column_at: Callable[[int], Any], is_labeled: Mask
) -> list[int]:
    """Return those of these columns that were filled in along with the labels.

    A reason to exclude a paper gives its label away, and says nothing of the papers not yet read.
    """
    step = len(is_labeled) // SAMPLE_ROWS + 1
    labeled, unlabeled = np.flatnonzero(is_labeled), step * np.flatnonzero(~is_labeled[::step])
    if len(unlabeled) < MIN_UNLABELED_ROWS or not len(labeled):
        return []
    labeled = labeled[:: len(labeled) // SAMPLE_ROWS + 1]
    chances = (_chance_of_filling(column_at(index), labeled, unlabeled) for index in suspects)
    return [i for i, chance in zip(suspects, chances, strict=True) if chance < 0.01 / len(suspects)]


def has_stray_text(column: Any) -> bool:
    """Whether a column would be numbers, but for some words or the way they are written."""
    if column.dtype.kind in "iuf" or _is_declared_category(column):
        return False
    texts = _common(_count_texts(column))
    is_numeric = len(texts) > MIN_IDENTIFIERS and _mostly(_NUMERAL.fullmatch, texts, 0.8)
    return is_numeric and not all(map(str.isdecimal, texts))


def _chance_of_filling(column: Any, labeled: Indices, unlabeled: Indices) -> float:
    """How likely the filled cells are to fall so on the labeled rows, or 1 if they do not."""
    some = unlabeled[:: len(unlabeled) // MIN_UNLABELED_ROWS]
    blank, count = Counter(as_categories(column.take(some))).most_common(1)[0]
    if count < 0.8 * len(some):
        return 1
    n_labeled, n_unlabeled = (
        len(rows) - as_categories(column.take(rows)).count(blank) for rows in (labeled, unlabeled)
    )
    # An ordinary value stands for "not yet" only if no labeled row has it, as with "pending".
    is_blank = blank == "" or blank in _UNTICKED or n_labeled == len(labeled)
    if not is_blank or n_labeled < max(5 if blank else 2, 10 * n_unlabeled):
        return 1
    if n_unlabeled > 0.02 * len(unlabeled):
        return 1
    n_rows = len(labeled) + len(unlabeled)
    return float(hypergeom.sf(n_labeled - 1, n_rows, n_labeled + n_unlabeled, len(labeled)))


def _choose_kind(name: Any, column: Any, media: Collection[str]) -> str:
    if column.dtype.kind in "mM":
        return "date" if column.dtype.kind == "M" else "duration"
    if _is_declared_category(column):
        return _kind_of_texts(name, column, media)
    if column.dtype.kind in "biufc":
        return _kind_of_numbers(name, as_numbers(column, name))
    cells = as_cells(_spread(column))
    examples = {type(cell): cell for cell in cells if type(cell) is not float or cell == cell}
    if any(map(is_held_image, examples.values())):
        return "image"
    if any(issubclass(cls, _NESTED) for cls in examples):
        if _are_vectors(cells):
            return "vector"
        # scikit-learn expects an array that holds a dict to be refused.
        return (
            "nested" if isinstance(name, str) else _kind_of_numbers(name, as_numbers(column, name))
        )
    filled = [cell for cell in examples.values() if isinstance(cell, str) or as_texts([cell])[0]]
    if any(hasattr(cell, "total_seconds") for cell in filled):
        return "duration"
    if filled and all(isinstance(cell, _NUMERIC) for cell in filled):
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
    if _TIME_NAME.search(name) and not _is_named_id(name):  # Times rise, and may be long.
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
    counts = _count_texts(column)
    if len(counts) < 2 and len(column) > SAMPLE_ROWS:  # The sample may have missed rare values.
        counts = Counter(filter(None, as_texts(column)))
    texts, n_filled = _common(counts), counts.total()
    if not counts:
        return "empty"
    if len(counts) == 1 and n_filled == len(column):
        return "constant"
    if _are_images(texts, media):
        return "image"
    if not _is_declared_category(column):
        if len(counts) > MIN_IDENTIFIERS and all(map(_NUMBER.fullmatch, counts)):
            return _kind_of_numbers(name, as_numbers(column, name))
        if all(map(is_duration, counts)):
            return "duration"
        if _mostly(is_date, texts, MIN_DATE_SHARE):
            return "date" if len(find_date_formats(counts)) == 1 else "unclear dates"
        if len(counts) > MIN_IDENTIFIERS and _are_vectors(texts):
            return "vector"
    if _is_named_id(name) and len(counts) > n_filled / 2:
        return "identifier"
    if len(counts) > min(MAX_SET_PHRASES, max(n_filled / 2, 3)):
        if _mostly(_SEQUENCE.fullmatch, texts):
            return "sequence"
        if np.mean(list(map(count_words, texts))) >= (1.5 if "text" in media else MIN_WORDS):
            return "prose"
        if _share_words(counts):
            return "prose"
    return "identifier" if _are_unique(len(counts), n_filled) else "category"


def _share_words(counts: Counter[str]) -> bool:
    """Whether short texts are mostly rare as wholes, but have words that many others have too."""
    rare = [text for text, count in counts.items() if count < MIN_SHARING_ROWS]
    if sum(counts[text] for text in rare) < counts.total() / 3:
        return False
    rare = rare[:: len(rare) // 2000 + 1]
    if _mostly(lambda text: _ADDRESS.fullmatch(text) or text.lower().endswith(EXTENSIONS), rare):
        return False
    words = [set(_WORD.findall(text[:200].casefold())) for text in rare]
    n_texts = Counter(word for found in words for word in found)
    least, most = (
        max(3, MIN_WORD_SHARE * len(rare)),
        0.9 * len(rare),
    )  # A fixed prefix says nothing.
    common = {word for word, count in n_texts.items() if least <= count <= most}
    return sum(not common.isdisjoint(found) for found in words) > len(rare) / 2


def _are_vectors(cells: list[Any]) -> bool:
    widths = set()
    for cell in _spread(cells, 10 * SAMPLE_VALUES):
        if (vector := as_vector(cell)) is None:
            return False
        widths.add(len(vector))
    return len(widths - {0}) == 1 and max(widths) > 1


def _are_images(texts: Sequence[str], media: Collection[str]) -> bool:
    """Names of files that are not at hand only identify their rows."""
    is_named_so = _mostly(lambda text: text.lower().endswith(EXTENSIONS), texts)
    return is_named_so and ("image" in media or _mostly(os.path.isfile, texts))


def _is_declared_category(column: Any) -> bool:
    return bool(column.dtype.name.startswith(("category", "dictionary")))  # in pandas, in Arrow


def _is_named_id(name: Any) -> bool:
    return isinstance(name, str) and bool(_IDENTIFIER_NAME.fullmatch(name.strip()))


def _are_unique(n_values: int, n_filled: int) -> bool:
    return n_values > 0.95 * n_filled and n_filled >= MIN_IDENTIFIERS


def _mostly(test: Callable[[str], object], texts: Sequence[str], share: float = 0.5) -> bool:
    return sum(bool(test(text)) for text in texts) > share * len(texts)


def _spread(column: Any, count: int = SAMPLE_ROWS) -> Any:
    """Return at most so many cells, from all over the column."""
    if len(column) <= count:
        return column
    rows = np.sort(np.random.default_rng(0).choice(len(column), count, replace=False))
    return [column[row] for row in rows] if isinstance(column, list) else column.take(rows)


def _count_texts(column: Any) -> Counter[str]:
    return Counter(filter(None, as_texts(_spread(column))))


def _common(counts: Counter[str]) -> list[str]:
    """Return some of the values, from the commonest to the rarest."""
    return [text for text, _ in counts.most_common()[:: len(counts) // SAMPLE_VALUES + 1]]
