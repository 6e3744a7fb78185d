"""Cross-validation that tests on labeled rows only."""

from collections.abc import Hashable, Iterator
from typing import Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

from csfm._base import (
    Classifier,
    Data,
    DataWarning,
    Floats,
    Indices,
    LabelsLike,
    RandomState,
    check_choice,
    check_flag,
    check_integer,
    draw_seed,
    silenced,
    warn,
)
from csfm.certificates import Sample, final_step, fit_copy, read_sample


class LabeledKFold(BaseCrossValidator):
    """Stratified folds of the labeled rows, with every unlabeled row in every training set.

    Parameters
    ----------
    n_splits : int, default=5
        From 2 to the number of labeled rows. A class may have fewer rows than this.
    shuffle : bool, default=False
        Whether to shuffle each class's rows before they are dealt to the folds in turn.
    random_state : int, RandomState or Generator, default=None
        Seeds the shuffle.
    unlabeled : default="auto"
        The value of y that means unlabeled, as for the classifiers.

    Examples
    --------
    >>> from csfm import LabeledKFold
    >>> y = [0, 0, 1, 1, -1, -1]
    >>> for train, test in LabeledKFold(2).split([[0.0]] * 6, y):
    ...     print(train, test)
    [1 3 4 5] [0 2]
    [0 2 4 5] [1 3]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        random_state: RandomState = None,
        unlabeled: Hashable = "auto",
    ) -> None:
        self.n_splits = check_integer("n_splits", n_splits, 2)
        check_flag("shuffle", shuffle)
        if random_state is not None and not shuffle:
            raise ValueError(
                "random_state has no effect without shuffle=True; pass both or neither."
            )
        self.shuffle = shuffle
        self.random_state = random_state
        self.unlabeled = unlabeled

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : ignored
            For scikit-learn's sake.

        Returns
        -------
        int
            ``n_splits``.
        """
        return self.n_splits

    def split(
        self, X: Data, y: LabelsLike | None = None, groups: object = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """Yield the training rows and the test rows of each fold.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            All the rows.
        y : array-like of shape (n_rows,)
            Their classes, or the marker of an unlabeled row.
        groups : ignored
            It gets a warning.

        Yields
        ------
        train, test : ndarray of int
            Positions in X.
        """
        if groups is not None:
            warn("LabeledKFold ignores groups.")
        sample = Sample.read(X, y, self.unlabeled)
        rows = sample.labeled
        if len(rows) < self.n_splits:
            raise ValueError(
                f"y has {len(rows)} labeled rows, too few for n_splits={self.n_splits}; "
                "lower n_splits or label more rows."
            )
        if lone := sample.classes[np.bincount(sample.codes[rows]) == 1].tolist():
            warn(
                f"The classes {lone} have one labeled row each, so the fold that tests on it "
                "cannot learn them. Label another."
            )
        if self.shuffle:
            rows = np.random.default_rng(draw_seed(self.random_state)).permutation(rows)
        by_class = rows[np.argsort(sample.codes[rows], kind="stable")]
        for fold in range(self.n_splits):
            test = np.sort(by_class[fold :: self.n_splits])
            yield np.delete(np.arange(len(sample.y)), test), test


def out_of_fold_proba(
    estimator: BaseEstimator,
    X: Data,
    y: LabelsLike,
    *,
    n_splits: int = 5,
    random_state: RandomState = 0,
    unlabeled: Hashable = "auto",
    use_unlabeled: bool | Literal["auto"] = "auto",
) -> Floats:
    """Return each row's probabilities from models that did not see its label.

    A labeled row gets those of the fold that tests on it, and an unlabeled row the mean of all the
    folds. They suit calibration, stacking and the search for wrong labels.

    Parameters
    ----------
    estimator : classifier or Pipeline
        It is cloned for each fold, and needs ``predict_proba``.
    X, y : array-like
        As for the estimator's ``fit``.
    n_splits : int, default=5
        The number of folds, which are those of a shuffled ``LabeledKFold``.
    random_state : int, RandomState or Generator, default=0
        Seeds the folds, and the estimator if it has no seed.
    unlabeled, use_unlabeled : default="auto"
        As for ``certify``.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        The columns are the sorted classes. A class that a fold's training rows lack gets 0 there.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from csfm import AutoClassifier
    >>> from csfm.evaluation import out_of_fold_proba
    >>> X, y = load_iris(return_X_y=True)
    >>> y[1::2] = -1
    >>> out_of_fold_proba(AutoClassifier(), X, y).shape
    (150, 3)
    """
    check_choice("use_unlabeled", use_unlabeled, ("auto", True, False))
    sample, seed = read_sample(estimator, X, y, unlabeled), draw_seed(random_state)
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(f"{type(final_step(estimator)).__name__} gives no probabilities.")
    if use_unlabeled == "auto":
        use_unlabeled = isinstance(final_step(estimator), Classifier)
    others = sample.unlabeled
    folds = LabeledKFold(n_splits, shuffle=True, random_state=seed, unlabeled=sample.marker)
    probabilities = np.zeros((len(sample.y), len(sample.classes)))
    for _, tested in folds.split(sample.X, sample.y):
        training = np.setdiff1d(sample.labeled, tested)
        shown = others if use_unlabeled else others[:0]
        model, training_rows = fit_copy(estimator, sample, training, shown, seed)
        rows = np.concatenate([tested, others])
        with silenced(DataWarning):  # A fold's rows may well lie outside the range of the others.
            found = model.predict_proba(sample.features(rows, training_rows))
        probabilities[np.ix_(rows, np.unique(sample.codes[training]))] += found
    probabilities[others] /= n_splits
    return probabilities
