"""How many wrong rows an audit can have missed. docs/proofs.md proves the bound.

Draw n of N rows at random. List the wrong rows in an order fixed before the draw, and let X(t)
count the drawn ones among the first t. The law of X does not depend on which rows are wrong, so
limits b(0) <= b(1) <= ... can be set such that, except with probability delta, X(j + b(j) + 1) > j
for all j at once. Then any head of the list with j drawn rows has at most b(j) others.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betainccinv, gammaln

from csfm._base import Array, Floats, Indices

# The exact probability takes time and memory in the square of this.
MAX_ERRORS = 1000
N_BISECTIONS = 14
# Outweighs the rounding errors of the logarithms of factorials.
ROUNDING = 1e-5


@lru_cache(maxsize=32)
def error_limits(n_rows: int, n_drawn: int, delta: float, max_error: float) -> Indices:
    """Return b(0), ..., b(n_drawn). They hold for any ``max_error``, and are tightest for this."""
    limits = np.full(n_drawn + 1, n_rows - n_drawn)
    safe, unsafe = np.log(delta) - 16, 0.0  # logarithms of the level
    for _ in range(N_BISECTIONS):
        middle = (safe + unsafe) / 2
        tried = _approximate_limits(n_rows, n_drawn, np.exp(middle), max_error)
        if crossing_probability(n_rows, n_drawn, tried) <= delta * (1 - ROUNDING):
            safe, limits = middle, tried
        else:
            unsafe = middle
    limits.flags.writeable = False
    return limits


def _approximate_limits(n_rows: int, n_drawn: int, level: float, max_error: float) -> Indices:
    """Return limits that are each passed with a probability of at most about ``level``.

    Only the power of the audit depends on this shape. Little of delta is spent on the lowest
    counts of errors, which accept few rows, or on counts too high for ``max_error``.
    """
    n_others = n_rows - n_drawn
    j = np.arange(min(n_drawn, int(4 * max_error * n_drawn) + 100, MAX_ERRORS))
    levels = level * (1 - 0.8 / (j + 1)) / (1 + (j / (0.3 * max_error * n_drawn + 1)) ** 3)
    # The undrawn rows before the (j + 1)-th drawn one are beta-binomial: a beta, made wider.
    mean = (j + 1) / (n_drawn + 1)
    excess = betainccinv(j + 1, n_drawn - j, levels) - mean
    limits = np.full(n_drawn + 1, n_others)
    limits[j] = n_others * mean + excess * np.sqrt(n_others * (n_rows + 1.0))
    return np.maximum.accumulate(limits.clip(0, n_others))


def crossing_probability(n_rows: int, n_drawn: int, limits: Indices) -> float:
    """Return the exact probability that X(j + b(j) + 1) <= j for some j."""
    j = np.flatnonzero(limits < n_rows - n_drawn)
    t = j + limits[j] + 1
    # A path that first crosses at j has X(t[j]) = j. So P(X(t[j]) = j) is the sum over i <= j of
    # P(first crossing at i) P(X(t[j]) = j | X(t[i]) = i), which is a triangular system.
    endings = _log_choose(n_rows - t, n_drawn - j)
    reached = np.exp(_log_choose(t, j) + endings - _log_choose(n_rows, n_drawn))
    later, earlier = np.tril_indices(len(j))
    steps = np.zeros((len(j), len(j)))
    steps[later, earlier] = np.exp(
        _log_choose(t[later] - t[earlier], later - earlier) + endings[later] - endings[earlier]
    )
    return float(solve_triangular(steps, reached, lower=True).sum())


def _log_choose(n: Array | int, k: Array | int) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))
