"""One encoding of the pool, and the ways to measure distance in it that need no labels."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Floats, Matrix, map_in_threads, row_slices
from csfm._native import pairwise
from csfm._native.runtime import Context
from csfm.auto._terms import Projection

WIDEST_COVARIANCE = 512
MAX_AXIS_ROWS, MAX_SAMPLE_ROWS = 20_000, 4096
N_SPARE_AXES, N_POWER_STEPS = 10, 4
N_LOCAL_NEIGHBOURS = 5
TINY = 1e-30


class Space:
    """Encoded rows in a random order, with their principal axes.

    A metric is a matrix that takes the coordinates along those axes to points.
    """

    def __init__(self, context: Context, encoded: Matrix, n_axes: int, seed: int) -> None:
        self.encoded = encoded
        self.width: int = encoded.shape[1]
        self.is_sparse: bool = sp.issparse(encoded)
        self._context, self._n_axes, self._seed = context, n_axes, seed

    @cached_property
    def mean(self) -> Array:
        rows = head(self.encoded, MAX_AXIS_ROWS)
        return np.asarray(rows.mean(axis=0, dtype=np.float64), np.float32).ravel()

    @cached_property
    def precision(self) -> float:
        """The inverse of the rows' total variance, or 0 if there is only rounding."""
        rows = head(self.encoded, MAX_SAMPLE_ROWS)
        values = (rows.data if self.is_sparse else rows).ravel()
        variance = np.einsum("i,i", values, values, dtype=float) / rows.shape[0]
        variance -= np.square(np.asarray(rows.mean(axis=0, dtype=float))).sum()
        return float(1 / variance) if variance > 1e-9 else 0.0

    @cached_property
    def axes(self) -> Array:
        """The leading principal axes, as unit columns."""
        rows = head(self.encoded, MAX_AXIS_ROWS)
        if self.is_sparse or self.width > WIDEST_COVARIANCE:
            basis = self._leading_subspace(rows)
            spreads, turn = leading_eigenvectors(gram(self._context, basis), 1e-6, self._n_axes)
            return pairwise.multiply(self._context, basis, single(turn / np.sqrt(spreads)))
        covariance = gram(self._context, rows) / len(rows) - np.outer(*[rows.mean(0, float)] * 2)
        return single(leading_eigenvectors(covariance, 1e-6, self._n_axes)[1])

    @cached_property
    def sample(self) -> Array:
        """The coordinates of some rows."""
        rows = head(self.encoded, MAX_SAMPLE_ROWS)
        return np.asarray(pairwise.multiply(self._context, rows, self.axes) - self.mean @ self.axes)

    @cached_property
    def variances(self) -> Floats:
        return np.asarray(self.sample.var(axis=0, dtype=np.float64) + TINY)

    def projection(self, metric: Floats) -> Projection:
        axes = pairwise.multiply(self._context, self.axes, single(metric))
        return Projection(self.width, axes, -(self.mean @ axes))

    def leading(self, count: int) -> Floats:
        return np.eye(len(self.variances))[:, :count]

    def whitened(self) -> Floats:
        """Give all axes about the same variance, as a barely penalised linear model does."""
        return np.diag((self.variances / self.variances.mean() + 0.01) ** -0.5)

    def principal(self) -> Floats:
        """Keep the axes whose variance stands out from noise, where clusters show."""
        relative = self.variances / self.variances.mean()
        # Marchenko and Pastur's edge: the largest variance that noise alone would show.
        edge = np.median(relative) * (1 + np.sqrt(len(relative) / len(self.sample))) ** 2
        signal = np.maximum(1 - edge / relative, 0)
        signal[:2] = np.maximum(signal[:2], 0.02)
        return np.diag(relative**0.25 * np.sqrt(signal))[:, signal > 0]

    @cached_property
    def local(self) -> Floats:
        """Shrink the directions in which neighbours differ, since they mostly share a class."""
        points = self.sample
        count = min(N_LOCAL_NEIGHBOURS + 1, len(points))
        nearest = pairwise.search_all(self._context, points, points, count)[0]
        scatter = np.zeros((points.shape[1],) * 2)
        for neighbours in nearest.T[1:]:
            gaps = points[neighbours] - points
            scatter += gaps.T @ gaps
        spreads, directions = np.linalg.eigh(scatter)
        # The second term stands in when all neighbours are copies.
        unit = spreads.mean() + 1e-6 * len(points) * self.variances.mean()
        return np.asarray(directions / np.sqrt(spreads / unit + 0.1))

    def settled(self) -> "Space":
        """Let go of the context, which lasts only as long as the fit."""
        del self._context
        return self

    def _leading_subspace(self, rows: Matrix) -> Array:
        """Return the centred rows' transpose times an orthonormal basis of their leading scores."""
        context, transposed = self._context, rows.T.tocsr() if self.is_sparse else rows.T.copy()
        shape = rows.shape[0], min(self._n_axes + N_SPARE_AXES, *rows.shape)
        scores = np.random.default_rng(self._seed).standard_normal(shape, np.float32)
        for _ in range(N_POWER_STEPS):
            scores -= scores.mean(axis=0)
            scores = pairwise.multiply(
                context, rows, pairwise.multiply(context, transposed, scores)
            )
            scores -= scores.mean(axis=0)
            spreads, turn = leading_eigenvectors(gram(context, scores), 1e-11)
            scores = pairwise.multiply(context, scores, single(turn / np.sqrt(spreads)))
        return pairwise.multiply(context, transposed, scores - scores.mean(axis=0))


def head(rows: Matrix, count: int) -> Matrix:
    """Slicing would copy all of a sparse matrix."""
    return rows if rows.shape[0] <= count else rows[:count]


def single(matrix: Array) -> Array:
    return np.ascontiguousarray(matrix, dtype=np.float32)


def gram(context: Context, left: Array, right: Array | None = None) -> Floats:
    """Return left' right in double precision, added up in an order that threads do not change."""

    def product(block: slice) -> Floats:
        part = left[block].astype(np.float64)
        return np.asarray(part.T @ (part if right is None else right[block].astype(np.float64)))

    def total(blocks: list[slice]) -> Floats:
        return sum(map(product, blocks[1:]), product(blocks[0]))

    blocks = row_slices(len(left), 512)
    n_parts = min(len(blocks) // 8 + 1, 4)
    parts = map_in_threads(context.n_threads, total, [blocks[p::n_parts] for p in range(n_parts)])
    return sum(parts[1:], parts[0])


def leading_eigenvectors(
    matrix: Floats, min_share: float, max_count: int | None = None
) -> tuple[Floats, Floats]:
    """Return at least one eigenvalue and its vector, largest first, without those of rounding."""
    values, vectors = np.linalg.eigh(matrix)
    count = max(1, np.count_nonzero(values[::-1][:max_count] > min_share * values[-1] + 1e-12))
    return np.maximum(values[::-1][:count], 1e-12), vectors[:, ::-1][:, :count]
