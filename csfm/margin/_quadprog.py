"""The QP through quadprog's exact active-set method."""

import numpy as np

from csfm._base import Array, Floats
from csfm._native.qp import Problem

# quadprog needs a positive definite matrix. This share of the mean diagonal is added to it.
RIDGE = 1e-8
# Slack on the bounds, without which rounding can make a vertex seem infeasible.
ROOM = 1e-10


class QuadprogSolver:
    """Solves problems on one kernel matrix; calling it returns the dual and the intercept."""

    def __init__(self, matrix: Array) -> None:
        try:
            from quadprog import solve_qp
        except ImportError as error:
            message = "solver='quadprog' needs the quadprog package: pip install quadprog."
            raise ImportError(message) from error
        self._solve_qp = solve_qp
        # Rounding to single precision leaves a singular matrix with negative eigenvalues.
        eigenvalues, vectors = np.linalg.eigh(matrix.astype(np.float64))
        self._matrix = (vectors * np.maximum(eigenvalues, 0)) @ vectors.T

    def __call__(self, problem: Problem) -> tuple[Floats, float]:
        matrix, a, b = self._coupled_matrix(problem), problem.a, problem.b
        c = np.zeros_like(a) if problem.c is None else problem.c
        # If no B can rise, or none can fall, their sum of 0 leaves one feasible point. Rounding
        # would make quadprog miss it.
        can_move = [np.any(a > c), np.any(b > -c)]
        if all(can_move) if problem.intercept is None else any(can_move):
            dual = np.clip(self._find_dual(matrix, a, b, c, problem.intercept), -b - c, a - c)
        else:
            dual = np.zeros_like(a)
        if problem.intercept is not None:
            return dual, problem.intercept
        return dual, _best_intercept(a, b, c, matrix @ dual)

    def _find_dual(
        self, matrix: Floats, a: Floats, b: Floats, c: Floats, intercept: float | None
    ) -> Floats:
        """Write B = u - v - c, with a variable 0 <= u <= a only where a > 0, and likewise v."""
        bounds = np.concatenate([a, b])
        variables, unit = np.flatnonzero(bounds > 0), bounds.max()
        rows, signs = variables % len(c), np.where(variables < len(c), 1.0, -1.0)

        hessian = unit * matrix[np.ix_(rows, rows)] * np.outer(signs, signs)
        size = max(hessian.diagonal().mean(), 1.0)
        hessian[np.diag_indices(len(rows))] += RIDGE * size
        gain = 1 + signs * ((matrix @ c)[rows] - (intercept or 0))
        normals = np.hstack([signs[:, None], np.eye(len(rows)), -np.eye(len(rows))])
        floors = np.concatenate([[c.sum()], np.zeros(len(rows)), -bounds[variables]]) / unit
        floors[1:] -= ROOM
        n_equalities = int(intercept is None)
        kept = slice(1 - n_equalities, None)
        try:
            shares, *_ = self._solve_qp(
                hessian / size, gain / size, normals[:, kept], floors[kept], n_equalities
            )
        except ValueError as error:
            raise ValueError(f"quadprog failed ({error}); use solver='smo'.") from error
        return np.asarray(unit * np.bincount(rows, signs * shares, len(c)) - c)

    def _coupled_matrix(self, problem: Problem) -> Floats:
        matrix: Floats = self._matrix
        if problem.coupled is None:
            return matrix
        block = np.outer(problem.coupled, problem.coupled)
        return matrix + block * problem.coupling * (matrix + problem.coupling_offset)


def _best_intercept(a: Floats, b: Floats, c: Floats, values: Floats) -> float:
    """Minimise the loss of values + intercept, taking the middle of any flat stretch."""
    weights = np.concatenate([a, b])
    kinks = np.concatenate([1 - values, -1 - values])[weights > 0]
    order = np.argsort(kinks)
    slopes = c.sum() - a.sum() + np.cumsum(weights[weights > 0][order])
    flat = 1e-9 * weights.sum()
    ends = np.minimum(np.searchsorted(slopes, [-flat, flat]), len(kinks) - 1)
    return float(kinks[order[ends]].mean())
