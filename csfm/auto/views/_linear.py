"""Views in which the classes lie on either side of a plane."""

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Floats, Matrix, row_slices
from csfm._native import pairwise
from csfm._native.runtime import Context
from csfm.auto._space import Space, single
from csfm.auto._targets import Targets
from csfm.auto._terms import Projection, Term
from csfm.auto.views._regression import regress, regress_on_features, solve_kernel
from csfm.auto.views._view import Budget, EncodedRows, FeatureView, FittedView, View, unit_scale
from csfm.encoders import Size

N_FOLDS, N_GRADIENT_STEPS, FOLD_NOISE = 5, 25, 1.0
SHRINKAGE = 0.15


class Whitened(FeatureView):
    """A plane in any of the principal directions, however little the rows vary along it."""

    description = "linear model on {}, whitened"
    log_prior, noisy_log_prior = -1.4, -0.4

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        metric = self._metric(space)
        self._projection = space.projection(metric * unit_scale(space.sample @ single(metric)))

    @staticmethod
    def _metric(space: Space) -> Floats:
        return space.whitened()

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        n_axes = min(size.width, budget.n_axes)
        return 4 * size.width * (n_axes + budget.n_classes), cls.solving_bytes(n_axes, budget)

    def features(self, context: Context, batch: EncodedRows) -> Array:
        return np.asarray(self._projection(context, batch.rows))

    def term(self, context: Context, coefficients: Floats) -> Term:
        return Term(self._projection).times(coefficients)


class Principal(Whitened):
    """A plane across the principal axes that stand out from noise."""

    description = "linear model on {}, along the main axes"
    log_prior, noisy_log_prior = 0.2, 0.0

    @staticmethod
    def _metric(space: Space) -> Floats:
        return space.principal()


class Ridge(View):
    """A plane over all the columns, rare ones too, which the principal axes leave out."""

    description = "linear model on {}"

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        self._mean, self._precision = space.mean, space.precision

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        n, n_classes = min(budget.n_labels, budget.max_solved), budget.n_classes
        a_cell = 24 if size.entries or size.width <= budget.max_solved // 2 else 8
        solving = 12 * n**2 + 1600 * n + a_cell * (size.entries or size.width) * budget.n_labels
        return 4 * size.width * n_classes, solving + 32 * size.width * n_classes

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        rows, scale = labeled.rows, self._precision**0.5
        if not sp.issparse(rows) and rows.shape[1] <= min(len(rows), budget.max_solved // 2):
            coefficients, fitted = regress_on_features((rows - self._mean) * scale, targets)
            return self._result(coefficients * scale, fitted.intercept, fitted.held_out)
        if len(targets) <= budget.max_solved:
            kernel = self._kernel(rows)
            fitted = regress(
                lambda noise, Y: solve_kernel(kernel, noise / targets.trust, Y), targets
            )
            coefficients = rows.T @ single(fitted.dual) - np.outer(self._mean, fitted.dual.sum(0))
            return self._result(coefficients * self._precision, fitted.intercept, fitted.held_out)
        return self._fit_by_folds(context, rows, targets)

    def _result(self, coefficients: Array, intercept: Floats, held_out: Floats) -> FittedView:
        axes = single(coefficients)
        return FittedView(
            Term(Projection(len(axes), axes, -(self._mean @ axes))), intercept, held_out
        )

    def _kernel(self, rows: Matrix) -> Array:
        kernel = np.empty((rows.shape[0],) * 2, np.float32)
        transposed = rows.T.tocsr() if sp.issparse(rows) else rows.T
        for block in row_slices(len(kernel), 128):
            product = rows[block] @ transposed
            kernel[block] = product.toarray() if sp.issparse(product) else product
        shifts = rows @ self._mean - self._mean @ self._mean / 2
        kernel -= shifts
        kernel -= shifts[:, None]
        kernel *= self._precision
        return kernel

    def _fit_by_folds(self, context: Context, rows: Matrix, targets: Targets) -> FittedView:
        """For more labels than one solve can take: conjugate gradients, and the folds' mean."""
        transposed = rows.T.tocsr() if sp.issparse(rows) else rows.T.copy()
        intercept = targets.shares - targets.centre
        indicators, mean = single(targets.indicators - intercept), self._mean

        def forward(coefficients: Array) -> Array:
            return np.asarray(pairwise.multiply(context, rows, coefficients) - mean @ coefficients)

        def backward(errors: Array) -> Array:
            sums = pairwise.multiply(context, transposed, errors)
            return np.asarray(sums - np.outer(mean, errors.sum(axis=0)))

        penalty = np.float32(FOLD_NOISE / max(self._precision, 1e-9))
        total, held_out = np.zeros((len(mean), targets.n_classes)), np.empty(indicators.shape)
        for fold in range(N_FOLDS):
            weights = single(targets.trust[:, None])
            weights[fold::N_FOLDS] = 0
            residual = backward(weights * indicators)
            coefficients, direction = np.zeros_like(residual), residual.copy()
            size = np.vecdot(residual.T, residual.T) + 1e-30
            for _ in range(N_GRADIENT_STEPS):
                image = backward(weights * forward(direction)) + penalty * direction
                step = size / (np.vecdot(direction.T, image.T) + 1e-30)
                coefficients += step * direction
                residual -= step * image
                old_size, size = size, np.vecdot(residual.T, residual.T) + 1e-30
                direction = residual + size / old_size * direction
            held_out[fold::N_FOLDS] = forward(coefficients)[fold::N_FOLDS] + intercept
            total += coefficients / N_FOLDS
        return self._result(total, intercept, held_out)


class Shrunken(Ridge):
    """A plane that follows the labels only a little, as suits classes that overlap."""

    description = "linear model on {}, strongly penalised"
    log_prior, noisy_log_prior = 0.9, 1.6

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        super().__init__(context, space, budget, seed)
        self._precision *= SHRINKAGE
