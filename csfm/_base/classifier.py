"""The behaviour that all of csfm's classifiers share."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from csfm._base.arrays import Array, Data, Floats, Indices, LabelsLike, join_blocks, row_slices
from csfm._base.columns import extend_columns, find_blank_rows
from csfm._base.labels import (
    Labels,
    find_unlabeled,
    read_batch_labels,
    read_labels,
    read_prior,
    read_weights,
)
from csfm._base.memory import read_memory_limit
from csfm._base.notebook import Described, list_some
from csfm._base.partitions import over_partitions
from csfm._base.state import Stored
from csfm._base.warnings import FitWarning, warn
from csfm._native.ledger import peak_so_far

# A few unlabeled rows may all be of one class. It is suspect once it is less likely than this.
MAX_CHANCE = 1e-4
# For a blank row, the classes' shares count for as much as this many labeled blank rows.
SHARES_WEIGHT = 5


class Classifier(ClassifierMixin, Stored, Described):
    """A ``@measured`` fit calls ``_start_fit``, ``_read_labels`` and, last, ``_finish_fit``.

    A ``partial_fit`` calls ``_read_batch_labels`` and, last, ``_finish_batch``.
    """

    unlabeled: Any
    class_prior: Any

    def predict_proba(self, X: Any) -> Floats:
        raise NotImplementedError

    @over_partitions
    def predict(self, X: Data) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            Rows of the kind that the fit had. For Dask partitions, the result is a lazy array.

        Returns
        -------
        ndarray of shape (n_rows,)
            One of ``classes_`` for each row.
        """
        self._check_fitted()
        # The probabilities of all rows at once could pass the memory limit.
        limit = read_memory_limit(getattr(self, "memory_limit", None))
        size = max(1, limit // (128 * len(self.classes_)))
        n_rows = (getattr(X, "shape", None) or (0,))[0]
        if n_rows <= size:
            return self._most_probable(X)
        rows: Any = sp.csr_array(X) if sp.issparse(X) else getattr(X, "iloc", X)
        blocks = row_slices(n_rows, size)
        return np.asarray(join_blocks((self._most_probable(rows[b]) for b in blocks), n_rows))

    def score(self, X: Data, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the labeled rows of X.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            Rows of the kind that the fit had.
        y : array-like of shape (n_rows,)
            Their classes. Rows that are marked as unlabeled are left out.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        float
            The share that is predicted rightly.
        """
        predicted = np.asarray(self.predict(X))
        values, is_unlabeled, _ = find_unlabeled(y, len(predicted), self.unlabeled_)
        weights = read_weights(sample_weight, len(predicted))[~is_unlabeled]
        if not weights.any():
            raise ValueError("y has no labeled row to score on.")
        truth = values[~is_unlabeled]
        if isinstance(truth[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(
                f"y holds labels such as {truth[:1].tolist()[0]!r}, but the classes are "
                f"{self.classes_.tolist()}: one is text and the other is not."
            )
        correct = predicted[~is_unlabeled] == truth
        return float(np.average(correct, weights=weights))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "transduction_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _describe_fit(self) -> list[str]:
        classes, counts = np.unique(self.transduction_, return_counts=True)
        found = [f"{name}: {count:,}" for name, count in zip(classes, counts, strict=True)]
        lines = [f"Classes of the {len(self.transduction_):,} training rows: {list_some(found)}"]
        if plan := getattr(self, "plan_", None):
            lines.append(f"Method: {plan.strategy}, in {self.peak_memory_ / 1e6:,.1f} MB")
        return lines

    def _most_probable(self, X: Any) -> Array:
        codes: Array = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(codes)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _start_fit(self) -> None:
        """Count as unfitted until the fit ends, so that a failed one leaves no mixed model."""
        self.__dict__.pop("transduction_", None)

    def _read_labels(self, y: Any, n_rows: int, sample_weight: Any = None) -> Labels:
        return read_labels(y, n_rows, self.unlabeled, sample_weight, self.class_prior)

    def _read_batch_labels(
        self, y: Any, n_rows: int, classes: Any = None, sample_weight: Any = None
    ) -> Labels:
        """Read a batch for ``partial_fit``. Its classes include ``classes`` and those fitted."""
        known = self.classes_ if self.__sklearn_is_fitted__() else np.empty(0)
        if classes is not None:
            known = read_batch_labels(classes, len(classes), None, known=known).classes
        return read_batch_labels(y, n_rows, self.unlabeled, sample_weight, self.class_prior, known)

    def _finish_fit(self, labels: Labels, predicted_codes: Array, X: Any = None) -> None:
        """Record the classes and ``transduction_``, given the prediction for every row of X.

        X is the checked input, unless it lies in partitions.
        """
        self.__dict__.pop("label_counts_", None)
        self._record_labels(labels, predicted_codes, X)
        self._warn_of_one_class(labels, predicted_codes)

    def _finish_batch(self, labels: Labels, predicted_codes: Array, X: Any) -> None:
        """Add a checked batch to what is known of the columns and classes.

        ``transduction_`` becomes the batch's. The model is unfitted until it knows a class.
        """
        if self.__sklearn_is_fitted__():  # The check of the first batch has recorded its columns.
            extend_columns(self, X)
        if labels.n_classes:
            self._record_labels(labels, predicted_codes, X)

    def _record_labels(self, labels: Labels, predicted_codes: Array, X: Any) -> None:
        blank = np.empty(0, np.int64) if X is None else self._find_blank_rows(X)
        counts = np.array([labels.counts, labels.take(blank).counts])
        if hasattr(self, "label_counts_"):
            counts[:, np.searchsorted(labels.classes, self.classes_)] += self.label_counts_
        self.label_counts_: Floats = counts  # of each class: in all the rows, and in blank ones
        self.classes_: Array = labels.classes
        self.unlabeled_ = labels.marker
        self.peak_memory_ = peak_so_far()
        transduction = np.empty(len(labels.codes), labels.classes.dtype)
        for block in row_slices(len(transduction)):
            given = labels.codes[block]
            transduction[block] = labels.classes[np.where(given < 0, predicted_codes[block], given)]
        if len(unlabeled := blank[labels.codes[blank] < 0]):
            transduction[unlabeled] = labels.classes[self._blank_row_proba().argmax()]
        self.transduction_: Array = transduction

    def _answer_blank_rows(self, X: Any, probabilities: Floats) -> Floats:
        """Overwrite the probabilities of those rows of a checked X that hold no evidence."""
        if hasattr(self, "label_counts_") and len(blank := self._find_blank_rows(X)):
            probabilities[blank] = self._blank_row_proba()
        return probabilities

    def _find_blank_rows(self, X: Any) -> Indices:
        return find_blank_rows(self, X)

    def _blank_row_proba(self) -> Floats:
        """The classes' shares, unless labeled blank rows show that being blank says something."""
        totals = self.label_counts_[1] + SHARES_WEIGHT * self._class_shares()
        return np.asarray(totals / totals.sum())

    def _class_shares(self) -> Floats:
        if (prior := read_prior(self.class_prior, self.classes_)) is not None:
            return prior
        counts = self.label_counts_[0] + 1e-9  # Classes may be named before any has a label.
        return np.asarray(counts / counts.sum())

    def _warn_of_one_class(self, labels: Labels, predicted_codes: Array) -> None:
        counts = np.zeros(labels.n_classes, np.int64)
        for block in row_slices(len(labels.codes)):
            unlabeled = predicted_codes[block][labels.codes[block] < 0]
            counts += np.bincount(unlabeled, minlength=labels.n_classes)
        code = counts.argmax()
        if predicted_codes.min() == predicted_codes.max():
            code, rows = predicted_codes[0], "training"
        elif counts[code] == counts.sum() and labels.shares[code] ** counts[code] < MAX_CHANCE:
            rows = "unlabeled"
        else:
            return
        warn(
            f"{type(self).__name__} predicts '{labels.classes[code]}' for every {rows} row. "
            "Label more rows, and check that the features tell the classes apart"
            + ("." if labels.prior is None else " and that class_prior is right."),
            FitWarning,
        )
