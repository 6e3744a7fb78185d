"""The view in which a few thresholds decide, which only many labels can find: boosted trees."""

from csfm._native.runtime import Context
from csfm.auto._targets import Targets
from csfm.auto.views._trees import Trees, table_bytes
from csfm.auto.views._view import Budget, EncodedRows, FittedView
from csfm.encoders import Size

N_FOLDS, N_STEPS = 4, 50
MAX_LEAVES, MIN_LEAF_ROWS, LEARNING_RATE = 10, 3, 0.15


class Boosting(Trees):
    """Each small tree fits what those before it left. Each fold of the labels is boosted apart."""

    description = "boosted trees on {}"
    log_prior = 0
    min_labels = 150
    memorises = False

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        kept = N_FOLDS * N_STEPS * MAX_LEAVES * (100 + 8 * budget.n_classes)
        # Each cell is sorted with its row, and has a rank. Each fold has its residuals, twice.
        residuals = (N_FOLDS * 8 * (budget.n_classes + 4) + 32 * budget.n_classes) * budget.n_labels
        return kept, 4 * table_bytes(size, budget) + residuals

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        intercept = targets.shares - targets.centre
        values, boosting = (
            targets.indicators - intercept,
            (MAX_LEAVES, MIN_LEAF_ROWS, LEARNING_RATE),
        )
        term, held_out = self._grow(
            context, labeled.rows, values, targets.trust, budget, N_FOLDS, N_STEPS, boosting
        )
        return FittedView(term, intercept, held_out + intercept)
