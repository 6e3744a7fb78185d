"""Whether to review doubtful rows or to draw at random. No proof depends on this being right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from csfm._base import Floats, Mask
from csfm.stats._betting import draw_weights

N_GROUPS, N_BISECTIONS = 32, 9
RISKS = np.array([0.05, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 0.97])
N_NEWTON_STEPS = 50


@dataclass(frozen=True)
class Schedule:
    n_reviews: int  # of the likeliest errors, before any draw
    n_labels: float  # reviews and draws together
    n_draws_alone: float  # if no row were reviewed first
    risk: float  # with which to draw now


def calibrate(
    scores: Floats,
    is_wrong: Mask,
    weights: Floats,
    prior: tuple[float, float],
    firmness: tuple[float, float],
) -> tuple[float, float]:
    """Fit P(wrong) = sigmoid(a + b * score), with a ridge that draws (a, b) to the prior."""
    design = np.column_stack([np.ones(len(scores)), scores])
    centre, penalty = np.array(prior), np.diag(firmness)
    found = centre
    for _ in range(N_NEWTON_STEPS):
        rates = expit(design @ found)
        gradient = design.T @ (weights * (rates - is_wrong)) + penalty @ (found - centre)
        curvature = (design.T * (weights * rates * (1 - rates))) @ design + penalty
        step = np.linalg.solve(curvature, gradient)
        found = found - step / max(1, np.abs(design @ step).max(initial=0) / 4)
        if np.abs(step).max() < 1e-5:
            break
    return float(found[0]), max(float(found[1]), 0.1)


def schedule_labels(
    error_rates: Floats,
    n_wrong: int,
    log_needed: Callable[[Floats], Floats],
    min_reviews: int = 0,
) -> Schedule:
    """Find the cheapest way to prove that fewer than ``n_wrong`` of these rows are wrong.

    ``log_needed`` says how far the log of the wealth must rise, once so many errors are found.
    """
    n_rows = len(error_rates)
    to_exhaust = n_rows - max(n_wrong - 1, 0)  # after which too few rows are left to matter
    if n_wrong < 1 or to_exhaust <= 0:
        return Schedule(max(to_exhaust, 0), max(to_exhaust, 0), np.inf, RISKS[0])
    starts = np.unique((n_rows * np.linspace(0, 1, N_GROUPS, endpoint=False) ** 2).astype(int))
    starts = np.union1d(starts, [min(min_reviews, n_rows - 1)])
    sizes = np.diff(starts, append=n_rows)
    errors = np.add.reduceat(np.sort(error_rates)[::-1], starts, dtype=np.float64)

    # Row r of each table is for reviewing the groups before r, and then drawing from the others.
    n_left, is_left = n_rows - starts, np.triu(np.ones((len(starts), len(starts))))
    weights = draw_weights(errors / sizes, n_wrong / n_left[:, None])
    chances = weights / ((is_left * weights) @ sizes[:, None])
    stakes = RISKS / np.maximum(1 / chances[:, -1:] - n_wrong, 1)

    def try_draws(exposures: Floats) -> tuple[Mask, Floats, Floats]:
        """An exposure is the number of draws that would do as much if the pool did not shrink."""
        drawn = is_left * -np.expm1(-exposures[:, None] * chances)  # the share of each group
        n_found, hits = drawn @ errors, is_left * errors * (1 - drawn / 2) * chances
        bounds = n_wrong + n_found[:, None] / 2  # The mean draw comes before half of the finds.
        losses = np.log1p(stakes[:, :, None] * (bounds - 1 / chances)[:, None, :])
        growth = np.vecdot(losses, hits[:, None, :])
        growth += (1 - hits.sum(axis=1, keepdims=True)) * np.log1p(stakes * bounds)
        needed = log_needed(errors.cumsum() - errors + n_found)
        return exposures * growth.max(axis=1) >= needed, drawn @ sizes, growth

    low, high = np.full(len(starts), 0.1), 10.0 * n_left
    for _ in range(N_BISECTIONS):
        middle = np.sqrt(low * high)
        is_enough = try_draws(middle)[0]
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    _, n_draws, growth = try_draws(high)

    costs = np.where(starts >= min_reviews, starts + n_draws.round(), np.inf)
    best, risk = int(costs.argmin()), float(RISKS[growth[0].argmax()])
    if costs[best] >= to_exhaust:
        return Schedule(to_exhaust, to_exhaust, np.inf, risk)
    return Schedule(int(starts[best]), float(costs[best]), float(costs[0]), risk)
