"""Upper confidence limits for a rate, each rounded to the safe side."""

import math
from bisect import bisect_left
from numbers import Real

from scipy.special import betainccinv
from scipy.stats import hypergeom

from csfm._base import check_integer, check_number

# Added to a limit, to outweigh the rounding errors of computing it.
ROUNDING = 1e-12
MAX_ROWS = 2**53


def check_delta(delta: object) -> float:
    if not (isinstance(delta, Real) and 0 < float(delta) < 1):
        raise ValueError(
            "delta is the chance that the bound is wrong, and must lie strictly between 0 and 1: "
            f"pass 0.05 for 95% confidence; got {delta!r}."
        )
    return float(delta)


def check_rate(name: str, rate: object) -> float:
    if not (isinstance(rate, Real) and 0 <= float(rate) <= 1):
        raise ValueError(f"{name} must be a number from 0 to 1; got {rate!r}.")
    return float(rate)


def check_share(name: str, share: object) -> float:
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise ValueError(
            f"{name} must lie strictly between 0 and 1: pass 0.05 for 5%; got {share!r}."
        )
    return float(share)


def round_up(bound: float) -> float:
    return min(1.0, bound + ROUNDING)


def kl_inverse(rate: float, budget: float) -> float:
    """Return the largest p with kl(rate || p) <= budget, rounded up by about 1e-12.

    kl is the divergence between two coins, in nats.

    Parameters
    ----------
    rate : float
        The observed rate, from 0 to 1.
    budget : float
        The most divergence that is allowed.

    Returns
    -------
    float
        The upper bound, from 0 to 1.

    Examples
    --------
    >>> from csfm.certificates import kl_inverse
    >>> round(kl_inverse(0.1, 0.05), 4)
    0.2201
    """
    # A rate that is raised stays safe, and this one can be divided by.
    rate = max(check_rate("rate", rate), 1e-300)
    budget = check_number("budget", budget, zero_allowed=True)
    within, beyond = rate, 1.0
    while beyond - within > ROUNDING / 100:
        middle = (within + beyond) / 2
        gap = middle - rate
        kl = -rate * math.log1p(gap / rate) - (1 - rate) * math.log1p(-gap / (1 - rate))
        within, beyond = (middle, beyond) if kl <= budget else (within, middle)
    return round_up(beyond)


def binomial_bound(n_errors: int, n_rows: int, delta: float = 0.05) -> float:
    """Bound the error on new rows, given the errors on random rows that the model never saw.

    This is the Clopper-Pearson upper limit.

    Parameters
    ----------
    n_errors : int
        The rows that were predicted wrongly.
    n_rows : int
        The rows that were tested.
    delta : float, default=0.05
        The chance that the bound is wrong.

    Returns
    -------
    float
        The upper bound, from 0 to 1.

    Examples
    --------
    >>> from csfm.certificates import binomial_bound
    >>> round(binomial_bound(0, 20), 3)
    0.139
    """
    n_rows = check_integer("n_rows", n_rows, 1, MAX_ROWS)
    n_errors, delta = check_integer("n_errors", n_errors, 0, n_rows), check_delta(delta)
    if n_errors == n_rows:
        return 1.0
    return round_up(float(betainccinv(n_errors + 1, n_rows - n_errors, delta)))


def hypergeometric_bound(n_errors: int, n_rows: int, n_others: int, delta: float = 0.05) -> float:
    """Bound the error on the rest of a pool, given the errors on n_rows drawn from it at random.

    Parameters
    ----------
    n_errors : int
        The rows that were predicted wrongly.
    n_rows : int
        The rows that were tested.
    n_others : int
        The rows of the pool that were not tested.
    delta : float, default=0.05
        The chance that the bound is wrong.

    Returns
    -------
    float
        The upper bound, from 0 to 1.

    Examples
    --------
    >>> from csfm.certificates import hypergeometric_bound
    >>> hypergeometric_bound(0, 20, n_others=100)
    0.15
    """
    n_rows, n_others = check_integer("n_rows", n_rows, 1), check_integer("n_others", n_others, 1)
    n_errors, delta = check_integer("n_errors", n_errors, 0, n_rows), check_delta(delta)

    def is_ruled_out(n_other_errors: int) -> bool:
        chance = hypergeom.cdf(n_errors, n_rows + n_others, n_errors + n_other_errors, n_rows)
        return bool(chance < delta * (1 - 1e-9))

    return bisect_left(range(1, n_others + 1), True, key=is_ruled_out) / n_others
