"""Several labels a row: reading Y, its targets for the views, and their probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from csfm._base import (
    MAX_CLASSES,
    UNLABELED,
    Array,
    Floats,
    Labels,
    Mask,
    Stored,
    read_weights,
    row_slices,
)
from csfm._native.runtime import Context
from csfm.auto._calibration import UNSEEN_ERRORS
from csfm.auto._targets import Targets
from csfm.auto._weighing import MIN_WEIGHT, pulled_least_squares

# How firmly each label's weights of the views, and its slope, are held to those of all the labels.
WEIGHT_STIFFNESS, SLOPE_STIFFNESS = 1.0, 5.0
EXPECTED_SLOPE, N_NEWTON_STEPS = 2.0, 12


@dataclass(frozen=True)
class LabelSets(Labels):
    """``codes`` has a column for each class: 1 if it applies, 0 if not, and -1 if unknown."""

    @cached_property
    def is_labeled(self) -> Mask:
        return np.asarray(self.codes.max(axis=1) > UNLABELED)


def holds_label_sets(y: Any) -> bool:
    """Whether y is a matrix of several columns."""
    if isinstance(y, list | tuple):
        return len(y) > 0 and np.ndim(y[0]) == 1 and len(y[0]) > 1
    shape: Any = getattr(y, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def read_label_sets(Y: Any, n_rows: int, sample_weight: Any, classes: Any = None) -> LabelSets:
    """Unless they are given, the classes are a frame's column names, or the columns' numbers."""
    if classes is None:
        classes = getattr(Y, "column_names", getattr(Y, "columns", None))
    try:
        cells = _as_numbers(Y)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"With several labels a row, y must be a matrix of 0 and 1: {error}"
        ) from None
    if len(cells) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(cells)}; they must match.")
    if cells.shape[1] > MAX_CLASSES:
        raise ValueError(f"y has {cells.shape[1]:,} columns; the limit is {MAX_CLASSES:,}.")
    codes: Array = np.empty(cells.shape, np.int8)
    for block in row_slices(n_rows, 4096):
        values = np.where(np.isnan(cells[block]), UNLABELED, cells[block].astype(float))
        if len(others := values[~np.isin(values, (UNLABELED, 0, 1))]):
            raise ValueError(
                "With several labels a row, y must hold 0, 1, and -1 or NaN where it is unknown; "
                f"got {others[0]:g}."
            )
        codes[block] = values
    names = np.arange(codes.shape[1]) if classes is None else np.array(list(classes))
    if len(set(names.tolist())) != codes.shape[1]:
        raise ValueError(f"The {codes.shape[1]} columns of y need as many different names.")
    return LabelSets(names, codes, read_weights(sample_weight, n_rows), UNLABELED, None)


def _as_numbers(Y: Any) -> Array:
    if sp.issparse(Y):
        return np.asarray(Y.toarray())
    if hasattr(Y, "iloc"):
        return np.asarray(Y.astype("Float32").to_numpy(np.float32, na_value=np.nan))
    cells = np.ma.filled(Y.astype(np.float32), np.nan) if np.ma.isMA(Y) else np.asarray(Y)
    return cells if cells.dtype.kind in "biuf" else cells.astype(np.float32)


@dataclass(frozen=True)
class SetTargets(Targets):
    """``codes`` are those of ``LabelSets``, and ``prior`` is how often each class applies."""

    @classmethod
    def from_labels(cls, labels: Labels) -> Self:
        targets = super().from_labels(labels)
        n_with, n_known = (
            targets.weights @ cells for cells in (labels.codes > 0, labels.codes >= 0)
        )
        overall = min((n_with.sum() + 0.5) / (n_known.sum() + 1), 0.5)
        return replace(targets, prior=(n_with + overall) / (n_known + 1))

    @property
    def shares(self) -> Floats:
        return self.centre

    @cached_property
    def cell_weights(self) -> Floats:
        return np.asarray((self.codes >= 0) * self.weights[:, None])

    @cached_property
    def indicators(self) -> Floats:
        """An unknown cell is 0, and the known ones make up for it, so one solve serves all."""
        is_known = self.codes >= 0
        return np.asarray(is_known * (self.codes - self.centre) / is_known.mean(axis=0).clip(1e-9))

    def evidence(self, held_out: Array) -> float:
        return -float(np.vdot(self.cell_weights, np.square(self.codes - self.centre - held_out)))


@dataclass(frozen=True)
class SetLink(Stored):
    """Each class's probability on its own, and then again beside the row's likeliest class."""

    slopes: Floats
    offsets: Floats
    coefficients: Floats  # of the features of ``_beside_others``
    shifts: Floats  # of the final logits
    floor: float

    def __call__(self, context: Context, scores: Array) -> Floats:
        features = _beside_others(self.slopes * scores + self.offsets)
        logits = sum(c * feature for c, feature in zip(self.coefficients, features, strict=True))
        return np.asarray(self.floor + (1 - 2 * self.floor) * expit(logits + self.shifts))

    def shifted(self, intercept: Floats) -> Self:
        """Return the link for scores that lack this intercept."""
        return replace(self, offsets=self.offsets + self.slopes * intercept)

    def weighted(self, class_weights: Floats) -> Self:
        """Return the link at which each class's odds are multiplied by its weight."""
        return replace(self, shifts=self.shifts + np.log(np.maximum(class_weights, 1e-300)))


