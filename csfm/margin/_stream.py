"""``partial_fit``: the bookkeeping around each batch's update.

A few labels leave too much open for an update alone. So a young stream keeps its labeled rows, with
a sample of the others, and is fitted afresh whenever it has grown.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from csfm._base import (
    UNLABELED,
    Codes,
    Floats,
    Indices,
    Labels,
    LabelsLike,
    Matrix,
    MatrixLike,
    Plan,
    Stored,
    check_matrix,
    draw_seed,
    measured,
    open_context,
    read_memory_limit,
)
from csfm._native.errors import MemoryLimitError
from csfm._native.margin import Fit, Settings, Trace
from csfm.margin._estimator import MarginEstimator, offered_if
from csfm.margin._functions import Functions, weigh_counts
from csfm.margin._update import (
    UNSEEN_GAP,
    Summary,
    Update,
    combine,
    split_batch,
    spread_over_classes,
    stack_rows,
)

MAX_KEPT_LABELS, MAX_KEPT_UNLABELED = 500, 2000
KEPT_PART = 8  # The kept rows take at most one part in this many of the memory limit.
REFIT_GROWTH = 1.05  # of the rows or the labels, so that a small batch seldom costs a whole fit
# A model that was stored without its counts is taken to have had this many labels a class.
ASSUMED_LABELS = 20.0


@dataclass(frozen=True)
class KeptRows(Stored):
    """A young stream's labeled rows, and an even sample of the others."""

    X: Matrix
    codes: Codes
    weights: Floats
    priorities: Floats  # random; the lowest stay, and a labeled row's is below 0
    n_seen: int
    fitted_on: tuple[int, int]  # the rows seen and the labels, at the last whole fit

    @classmethod
    def empty(cls, X: Matrix) -> Self:
        return cls(X[:0], np.empty(0, np.int32), np.empty(0), np.empty(0), 0, (0, 0))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.n_seen, int(np.count_nonzero(self.codes != UNLABELED))

    @property
    def has_grown(self) -> bool:
        return bool(np.any(np.array(self.sizes) > REFIT_GROWTH * np.array(self.fitted_on)))

    def join(self, X: Matrix, labels: Labels, new_codes: Indices) -> Self:
        """Add a whole batch. ``new_codes`` has each earlier class's code among the batch's."""
        rows = stack_rows(self.X, X)
        codes = np.concatenate([np.append(new_codes, UNLABELED)[self.codes], labels.codes])
        drawn = np.random.default_rng(self.n_seen).random(X.shape[0]) - labels.is_labeled
        return type(self)(
            rows,
            codes.astype(np.int32),
            np.concatenate([self.weights, labels.weights]),
            np.concatenate([self.priorities, drawn]),
            self.n_seen + X.shape[0],
            self.fitted_on,
        )

    def thinned(self, nbytes: int) -> Self:
        """Keep every label, and as many other rows as fit in about nbytes."""
        n_labeled, affordable = self.sizes[1], nbytes // self.row_bytes
        count = max(n_labeled, min(n_labeled + MAX_KEPT_UNLABELED, affordable))
        rows = np.sort(np.argsort(self.priorities)[:count])
        return replace(
            self,
            X=_round_cells(self.X[rows]),
            codes=self.codes[rows],
            weights=self.weights[rows],
            priorities=self.priorities[rows],
        )

    @property
    def row_bytes(self) -> int:
        return int(24 + 12 * self.X.size // max(len(self.codes), 1))


class StreamingEstimator(MarginEstimator):
    _stored_as: ClassVar[Mapping[str, str]] = {"kept": "_kept", "summary": "_summary"}
    _kept: KeptRows | None = None
    _summary: Summary | None = None

    @offered_if(lambda self: self.kernel != "precomputed")
    @measured
    def partial_fit(
        self,
        X: MatrixLike,
        y: LabelsLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of rows, labeled or not, after ``fit`` or from nothing.

        A stream that does not begin with ``fit`` keeps rounded copies of its labeled rows and of
        up to 2,000 others until it has 500 labels. A model that is saved before then holds them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_columns)
            The batch's rows.
        y : array-like of shape (n_rows,), optional
            Their labels, with the unlabeled rows marked. It may hold a new class.
        classes : array-like, optional
            Classes to list in ``classes_`` before they have a label.
        sample_weight : array-like of shape (n_rows,), optional
            A factor on each row's loss.

        Returns
        -------
        self
            The classifier. Its ``transduction_`` is now that of the batch.
        """
        settings = self._read_settings(draw_seed(self.random_state))
        is_fitted = self.__sklearn_is_fitted__()
        is_first = not is_fitted and self._kept is None
        matrix = check_matrix(self, X, reset=is_first)
        labels = self._read_batch_labels(y, matrix.shape[0], classes, sample_weight)
        updated = copy(self)  # A batch that fails leaves this model as it was.
        if is_first:
            updated._start_fit()
            updated._kept = KeptRows.empty(matrix)
        new_codes = np.searchsorted(labels.classes, self.classes_) if is_fitted else np.arange(0)
        if updated._kept is None or not updated._refit(settings, matrix, labels, new_codes):
            updated._update(matrix, labels, new_codes)
        predicted = np.zeros(matrix.shape[0], np.int64)
        if labels.n_classes > 1:
            predicted = updated._map_rows(matrix, updated.functions_, _highest)
        updated._finish_batch(labels, predicted, matrix)
        self.__dict__ = updated.__dict__
        return self

    def _refit(self, settings: Settings, X: Matrix, batch: Labels, new_codes: Indices) -> bool:
        """Add a batch to a young stream. Return whether that made an update needless."""
        assert self._kept is not None
        limit = read_memory_limit(self.memory_limit)
        kept = self._kept.join(X, batch, new_codes)
        labels = replace(batch, codes=kept.codes, weights=kept.weights)
        seen, n_labeled = np.flatnonzero(labels.counts), kept.sizes[1]
        needed = KEPT_PART * n_labeled * kept.row_bytes
        is_mature = len(seen) > 1 and (n_labeled >= MAX_KEPT_LABELS or needed > limit)
        has_new_class = len(seen) > np.count_nonzero(getattr(self, "label_counts_", [0])[0])
        is_refitted = len(seen) < 2 or is_mature or kept.has_grown or has_new_class
        if len(seen) < 2:
            if needed > limit:
                raise MemoryLimitError(limit, needed)
            self._keep_constant(X.shape[1], seen, batch.n_classes)
        elif is_refitted:
            labels = _among(labels, seen)
            (fit,) = self._train(settings, kept.X, labels, [self.C])
            self._keep(fit)
            self._remember(kept.X, labels, fit)
            if len(seen) < batch.n_classes:
                self._keep_logits(self._logits(), self._summary, seen, batch.n_classes)
                self._report(fit.traces[:1], fit.gaps[:1])
            kept = replace(kept, fitted_on=kept.sizes)
        self._kept = None if is_mature else kept.thinned(limit // KEPT_PART)
        return bool(is_refitted)

    def _update(self, X: Matrix, batch: Labels, new_codes: Indices) -> None:
        n_classes = batch.n_classes
        counts = np.zeros(n_classes)
        counts[new_codes] = getattr(self, "label_counts_", [ASSUMED_LABELS])[0]
        if not hasattr(self, "label_counts_"):
            self.label_counts_ = np.outer([1, 0], counts[new_codes])
        seen = np.flatnonzero(counts + batch.counts)
        functions = spread_over_classes(self._logits(), new_codes, n_classes).take(seen)
        functions.intercepts[counts[seen] == 0] += UNSEEN_GAP
        summary = self._summary and self._summary.with_classes(new_codes, n_classes).take(seen)
        labels, scales_columns = _among(batch, seen), self.standardize and not sp.issparse(X)
        with open_context(self) as context:
            for rows in split_batch(functions, X, context.memory_limit):
                block = X if rows.stop - rows.start == X.shape[0] else X[rows]
                update = Update(
                    context,
                    weigh_counts(context, block, self.idf_),
                    replace(labels, codes=labels.codes[rows], weights=labels.weights[rows]),
                    counts[seen],
                    self.C,
                    0.1 * self.tol,
                    scales_columns and self.idf_ is None,
                )
                functions, summary, trace, gap = update.run(functions, summary)
                counts[seen] += update.labels.counts
        self.solver_ = "lbfgs"
        self._keep_logits(functions, summary, seen, n_classes)
        self._report([trace], np.array([gap]))

    def _logits(self) -> Functions:
        return combine(self.functions_, self.slope_ * np.eye(len(self.functions_.intercepts)))

    def _keep_logits(
        self, functions: Functions, summary: Summary | None, seen: Indices, n_classes: int
    ) -> None:
        functions = spread_over_classes(functions, seen, n_classes)
        self.functions_ = combine(functions, np.array([[-1.0, 1]])) if n_classes == 2 else functions
        self.brackets_, self.slope_, self.link_ = None, 1.0, "softmax"
        self._summary = summary and summary.with_classes(seen, n_classes)

    def _keep_constant(self, n_columns: int, seen: Indices, n_classes: int) -> None:
        """Until two classes have labels, every row gets the one that has, or else even chances."""
        seen = seen if len(seen) else np.arange(n_classes)
        self.plan_, self.solver_ = Plan("waiting for labels of two classes", 0, 0), "lbfgs"
        self.idf_ = self.gamma_ = None
        if n_classes:
            zeros = Functions(np.zeros((len(seen), n_columns)), np.zeros(len(seen)))
            self._keep_logits(zeros, None, seen, n_classes)
            self._report([Trace(np.zeros(0), "solved", 0, 0, 0)], np.zeros(1))

    def _start_fit(self) -> None:
        super()._start_fit()
        self.__dict__.pop("label_counts_", None)
        self._kept = self._summary = None

    def _remember(self, X: Matrix, labels: Labels, fit: Fit) -> None:
        is_linear = self.kernel == "linear"  # A kernel model's points serve instead.
        self._summary = (
            Summary.measure(X, fit.predicted, labels.n_classes, self.idf_) if is_linear else None
        )


def _round_cells(X: Matrix) -> Matrix:
    """Put dense columns on a grid of about 1/32 of their spread, so that no exact cell is kept."""
    if sp.issparse(X) or not len(X):
        return X
    low, high = np.quantile(X[:: len(X) // 200 + 1], [0.1, 0.9], axis=0)
    steps = np.ldexp(1.0, np.frexp(high - low)[1] - 7)
    return np.where(high - low > 1e-140, np.round(X / steps) * steps, X).astype(X.dtype)


def _highest(values: Floats) -> Indices:
    return np.asarray(values.argmax(axis=1) if values.shape[1] > 1 else values[:, 0] > 0, np.int64)


def _among(labels: Labels, seen: Indices) -> Labels:
    """Return the labels as though there were no classes but these."""
    codes = np.full(labels.n_classes + 1, UNLABELED, np.int32)
    codes[seen] = np.arange(len(seen))
    prior = None if labels.prior is None else labels.prior[seen] / labels.prior[seen].sum()
    return replace(labels, classes=labels.classes[seen], codes=codes[labels.codes], prior=prior)
