"""How the bound and the error fall as labels are added."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
from sklearn.base import BaseEstimator

from csfm._base import UNLABELED, Data, Floats, LabelsLike, RandomState, check_integer, draw_seed
from csfm.certificates import BoundMethod, certify, read_sample


def bound_curve(
    estimator: BaseEstimator,
    X: Data,
    y: LabelsLike,
    n_labels: Sequence[int],
    *,
    delta: float = 0.05,
    method: BoundMethod = "holdout",
    n_repeats: int = 5,
    random_state: RandomState = None,
    unlabeled: Hashable = "auto",
    use_unlabeled: bool | Literal["auto"] = "auto",
) -> tuple[Floats, Floats]:
    """Certify an estimator with more and more of the labels, and test each certified model.

    Each repeat keeps a random quarter of the labeled rows for testing. Of the others, it reveals
    ``n_labels`` at random and passes the rest as unlabeled. "transductive" also passes the test
    rows as unlabeled, since those are the rows that it covers.

    Parameters
    ----------
    estimator : classifier or Pipeline
        It is cloned.
    X, y : array-like
        As for the estimator's ``fit``.
    n_labels : sequence of int
        Each at most three quarters of the labeled rows.
    delta : float, default=0.05
        The chance that a bound is wrong.
    method : str, default="holdout"
        As for ``certify``.
    n_repeats : int, default=5
        How many times the rows are split.
    random_state : int, RandomState or Generator, optional
        Seeds the splits.
    unlabeled, use_unlabeled : default="auto"
        As for ``certify``.

    Returns
    -------
    bounds, errors : ndarray of shape (len(n_labels), n_repeats)

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from csfm import SFMClassifier
    >>> from csfm.evaluation import bound_curve
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> bounds, errors = bound_curve(SFMClassifier(), X, y, [20, 400], random_state=0)
    >>> (bounds.mean(axis=1) < 0.15).tolist()
    [False, True]
    """
    sample = read_sample(estimator, X, y, unlabeled)
    n_tested = (len(sample.labeled) + 3) // 4
    if np.ndim(n_labels) != 1 or len(n_labels) == 0:
        raise ValueError(f"n_labels must be a list of counts, such as [20, 50]; got {n_labels!r}.")
    for count in n_labels:
        check_integer("Each of n_labels", count, 1, len(sample.labeled) - n_tested)
    bounds, errors = np.empty((2, len(n_labels), check_integer("n_repeats", n_repeats, 1)))
    # -1 joins the classes' own values, so that settings which name a class keep their meaning.
    marker = None if UNLABELED in sample.classes.tolist() else UNLABELED
    is_numeric = marker is not None and sample.classes.dtype.kind in "if"
    rng = np.random.default_rng(draw_seed(random_state))

    for repeat in range(n_repeats):
        tested, others = np.split(rng.permutation(sample.labeled), [n_tested])
        rows = np.arange(len(sample.y))
        if method != "transductive":
            rows = np.delete(rows, tested)
        for step, count in enumerate(n_labels):
            few = np.full(len(sample.y), marker, sample.classes.dtype if is_numeric else object)
            few[others[:count]] = sample.labels(others[:count])
            certificate = certify(
                estimator,
                sample.features(rows, rows),
                few[rows],
                delta,
                method,
                random_state=rng,
                unlabeled=marker,
                use_unlabeled=use_unlabeled,
            )
            model, training_rows = certificate.estimator, rows[certificate.training_rows]
            bounds[step, repeat] = certificate.bound
            errors[step, repeat] = sample.count_errors(model, tested, training_rows) / n_tested
    return bounds, errors
