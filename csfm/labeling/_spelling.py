"""Reading answers, and telling a new class from a slip of the keyboard."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from csfm._base import find_classes, find_unlabeled
from csfm.project import Label

MIN_LETTERS = 4  # Shorter names, such as cat and car, differ by a letter on purpose.
_LIST_MARKS = r"[;,|/+&]"


def read_answers(answers: Any, n_rows: int, multi_label: bool, marker: Any) -> list[Label]:
    """Return each as a plain class, or a sorted tuple of classes, or None."""
    if not multi_label:
        values, is_unlabeled, _ = find_unlabeled(answers, n_rows, marker)
        labels = np.full(n_rows, None, dtype=object)
        if not is_unlabeled.all():
            classes, codes = find_classes(values[~is_unlabeled])
            labels[~is_unlabeled] = classes.astype(object)[codes]
        return list(labels.tolist())
    if len(answers) != n_rows:
        raise ValueError(f"There must be a list of classes, or None, for each of {n_rows} rows.")
    if isinstance(answers, pd.DataFrame | np.ndarray) and answers.ndim == 2:
        answers = _list_classes(answers)
    lists = [None if pd.isna(answer) is True else answer for answer in answers]
    for answer in lists:
        if answer is not None and not pd.api.types.is_list_like(answer):
            raise ValueError(
                f"With multi_label, an answer is a list of classes; got {answer!r:.40}."
            )
    names = list({name: None for answer in lists if answer is not None for name in answer})
    plain = dict(
        zip(names, read_answers(names, len(names), False, None) if names else [], strict=True)
    )
    if None in plain.values():
        raise ValueError("A list of classes holds a missing value.")
    return [
        None if each is None else tuple(sorted({plain[name] for name in each})) for each in lists
    ]


def _list_classes(table: Any) -> Any:
    """Read scikit-learn's table of 0 and 1, in which a row with an unknown cell is unlabeled."""
    flags = pd.DataFrame(table)
    is_known = flags.isin([0, 1])
    if not (is_known | flags.isna() | (flags == -1)).all(axis=None):
        return flags.to_numpy()
    rows = zip(flags.isin([1]).to_numpy(), is_known.all(axis=1), strict=True)
    return [list(flags.columns[row]) if is_whole else None for row, is_whole in rows]


def similar_class(name: str, classes: Iterable[object]) -> str | None:
    """Return the known class that a new name may be meant for, or None.

    That is one which differs from it by one letter or by punctuation alone, or the first of the
    known classes that it lists, as ``"balance; pay_bill"`` does.

    Parameters
    ----------
    name : str
    classes : iterable
        The known classes.

    Returns
    -------
    str or None

    Examples
    --------
    >>> from csfm.labeling import similar_class
    >>> similar_class("hihg", ["low", "high"])
    'high'
    >>> similar_class("grade b", ["grade a"]) is None
    True
    """
    known = {other: _words(other) for other in classes if isinstance(other, str)}
    if name in known:
        return None
    words = _words(name)
    for other, other_words in known.items():
        if _is_slip(words, other_words):
            return other
    parts = [_words(part) for part in re.split(_LIST_MARKS, name)]
    listed = [other for part in parts for other in known if part and known[other] == part]
    return listed[0] if len(parts) > 1 and len(listed) > (";" not in name) else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|[-+]?\d+|[+#<>]|-$", name.casefold())


def _is_slip(words: list[str], others: list[str]) -> bool:
    one, other = "".join(words), "".join(others)
    if min(len(one), len(other)) < MIN_LETTERS:
        return False
    # A number, a sign or a lone letter is what tells classes such as "type 1" and "type 2" apart.
    if any(len(word) <= 2 or not word.isalpha() for word in set(words) ^ set(others)):
        return one == other
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return max(len(one), len(other)) <= 1 or (len(one) == 2 and one == other[::-1])
