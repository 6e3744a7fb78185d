"""Fitting one classifier at many values of C."""

from collections.abc import Iterable
from copy import copy
from typing import TypeVar

from numpy.typing import ArrayLike
from sklearn.base import clone

from csfm._base import LabelsLike, MatrixLike, check_number
from csfm.margin._estimator import MarginEstimator

Estimator = TypeVar("Estimator", bound=MarginEstimator)


def margin_path(
    estimator: Estimator,
    X: MatrixLike,
    y: LabelsLike,
    Cs: Iterable[float],
    *,
    sample_weight: ArrayLike | None = None,
) -> list[Estimator]:
    """Fit a large-margin classifier at each C, sharing one kernel matrix.

    Each model is the one that ``fit`` gives at its C.

    Parameters
    ----------
    estimator : MarginClassifier, TransductiveClassifier or EfficientMarginClassifier
        Supplies every argument but C, and is left as it is.
    X : array-like or sparse matrix of shape (n_rows, n_columns)
        The rows, as for ``fit``.
    y : array-like of shape (n_rows,)
        Their labels, with the unlabeled rows marked.
    Cs : iterable of float
        The values of C, in any order.
    sample_weight : array-like of shape (n_rows,), optional
        A factor on each row's loss.

    Returns
    -------
    list of estimators
        One fitted model for each C, in the order given.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from csfm import MarginClassifier, margin_path
    >>> X, y = load_iris(return_X_y=True)
    >>> weak, strong = margin_path(MarginClassifier(kernel="rbf"), X, y, [0.001, 10.0])
    >>> weak.score(X, y) < strong.score(X, y)
    True
    """
    if not isinstance(estimator, MarginEstimator):
        raise TypeError(
            "margin_path takes a MarginClassifier, TransductiveClassifier or "
            f"EfficientMarginClassifier; got {estimator!r}."
        )
    values = [check_number("Each of Cs", C) for C in Cs] if isinstance(Cs, Iterable) else []
    if not values:
        raise ValueError(f"Cs must list at least one value of C; got {Cs!r}.")
    blank: Estimator = clone(estimator)
    models = [copy(blank) for _ in values]
    for model, C in zip(models, values, strict=True):
        model.C = C
    models[0]._fit_path(models, X, y, sample_weight)
    return models
