"""What a view is: one notion, formed without labels, of which rows are alike."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from csfm._base import Array, Floats, Indices, Matrix
from csfm._native.runtime import Context
from csfm.auto._space import Space
from csfm.auto._targets import Targets
from csfm.auto._terms import Term
from csfm.auto.views._regression import regress_on_features
from csfm.encoders import Size


@dataclass(frozen=True)
class Budget:
    """The sizes to which a fit is held, so that it keeps within its memory limit."""

    n_rows: int  # in the pool
    n_labels: int
    n_classes: int
    n_axes: int
    max_solved: int  # labels in one dense solve
    max_in_a_tree: int
    block_bytes: int  # for the rows that are encoded or scored at once


@dataclass(frozen=True)
class EncodedRows:
    """Encoded rows, and where they lie in the pool if they all do."""

    rows: Matrix
    indices: Indices | slice | None = None

    def head(self, count: int) -> "EncodedRows":
        indices = self.indices[:count] if isinstance(self.indices, np.ndarray) else None
        return EncodedRows(self.rows[:count], indices)


@dataclass(frozen=True)
class FittedView:
    """term(row) + intercept estimates each class's indicator, less its expected share."""

    term: Term
    intercept: Floats
    held_out: Floats  # that estimate for each labeled row, from the other labels alone
    coefficients: Floats | float = 0.0  # of a FeatureView


class View:
    """The constructor does all that needs no labels, so that a refit can skip it."""

    description: ClassVar[str]  # with {} for the encoding's name
    log_prior: ClassVar[float] = 0  # on its weight
    noisy_log_prior: ClassVar[float] = 0  # what is added to that on a noisy table
    min_labels: ClassVar[int] = 1  # with which it is worth fitting
    memorises: ClassVar[bool] = False  # whether a row's score all but repeats its label

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        raise NotImplementedError

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        """Return bounds on what it and its term keep, and on what more it takes for a moment."""
        raise NotImplementedError

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        raise NotImplementedError

    def scores(self, context: Context, term: Term, batch: EncodedRows) -> Array:
        return term(context, batch.rows)


class FeatureView(View):
    """A linear model on features that have a mean of 0 and a total variance of 1 in the pool."""

    def features(self, context: Context, batch: EncodedRows) -> Array:
        raise NotImplementedError

    def term(self, context: Context, coefficients: Floats) -> Term:
        """Return the term that is the features times these coefficients."""
        raise NotImplementedError

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        coefficients, fitted = regress_on_features(self.features(context, labeled), targets)
        term = self.term(context, coefficients)
        return FittedView(term, fitted.intercept, fitted.held_out, coefficients)

    @staticmethod
    def solving_bytes(n_features: int, budget: Budget) -> float:
        return 28 * n_features * budget.n_labels + 32 * n_features**2


def unit_scale(features: Array) -> float:
    """Return the factor that brings the total variance to 1, or 0 if there is only rounding."""
    variance = features.var(axis=0, dtype=np.float64).sum()
    return float(variance**-0.5) if variance > 1e-9 else 0.0
