"""How many rows of a kind there are, from those that were drawn. The intervals are approximate.

Each count is an array of three: the estimate, and its lower and upper limit.
"""

import numpy as np
from scipy.special import gammaincinv

from csfm._base import Floats
from csfm.stats._tails import hypergeometric_bound


def count_from_sample(
    n_found: int, n_unanswered: int, n_drawn: int, n_others: int, guess: float, delta: float
) -> Floats:
    """Count among the undrawn rows of a stratum. ``guess`` is its rate if nothing is known."""
    if n_drawn == n_unanswered or n_others == 0:
        return np.array([guess * n_others, 0, n_others])
    # A row with no answer counts against whichever limit is being found.
    low = 1 - hypergeometric_bound(n_drawn - n_found, n_drawn, n_others, delta / 2)
    high = hypergeometric_bound(n_found + n_unanswered, n_drawn, n_others, delta / 2)
    rate = (n_found + guess * n_unanswered) / n_drawn
    return np.array([np.clip(rate, low, high), low, high], dtype=np.float64) * n_others


def count_from_draws(weights: Floats, max_weight: float, most: float, delta: float) -> Floats:
    """Count from those found, each of which stands for so many undrawn rows.

    These are the gamma intervals of Fay and Feuer (1997) for a weighted sum of Poisson counts.
    """

    def quantile(terms: Floats, level: float) -> float:
        total, variance = terms.sum(), np.square(terms).sum()
        return float(gammaincinv(total**2 / variance, level) * variance / total) if total else 0.0

    high = quantile(np.append(weights, max_weight), 1 - delta / 2)
    return np.minimum([weights.sum(), quantile(weights, delta / 2), high], most)


def sum_counts(*counts: Floats) -> Floats:
    """Add independent counts. Their distances to the limits add in squares (Zou and Donner)."""
    estimates, lows, highs = np.array(counts, dtype=np.float64).T
    below, above = np.linalg.norm(estimates - lows), np.linalg.norm(highs - estimates)
    return np.asarray(estimates.sum() + np.array([0, -below, above]))
