"""The views that start from the guesses: those answers themselves, and the views they teach."""

import numpy as np

from csfm._base.arrays import Array
from csfm._native.runtime import Context
from csfm.auto._space import single
from csfm.auto._targets import Targets
from csfm.auto._terms import Projection, Term
from csfm.auto.views._regression import solve_kernel
from csfm.auto.views._view import Budget, EncodedRows, FittedView, View

# The prior variance of a correction, beside a noise of 1: of the sources' joint answer as a whole,
# of what that answer says of each class, and of each source's votes.
SCALE_VARIANCE, JOINT_VARIANCE, VOTE_VARIANCE = 0.1, 0.1, 0.1


class Guesses(View):
    """A Gaussian process on the votes, whose prior mean is the sources' joint answer."""

    description = "the guesses"
    log_prior = 2.0
    min_labels = 0

    def __init__(self) -> None:
        pass

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        rows, n_classes = labeled.rows, targets.n_classes
        axes = np.eye(rows.shape[1], n_classes)
        intercept = 1 / n_classes - targets.centre
        held_out = rows[:, :n_classes].toarray() + intercept
        if n := min(len(targets), budget.max_solved):
            first, wanted = rows[:n], targets.indicators[:n]
            variances = np.where(
                np.arange(rows.shape[1]) < n_classes, JOINT_VARIANCE, VOTE_VARIANCE
            )
            weighted = first.multiply(variances).tocsr()
            kernel = single((weighted @ first.T).toarray() + SCALE_VARIANCE)
            dual, diagonal = solve_kernel(kernel, 1 / targets.trust[:n], wanted - held_out[:n])
            axes, intercept = (
                axes + weighted.T @ dual,
                intercept + SCALE_VARIANCE * dual.sum(axis=0),
            )
            held_out = rows @ axes + intercept
            held_out[:n] = wanted - dual / diagonal[:, None]
        term = Term(Projection(len(axes), single(axes), np.zeros(n_classes, np.float32)))
        return FittedView(term, intercept, held_out)


class Taught(View):
    """A view that was fitted to the guesses. It has seen no label, so all are held out from it."""

    min_labels = 0

    def __init__(self, view: View, fitted: FittedView) -> None:
        self._view, self._term, self._intercept = view, fitted.term, fitted.intercept

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        intercept = self._intercept + 1 / targets.n_classes - targets.centre
        return FittedView(
            self._term, intercept, self.scores(context, self._term, labeled) + intercept
        )

    def scores(self, context: Context, term: Term, batch: EncodedRows) -> Array:
        return self._view.scores(context, term, batch)
