"""Views in which rows that lie close together share a class."""

from itertools import pairwise as pairs
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import pdist

from csfm._base import Array, Floats
from csfm._native import pairwise
from csfm._native.runtime import Context
from csfm.auto._landmarks import averaging_matrix, blur
from csfm.auto._neighbours import CellIndex, build_index
from csfm.auto._space import Space, head, single
from csfm.auto._targets import Targets
from csfm.auto._terms import KernelTerm, Projection
from csfm.auto.views._regression import Solution, regress, solve_kernel
from csfm.auto.views._view import Budget, EncodedRows, FittedView, View
from csfm.encoders import MIN_SHARING_ROWS, Size, unit_rows

N_MEASURED_ROWS = 200


class KernelView(View):
    """Past the labels that one solve can take, each cell of nearby labels has its own."""

    kernel: ClassVar[str]

    def _settle(self, context: Context, projection: Projection, rows: Array) -> None:
        self._projection = projection
        points = projection(context, head(rows, N_MEASURED_ROWS))
        # This gives the kernel a variance of 1 about its mean.
        self._scale = 1 / max(
            1 - pairwise.compare(context, self.kernel, points, points).mean(), 0.05
        )

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        n_axes = min(size.width, budget.n_axes)
        points = 4 * cls._n_coordinates(size, n_axes) * budget.n_labels
        return points + 4 * size.width * n_axes, 2 * points + 12 * min(
            budget.n_labels, budget.max_solved
        ) ** 2

    @staticmethod
    def _n_coordinates(size: Size, n_axes: int) -> int:
        return n_axes

    def _locate(self, context: Context, labeled: Array) -> Array:
        return np.asarray(self._projection(context, labeled))

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        n, max_size = len(targets), budget.max_solved
        n_cells = 1 if n <= max_size else -(-3 * n // (2 * max_size))
        index, order = CellIndex.sort(
            context, self._locate(context, labeled.rows), n_cells, max_size
        )
        index = blur(index)
        cells = [slice(*ends) for ends in pairs(index.starts) if ends[0] < ends[1]]
        solved = targets.take(order)

        def solve_cell(cell: slice, noise: float, right: Floats) -> Solution:
            points = index.points[cell]
            kernel = pairwise.compare(context, self.kernel, points, points)
            kernel *= self._scale
            return solve_kernel(kernel, noise / solved.trust[cell], right)

        def solve(noise: float, right: Floats) -> Solution:
            products, diagonals = zip(*(solve_cell(c, noise, right[c]) for c in cells), strict=True)
            return np.concatenate(products), np.concatenate(diagonals)

        noise = None
        if len(cells) > 2:  # One cell's labels are enough to choose it.
            cell = max(cells, key=lambda cell: cell.stop - cell.start)
            noise = regress(lambda *given: solve_cell(cell, *given), solved.take(cell)).noise
        fitted = regress(solve, solved, noise)
        term = KernelTerm(self._projection, index, self.kernel, single(fitted.dual * self._scale))

        held_out = np.empty((n, targets.n_classes))
        held_out[order] = fitted.held_out
        if len(left_out := np.delete(np.arange(n), order)):
            held_out[left_out] = term(context, labeled.rows[left_out]) + fitted.intercept
        return FittedView(term, fitted.intercept, held_out)


class Smooth(KernelView):
    """exp(-distance / median distance), in the metric that ignores how neighbours differ."""

    description = "smooth function on {}"
    noisy_log_prior = -0.6
    kernel = "laplace"

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        unit = _median_distance(space.sample[:N_MEASURED_ROWS] @ space.local, "euclidean")
        self._settle(context, space.projection(space.local / unit), space.encoded)


class LandmarkSmooth(Smooth):
    """Each label lies at the mean of the rows around its own, so that no row is stored."""

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        super().__init__(context, space, budget, seed)
        self._pool = build_index(context, self._projection(context, space.encoded))[0]

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        kept, passing = super().nbytes(size, budget)
        a_point = 4 * min(size.width, budget.n_axes)
        passing = max(passing, a_point * (budget.n_rows + 4 * budget.n_labels))
        return kept + a_point * budget.n_rows, passing

    def _locate(self, context: Context, labeled: Array) -> Array:
        points, pool = super()._locate(context, labeled), self._pool
        nearest = pool.native.search(context, points, min(MIN_SHARING_ROWS, len(pool.points)))[0]
        # The mean of points in many dimensions is shorter than they are.
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        return np.asarray(
            lengths * unit_rows(averaging_matrix(nearest, len(pool.points)) @ pool.points)
        )


class Additive(KernelView):
    """A product over the columns, so each may have its own curve, and a few may interact."""

    description = "additive model on {}"
    kernel = "manhattan laplace"

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        unit = 2 * _median_distance(space.encoded[:N_MEASURED_ROWS], "cityblock")
        factors = np.full(space.width, 1 / unit, np.float32)
        self._settle(context, Projection(space.width, factors, 0 * factors), space.encoded)

    @staticmethod
    def _n_coordinates(size: Size, n_axes: int) -> int:
        return size.width


def _median_distance(points: Array, metric: str) -> float:
    """Of the points that differ."""
    distances = pdist(points[: max(len(points) // 2, 64)], metric)
    distinct = distances[distances > 1e-3 * distances.max(initial=0) + 1e-6]
    return float(np.median(distinct)) if distinct.size else 1.0
