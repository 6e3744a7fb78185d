"""Learning from other sources' guesses: they teach the views, and the labels then correct them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Floats
from csfm._native.runtime import Context
from csfm.auto._blend import Blend, fit_and_weigh, fit_views
from csfm.auto._plan import MAX_TAUGHT_ROWS
from csfm.auto._pool import Pool, PoolMember
from csfm.auto._space import single
from csfm.auto._targets import Targets, best_and_margin
from csfm.auto._terms import Projection, Term
from csfm.auto._weighing import MIN_WEIGHT, pulled_least_squares
from csfm.auto.views._regression import solve_kernel
from csfm.auto.views._view import Budget, EncodedRows, FittedView, View

MIN_TAUGHT_ROWS, MAX_SOLVED_GUESSES = 50, 1000
# The rest were chosen on the benchmarks' sets of guesses. Before any label, the score is this mix:
JOINT_WEIGHT, TAUGHT_WEIGHT = 0.55, 0.4
# The prior variances of its corrections, beside a noise of 1.
JOINT_VARIANCE, VOTE_VARIANCE, TAUGHT_VARIANCE, INTERCEPT_VARIANCE = 0.1, 0.005, 0.5, 0.002
# What is left is mostly noise, so the views that fit it trust each label less.
RESIDUAL_TRUST, HALF_WEIGHT_LABELS = 0.15, 15
GUESS_STIFFNESS, RESIDUAL_STIFFNESS = 20.0, 1.5


@dataclass(frozen=True)
class Residuals(Targets):
    """What the guesses leave unexplained of each label."""

    values: Floats

    @property
    def centre(self) -> Floats:
        return np.zeros(self.n_classes)

    shares = centre
    intercept_variance = 0.0

    @property
    def indicators(self) -> Floats:
        return self.values

    @property
    def trust(self) -> Floats:
        return np.asarray(RESIDUAL_TRUST * self.weights.clip(1e-6, 10))

    def take(self, rows: Array | slice) -> Self:
        return replace(super().take(rows), values=self.values[rows])

    def evidence(self, held_out: Array) -> float:
        return -float(np.square(self.values - held_out).sum(axis=1) @ self.weights)


class TaughtViews(View):
    """The views that the guesses of a pool's last encoding have taught. They have seen no label."""

    description = "the guesses"

    def __init__(self, context: Context, pool: Pool, n_classes: int, budget: Budget) -> None:
        joint = pool.spaces[-1].encoded[:MAX_TAUGHT_ROWS, :n_classes].toarray()
        codes, margins = best_and_margin(joint)
        indices = np.flatnonzero(margins > 1e-3)
        if len(indices) < MIN_TAUGHT_ROWS or not np.ptp(codes[indices]):
            indices = indices[:0]
        weights = margins[indices] / (margins[indices].mean(dtype=float) if len(indices) else 1)
        targets = Targets(codes[indices].astype(np.int32), weights, n_classes, None)
        budget = replace(budget, max_solved=min(budget.max_solved, MAX_SOLVED_GUESSES))
        pupils = [member for member in pool.views if not member.view.memorises]
        self._taught = fit_and_weigh(context, pupils, pool.batches_at(indices), targets, budget)
        self._encoding = len(pool.spaces) - 1

    def blend(
        self,
        context: Context,
        views: list[PoolMember],
        labeled: list[EncodedRows],
        targets: Targets,
        budget: Budget,
    ) -> Blend:
        """Correct the guesses by the labels, and let the other views fit what is left."""
        start = self._correct(context, labeled, targets, budget)
        if not len(targets):
            return start
        left = targets.indicators - start.held_out
        residuals = Residuals(targets.codes, targets.weights, targets.n_classes, None, left)
        views = [member for member in views if member.view.min_labels]
        views, fits = fit_views(context, views, labeled, residuals, budget)
        priors = np.exp([member.log_prior for member in views])
        roots = np.sqrt(targets.weights[: targets.n_validation, None])
        held_out = [start.held_out, *(fit.held_out for fit in fits)]
        weights = pulled_least_squares(
            np.column_stack([(roots * each[: len(roots)]).ravel() for each in held_out]),
            (roots * targets.indicators[: len(roots)]).ravel(),
            np.append(
                1, len(targets) / (len(targets) + HALF_WEIGHT_LABELS) * priors / priors.sum()
            ),
            np.repeat([GUESS_STIFFNESS, RESIDUAL_STIFFNESS], [1, len(fits)]),
        )
        kept = np.flatnonzero(weights[1:] >= MIN_WEIGHT)
        return Blend(
            start.views + [views[i] for i in kept],
            start.fits + [fits[i] for i in kept],
            np.append(max(weights[0], MIN_WEIGHT) * start.weights, weights[1:][kept]),
        )

    def _correct(
        self, context: Context, labeled: list[EncodedRows], targets: Targets, budget: Budget
    ) -> Blend:
        """A Gaussian process on the sources' joint answer, their votes and the taught scores."""
        n_classes, taught, guessed = targets.n_classes, self._taught, labeled[self._encoding].rows
        scores = np.zeros((len(targets), n_classes)) + taught.intercept
        if len(targets):
            scores += taught.score_batches(context, labeled)
        features = sp.hstack([guessed, scores, np.ones((len(targets), 1))], "csr")
        n_votes = guessed.shape[1] - n_classes
        by_kind = JOINT_VARIANCE, VOTE_VARIANCE, TAUGHT_VARIANCE, INTERCEPT_VARIANCE
        variances = np.repeat(by_kind, [n_classes, n_votes, n_classes, 1])
        coefficients = np.vstack(
            [
                JOINT_WEIGHT * np.eye(n_classes + n_votes, n_classes),
                TAUGHT_WEIGHT * np.eye(n_classes),
                1 / n_classes - targets.centre,
            ]
        )
        held_out = features @ coefficients
        if n := min(len(targets), budget.max_solved):
            weighted, wanted = features[:n] * variances, targets.indicators[:n]
            kernel = single((weighted @ features[:n].T).toarray())
            dual, diagonal = solve_kernel(kernel, 1 / targets.trust[:n], wanted - held_out[:n])
            coefficients += weighted.T @ dual
            held_out = features @ coefficients
            held_out[:n] = wanted - dual / diagonal[:, None]

        # Each part is divided by its weight in the blend. The first has all the held-out scores.
        axes, turn, intercept = np.split(coefficients, [guessed.shape[1], len(coefficients) - 1])
        intercept = intercept[0] + (np.zeros(n_classes) + taught.intercept) @ turn
        term = Term(Projection(len(axes), single(axes / JOINT_WEIGHT), np.zeros(n_classes, "f")))
        views = [PoolMember(self, self._encoding, self.description, 0)]
        fits = [FittedView(term, intercept / JOINT_WEIGHT, held_out / JOINT_WEIGHT)]
        for member, fit in zip(taught.views, taught.fits, strict=True):
            views.append(
                replace(member, description=f"{member.description}, taught by the guesses")
            )
            fits.append(
                FittedView(fit.term.times(turn / TAUGHT_WEIGHT), 0 * intercept, 0 * held_out)
            )
        return Blend(views, fits, np.append(JOINT_WEIGHT, TAUGHT_WEIGHT * taught.weights))
