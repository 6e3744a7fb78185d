"""A user's rows and labels, of any kind, and their division at random."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

# Despite its underscore, _safe_indexing is in scikit-learn's public API reference.
from sklearn.utils import _safe_indexing, indexable

from csfm._base import UNLABELED, Array, Indices, find_classes, find_unlabeled

# Keeps the split apart from whatever else the user draws with the same seed, such as the data.
SPLIT_STREAM = 0x5B117


def count_rows(X: Any) -> int:
    if getattr(X, "shape", ()):
        return int(X.shape[0])
    if isinstance(X, str | bytes | dict | set) or not hasattr(X, "__len__"):
        raise ValueError(f"X must be a table or a list of rows; got {type(X).__name__}.")
    return len(X)


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Array  # as given, with the user's marks for unlabeled
    marker: Any
    classes: Array
    codes: Indices  # an index into classes, or UNLABELED
    is_kernel: bool  # whether the columns of X stand for its rows

    @classmethod
    def read(cls, X: Any, y: Any, unlabeled: Any, *, is_kernel: bool = False) -> Self:
        values, is_unlabeled, marker = find_unlabeled(y, count_rows(X), unlabeled)
        codes = np.full(len(values), UNLABELED)
        classes, codes[~is_unlabeled] = find_classes(values[~is_unlabeled])
        if is_kernel and getattr(X, "shape", None) != (len(values), len(values)):
            raise ValueError("A precomputed kernel must be a square array over all the rows.")
        return cls(indexable(X)[0], values, marker, classes, codes, is_kernel)

    @property
    def labeled(self) -> Indices:
        return np.flatnonzero(self.codes != UNLABELED)

    @property
    def unlabeled(self) -> Indices:
        return np.flatnonzero(self.codes == UNLABELED)

    def features(self, rows: Indices, training_rows: Indices) -> Any:
        """Return rows of X as a model that was fitted to training_rows takes them."""
        X = _safe_indexing(self.X, rows)
        return _safe_indexing(X, training_rows, axis=1) if self.is_kernel else X

    def labels(self, rows: Indices) -> Array:
        """Return the classes of labeled rows, free of the type that a marker forced on y."""
        return self.classes[self.codes[rows]]

    def count_errors(self, model: Any, rows: Indices, training_rows: Indices) -> int:
        predicted = np.asarray(model.predict(self.features(rows, training_rows)))
        return int(np.count_nonzero(predicted.reshape(len(rows)) != self.labels(rows)))


def shuffled(rows: Indices, seed: int) -> Indices:
    return np.random.default_rng([seed, SPLIT_STREAM]).permutation(rows)
