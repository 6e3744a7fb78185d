"""Lemma 1 and Theorems 1 to 3 of Li, Wang, Liu and Lee (2015), in forms that hold.

The feature map and the prior must be fixed without the rows that a bound is computed on, and a
row's hidden value must be drawn without its label. The paper's divergence between hidden
posteriors is then zero. docs/certificates.md has the derivations.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom

from csfm._base import check_integer, check_number
from csfm.stats import MAX_ROWS, check_delta, check_rate, kl_inverse, round_up

MAX_ROWS_SUMMED = 100_000


class RiskParts(NamedTuple):
    risk: float
    joint_error: float
    disagreement: float


def decompose_risk(error_chances: ArrayLike, weights: ArrayLike | None = None) -> RiskParts:
    """Lemma 1: for two classes, risk = joint_error + disagreement / 2.

    Parameters
    ----------
    error_chances : array-like of shape (n_rows,) or (n_rows, n_draws)
        The chance that a drawn classifier errs on each row, or on each of its hidden values.
    weights : array-like of the same shape, default=None
        The probabilities of the hidden values. None weighs them alike.

    Returns
    -------
    risk, joint_error, disagreement : float
        How often one drawn classifier errs, two both err, and two differ. The disagreement is
        the same for either label, so unlabeled rows can measure it.

    Examples
    --------
    >>> from csfm.certificates import decompose_risk
    >>> decompose_risk([0.0, 0.5])
    RiskParts(risk=0.25, joint_error=0.125, disagreement=0.25)
    """
    errs = np.asarray(error_chances, dtype=np.float64)
    if not (errs.size and errs.min() >= 0 and errs.max() <= 1):
        raise ValueError("error_chances must hold at least one number, all from 0 to 1.")
    shares = np.ones_like(errs) if weights is None else np.asarray(weights, dtype=np.float64)
    if not (shares.shape == errs.shape and shares.min() >= 0 and 0 < shares.sum() < math.inf):
        raise ValueError("weights must have the shape of error_chances, and be probabilities.")
    parts = errs, errs * errs, 2 * errs * (1 - errs)
    return RiskParts(*(float(np.average(part, weights=shares)) for part in parts))


def kl_bound(empirical: float, divergence: float, n_rows: int, delta: float = 0.05) -> float:
    """Theorem 1: bound a stochastic classifier's loss, for all posteriors at once.

    Parameters
    ----------
    empirical : float
        Its mean risk, joint error or disagreement on the rows.
    divergence : float
        KL(posterior || prior) for the risk, and twice that for the other two.
    n_rows : int
        The number of rows, drawn at random and unseen by the prior and the feature map.
    delta : float, default=0.05
        The chance that the bound is wrong.

    Returns
    -------
    float
        The upper bound, from 0 to 1.

    Examples
    --------
    >>> from csfm.certificates import kl_bound
    >>> round(kl_bound(0.05, divergence=10, n_rows=1000), 3)
    0.1
    """
    return kl_inverse(check_rate("empirical", empirical), _budget(divergence, n_rows, delta))


def explicit_bound(empirical: float, divergence: float, n_rows: int, delta: float = 0.05) -> float:
    """Theorem 2: a looser ``kl_bound`` in closed form, at the paper's best lambda.

    Parameters
    ----------
    empirical, divergence : float
        As for ``kl_bound``.
    n_rows : int
        The number of rows.
    delta : float, default=0.05
        The chance that the bound is wrong.

    Returns
    -------
    float
        The upper bound, from 0 to 1.

    Examples
    --------
    >>> from csfm.certificates import explicit_bound
    >>> round(explicit_bound(0.05, divergence=10, n_rows=1000), 3)
    0.111
    """
    loss, budget = check_rate("empirical", empirical), _budget(divergence, n_rows, delta)
    return round_up(loss + budget + math.sqrt(budget * (budget + 2 * loss)))


def semi_supervised_bound(
    joint_error: float,
    disagreement: float,
    divergence: float,
    n_labeled: int,
    n_rows: int,
    delta: float = 0.05,
) -> float:
    """Theorem 3: bound a two-class risk through Lemma 1, spending delta / 2 on each part.

    Parameters
    ----------
    joint_error : float
        Measured on ``n_labeled`` rows.
    disagreement : float
        Measured on ``n_rows`` rows, labeled or not, which may include those.
    divergence : float
        KL(posterior || prior), not doubled.
    n_labeled, n_rows : int
        Neither the prior nor the feature map may have seen any of the rows.
    delta : float, default=0.05
        The chance that the bound is wrong.

    Returns
    -------
    float
        The upper bound, from 0 to 1.

    Examples
    --------
    >>> from csfm.certificates import semi_supervised_bound
    >>> round(semi_supervised_bound(0.03, 0.04, divergence=10, n_labeled=1000, n_rows=9000), 3)
    0.136
    """
    of_pairs = 2 * check_number("divergence", divergence, zero_allowed=True)
    n_labeled, half = check_integer("n_labeled", n_labeled, 1, MAX_ROWS), check_delta(delta) / 2
    both_err = explicit_bound(check_rate("joint_error", joint_error), of_pairs, n_labeled, half)
    differ = explicit_bound(check_rate("disagreement", disagreement), of_pairs, n_rows, half)
    return round_up(both_err + differ / 2)


def _budget(divergence: float, n_rows: int, delta: float) -> float:
    n_rows = check_integer("n_rows", n_rows, 1, MAX_ROWS)
    divergence = check_number("divergence", divergence, zero_allowed=True)
    return (divergence + math.log(_moment(n_rows)) - math.log(check_delta(delta))) / n_rows


@lru_cache(maxsize=16)
def _moment(n_rows: int) -> float:
    """The most that E exp(n kl(empirical || true)) can be. The paper rounds it up to n + 1."""
    if n_rows > MAX_ROWS_SUMMED:
        return 2 * math.sqrt(n_rows)  # Maurer's upper limit
    counts = np.arange(n_rows + 1)
    return float(binom.pmf(counts, n_rows, counts / n_rows).sum())
