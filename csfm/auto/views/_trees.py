"""The view in which a few columns decide: extremely randomised trees."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from csfm._base.arrays import Array, Indices, Matrix
from csfm._base.threads import map_in_threads
from csfm._native.runtime import Context
from csfm.auto._space import Space, single
from csfm.auto._targets import Targets
from csfm.auto._terms import Projection, TreeTerm
from csfm.auto.views._view import Budget, EncodedRows, FittedView, View
from csfm.encoders._encoding import Size

N_FOLDS, N_ROUNDS = 5, 20
N_AXES = 8
MAX_SPARSE_COLUMNS = 1000
MIN_LABELS_FOR_THREADS = 500


class Trees(View):
    """Trees read the labels, so each is shown only some, and is judged on the others."""

    description = "trees on {}"
    log_prior = 1  # A label is judged by a fifth of the trees, which do worse than all.

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        self._projection, self._seed = space.projection(space.leading(N_AXES)), seed

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        n_nodes = 2 * min(budget.n_labels, budget.most_in_a_tree)
        kept = 32 * N_FOLDS * N_ROUNDS * n_nodes + 4 * size.width * N_AXES
        return kept, table_bytes(size, budget) + 4 * n_nodes * (64 + 12 * budget.n_classes)

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        table, columns = tabulate(context, self._projection, labeled.rows, budget)
        n, indicators = len(targets), np.eye(targets.n_classes)[targets.codes]
        n_tried = n_tried_columns(len(columns))
        n_folds = min(N_FOLDS, n)

        def grow_round(number: int) -> tuple[list[Tree], Array]:
            random_state = np.random.RandomState([self._seed, number])
            learner = ExtraTreeRegressor(max_features=n_tried, random_state=random_state)
            order, trees = random_state.permutation(n), []
            held_out = np.empty(indicators.shape, np.float32)
            for fold in range(n_folds):
                unseen = order[fold::n_folds]
                seen = np.delete(order, slice(fold, None, n_folds))[: budget.most_in_a_tree]
                grow(learner, table[seen], indicators[seen], targets.trust[seen])
                held_out[unseen] = learner.tree_.predict(table[unseen])[:, :, 0]
                trees.append(Tree(learner.tree_, columns))
            return trees, held_out

        n_threads = min(4, context.n_threads) if n >= MIN_LABELS_FOR_THREADS else 1
        trees, total = [], np.zeros(indicators.shape)
        for first in range(0, N_ROUNDS, 4):
            for grown, held_out in map_in_threads(n_threads, grow_round, range(first, first + 4)):
                trees += grown
                total += held_out
        term = join_trees(self._projection, trees, 1 / len(trees))
        return FittedView(term, -targets.centre, total / N_ROUNDS - targets.centre)


def grow(learner: Any, table: Array, values: Array, weights: Array) -> None:
    """Fit a tree without scikit-learn's checks, which take longer than a small tree does."""
    with config_context(skip_parameter_validation=True):
        learner.fit(table, values, weights if np.ptp(weights) else None, check_input=False)


class Tree:
    """One of scikit-learn's, in the form of a TreeTerm. Only mixed leaves have rows of values."""

    def __init__(self, tree: Any, columns: Indices) -> None:
        leaves = np.flatnonzero(tree.children_left < 0)
        values = tree.value[leaves, :, 0]
        is_mixed = (np.abs(values.max(axis=1) - 1) > 1e-6) | (values.min(axis=1) < 0)
        self.columns = columns[np.maximum(tree.feature, 0)].astype(np.int32)
        self.thresholds = tree.threshold.astype(np.float32)
        self.children = np.column_stack([tree.children_left, tree.children_right]).astype(np.int32)
        self.children[leaves, 0] = leaves
        n_classes = values.shape[1]
        self.children[leaves, 1] = np.where(
            is_mixed, n_classes - 1 + is_mixed.cumsum(), values.argmax(1)
        )
        self.values = single(values[is_mixed])


def join_trees(projection: Projection, trees: list[Tree], factor: float) -> TreeTerm:
    n_classes, sizes = trees[0].values.shape[1], [len(tree.columns) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    n_values = 0
    for root, tree in zip(roots, trees, strict=True):
        is_leaf = tree.children[:, 0] == np.arange(len(tree.children))
        rows = tree.children[:, 1]
        rows += np.where(is_leaf, n_values * (rows >= n_classes), root).astype(np.int32)
        tree.children[:, 0] += root
        n_values += len(tree.values)
    values = np.concatenate([np.eye(n_classes, dtype=np.float32), *(tree.values for tree in trees)])
    return TreeTerm(
        projection,
        roots,
        np.concatenate([tree.columns for tree in trees]),
        np.concatenate([tree.thresholds for tree in trees]),
        np.concatenate([tree.children for tree in trees]),
        values * np.float32(factor),
    )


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
    return 16 * (width + N_AXES) * budget.n_labels


def n_tried_columns(width: int) -> int:
    return int(np.clip(0.3 * width, width**0.5, 3 * width**0.5))


def _n_columns(width: int, budget: Budget) -> int:
    return min(width, MAX_SPARSE_COLUMNS, budget.most_solved**2 // budget.n_labels + 1)
