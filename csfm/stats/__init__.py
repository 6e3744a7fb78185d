"""The statistics of labeling. Arrays go in and come out, and no model is known here."""

from csfm.stats._audit import Acceptance, Audit
from csfm.stats._betting import Draws, capital_after, draw_rows, keyed_generator
from csfm.stats._schedule import Schedule, calibrate, schedule_labels
from csfm.stats._shares import count_from_draws, count_from_sample, sum_counts
from csfm.stats._tails import (
    MAX_ROWS,
    binomial_bound,
    check_delta,
    check_rate,
    check_share,
    hypergeometric_bound,
    kl_inverse,
    round_up,
)

__all__ = [
    "MAX_ROWS",
    "Acceptance",
    "Audit",
    "Draws",
    "Schedule",
    "binomial_bound",
    "calibrate",
    "capital_after",
    "check_delta",
    "check_rate",
    "check_share",
    "count_from_draws",
    "count_from_sample",
    "draw_rows",
    "hypergeometric_bound",
    "keyed_generator",
    "kl_inverse",
    "round_up",
    "schedule_labels",
    "sum_counts",
]
