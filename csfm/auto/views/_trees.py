"""The view in which a few columns decide: extremely randomised trees."""

import numpy as np

from csfm._base import Array, Codes, Indices, Matrix
from csfm._native import trees
from csfm._native.runtime import Context
from csfm.auto._space import Space, single
from csfm.auto._targets import Targets
from csfm.auto._terms import Projection, TreeTerm
from csfm.auto.views._view import Budget, EncodedRows, FittedView, View
from csfm.encoders import Size

N_FOLDS, N_ROUNDS = 5, 20
N_AXES = 8
MAX_SPARSE_COLUMNS = 1000


class Trees(View):
    """Trees read the labels, so each is shown only some, and is validated on the others."""

    description = "trees on {}"
    log_prior = 0.5  # A label is predicted by a fifth of the trees, which do worse than all.
    noisy_log_prior = 0.9
    min_labels = 2  # one to be shown, and one to be held out
    memorises = True

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        self._projection, self._seed = space.projection(space.leading(N_AXES)), seed

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        n_nodes = 2 * min(budget.n_labels, budget.max_in_a_tree)
        kept = 32 * N_FOLDS * N_ROUNDS * n_nodes + 4 * size.width * N_AXES
        scratch = 4 * 48 * n_nodes + (64 + 16 * budget.n_classes) * budget.n_labels
        return kept, 3 * table_bytes(size, budget) + scratch

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        # Indicators that are not centred are mostly zeros, which the trees skip.
        values = targets.indicators + targets.centre
        term, held_out = self._grow(
            context, labeled.rows, values, targets.trust, budget, N_FOLDS, N_ROUNDS
        )
        return FittedView(term, -targets.centre, held_out - targets.centre)

    def _grow(
        self,
        context: Context,
        rows: Matrix,
        values: Array,
        weights: Array,
        budget: Budget,
        n_folds: int,
        n_rounds: int,
        boosting: tuple[int, int, float] | None = None,
    ) -> tuple[TreeTerm, Array]:
        """Fit a matrix of values, a row for each row. Return the term and its held-out values."""
        table, columns = tabulate(context, self._projection, rows, budget)
        n_folds = min(n_folds, len(table))
        growth = n_folds, n_rounds, n_tried_columns(len(columns)), budget.max_in_a_tree, self._seed
        roots, nodes, leaf_values, held_out = trees.grow(
            context, table, single(weights), *distinct_rows(values), growth, boosting
        )
        leaf_values /= n_folds if boosting else len(roots)
        term = TreeTerm(
            self._projection,
            roots,
            columns.astype(np.int32)[nodes[:, 0]],
            nodes[:, 1].copy().view(np.float32),
            nodes[:, 2:].copy(),
            leaf_values,
        )
        return term, held_out


def distinct_rows(values: Array) -> tuple[Array, Codes]:
    """Return the distinct rows, which all the pure leaves share, and each row's number there."""
    values = single(values)
    as_bytes = values.view(f"V{values[0].nbytes}").ravel()
    _, first, codes = np.unique(as_bytes, return_index=True, return_inverse=True)
    return values[first], codes.astype(np.int32)


def tabulate(
    context: Context, projection: Projection, rows: Matrix, budget: Budget
) -> tuple[Array, Indices]:
    """Return what the trees see, and its columns' numbers. Of sparse rows it is the commonest."""
    points, width = projection(context, rows), rows.shape[1]
    columns = np.arange(width)
    if not isinstance(rows, np.ndarray):
        counts = np.bincount(rows.indices, minlength=width)
        n_kept = min(_n_columns(width, budget), np.count_nonzero(counts > 1))
        columns = np.argsort(-counts, kind="stable")[:n_kept]
        rows = rows[:, columns].toarray()
    return np.hstack([rows, points]), np.append(columns, width + np.arange(points.shape[1]))


def table_bytes(size: Size, budget: Budget) -> float:
    width = size.width if size.entries is None else _n_columns(size.width, budget)
    return 4 * (width + N_AXES) * budget.n_labels


def n_tried_columns(width: int) -> int:
    return int(np.clip(0.3 * width, width**0.5, 3 * width**0.5))


def _n_columns(width: int, budget: Budget) -> int:
    return min(width, MAX_SPARSE_COLUMNS, budget.max_solved**2 // budget.n_labels + 1)
