"""The view in which a few thresholds decide, which only many labels can place: boosted trees."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from csfm._base.arrays import Floats
from csfm._base.threads import map_in_threads
from csfm._native.runtime import Context
from csfm.auto._targets import Targets
from csfm.auto.views._trees import (
    Tree,
    Trees,
    grow,
    join_trees,
    n_tried_columns,
    table_bytes,
    tabulate,
)
from csfm.auto.views._view import Budget, EncodedRows, FittedView
from csfm.encoders._encoding import Size

N_FOLDS, N_STEPS, N_LEAVES, LEARNING_RATE = 4, 50, 10, 0.15


class Boosting(Trees):
    """Each small tree fits what those before it left. Each fold of the labels is judged apart."""

    description = "boosted trees on {}"
    log_prior = 0
    fewest_labels = 150

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        kept = N_FOLDS * N_STEPS * (1500 + 8 * N_LEAVES * budget.n_classes)
        return kept, N_FOLDS * (
            table_bytes(size, budget) / 3 + 32 * budget.n_labels * budget.n_classes
        )

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        table, columns = tabulate(context, self._projection, labeled.rows, budget)
        intercept, folds = targets.shares - targets.centre, np.arange(len(targets)) % N_FOLDS

        def boost(fold: int) -> tuple[list[Tree], Floats]:
            random_state = np.random.RandomState([self._seed, fold])
            learner = DecisionTreeRegressor(
                max_leaf_nodes=N_LEAVES,
                min_samples_leaf=3,
                max_features=n_tried_columns(len(columns)),
                random_state=random_state,
            )
            trees, errors, seen = [], targets.indicators - intercept, np.flatnonzero(folds != fold)
            for _ in range(N_STEPS):
                rows = random_state.permutation(seen)[: budget.most_in_a_tree]
                grow(learner, table[rows], LEARNING_RATE * errors[rows], targets.trust[rows])
                errors -= learner.tree_.predict(table)[:, :, 0]
                trees.append(Tree(learner.tree_, columns))
            return trees, (targets.indicators - errors)[folds == fold]

        trees, held_out = [], np.empty(targets.indicators.shape)
        for fold, (grown, own) in enumerate(
            map_in_threads(context.n_threads, boost, range(N_FOLDS))
        ):
            trees += grown
            held_out[folds == fold] = own
        return FittedView(join_trees(self._projection, trees, 1 / N_FOLDS), intercept, held_out)
