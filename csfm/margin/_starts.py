"""The classes that another classifier, as Algorithm 1's start, gives the training rows."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from csfm._base import Array, Classifier, Codes, Labels, Mask


def impute(init: Any, X: Any, labels: Labels, seed: int) -> Codes:
    """Return each row's class under a clone of a classifier. X is a matrix or a data frame."""
    if labels.n_labeled == len(labels.codes):
        return labels.codes
    model = last = clone(init)
    while isinstance(last, Pipeline):
        last = last[-1]
    unset = [name for name, value in model.get_params().items() if value is None]
    model.set_params(**{name: seed for name in unset if name.endswith("random_state")})

    rows: slice | Mask = slice(None)
    classes, X_fit = labels.classes, X
    if isinstance(last, Classifier):
        last.set_params(unlabeled=None)
        y: Array = np.ma.array(classes[labels.codes], mask=~labels.is_labeled)
    elif isinstance(last, LabelPropagation | LabelSpreading | SelfTrainingClassifier):
        classes, y = np.arange(labels.n_classes), labels.codes
    else:
        rows = labels.is_labeled
        y = classes[labels.codes[rows]]
        X = np.asarray(X)[:, rows] if get_tags(model).input_tags.pairwise else X
        X_fit = getattr(X, "iloc", X)[rows]
    is_weighted = has_fit_parameter(model, "sample_weight") and np.any(labels.weights != 1)
    model.fit(X_fit, y, **({"sample_weight": labels.weights[rows]} if is_weighted else {}))
    return _find_codes(np.ravel(model.predict(X)), classes)


def _find_codes(predicted: Array, classes: Array) -> Codes:
    codes = np.full(len(predicted), -1, dtype=np.int32)
    for code, name in enumerate(classes):
        codes[predicted == name] = code
    if codes.min() < 0:
        raise ValueError(
            f"init predicted {predicted.tolist()[codes.argmin()]!r}, which is not one of the "
            f"classes {classes.tolist()}."
        )
    return codes