def weigh_for_sets(held_out: list[Floats], targets: SetTargets) -> Floats:
    """Return each view's weight for each class, by non-negative least squares."""
    n_views, roots = len(held_out), np.sqrt(targets.cell_weights[: targets.n_validation])
    scores = np.stack([each[: len(roots)] * roots for each in held_out], axis=-1)
    wanted = (targets.codes[: len(roots)] - targets.centre) * roots
    even = np.full(n_views, 1 / n_views)
    solve = partial(pulled_least_squares, stiffness=WEIGHT_STIFFNESS)
    shared = solve(scores.reshape(-1, n_views), wanted.ravel(), even)
    each = range(targets.n_classes)
    weights = np.transpose([solve(scores[:, k], wanted[:, k], shared) for k in each])
    weights += 1e-6  # If no view does better than chance, all count alike.
    shares = weights.sum(axis=1) / weights.sum()
    return np.asarray(weights * (shares >= min(MIN_WEIGHT, shares.max()))[:, None])


def calibrate_sets(scores: Array, held_out: Floats, targets: SetTargets) -> SetLink:
    """Fit logistic curves to the held-out labels. A rare class borrows the others' slope."""
    cells, weights = targets.codes, targets.cell_weights
    mean, spread = scores.mean(axis=0, dtype=float), np.sqrt(targets.centre * (1 - targets.centre))
    unit = np.sqrt((scores.std(axis=0, dtype=float) + 1e-3) * spread)
    standardised, expected = (held_out - mean) / unit, logit(targets.centre)
    pairs = np.stack([standardised.T, np.ones(cells.shape).T], axis=-1)
    start = np.column_stack([np.full(len(mean), EXPECTED_SLOPE), expected])
    precisions = np.array([SLOPE_STIFFNESS, 0.1])
    for _ in range(2):
        fitted = _fit_logistic(pairs, cells.T, weights.T, start, precisions)
        start[:, 0] = np.average(fitted[:, 0], weights=spread**2)
    slopes = fitted[:, 0].clip(0.1)

    features = np.stack(_beside_others(slopes * standardised + fitted[:, 1]), axis=-1)
    coefficients = _fit_logistic(
        features.reshape(1, cells.size, -1),
        cells.reshape(1, -1),
        weights.reshape(1, -1),
        np.eye(1, features.shape[-1]),
        np.full(features.shape[-1], 0.3),
    )[0]
    offsets, floor = fitted[:, 1] - slopes * mean / unit, UNSEEN_ERRORS / (cells.size + 1)
    return SetLink(slopes / unit, offsets, coefficients, np.zeros(len(mean)), floor)


def _beside_others(logits: Floats) -> list[Floats]:
    """Most rows have some label, so a row's likeliest class is likelier than it seems alone."""
    alone = expit(logits)
    return [logits, alone, alone / (alone.max(axis=1, keepdims=True) + 1e-9), np.ones_like(logits)]


def _fit_logistic(
    features: Floats, cells: Array, weights: Floats, start: Floats, precisions: Floats
) -> Floats:
    """Solve a stack of logistic regressions, each with a normal prior about its start."""
    coefficients, transposed = start.copy(), features.mT
    for _ in range(N_NEWTON_STEPS):
        p = expit(features @ coefficients[..., None])[..., 0]
        gradient = transposed @ (weights * (p - cells))[..., None]
        gradient += (precisions * (coefficients - start))[..., None]
        hessian = (transposed * (weights * p * (1 - p))[:, None]) @ features + np.diag(precisions)
        step = np.linalg.solve(hessian, gradient)[..., 0]
        coefficients -= step / np.abs(step).max(axis=1, keepdims=True).clip(1)
    return coefficients
