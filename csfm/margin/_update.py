"""Learning from one more batch, without the rows that came before.

The earlier rows stand as a quadratic penalty on any change of the functions, as in Laplace's
approximation: a weight is held in proportion to its column's variance and its class's labels. The
batch is fitted under that penalty with the joint model's losses.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Codes, Floats, Indices, Labels, Matrix, Stored, chosen_isa, row_slices
from csfm._native.margin import JointProblem, Trace, fit_joint
from csfm._native.qp import Kernel, column_moments
from csfm._native.runtime import Context
from csfm.margin._functions import Functions, weigh_counts

SUMMARY_ROWS = 512
MAX_PART_BYTES = 2**28
MAX_LANDMARKS, LANDMARKS_A_NEW_CLASS = 256, 16
MIN_CLASS_ROWS = 5  # The mean of fewer would give the rows away.
# These three were chosen on streams of 25 tables and collections of text.
CURVATURE = 0.7  # of a label's loss
RIDGE = 0.02  # over the columns' total variance
UNLABELED_COST = 0.7  # of all unlabeled rows, over that of all labels
BALANCE = 0.7  # as in src_c/margin/annealing.c
# A class that is named but has no label yet stays this far below the others' mean f.
UNSEEN_GAP = 30.0


@dataclass(frozen=True)
class Summary(Stored):
    """What is left of the earlier rows, in the features on which the functions may change.

    Those are the columns, or for a kernel, its whitened values against some of the points.
    """

    n_rows: float
    centre: Floats
    variances: Floats
    class_rows: Floats
    class_means: Floats
    landmarks: Indices | None = None
    whitening: Floats | None = None

    @classmethod
    def measure(cls, X: Matrix, codes: Array, n_classes: int, idf: Floats | None = None) -> Self:
        """Measure a sample of the rows, whose classes are given or predicted."""
        context, step = Context(1, 2**62, chosen_isa()), -(-len(codes) // SUMMARY_ROWS)
        sample = weigh_counts(context, X[::step], idf)
        centre, variances = column_moments(context, sample, np.ones(sample.shape[0]))
        members = (codes[::step] == np.arange(n_classes)[:, None]).astype(np.float64)
        members *= members.sum(axis=1, keepdims=True) >= MIN_CLASS_ROWS
        counts = members.sum(axis=1)
        means = np.ascontiguousarray(members @ sample) / np.maximum(counts, 1)[:, None]
        return cls(float(len(codes)), centre, variances, step * counts, means)

    @classmethod
    def of_points(cls, context: Context, functions: Functions, landmarks: Indices) -> Self:
        """A kernel model's points stand for its rows."""
        assert functions.points is not None
        points = functions.points[landmarks]
        among = _kernel_values(context, functions, landmarks, points)
        eigenvalues, vectors = np.linalg.eigh(among)
        is_kept = eigenvalues > 1e-5 * eigenvalues[-1]
        whitening = np.ascontiguousarray(vectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]))
        codes = functions.map_rows(context, points).argmax(axis=1)
        summary = cls.measure(among @ whitening, codes, len(functions.intercepts))
        return replace(summary, landmarks=landmarks, whitening=whitening)

    def with_classes(self, new_codes: Indices, n_classes: int) -> Self:
        rows, means = np.zeros(n_classes), np.zeros((n_classes, len(self.centre)))
        rows[new_codes], means[new_codes] = self.class_rows, self.class_means
        return replace(self, class_rows=rows, class_means=means)

    def take(self, codes: Indices) -> Self:
        return replace(self, class_rows=self.class_rows[codes], class_means=self.class_means[codes])

    def merge(self, other: Self) -> Self:
        share, step = other.n_rows / (self.n_rows + other.n_rows), other.centre - self.centre
        variances = (1 - share) * (self.variances + share * step**2) + share * other.variances
        class_rows = self.class_rows + other.class_rows
        shares = (other.class_rows / np.maximum(class_rows, 1))[:, None]
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            centre=self.centre + share * step,
            variances=variances,
            class_rows=class_rows,
            class_means=self.class_means + shares * (other.class_means - self.class_means),
        )


