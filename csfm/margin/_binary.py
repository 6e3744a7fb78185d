"""The paper's binary tasks: the one of two classes, or each class against the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from csfm._base.arrays import Codes, Floats
from csfm._native.margin import Bracketing, Costs, Learner, Trace
from csfm.margin._probability import fit_slope
from csfm.margin._training import Fit, Training, check_cost

# SSVM's and SPSI's C3, which ties the labeled rows' function to the unlabeled rows'.
TIE = 10.0
ROWS_WORTH_A_LABEL = 1000
MAX_PLENTY = 30.0
SLOPE_ROWS = 1000


@dataclass(frozen=True)
class BinaryFit:
    coefficients: Floats  # of f, then of each of Algorithm 0's classifiers
    intercepts: Floats
    values: Floats  # f on the training rows
    probabilities: Floats | None  # Algorithm 0's, on the same rows
    trace: Trace
    gap: float


class BinaryTask:
    """One class as +1 and the others as -1, at one C. Its steps share warm starts."""

    def __init__(self, training: Training, positive: int, C: float) -> None:
        self.training, self.positive = training, positive
        self.cost = C * training.geometry.factor
        labels = training.labels
        signs = (labels.codes == positive).view(np.int8) * np.int8(2) - labels.is_labeled
        n_brackets = training.recipe.count_brackets(training.route.n_rows)
        self.learner = Learner(
            training.space.solver, signs, labels.weights, training.settings.tolerance, n_brackets
        )
        self.probabilities: Floats | None = None
        self.threshold = 0.0

    def fit_supervised(self, method: str) -> None:
        """Fit "svm" or "psi" to the labeled rows."""
        self.learner.fit_start(method, Costs(self.cost, self.cost, 0.0))

    def fit_transductive(self, method: str, C_unlabeled: float | None = None) -> None:
        """Fit "tsvm", "ssvm" or "spsi"."""
        training, factor = self.training, self.training.geometry.factor
        intercept, (positive, negative) = None, (1.0, 1.0)
        if training.recipe.balances and training.unlabeled_weight > 0:
            intercept = training.balance.start_intercept(self.positive)
            positive, negative = training.balance.label_weights(self.positive)
        unlabeled = self._unlabeled_cost() / self._class_factor()
        costs = Costs(
            self.cost * positive,
            self.cost * negative,
            unlabeled if C_unlabeled is None else C_unlabeled * factor,
        )
        self.learner.fit_start(method, costs, intercept, 1 / TIE, 1 / factor)

    def fit_brackets(self, *, evens_classes: bool) -> None:
        """Run Algorithm 0 on the labels that the model imputes."""
        bracketing = self._bracketing(evens_classes)
        self.probabilities = self.learner.fit_brackets(bracketing, self.learner.model.values)

    def fit_efficient(self, imputed: Codes, max_iterations: int) -> None:
        """Run Algorithm 1 from each row's class under the initial classifier."""
        labeled = self.cost * self._class_factor()
        self.probabilities = self.learner.fit_efficient(
            Costs(labeled, labeled, self._unlabeled_cost()),
            self._bracketing(self.training.recipe.balances),
            np.where(imputed == self.positive, 1.0, -1.0),
            max_iterations,
            refuses_collapse=self._is_overruled(),
        )

    def cut(self) -> None:
        """Take the balance rule's last step."""
        if self._is_overruled():
            labels = self.training.labels
            is_counted = ~labels.is_labeled & (labels.weights > 0)
            self.threshold = self.training.balance.threshold(self.learner.model.values[is_counted])

    def result(self) -> BinaryFit:
        model, trace = self.learner.model, self.learner.trace
        check_cost(model.objective, trace.costs)
        coefficients, intercepts = self.learner.functions()
        intercepts[0] -= self.threshold
        factor = self.training.geometry.factor
        trace = trace._replace(costs=trace.costs / factor)
        values = model.values - self.threshold
        return BinaryFit(
            coefficients, intercepts, values, self.probabilities, trace, model.gap / factor
        )

    def _class_factor(self) -> float:
        """How many times fewer labels a class has than it would among two."""
        return self.training.labels.n_classes / 2 if self.training.recipe.adapts_costs else 1.0

    def _unlabeled_cost(self) -> float:
        """Very many unlabeled rows together weigh more than the labels.

        The caller's rows are counted, so that a subsample estimates the same cost.
        """
        labels, plenty = self.training.source.labels, 1.0
        if self.training.recipe.adapts_costs:
            n_unlabeled = len(labels.codes) - labels.n_labeled
            plenty = min(max(n_unlabeled / (ROWS_WORTH_A_LABEL * labels.n_labeled), 1), MAX_PLENTY)
        return self.cost * self.training.unlabeled_cost * plenty

    def _bracketing(self, evens_classes: bool) -> Bracketing:
        total_cost = self.cost * self.training.labeled_weight
        return Bracketing(total_cost, evens_classes, self.training.recipe.brackets_use_psi)

    def _is_overruled(self) -> bool:
        """Whether the balance rule may overrule where the fit puts its boundary."""
        training = self.training
        is_binary = training.labels.n_classes == 2
        return training.recipe.balances and is_binary and training.unlabeled_weight > 0


def fit_binary_tasks(training: Training, C: float, steps: Callable[[BinaryTask], None]) -> Fit:
    """Take every task through the same steps, and join their functions."""
    n_rows, n_classes = len(training.labels.codes), training.labels.n_classes
    sample = np.arange(0, n_rows, n_rows // SLOPE_ROWS | 1)
    sample = sample[training.labels.weights[sample] > 0]
    predicted = np.zeros(n_rows, dtype=np.int32)
    # With two classes the one task is against a score of 0 for the first.
    best = np.full(n_rows, 0.0 if n_classes == 2 else -np.inf)
    fits = []
    for positive in range(1, 2) if n_classes == 2 else range(n_classes):
        task = BinaryTask(training, positive, C)
        steps(task)
        fit = task.result()
        del task
        np.putmask(predicted, fit.values > best, positive)
        np.maximum(best, fit.values, out=best)
        probabilities = None if fit.probabilities is None else fit.probabilities[sample]
        fit = replace(fit, values=fit.values[sample], probabilities=probabilities)
        fits.append(fit)
    return _join(training, fits, predicted)


def _join(training: Training, fits: list[BinaryFit], predicted: Codes) -> Fit:
    both = training.space.functions(
        np.vstack([fit.coefficients[:1] for fit in fits] + [fit.coefficients[1:] for fit in fits]),
        np.hstack([fit.intercepts[:1] for fit in fits] + [fit.intercepts[1:] for fit in fits]),
    )
    brackets, slope = None, 1.0
    if targets := [fit.probabilities for fit in fits if fit.probabilities is not None]:
        brackets = both.take(slice(len(fits), None))
        slope = fit_slope(np.hstack([fit.values for fit in fits]), np.hstack(targets))
    traces, gaps = [fit.trace for fit in fits], np.array([fit.gap for fit in fits])
    return Fit(both.take(slice(len(fits))), brackets, slope, "sigmoid", traces, gaps, predicted)
