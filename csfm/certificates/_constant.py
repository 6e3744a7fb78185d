"""The model that is certified when the training labels hold one class."""

from typing import Any, Self

import numpy as np

from csfm._base import Classifier, Floats, find_classes, find_unlabeled, over_partitions
from csfm.certificates._rows import count_rows


class ConstantClassifier(Classifier):
    """Names the commonest class for every row, whatever X holds."""

    def __init__(self, unlabeled: Any = "auto") -> None:
        self.unlabeled = unlabeled

    def fit(self, X: Any, y: Any) -> Self:
        values, is_unlabeled, self.unlabeled_ = find_unlabeled(y, count_rows(X), self.unlabeled)
        classes, codes = find_classes(values[~is_unlabeled])
        self.classes_ = classes[[np.bincount(codes).argmax()]]
        self.transduction_ = self.classes_.repeat(len(values))
        self.transduction_[~is_unlabeled] = classes[codes]
        return self

    @over_partitions
    def predict_proba(self, X: Any) -> Floats:
        self._check_fitted()
        return np.ones((count_rows(X), 1))