def spread_over_classes(functions: Functions, codes: Indices, n_classes: int) -> Functions:
    """Return a function for each of n_classes, given those of some. The rest are never chosen."""
    if len(codes) == 2 and len(functions.intercepts) == 1:
        functions = combine(functions, np.array([[-0.5], [0.5]]))
    mixing = np.full((n_classes, len(codes)), 1 / len(codes))
    mixing[codes] = np.eye(len(codes))
    spread = combine(functions, mixing)
    spread.intercepts[np.setdiff1d(np.arange(n_classes), codes)] -= UNSEEN_GAP
    return spread


def combine(functions: Functions, mixing: Floats) -> Functions:
    coefficients, intercepts = mixing @ functions.coefficients, mixing @ functions.intercepts
    return replace(functions, coefficients=coefficients, intercepts=intercepts)


@dataclass(frozen=True)
class Update:
    """One batch's work. The functions are logits, one for each class that has a label."""

    context: Context
    X: Matrix
    labels: Labels
    counts: Floats  # each class's earlier labels
    C: float
    tolerance: float
    scales_columns: bool

    def run(
        self, functions: Functions, summary: Summary | None
    ) -> tuple[Functions, Summary, Trace, float]:
        """Return the new functions and summary, and the solver's trace and gap."""
        functions, summary = self._prepare(functions, summary)
        features, offsets = self.X, functions.map_rows(self.context, self.X)
        if summary.landmarks is not None and summary.whitening is not None:
            values = _kernel_values(self.context, functions, summary.landmarks, self.X)
            features = values @ summary.whitening
        codes = np.where(self.labels.is_labeled, self.labels.codes, offsets.argmax(axis=1))
        earlier = summary
        summary = earlier.merge(Summary.measure(features, codes, len(self.counts)))
        change, trace, gap = self._descend(functions, earlier, summary, features, offsets)
        weights, coefficients = change[:-1].T, functions.coefficients.copy()
        if summary.whitening is None:
            coefficients += weights
        else:
            coefficients[:, summary.landmarks] += weights @ summary.whitening.T
        intercepts = functions.intercepts + change[-1] - weights @ summary.centre
        functions = replace(functions, coefficients=coefficients, intercepts=intercepts)
        return functions, summary, trace, gap

    def _prepare(self, functions: Functions, summary: Summary | None) -> tuple[Functions, Summary]:
        """Measure a missing summary, and give a kernel some points of each new class."""
        if functions.points is None:
            if summary is None:
                codes = functions.map_rows(self.context, self.X).argmax(axis=1)
                measured = Summary.measure(self.X, codes, len(self.counts))
                summary = replace(measured, n_rows=max(measured.n_rows, float(self.counts.sum())))
            return functions, summary
        n_points, is_new = functions.points.shape[0], self.counts == 0
        if summary is not None and not is_new.any():
            return functions, summary
        landmarks = np.arange(0, n_points, -(-n_points // MAX_LANDMARKS))
        if summary is not None and summary.landmarks is not None:
            landmarks = summary.landmarks
        members = [np.flatnonzero(self.labels.codes == code) for code in np.flatnonzero(is_new)]
        added = np.array([row for rows in members for row in rows[:LANDMARKS_A_NEW_CLASS]], int)
        functions = replace(
            functions,
            coefficients=np.pad(functions.coefficients, ((0, 0), (0, len(added)))),
            points=stack_rows(functions.points, self.X[added]),
        )
        landmarks = np.append(landmarks, n_points + np.arange(len(added)))
        measured = Summary.of_points(self.context, functions, landmarks)
        return functions, replace(measured, n_rows=(summary or measured).n_rows)

    def _descend(
        self,
        functions: Functions,
        earlier: Summary,
        summary: Summary,
        features: Matrix,
        offsets: Floats,
    ) -> tuple[Floats, Trace, float]:
        labels, totals = self.labels, self.counts + self.labels.counts
        unlabeled_cost = UNLABELED_COST * min(totals.sum() / summary.n_rows, 1)
        codes, costs = labels.codes, labels.weights * np.where(labels.is_labeled, 1, unlabeled_cost)
        balance_cost = BALANCE * float(costs[~labels.is_labeled].sum())
        if np.any(labels.counts > 4 * self.counts):
            features, offsets, codes, costs = self._add_rivals(
                functions, earlier, features, offsets, costs
            )
        scale = np.ones(len(summary.centre))
        if self.scales_columns and summary.whitening is None:
            varies = np.sqrt(summary.variances) > 1e-12 * np.abs(summary.centre) + 1e-140
            scale = varies / np.sqrt(np.where(varies, summary.variances, 1))
        variances = np.append(summary.variances * scale**2, 1.0)
        curvatures = CURVATURE * self.counts * (1 - self.counts / totals.sum())
        ridge = np.append(np.full(len(scale), RIDGE * variances[:-1].sum() / self.C), 0) + 1e-6
        stiffness = np.outer(variances, curvatures) + ridge[:, None]
        shares = (totals + 0.5) / (totals + 0.5).sum() if labels.prior is None else labels.prior
        problem = JointProblem(codes, costs, 0.0, False, shares, balance_cost, offsets, stiffness)
        change = np.zeros_like(stiffness)
        trace, gap = fit_joint(
            self.context,
            features,
            summary.centre,
            scale,
            summary.variances,
            problem,
            change,
            1000,
            self.tolerance,
        )
        if not np.isfinite(change).all():
            raise ValueError("The cost overflowed; lower C or sample_weight, or rescale X.")
        return change, trace, gap

    def _add_rivals(
        self,
        functions: Functions,
        summary: Summary,
        features: Matrix,
        offsets: Floats,
        costs: Floats,
    ) -> tuple[Matrix, Floats, Codes, Floats]:
        """Add the earlier classes' means as labeled rows, or a new class could claim every row."""
        rivals, weights = np.flatnonzero(self.counts).astype(np.int32), functions.coefficients.T
        if summary.whitening is not None:  # The functions as the landmarks see them.
            assert functions.points is not None
            values = functions.map_rows(self.context, functions.points[summary.landmarks])
            weights = summary.whitening.T @ (values - functions.intercepts)
        # A class of too few rows to have a mean lies one deviation from the centre, its own way.
        directions = weights.T[rivals] - weights.T[rivals].mean(axis=0)
        lengths = np.sqrt(directions**2 @ summary.variances)[:, None] + 1e-300
        guessed = summary.centre + directions * summary.variances / lengths
        means = np.where(summary.class_rows[rivals, None] > 0, summary.class_means[rivals], guessed)
        return (
            stack_rows(features, means),
            np.vstack([offsets, means @ weights + functions.intercepts]),
            np.append(self.labels.codes, rivals),
            np.append(costs, np.minimum(self.counts[rivals], self.labels.counts.sum())),
        )


def split_batch(functions: Functions, X: Matrix, memory_limit: int) -> list[slice]:
    """Cut a batch into parts whose update takes about a quarter of the limit."""
    n_features = 0 if functions.points is None else 2 * MAX_LANDMARKS
    row_bytes = 16 * X.size // X.shape[0] + 16 * n_features + 64 * len(functions.intercepts)
    return row_slices(X.shape[0], max(1, min(memory_limit // 4, MAX_PART_BYTES) // row_bytes))


def _kernel_values(context: Context, functions: Functions, landmarks: Indices, X: Matrix) -> Floats:
    shape, points = functions.kernel, functions.points
    assert shape is not None
    assert points is not None
    kernel = Kernel(context, "rbf", points[landmarks], shape.gamma, shape.shift, shape.scale)
    return kernel.product(X)


def stack_rows(first: Matrix, second: Matrix) -> Matrix:
    """Join rows in the form of the first."""
    if sp.issparse(first):
        return sp.vstack([sp.csr_array(first), sp.csr_array(second)], format="csr")
    return np.vstack([first, second.toarray() if sp.issparse(second) else second])
