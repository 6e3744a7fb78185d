"""Which columns or words a model relies on: take each away, and see how far the model moves."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from csfm._base import Floats, Indices, Matrix, silenced
from csfm.auto import AutoClassifier
from csfm.encoders import take

# A name, and a function that returns the rows without it.
Removal: TypeAlias = tuple[Any, Callable[[], Any]]

MAX_ROWS, MIN_TRIED = 500, 40


def measure_importances(classifier: AutoClassifier, X: Any, n: int) -> dict[Any, float]:
    """X holds rows in a random order. Of many words or columns, only the likeliest are tried."""
    X, kinds = take(X, slice(MAX_ROWS)), list(classifier.column_kinds_.values())
    with silenced():
        before = classifier.predict_proba(X)
        moves = {
            name: float(np.abs(classifier.predict_proba(remove()) - before).sum(axis=1).mean() / 2)
            for name, remove in _removals(X, kinds, before, max(2 * n, MIN_TRIED))
        }
    largest = sorted(moves.items(), key=lambda item: -item[1])[:n]
    return {name: move for name, move in largest if move > 0}


def _removals(X: Any, kinds: list[str], probabilities: Floats, count: int) -> Iterator[Removal]:
    if isinstance(X, list) or X.ndim != 2:
        for word, texts in (
            _without_words(list(X), probabilities, count) if "prose" in kinds else ()
        ):
            yield word, partial(list, texts)
    elif not hasattr(X, "columns"):
        is_wide = X.shape[1] > count and X.dtype.kind in "biuf"
        for index in _likeliest(X, probabilities, count) if is_wide else range(X.shape[1]):
            yield int(index), partial(_shuffled, X, index)
    else:
        for index, name in enumerate(X.columns):
            column = X.iloc[:, index]
            yield (
                name,
                partial(_replaced, X, index, column.take(np.roll(np.arange(len(X)), 1)).array),
            )
            if kinds[index] != "prose":
                continue
            for word, texts in _without_words(column.tolist(), probabilities, count):
                yield word, partial(_replaced, X, index, texts)


def _without_words(
    cells: list[Any], probabilities: Floats, count: int
) -> Iterator[tuple[str, list[Any]]]:
    texts = [cell if isinstance(cell, str) else "" for cell in cells]
    if not any(re.search(r"\w", text) for text in texts):
        return
    counter = CountVectorizer(token_pattern=r"\w+", binary=True)
    counts = counter.fit_transform(texts)
    for word in counter.get_feature_names_out()[_likeliest(counts, probabilities, count)]:
        pattern = re.compile(rf"\b{re.escape(word)}\b", re.IGNORECASE)
        yield f'"{word}"', [pattern.sub("", c) if isinstance(c, str) else c for c in cells]


def _likeliest(X: Matrix, probabilities: Floats, count: int) -> Indices:
    """Return the columns that are most correlated with the probabilities."""
    X = sp.csr_array(X if sp.issparse(X) else np.nan_to_num(X), dtype=np.float64)
    variances = X.power(2).mean(axis=0) - X.mean(axis=0) ** 2
    covariances = X.T @ (probabilities - probabilities.mean(axis=0))
    scores = np.square(covariances).sum(axis=1) / np.where(variances > 0, variances, np.inf)
    return np.argsort(-scores, kind="stable")[:count]


def _shuffled(X: Matrix, index: int) -> Matrix:
    order = np.roll(np.arange(X.shape[0]), 1)
    parts = [X[:, :index], X[:, [index]][order], X[:, index + 1 :]]
    return sp.hstack(parts, format="csr") if sp.issparse(X) else np.hstack(parts)


def _replaced(frame: pd.DataFrame, index: int, values: Any) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame.isetitem(index, values)
    return frame
