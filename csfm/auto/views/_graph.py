"""Views in which rows that chains of neighbours join share a class."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Codes, Floats, Matrix
from csfm._native import graph, pairwise
from csfm._native.runtime import Context
from csfm.auto._landmarks import blur, cover_with_groups, match_lengths, merge_points
from csfm.auto._neighbours import CellIndex, build_index
from csfm.auto._space import MAX_SAMPLE_ROWS, Space, gram, head, leading_eigenvectors, single
from csfm.auto._terms import NeighbourTerm, Projection, Term
from csfm.auto.views._view import Budget, EncodedRows, FeatureView, unit_scale
from csfm.encoders import Size

N_NEIGHBOURS = 21  # A row of the pool is its own first.
LEAK = 0.01
N_SOLVER_STEPS = 15
MIN_RANK, ROWS_AN_AXIS = 16, 7  # A small graph has few smooth eigenvectors.
MAX_PLAIN_AXES = 64


class Graph(FeatureView):
    """The kernel (L + leak)^-2 of the graph's Laplacian L, through its leading eigenvectors.

    Any row, in the pool or not, takes the mean of its nearest pool rows' features.
    """

    description = "neighbour graph on {}"
    noisy_log_prior = -1.0

    has_landmarks = False  # in place of dense rows; sparse ones always have

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        self._projection = self._choose_projection(space)
        self._index, order = build_index(context, self._projection(context, space.encoded))
        points, self._k = self._index.points, min(N_NEIGHBOURS, len(order))
        if isinstance(self._index, CellIndex):
            self._index = blur(self._index)
        numbers, distances = self._index.native.search(context, points, self._k)
        rank = min(budget.n_axes, max(MIN_RANK, len(order) // ROWS_AN_AXIS))
        self._nodes = embed(context, graph.build(context, numbers, distances), rank, seed)
        if space.is_sparse or self.has_landmarks:
            numbers, distances = self._merge_rows(context, points, numbers, seed)
        positions = np.argsort(order)
        self._numbers, self._distances = numbers[positions], distances[positions]

        sample = self.features(context, EncodedRows(None, slice(MAX_SAMPLE_ROWS)))
        self._nodes -= sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        self._nodes *= unit_scale(sample)

    def _merge_rows(
        self, context: Context, points: Matrix, neighbours: Codes, seed: int
    ) -> tuple[Codes, Array]:
        """Replace the rows, which could be read back, by landmarks. Return each row's nearest."""
        del self._index
        groups, nodes = cover_with_groups(neighbours, seed), self._nodes
        landmarks = merge_points(groups, points)
        if sp.issparse(points) or self._projection.is_unit:
            landmarks = match_lengths(landmarks, points)
        self._index, order = build_index(context, landmarks)
        groups, self._k = groups[order], min(self._k, len(order))
        numbers, distances = self._index.native.search(context, points, self._k)
        # Averaging twice smooths too much, so the landmarks' features make up for what it loses.
        self._nodes = groups @ nodes
        nodes -= graph.average_neighbours(context, numbers, distances, self._nodes)
        self._nodes += groups @ nodes
        return numbers, distances

    def _choose_projection(self, space: Space) -> Projection:
        if space.is_sparse or space.width <= MAX_PLAIN_AXES:
            return Projection(space.width)
        return space.projection(space.leading(MAX_PLAIN_AXES))

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        n, rank, n_axes = budget.n_rows, budget.n_axes, min(size.width, budget.n_axes) + 1
        index = max(4 * n_axes, 9 * (size.entries or 0))
        kept = n * (index + 4 * rank + 8 * N_NEIGHBOURS + 4 * budget.n_classes)
        solving = n * (4 * rank + 8 * graph.entries_a_row(N_NEIGHBOURS) + 8 * N_NEIGHBOURS + 400)
        solving += 64 * rank**2 + 64 * min(n, 512) * rank
        passing = max(
            solving + n * index, 3 * n * index, cls.solving_bytes(rank + n_axes // 4, budget)
        )
        return kept + 4 * size.width * n_axes, passing

    def features(self, context: Context, batch: EncodedRows) -> Array:
        return graph.average_neighbours(context, *self._neighbours(context, batch), self._nodes)

    def term(self, context: Context, coefficients: Floats) -> Term:
        values = pairwise.multiply(context, self._nodes, single(coefficients))
        return NeighbourTerm(self._projection, self._index, self._k, values)

    def scores(self, context: Context, term: Term, batch: EncodedRows) -> Array:
        assert isinstance(term, NeighbourTerm)
        return graph.average_neighbours(context, *self._neighbours(context, batch), term.values)

    def _neighbours(self, context: Context, batch: EncodedRows) -> tuple[Codes, Array]:
        if batch.indices is not None:
            return self._numbers[batch.indices], self._distances[batch.indices]
        return self._index.native.search(context, self._projection(context, batch.rows), self._k)


class LocalGraph(Graph):
    """By the angles between rows, after shrinking the directions in which neighbours differ."""

    description = "neighbour graph on {}, ignoring how neighbours differ"

    def _choose_projection(self, space: Space) -> Projection:
        # In few dimensions the angle alone would lose too much. A constant axis keeps the length.
        variances = (head(space.sample, 1000) @ space.local).var(axis=0) + 1e-30
        n_dimensions = variances.sum() ** 2 / np.square(variances).sum()
        projection = space.projection(np.pad(space.local, [(0, 0), (0, 1)]))
        assert projection.origin is not None
        projection.origin[-1] = 4 / n_dimensions * np.sqrt(variances.sum())
        return replace(projection, is_unit=True)


class LandmarkGraph(Graph):
    has_landmarks = True


class LocalLandmarkGraph(LocalGraph):
    has_landmarks = True


def embed(context: Context, adjacency: Matrix, rank: int, seed: int) -> Array:
    """Return unit rows whose inner products approximate the kernel, smoothest columns first."""
    n_rows = adjacency.shape[0]
    bits = np.random.default_rng(seed).integers(256, size=(n_rows, -(-rank // 8)), dtype=np.uint8)
    basis = np.unpackbits(bits, axis=1, count=rank).astype(np.float32)
    basis -= 0.5
    graph.solve(context, adjacency, LEAK, 2, N_SOLVER_STEPS, basis)

    # Rayleigh and Ritz: the best estimates of eigenvectors within the span of that basis.
    spreads, turn = leading_eigenvectors(gram(context, basis), 1e-11)
    turn = turn / np.sqrt(spreads)
    products = gram(context, basis, pairwise.multiply(context, adjacency, basis))
    eigenvalues, vectors = np.linalg.eigh(turn.T @ products @ turn)
    factors = (turn @ vectors / (1 + LEAK - eigenvalues.clip(max=1)))[:, ::-1]
    origin = np.zeros(factors.shape[1], np.float32)
    return np.asarray(Projection(rank, single(factors), origin, is_unit=True)(context, basis))
